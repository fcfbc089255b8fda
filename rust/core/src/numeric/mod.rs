//! Vector kernels, sorting, splines and random streams.

pub mod cholesky;
pub mod folds;
pub mod gram;
mod linear;
mod matrix;
pub mod quantile;
pub mod random;
pub mod simd;
pub mod sort;
pub mod spline;
mod workers;

pub use linear::Linear;
pub use matrix::{Matrix, gather};
pub use workers::{Stop, Workers};
