//! Metrics on ranked and matched patients.
//!
//! Each arm is ranked by predicted benefit and cut into slices, and the slices are paired by rank.
//! Ties travel as runs, so a ranking with few distinct values costs little however long it is.

mod arms;
pub(crate) mod calibration;
pub(crate) mod concordance;
pub(crate) mod matching;
mod observed;
mod quarters;
pub mod slices;
pub(crate) mod untied;

pub use arms::{Arms, Ranked, Surplus, are_sound};
pub use observed::{eqd, observed_by_quarter};
pub use quarters::Quarters;

use crate::Result;
use crate::numeric::Workers;

/// A metric is `None` where it is undefined.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PairMetrics {
    pub c_for_benefit: Option<f64>,
    pub ici_for_benefit: Option<f64>,
    pub e50: Option<f64>,
    pub e90: Option<f64>,
    pub quarters: Quarters,
}

/// Matched pairs in rising order of predicted benefit, with the outcome in each arm.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Pairs {
    pub benefit: Vec<f64>,
    pub control: Vec<f64>,
    pub treated: Vec<f64>,
}

pub fn pair_metrics(
    benefit: &[f64],
    y: &[f64],
    z: &[f64],
    surplus: Surplus,
) -> Result<PairMetrics> {
    let workers = Workers::default();
    Arms::rank(benefit, y, z, &workers)?.metrics(surplus, &workers)
}

/// Any ranking variable will do for `benefit`.
pub fn quarters(benefit: &[f64], y: &[f64], z: &[f64]) -> Result<Quarters> {
    Ok(Arms::rank(benefit, y, z, &Workers::default())?.quarters())
}

pub fn matched(benefit: &[f64], y: &[f64], z: &[f64], surplus: Surplus) -> Result<Pairs> {
    let arms = Arms::rank(benefit, y, z, &Workers::default())?;
    Ok(arms.with_surplus(surplus).matched())
}
