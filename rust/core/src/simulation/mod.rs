//! Simulated trials, and how well methods do on them.

pub mod population;
pub mod scenario;
