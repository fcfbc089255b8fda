//! Simulated trials, and how well methods do on them.

pub mod population;
mod replication;
mod row;
pub mod scenario;

pub use replication::{PopulationKind, Simulator};
pub use row::{FIGURES, Row};
