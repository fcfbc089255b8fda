//! Evaluating any model's predictions in a trial.

use pyo3::prelude::*;

#[pymodule]
pub mod evaluation {
    use htekit_core::metrics::evaluation as core;
    use pyo3::prelude::*;

    use crate::arrays::{Record, Vector};
    use crate::call::{brief, interruptible, parse};
    use crate::models::models::Outcome;

    #[pymodule_export]
    const FEWEST_EVENTS: usize = core::FEWEST_EVENTS;
    #[pymodule_export]
    const SMALLEST_FOLD: usize = core::SMALLEST_FOLD;

    #[pyclass(frozen, module = "htekit._core.evaluation")]
    struct Predictions(core::Folds);

    #[pymethods]
    impl Predictions {
        #[new]
        fn new(
            benefit: Vector,
            outcome: &Outcome,
            z: Vector,
            risks: Option<[Vector; 2]>,
            fold: Option<Vector>,
        ) -> PyResult<Self> {
            let (py, benefit, z) = (z.py(), benefit.as_slice()?, z.as_slice()?);
            let risks = match &risks {
                Some([control, treated]) => Some([control.as_slice()?, treated.as_slice()?]),
                None => None,
            };
            let fold = fold.as_ref().map(|fold| fold.as_slice()).transpose()?;
            brief(py, || core::Folds::new(benefit, &outcome.0, z, risks, fold)).map(Self)
        }

        fn estimate(&self, py: Python<'_>, metric: &str) -> PyResult<Option<(f64, f64)>> {
            brief(py, || Ok(self.0.estimate(metric).map(|e| (e.value, e.se))))
        }

        fn quarters<'py>(&self, py: Python<'py>, critical: Option<f64>) -> PyResult<Record<'py>> {
            let result = interruptible(py, 1, |workers| self.0.quarters(critical, workers))?;
            Ok(pythonize::pythonize(py, &result)?)
        }

        fn evaluate<'py>(&self, settings: &Record<'py>, threads: usize) -> PyResult<Record<'py>> {
            let (py, settings) = (settings.py(), parse("The settings", settings)?);
            let result = interruptible(py, threads, |workers| self.0.evaluate(&settings, workers))?;
            Ok(pythonize::pythonize(py, &result)?)
        }
    }
}
