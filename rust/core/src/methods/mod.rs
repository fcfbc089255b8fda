//! Ways to predict benefit.

mod curve;

pub use curve::{Curve, stratum};
