//! Simulated trials, and how well methods do on them.
//!
//! A [`scenario`] draws trials from a known model, and its [`population`] measures predictions
//! against the truth. A [`Simulator`] joins the two, one replication at a time.

pub mod population;
mod replication;
mod row;
pub mod scenario;
mod selection;

pub use replication::{Observer, PopulationKind, Simulator};
pub use row::Row;
pub use selection::Selection;
