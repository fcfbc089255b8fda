//! A scenario's expected population, and the solver for its coefficients.

use pyo3::prelude::*;

#[pymodule]
pub mod scenarios {
    use htekit_core::outcome::Link;
    use htekit_core::simulation::scenario::{Generator, targets};
    use numpy::IntoPyArray;
    use pyo3::prelude::*;

    use crate::arrays::{Column, Grid, Record, Table, Vector, to_array, to_matrix};
    use crate::call::{brief, parse};

    #[derive(IntoPyObject)]
    struct Cohort<'py> {
        x: Grid<'py>,
        risk_control: Column<'py>,
        risk_treated: Column<'py>,
    }

    #[pyfunction]
    fn expected<'py>(
        scenario: &Record<'py>,
        resampled: Option<Table>,
        seed: u64,
    ) -> PyResult<Cohort<'py>> {
        let (py, scenario) = (scenario.py(), parse("the scenario", scenario)?);
        let resampled = resampled.as_ref().map(to_matrix);
        let job = || Ok(Generator::new(scenario, resampled, seed)?.expected());
        let cohort = brief(py, job)?;
        Ok(Cohort {
            x: to_array(py, cohort.x),
            risk_control: cohort.risk_control.into_pyarray(py),
            risk_treated: cohort.risk_treated.into_pyarray(py),
        })
    }

    /// The solver for the targets of a true model with one link.
    #[pyclass(frozen, module = "htekit._core.scenarios")]
    struct Targets(Link);

    #[pymethods]
    impl Targets {
        #[new]
        fn new(link: &Record) -> PyResult<Self> {
            parse("The link", link).map(Self)
        }

        fn linear_predictor(&self, risk: f64) -> f64 {
            self.0.linear_predictor(risk)
        }

        fn event_rate(&self, py: Python, linear: Vector) -> PyResult<f64> {
            let linear = linear.as_slice()?;
            brief(py, || Ok(targets::event_rate(self.0, linear)))
        }

        fn auc(&self, py: Python, linear: Vector) -> PyResult<f64> {
            let linear = linear.as_slice()?;
            brief(py, || Ok(targets::auc(self.0, linear)))
        }

        fn shift_for_rate(&self, py: Python, linear: Vector, rate: f64) -> PyResult<f64> {
            let linear = linear.as_slice()?;
            brief(py, || Ok(targets::shift_for_rate(self.0, linear, rate)))
        }

        fn scale_for_auc(&self, py: Python, linear: Vector, rate: f64, auc: f64) -> PyResult<f64> {
            let linear = linear.as_slice()?;
            brief(py, || targets::scale_for_auc(self.0, linear, rate, auc))
        }
    }
}
