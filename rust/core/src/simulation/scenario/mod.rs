//! What is true in a simulated trial, and the patients that are drawn from it.

mod covariates;
mod draws;
mod generator;
mod parameters;
mod sobol;
pub mod targets;

pub use generator::{Cohort, Generator};
pub use parameters::{Covariate, Kind, Scenario};
pub use sobol::EXPECTED_POINTS;
