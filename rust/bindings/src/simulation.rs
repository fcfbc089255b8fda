//! Replications of one scenario. Python's threads share a `Simulator`, and each runs its own batch.

use pyo3::prelude::*;

#[pymodule]
pub mod simulation {
    use std::ops::Range;

    use htekit_core::Error;
    use htekit_core::methods::Method;
    use htekit_core::numeric::{self, Workers};
    use htekit_core::simulation::scenario::Times;
    use htekit_core::simulation::{self as core, Observer, PopulationKind, Row, Selection};
    use numpy::{IntoPyArray, PyArray1};
    use pyo3::prelude::*;
    use pyo3::types::PyDict;

    use crate::arrays::{Column, Grid, Record, Table, Vector, to_array, to_matrix};
    use crate::call::{brief, parse};

    type Dict<'py> = PyResult<Bound<'py, PyDict>>;

    #[pyclass(frozen, module = "htekit._core.simulation")]
    #[derive(Default)]
    struct Stop(numeric::Stop);

    #[pymethods]
    impl Stop {
        #[new]
        fn new() -> Self {
            Self::default()
        }

        fn request(&self) {
            self.0.request();
        }

        #[getter]
        fn requested(&self) -> bool {
            self.0.is_requested()
        }
    }

    #[derive(IntoPyObject)]
    struct DrawnTrial<'py> {
        x: Grid<'py>,
        z: Column<'py>,
        y: Column<'py>,
        time: Option<Column<'py>>,
        competing: Option<Column<'py>>,
        horizon: Option<f64>,
        risk_control: Column<'py>,
        risk_treated: Column<'py>,
    }

    #[derive(IntoPyObject)]
    struct PopulationContents<'py> {
        patients: [Column<'py>; 2],
        events: [Column<'py>; 2],
        true_benefit: Column<'py>,
        slices: usize,
    }

    #[pyclass(frozen, module = "htekit._core.simulation")]
    struct Simulator(core::Simulator);

    #[pymethods]
    impl Simulator {
        #[new]
        #[pyo3(signature = (parameters, *, population, seed, resampled=None))]
        fn new(
            parameters: &Record,
            population: &Record,
            seed: u64,
            resampled: Option<Table>,
        ) -> PyResult<Self> {
            let (py, scenario) = (parameters.py(), parse("The scenario", parameters)?);
            let kind = parse("The population", population)?;
            let resampled = resampled.as_ref().map(to_matrix);
            brief(py, || core::Simulator::new(scenario, kind, resampled, seed)).map(Self)
        }

        #[pyo3(signature = (specs, start, stop, flag=None, selection=None, observer=None))]
        fn run<'py>(
            &self,
            specs: &Record<'py>,
            start: u64,
            stop: u64,
            flag: Option<&Stop>,
            selection: Option<&Record>,
            observer: Option<Py<PyAny>>,
        ) -> Dict<'py> {
            let (py, methods): (_, Vec<Method>) = (specs.py(), parse("A method", specs)?);
            let flag = flag.map(|flag| flag.0.clone()).unwrap_or_default();
            let selection = selected(selection)?;
            // The core carries only its own errors, so the observer's exception waits here.
            let mut raised = None;
            let rows = brief(py, || {
                let mut observe = observer.as_ref().map(|observer| {
                    |benefit: &[f64]| {
                        Python::attach(|py| {
                            observer
                                .call1(py, (PyArray1::from_slice(py, benefit),))
                                .map(drop)
                        })
                        .map_err(|error| {
                            raised = Some(error);
                            Error::Interrupted
                        })
                    }
                });
                let observe = observe.as_mut().map(|observe| observe as Observer);
                let workers = Workers::new(1, flag)?;
                self.0
                    .run(&methods, start..stop, &selection, observe, &workers)
            });
            let rows = rows.map_err(|error| raised.unwrap_or(error))?;
            columns(py, start..stop, methods.len(), &rows, &selection)
        }

        #[pyo3(signature = (index, benefit, in_trial, selection=None))]
        fn evaluate<'py>(
            &self,
            index: u64,
            benefit: Vector<'py>,
            in_trial: Vector,
            selection: Option<&Record>,
        ) -> Dict<'py> {
            let (py, benefit, in_trial) = (benefit.py(), benefit.as_slice()?, in_trial.as_slice()?);
            let selection = selected(selection)?;
            let row = brief(py, || self.0.evaluate(index, benefit, in_trial, &selection))?;
            columns(py, index..index + 1, 1, &[row], &selection)
        }

        fn trial<'py>(&self, py: Python<'py>, replication: u64) -> PyResult<DrawnTrial<'py>> {
            let drawn = brief(py, || Ok(self.0.generator.draw(replication)))?;
            let (time, competing) = drawn.times.map(|all| (all.time, all.competing)).unzip();
            Ok(DrawnTrial {
                x: to_array(py, drawn.cohort.x),
                z: drawn.z.into_pyarray(py),
                y: drawn.y.into_pyarray(py),
                horizon: time.as_ref().map(|_| Times::HORIZON),
                time: time.map(|time| time.into_pyarray(py)),
                competing: competing.map(|competing| competing.into_pyarray(py)),
                risk_control: drawn.cohort.risk_control.into_pyarray(py),
                risk_treated: drawn.cohort.risk_treated.into_pyarray(py),
            })
        }

        fn for_each_patient<'py>(&self, values: Vector<'py>) -> PyResult<Column<'py>> {
            let repeated = self.0.population.for_each_patient(values.as_slice()?);
            Ok(repeated.into_pyarray(values.py()))
        }

        fn method_seed(&self, replication: u64) -> u64 {
            self.0.method_seed(replication)
        }

        fn population_x<'py>(&self, py: Python<'py>) -> Grid<'py> {
            to_array(py, self.0.population.x().clone())
        }

        fn population_contents<'py>(&self, py: Python<'py>) -> PopulationContents<'py> {
            let contents = self.0.population.contents();
            PopulationContents {
                patients: contents.patients.map(|arm| arm.into_pyarray(py)),
                events: contents.events.map(|arm| arm.into_pyarray(py)),
                true_benefit: contents.true_benefit.into_pyarray(py),
                slices: contents.slices,
            }
        }
    }

    #[pyfunction]
    fn memory_needed(parameters: &Record, population: &Record) -> PyResult<(f64, f64)> {
        let kind: PopulationKind = parse("The population", population)?;
        Ok(kind.memory_needed(&parse("The scenario", parameters)?))
    }

    #[pyfunction]
    fn row_quantiles<'py>(rows: Table<'py>, probabilities: Vector) -> PyResult<Column<'py>> {
        let sorted = rows.as_slice()?.chunks(rows.as_array().ncols());
        let quantiles = std::iter::zip(sorted, probabilities.as_array())
            .map(|(row, &probability)| numeric::quantile::of_sorted(row, probability));
        Ok(PyArray1::from_iter(rows.py(), quantiles))
    }

    #[pyfunction]
    #[pyo3(signature = (selection=None))]
    fn numeric_columns(selection: Option<&Record>) -> PyResult<Vec<String>> {
        let columns = Row::numeric_columns(&[], &selected(selection)?);
        Ok(columns.into_iter().map(|(name, _)| name).collect())
    }

    fn selected(record: Option<&Record>) -> PyResult<Selection> {
        record.map_or(Ok(Selection::default()), |record| {
            parse("The choice of metrics", record)
        })
    }

    /// The results as columns by name. Within each replication there is a row for each method.
    fn columns<'py>(
        py: Python<'py>,
        indices: Range<u64>,
        methods: usize,
        rows: &[Row],
        selection: &Selection,
    ) -> Dict<'py> {
        let dict = PyDict::new(py);
        let replication = indices.flat_map(|index| std::iter::repeat_n(index as i64, methods));
        dict.set_item("replication", PyArray1::from_iter(py, replication))?;
        let method = (0..rows.len()).map(|row| (row % methods) as i64);
        dict.set_item("method", PyArray1::from_iter(py, method))?;
        let texts = |text: fn(&Row) -> Option<&str>| rows.iter().map(text).collect::<Vec<_>>();
        dict.set_item("status", texts(|row| Some(row.status_name())))?;
        dict.set_item("reason", texts(|row| row.reason.as_deref()))?;
        dict.set_item("selected", texts(|row| row.selected.as_deref()))?;
        for (name, values) in Row::numeric_columns(rows, selection) {
            dict.set_item(name, values.into_pyarray(py))?;
        }
        Ok(dict)
    }
}
