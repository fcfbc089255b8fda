//! Fitting a method to a trial, and predicting from the result.

use htekit_core::trial::{Patients, Term, Trial};
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::arrays::to_matrix;

type Score<'py> = Option<PyReadonlyArray1<'py, f64>>;

fn patients(x: &PyReadonlyArray2<'_, f64>, score: Score<'_>) -> Patients {
    Patients {
        x: to_matrix(x),
        score: score.map(|score| score.as_array().to_vec()),
    }
}

#[pyclass(name = "Trial", frozen, module = "htekit._core.models")]
pub struct PyTrial(pub Trial);

#[pymethods]
impl PyTrial {
    #[new]
    fn new(
        x: PyReadonlyArray2<'_, f64>,
        y: PyReadonlyArray1<'_, f64>,
        z: PyReadonlyArray1<'_, f64>,
        terms: Vec<(String, usize, usize)>,
        score: Score<'_>,
    ) -> Self {
        let term = |(name, start, stop)| Term {
            name,
            columns: start..stop,
        };
        Self(Trial {
            patients: patients(&x, score),
            terms: terms.into_iter().map(term).collect(),
            y: y.as_array().to_vec(),
            z: z.as_array().to_vec(),
        })
    }
}

#[pymodule]
pub mod models {
    use htekit_core::methods::{Fitter, Method, Predictor, Risks, Shape, benefit_interval};
    use htekit_core::numeric::spline;
    use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::PyTrial;
    use super::{Score, patients};
    use crate::arrays::to_array;
    use crate::call::{InputError, brief, parse, sized};

    type Column<'py> = Bound<'py, PyArray1<f64>>;

    fn columns(py: Python<'_>, risks: Risks) -> [Column<'_>; 4] {
        [risks.baseline, risks.control, risks.treated, risks.benefit].map(|c| c.into_pyarray(py))
    }

    #[pyfunction]
    fn fit<'py>(
        py: Python<'py>,
        trial: &PyTrial,
        spec: &Bound<'py, PyAny>,
        seed: u64,
        threads: usize,
    ) -> PyResult<(Bound<'py, PyAny>, Option<f64>)> {
        let method: Method = parse("The method", spec)?;
        let trial = &trial.0;
        let passes = if matches!(method, Method::Effect(_)) {
            100
        } else {
            1
        };
        let operations = passes * trial.size() * (trial.patients.x.cols() + 2).pow(2);
        let (model, interaction_p) = sized(py, threads, operations, |workers| {
            let mut fitter = Fitter::new(trial, None, seed, workers);
            let model = fitter.fit(&method)?;
            let interaction_p = match method {
                Method::RiskBased {
                    risk_model,
                    shape: Shape::Spline { knots },
                } => fitter.heterogeneity(risk_model, Some(knots))?,
                Method::RiskBased { risk_model, .. } => fitter.heterogeneity(risk_model, None)?,
                Method::Effect(_) => None,
            };
            Ok((model, interaction_p))
        })?;
        Ok((pythonize::pythonize(py, &model)?, interaction_p))
    }

    #[pyfunction]
    fn check_predictors(
        predictors: &Bound<'_, PyAny>,
        columns: usize,
        has_score: bool,
    ) -> PyResult<()> {
        let predictors: Vec<Predictor> = parse("The predictor", predictors)?;
        if predictors
            .iter()
            .all(|predictor| predictor.suits(columns, has_score))
        {
            return Ok(());
        }
        Err(InputError::new_err(
            "The coefficients do not go with the covariates.",
        ))
    }

    #[pyfunction]
    fn predict<'py>(
        py: Python<'py>,
        predictor: &Bound<'py, PyAny>,
        x: PyReadonlyArray2<'py, f64>,
        score: Score<'py>,
    ) -> PyResult<[Column<'py>; 4]> {
        let predictor: Predictor = parse("The predictor", predictor)?;
        let patients = patients(&x, score);
        Ok(columns(py, brief(py, || Ok(predictor.predict(&patients)))?))
    }

    #[pyfunction]
    fn on_curve<'py>(
        py: Python<'py>,
        curve: &Bound<'py, PyAny>,
        u: Vec<f64>,
    ) -> PyResult<[Column<'py>; 4]> {
        let curve = parse("The curve", curve)?;
        Ok(columns(py, brief(py, || Ok(Risks::on_curve(&curve, u)))?))
    }

    #[pyfunction]
    fn interval<'py>(
        py: Python<'py>,
        resamples: &Bound<'py, PyAny>,
        x: PyReadonlyArray2<'py, f64>,
        score: Score<'py>,
        level: f64,
        threads: usize,
    ) -> PyResult<[Column<'py>; 2]> {
        let resamples: Vec<Predictor> = parse("A resample", resamples)?;
        let patients = patients(&x, score);
        let limits = sized(
            py,
            threads,
            20 * resamples.len() * patients.x.rows(),
            |workers| benefit_interval(&resamples, &patients, level, workers),
        )?;
        Ok([0, 1].map(|side| PyArray1::from_iter(py, limits.iter().map(|limit| limit[side]))))
    }

    #[pyfunction]
    fn spline_knots(
        py: Python<'_>,
        values: PyReadonlyArray1<'_, f64>,
        count: usize,
    ) -> PyResult<Vec<f64>> {
        let values = values.as_slice()?;
        brief(py, || {
            spline::check_count(count).map(|()| spline::knots(values, None, count))
        })
    }

    #[pyfunction]
    fn spline_basis<'py>(
        py: Python<'py>,
        values: PyReadonlyArray1<'py, f64>,
        knots: Vec<f64>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        if !spline::are_knots(&knots) {
            let (fewest, most) = spline::KNOT_COUNTS.into_inner();
            return Err(InputError::new_err(format!(
                "The knots are {knots:?}; give {fewest} to {most} different ones, in rising order."
            )));
        }
        let values = values.as_slice()?;
        Ok(to_array(
            py,
            brief(py, || Ok(spline::basis(values, &knots)))?,
        ))
    }
}
