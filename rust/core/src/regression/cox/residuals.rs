//! Each patient's share in the gradient of the partial likelihood: the score residuals of
//! Therneau, Grambsch and Fleming (Biometrika 1990;77:147-160).

use super::RiskSets;
use super::likelihood::Hazards;
use crate::numeric::cholesky::dot;

/// A model's residuals. Vectors here have a value for every row of the data, which is 0 for a row
/// that is in no risk set.
pub struct Residuals<'a> {
    hazards: Hazards<'a>,
    expected: Vec<f64>,
    size: usize,
}

impl<'a> Residuals<'a> {
    pub fn new(sets: &'a RiskSets, predictors: &[f64]) -> Self {
        let hazards = Hazards::new(sets, sets.select(predictors));
        Self {
            expected: hazards.expected(),
            size: predictors.len(),
            hazards,
        }
    }

    /// Each row's expected number of events.
    pub fn expected(&self) -> Vec<f64> {
        self.in_place(self.expected.iter().copied())
    }

    /// Each row's share of the gradient for a column with these values.
    pub fn scores(&self, column: &[f64]) -> Vec<f64> {
        let sets = self.hazards.sets;
        let x = sets.select(column);
        let means = self.hazards.means(&x);
        let (own, expected) = (sets.at_own_event(&means), self.hazards.expectation(means));
        self.in_place((0..x.len()).map(|row| {
            sets.events[row] * (x[row] - own[row]) - self.expected[row] * x[row] + expected[row]
        }))
    }

    /// A column less its mean in each stratum, weighted by the expected events.
    pub fn centered(&self, column: &[f64]) -> Vec<f64> {
        let sets = self.hazards.sets;
        let x = &sets.select(column);
        self.in_place(sets.strata.iter().flat_map(|stratum| {
            let (x, weights) = (
                &x[stratum.rows.clone()],
                &self.expected[stratum.rows.clone()],
            );
            let mean = dot(x, weights) / stratum.terms.len() as f64;
            x.iter().map(move |value| value - mean)
        }))
    }

    fn in_place(&self, sorted: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut values = vec![0.0; self.size];
        for (&row, value) in self.hazards.sets.rows().iter().zip(sorted) {
            values[row] = value;
        }
        values
    }
}
