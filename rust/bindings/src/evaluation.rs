//! Judging any model's predictions.

use htekit_core::metrics::evaluation::{Predictions, Settings};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pythonize::pythonize;

use crate::call::{brief, interruptible, parse};

type Vector<'py> = PyReadonlyArray1<'py, f64>;
type Data<'py> = Bound<'py, PyAny>;

#[pyclass(name = "Predictions", frozen, module = "htekit._core.evaluation")]
pub struct PyPredictions(Predictions);

#[pymethods]
impl PyPredictions {
    #[new]
    fn new<'py>(
        py: Python<'py>,
        benefit: Vector<'py>,
        y: Vector<'py>,
        z: Vector<'py>,
        risks: Option<(Vector<'py>, Vector<'py>)>,
    ) -> PyResult<Self> {
        let (benefit, y, z) = (benefit.as_slice()?, y.as_slice()?, z.as_slice()?);
        let risks = match &risks {
            Some((control, treated)) => Some([control.as_slice()?, treated.as_slice()?]),
            None => None,
        };
        brief(py, || Predictions::new(benefit, y, z, risks)).map(Self)
    }

    fn score_metrics(&self, py: Python<'_>) -> PyResult<[(&'static str, Option<f64>); 5]> {
        let metrics = brief(py, || Ok(self.0.score_metrics()))?;
        Ok(metrics.map(|(name, estimate)| (name, estimate.map(|each| each.value))))
    }

    fn model_based_c(&self, py: Python<'_>) -> PyResult<Option<f64>> {
        brief(py, || Ok(self.0.model_based_c()))
    }

    fn c_statistic(&self, py: Python<'_>) -> PyResult<Option<(f64, f64)>> {
        brief(py, || Ok(self.0.c_statistic().map(|c| (c.value, c.se))))
    }

    fn evaluate<'py>(&self, settings: &Data<'py>, threads: usize) -> PyResult<Data<'py>> {
        let py = settings.py();
        let settings: Settings = parse("The settings", settings)?;
        let result = interruptible(py, threads, |workers| self.0.evaluate(&settings, workers))?;
        Ok(pythonize(py, &result)?)
    }
}

#[pymodule]
pub mod evaluation {
    #[pymodule_export]
    use super::PyPredictions;

    #[pymodule_export]
    const FEWEST_EVENTS: usize = htekit_core::metrics::evaluation::FEWEST_EVENTS;
}
