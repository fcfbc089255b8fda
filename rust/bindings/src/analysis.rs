//! Resampling a trial, and the statistics of its tables.

use htekit_core::resampling::Resampler;
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pythonize::pythonize;

use crate::call::{brief, interruptible, parse};
use crate::models::PyTrial;

type Column<'py> = Bound<'py, PyArray1<f64>>;
type Data<'py> = Bound<'py, PyAny>;

#[pyclass(name = "Resampler", frozen, module = "htekit._core.analysis")]
pub struct PyResampler {
    resampler: Resampler,
    threads: usize,
}

#[pymethods]
impl PyResampler {
    #[new]
    fn new(py: Python<'_>, trial: &PyTrial, seed: u64, threads: usize) -> PyResult<Self> {
        let resampler = brief(py, || Ok(Resampler::new(&trial.0, seed)))?;
        Ok(Self { resampler, threads })
    }

    fn rows<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<usize>> {
        PyArray1::from_slice(py, self.resampler.rows())
    }

    fn in_sample<'py>(&self, py: Python<'py>, risk_model: &Data<'py>) -> PyResult<Column<'py>> {
        let model = parse("The risk model", risk_model)?;
        let risk = interruptible(py, self.threads, |workers| {
            self.resampler.risk(model, workers)
        })?;
        Ok(PyArray1::from_slice(py, &risk.u))
    }

    fn out_of_fold<'py>(
        &self,
        py: Python<'py>,
        risk_model: &Data<'py>,
        folds: usize,
        repeats: usize,
    ) -> PyResult<Column<'py>> {
        let model = parse("The risk model", risk_model)?;
        let u = interruptible(py, self.threads, |workers| {
            self.resampler.out_of_fold(model, folds, repeats, workers)
        })?;
        Ok(u.into_pyarray(py))
    }

    fn bootstrap<'py>(
        &self,
        py: Python<'py>,
        specs: &Data<'py>,
        count: usize,
        u: Vec<f64>,
        level: f64,
        kept: usize,
    ) -> PyResult<Data<'py>> {
        let methods: Vec<_> = parse("A method", specs)?;
        let results = interruptible(py, self.threads, |workers| {
            let all = self.resampler.bootstrap(&methods, count, workers)?;
            workers.map(&all, |one| {
                let first: Vec<_> = one.predictors.iter().take(kept).cloned().collect();
                Ok((one.tally.clone(), one.band(&u, level), first))
            })
        })?;
        Ok(pythonize(py, &results)?)
    }

    fn cross_validate<'py>(
        &self,
        py: Python<'py>,
        specs: &Data<'py>,
        protocol: &Data<'py>,
    ) -> PyResult<Data<'py>> {
        let methods: Vec<_> = parse("A method", specs)?;
        let protocol = parse("The protocol", protocol)?;
        let results = interruptible(py, self.threads, |workers| {
            self.resampler.cross_validate(&methods, &protocol, workers)
        })?;
        Ok(pythonize(py, &results)?)
    }
}

#[pymodule]
pub mod analysis {
    use htekit_core::methods::risk_based::strata::Strata;
    use htekit_core::metrics::proportions::{self, Count, Interval};
    use htekit_core::metrics::scores;
    use htekit_core::numeric::quantile::Distribution;
    use numpy::{IntoPyArray, PyReadonlyArray1};
    use pyo3::prelude::*;

    use super::Column;
    #[pymodule_export]
    use super::PyResampler;
    use crate::call::brief;

    type Limits = (f64, f64, f64);

    fn limits(interval: Interval) -> Limits {
        (interval.estimate, interval.lower, interval.upper)
    }

    #[pyfunction]
    fn compare_arms(control: (f64, f64), treated: (f64, f64), critical: f64) -> [Limits; 3] {
        let [control, treated] =
            [control, treated].map(|(events, patients)| Count { events, patients });
        [
            proportions::risk_difference,
            proportions::risk_ratio,
            proportions::odds_ratio,
        ]
        .map(|measure| limits(measure(control, treated, critical)))
    }

    #[pyfunction]
    fn interval_difference(first: Limits, second: Limits) -> Limits {
        let [first, second] = [first, second].map(|(estimate, lower, upper)| Interval {
            estimate,
            lower,
            upper,
        });
        limits(first.minus(second))
    }

    #[pyfunction]
    fn chi_square_p(statistic: f64, degrees: f64) -> Option<f64> {
        proportions::chi_square_p(statistic, degrees)
    }

    #[pyfunction]
    fn c_statistic(
        py: Python<'_>,
        risk: PyReadonlyArray1<'_, f64>,
        y: PyReadonlyArray1<'_, f64>,
    ) -> PyResult<Option<(f64, f64)>> {
        let (risk, y) = (risk.as_slice()?, y.as_slice()?);
        brief(py, || {
            Ok(scores::c_statistic(risk, y).map(|c| (c.value, c.se)))
        })
    }

    #[pyfunction]
    fn strata_cuts<'py>(
        py: Python<'py>,
        u: PyReadonlyArray1<'py, f64>,
        y: PyReadonlyArray1<'py, f64>,
        z: PyReadonlyArray1<'py, f64>,
        count: usize,
    ) -> PyResult<Column<'py>> {
        let columns @ [u, ..] = [u.as_slice()?, y.as_slice()?, z.as_slice()?];
        let cut = || {
            Ok(Strata::new(
                &mut Distribution::new(u, None),
                count,
                columns,
                None,
            ))
        };
        Ok(brief(py, cut)?.cuts.into_pyarray(py))
    }
}
