//! The Python extension `htekit._core`.
//!
//! Each function converts its arguments, calls the core with the GIL released, and converts the
//! result. Every statistical choice is made in the core, and the stubs in `python/htekit/_core/`
//! document the functions.

mod analysis;
mod arrays;
mod call;
mod cox;
mod elastic_net;
mod evaluation;
mod logistic;
mod metrics;
mod models;
mod scenarios;
mod simulation;

use pyo3::prelude::*;

/// mimalloc is faster than the system's allocator here: a replication makes many small allocations,
/// and a large population gains from huge pages.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _core {
    #[pymodule_export]
    use crate::{
        analysis::analysis, cox::cox, elastic_net::elastic_net, evaluation::evaluation,
        logistic::logistic, metrics::metrics, models::models, scenarios::scenarios,
        simulation::simulation,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const NUMERICS_VERSION: u32 = htekit_core::NUMERICS_VERSION;
}
