use pyo3::prelude::*;

#[pymodule]
pub mod metrics {
    use htekit_core::Result;
    use htekit_core::metrics::error;
    use htekit_core::metrics::loess::fitted_unsorted;
    use htekit_core::metrics::pairs::slices::one_by_one;
    use htekit_core::metrics::pairs::{self, Arms, Ranked, Surplus};
    use htekit_core::numeric::Workers;
    use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
    use pyo3::prelude::*;

    use crate::call::{brief, sized};

    type Vector<'py> = PyReadonlyArray1<'py, f64>;
    type Array<'py> = Bound<'py, PyArray1<f64>>;

    /// About what ranking one patient costs.
    const OPERATIONS: usize = 20;

    /// Predicted benefit, outcome and arm; the seed by which to drop a surplus; and the threads.
    #[derive(FromPyObject)]
    struct Request<'py>(Vector<'py>, Vector<'py>, Vector<'py>, Option<u64>, usize);

    impl Request<'_> {
        fn run<T: Send>(
            &self,
            job: impl FnOnce(Arms, &Workers) -> Result<T> + Send,
        ) -> PyResult<T> {
            let Self(benefit, y, z, seed, threads) = self;
            let (py, benefit, y, z) = (y.py(), benefit.as_slice()?, y.as_slice()?, z.as_slice()?);
            let surplus = seed.map_or(Surplus::Slice, |seed| Surplus::Drop { seed });
            sized(py, *threads, OPERATIONS * y.len(), |workers| {
                job(
                    Arms::rank(benefit, y, z, workers)?.with_surplus(surplus),
                    workers,
                )
            })
        }
    }

    #[pyfunction]
    fn are_sound(benefit: Vector<'_>, y: Vector<'_>, z: Vector<'_>, bound: f64) -> PyResult<bool> {
        let (py, benefit, y, z) = (y.py(), benefit.as_slice()?, y.as_slice()?, z.as_slice()?);
        brief(py, || Ok(pairs::are_sound(benefit, y, z, bound)))
    }

    #[pyfunction]
    fn c_for_benefit(request: Request<'_>) -> PyResult<Option<f64>> {
        request.run(|arms, _| Ok(arms.c_for_benefit()))
    }

    #[pyfunction]
    fn ici_for_benefit(request: Request<'_>) -> PyResult<Option<f64>> {
        request.run(|arms, workers| arms.ici_for_benefit(workers))
    }

    #[pyfunction]
    fn e50_and_e90(request: Request<'_>) -> PyResult<(Option<f64>, Option<f64>)> {
        let metrics = request.run(|arms, workers| arms.metrics(Surplus::Slice, workers))?;
        Ok((metrics.e50, metrics.e90))
    }

    /// Predicted and observed benefit in each quarter, `eqd` and `overfit`.
    #[pyfunction]
    fn quarters(request: Request<'_>) -> PyResult<([f64; 4], [f64; 4], f64, f64)> {
        let quarters = request.run(|arms, _| Ok(arms.quarters()))?;
        Ok((
            quarters.predicted,
            quarters.observed,
            quarters.eqd(),
            quarters.overfit(),
        ))
    }

    #[pyfunction]
    fn matched<'py>(py: Python<'py>, request: Request<'py>) -> PyResult<[Array<'py>; 3]> {
        let pairs = request.run(|arms, _| Ok(arms.matched()))?;
        Ok([pairs.benefit, pairs.control, pairs.treated].map(|column| column.into_pyarray(py)))
    }

    #[pyfunction]
    fn slices<'py>(
        benefit: Vector<'py>,
        y: Vector<'py>,
        count: u64,
        threads: usize,
    ) -> PyResult<[Array<'py>; 2]> {
        let (py, benefit, y) = (y.py(), benefit.as_slice()?, y.as_slice()?);
        let (benefit, outcome): (Vec<_>, Vec<_>) =
            sized(py, threads, OPERATIONS * y.len(), |workers| {
                let ranked = Ranked::new(
                    benefit.to_vec(),
                    y.iter().map(|&y| y != 0.0).collect(),
                    workers,
                )?;
                Ok(one_by_one(ranked.slices(count))
                    .map(|slice| (slice.benefit, slice.outcome))
                    .unzip())
            })?;
        Ok([benefit, outcome].map(|column| column.into_pyarray(py)))
    }

    #[pyfunction]
    fn loess<'py>(x: Vector<'py>, y: Vector<'py>, threads: usize) -> PyResult<Array<'py>> {
        let (py, x, y) = (x.py(), x.as_slice()?, y.as_slice()?);
        let job = |workers: &Workers| fitted_unsorted(x, y, workers);
        Ok(sized(py, threads, OPERATIONS * x.len(), job)?.into_pyarray(py))
    }

    #[pyfunction]
    fn rmse(benefit: Vector<'_>, truth: Vector<'_>) -> PyResult<f64> {
        let (py, benefit, truth) = (truth.py(), benefit.as_slice()?, truth.as_slice()?);
        brief(py, || Ok(error::rmse(benefit, truth)))
    }
}
