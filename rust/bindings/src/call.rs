//! How every call into the core is made: without the GIL, and with its failures as Python's.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use htekit_core::numeric::{Stop, Workers};
use htekit_core::{Error, Result};
use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError};
use pyo3::prelude::*;
use serde::de::DeserializeOwned;

pyo3::import_exception!(htekit.errors, InputError);

const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

fn guarded<T>(job: impl FnOnce() -> Result<T>) -> PyResult<T> {
    match catch_unwind(AssertUnwindSafe(job)) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(Error::Interrupted)) => Err(PyKeyboardInterrupt::new_err(())),
        Ok(Err(error)) => Err(InputError::new_err(error.to_string())),
        Err(_) => Err(PyRuntimeError::new_err(
            "htekit hit a fault of its own; please report it",
        )),
    }
}

/// Runs on the calling thread: for work that is short, or that has its own way to be stopped.
pub fn brief<T: Send>(py: Python<'_>, job: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    py.detach(|| guarded(job))
}

/// Runs on `threads` other threads, while the calling one listens for Ctrl-C.
pub fn interruptible<T: Send>(
    py: Python<'_>,
    threads: usize,
    job: impl FnOnce(&Workers) -> Result<T> + Send,
) -> PyResult<T> {
    let stop = Stop::default();
    py.detach(|| {
        std::thread::scope(|scope| {
            let (sender, receiver) = channel();
            let flag = stop.clone();
            scope.spawn(move || sender.send(guarded(|| job(&Workers::new(threads, flag)?))));
            loop {
                match receiver.recv_timeout(SIGNAL_INTERVAL) {
                    Ok(result) => return result,
                    Err(RecvTimeoutError::Disconnected) => unreachable!("the job always answers"),
                    Err(RecvTimeoutError::Timeout) => {
                        Python::attach(|py| py.check_signals()).inspect_err(|_| stop.request())?;
                    }
                }
            }
        })
    })
}

/// `interruptible`, unless about `operations` are so few that starting threads would cost more.
pub fn sized<T: Send>(
    py: Python<'_>,
    threads: usize,
    operations: usize,
    job: impl FnOnce(&Workers) -> Result<T> + Send,
) -> PyResult<T> {
    // One thread needs another only to hear Ctrl-C, which can wait for some tens of milliseconds.
    let few = if threads == 1 { 20_000_000 } else { 2_000_000 };
    if operations < few {
        brief(py, || job(&Workers::default()))
    } else {
        interruptible(py, threads, job)
    }
}

/// Plain Python data (dicts, lists, numbers, text) as a type of the core; `what` names it in errors.
pub fn parse<T: DeserializeOwned>(what: &str, data: &Bound<'_, PyAny>) -> PyResult<T> {
    pythonize::depythonize(data)
        .map_err(|cause| InputError::new_err(format!("{what} is not valid: {cause}")))
}
