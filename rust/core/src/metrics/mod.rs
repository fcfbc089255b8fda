//! How good predictions of benefit are.

pub mod error;
pub mod evaluation;
pub mod loess;
pub mod pairs;
pub mod proportions;
pub mod scores;
