//! Ways to predict benefit.

mod curve;
pub mod effect;

pub use curve::{Curve, stratum};
