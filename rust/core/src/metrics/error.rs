//! The error of predictions against the true benefit, which only a simulation knows.

use std::iter::zip;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::numeric::simd::{LANES, Lanes, load, mean, vectorized};

/// A population's predicted benefits beside its true ones.
pub struct AgainstTruth<'a> {
    /// The root mean squared error, which a population has faster ways to find than from `benefit`.
    pub rmse: f64,
    /// Gives each row's predicted benefit. It is called only by the metrics that need it.
    pub benefit: &'a dyn Fn() -> &'a [f64],
    pub truth: &'a [f64],
    /// The number of patients that each row stands for, where that is not 1.
    pub copies: Option<&'a [f64]>,
    /// The benefit above which a patient should be treated.
    pub threshold: f64,
}

impl AgainstTruth<'_> {
    /// The mean of predicted minus true benefit.
    pub fn bias(&self) -> f64 {
        self.mean(|benefit, truth| benefit - truth)
    }

    /// The share of patients whose predicted and true benefit lie on different sides of the
    /// threshold.
    pub fn mistargeted(&self) -> f64 {
        self.mean(|benefit, truth| self.is_mistargeted(benefit, truth))
    }

    /// The net benefit lost by treating on the predictions rather than on the truth.
    pub fn regret(&self) -> f64 {
        self.mean(|b, truth| self.is_mistargeted(b, truth) * (truth - self.threshold).abs())
    }

    fn is_mistargeted(&self, benefit: f64, truth: f64) -> f64 {
        f64::from((benefit > self.threshold) != (truth > self.threshold))
    }

    /// The mean over patients of `term(predicted benefit, true benefit)`.
    fn mean(&self, term: impl Fn(f64, f64) -> f64) -> f64 {
        let terms =
            zip((self.benefit)(), self.truth).map(|(&benefit, &truth)| term(benefit, truth));
        match self.copies {
            // Collecting the terms lets both loops be vectorised, which a running sum is not.
            None => mean(&Vec::from_iter(terms)),
            Some(copies) => {
                zip(terms, copies).map(|(term, n)| term * n).sum::<f64>()
                    / copies.iter().sum::<f64>()
            }
        }
    }
}

/// The root mean squared error.
pub fn rmse(benefit: &[f64], truth: &[f64]) -> f64 {
    (squared_error(benefit, truth) / truth.len() as f64).sqrt()
}

/// The sum of squared errors.
pub fn squared_error(benefit: &[f64], truth: &[f64]) -> f64 {
    let (whole, rest) = benefit.as_chunks();
    vectorized!(simd => sum_squares(simd, whole.iter(), rest, truth))
}

/// The sum of squared errors where everyone has the same prediction, `level`.
pub fn squared_error_of_level(level: f64, truth: &[f64]) -> f64 {
    let levels = &[level; LANES];
    vectorized!(simd => sum_squares(simd, std::iter::repeat(levels), levels, truth))
}

/// The predictions come as `whole` SIMD vectors, and then the `rest`.
#[simd]
fn sum_squares<'a, S: Simd>(
    simd: S,
    whole: impl Iterator<Item = &'a [f64; LANES]>,
    rest: &[f64],
    truth: &[f64],
) -> f64 {
    let (whole_truth, rest_truth) = truth.as_chunks::<LANES>();
    let mut sum = Lanes::splat(simd, 0.0);
    for (benefit, truth) in whole.zip(whole_truth) {
        let error = load(simd, benefit) - load(simd, truth);
        sum += error * error;
    }
    (rest.iter().zip(rest_truth)).fold(sum.reduce_sum(), |sum, (a, b)| sum + (a - b).powi(2))
}
