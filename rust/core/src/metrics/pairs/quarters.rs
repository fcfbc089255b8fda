//! Benefit by quarter of a ranking.

use super::slices::{Run, one_by_one, slices};

/// Mean predicted and observed values, from the lowest quarter of the predictions to the highest.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Quarters {
    pub predicted: [f64; 4],
    pub observed: [f64; 4],
}

impl Quarters {
    /// The predictions and outcomes of one arm, whose runs hold `patients` in all.
    pub fn of_arm(runs: impl Iterator<Item = Run>, patients: u64) -> Self {
        let mut quarters = Self::default();
        for (k, slice) in one_by_one(slices(runs, patients, 4)).enumerate() {
            (quarters.predicted[k], quarters.observed[k]) = (slice.benefit, slice.outcome);
        }
        quarters
    }

    /// Benefit, from the quarters of the control arm and those of the treated arm.
    pub fn between([control, treated]: [Self; 2]) -> Self {
        Self {
            predicted: std::array::from_fn(|k| control.predicted[k].midpoint(treated.predicted[k])),
            observed: std::array::from_fn(|k| control.observed[k] - treated.observed[k]),
        }
    }

    /// The extreme quartile difference: what is observed in the top quarter less the bottom one.
    pub fn eqd(&self) -> f64 {
        self.observed[3] - self.observed[0]
    }

    /// Positive where the predictions are further apart than what is observed.
    pub fn overfit(&self) -> f64 {
        (self.predicted[3] - self.predicted[0] - self.eqd()) / 2.0
    }
}
