//! The data-generating mechanism of a simulation.
//!
//! A `Scenario` holds the true model, and a `Generator` draws trials and populations from it.
//! `targets` finds the coefficients that give a wanted event rate and c-statistic.

mod covariates;
mod draws;
mod generator;
mod parameters;
mod sobol;
pub mod targets;

pub use draws::Times;
pub use generator::{DrawnTrial, Generator};
pub use parameters::{Cohort, Covariate, Kind, Scenario, Timing};
pub use sobol::EXPECTED_POINTS;
