use pyo3::prelude::*;

#[pymodule]
pub mod scenarios {
    use htekit_core::simulation::scenario::{Generator, targets};
    use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
    use pyo3::prelude::*;

    use crate::arrays::{to_array, to_matrix};
    use crate::call::{brief, parse};

    type Column<'py> = Bound<'py, PyArray1<f64>>;

    #[pyfunction]
    fn expected<'py>(
        py: Python<'py>,
        parameters: &Bound<'py, PyAny>,
        resampled: Option<PyReadonlyArray2<'py, f64>>,
    ) -> PyResult<(Bound<'py, PyArray2<f64>>, Column<'py>, Column<'py>)> {
        let scenario = parse("the scenario", parameters)?;
        let resampled = resampled.as_ref().map(to_matrix);
        let cohort = brief(
            py,
            || Ok(Generator::new(scenario, resampled, 0)?.expected()),
        )?;
        Ok((
            to_array(py, cohort.x),
            cohort.risk_control.into_pyarray(py),
            cohort.risk_treated.into_pyarray(py),
        ))
    }

    #[pyfunction]
    fn event_rate(py: Python<'_>, logits: PyReadonlyArray1<'_, f64>) -> PyResult<f64> {
        let logits = logits.as_slice()?;
        brief(py, || Ok(targets::event_rate(logits)))
    }

    #[pyfunction]
    fn auc(py: Python<'_>, logits: PyReadonlyArray1<'_, f64>) -> PyResult<f64> {
        let logits = logits.as_slice()?;
        brief(py, || Ok(targets::auc(logits)))
    }

    #[pyfunction]
    fn shift_for_rate(
        py: Python<'_>,
        logits: PyReadonlyArray1<'_, f64>,
        rate: f64,
    ) -> PyResult<f64> {
        let logits = logits.as_slice()?;
        brief(py, || Ok(targets::shift_for_rate(logits, rate)))
    }

    #[pyfunction]
    fn scale_for_auc(
        py: Python<'_>,
        score: PyReadonlyArray1<'_, f64>,
        rate: f64,
        auc: f64,
    ) -> PyResult<f64> {
        let score = score.as_slice()?;
        brief(py, || targets::scale_for_auc(score, rate, auc))
    }
}
