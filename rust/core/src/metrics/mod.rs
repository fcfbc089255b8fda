//! Measures of how good predictions of benefit are.
//!
//! [`registry`] lists every metric, with its name and its formula. The formulas draw on matched
//! [`pairs`], on [`doubly_robust`] scores, on predicted [`risks`] or, in a simulation, on the
//! [`error`] against the true benefit. [`evaluation`] applies them all to a trial.

pub mod doubly_robust;
pub mod error;
pub mod evaluation;
pub mod loess;
pub mod pairs;
pub mod registry;
pub mod risks;
pub mod rounding;

use std::ops::Range;

use crate::numeric::sort::argsort;

/// An estimate with its standard error, which is 0 where there is none.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Estimate {
    pub value: f64,
    pub se: f64,
}

impl From<f64> for Estimate {
    fn from(value: f64) -> Self {
        Self { value, se: 0.0 }
    }
}

/// A concordance, unless it lies outside 0 to 1 by more than rounding error. Pseudo-outcomes can
/// put it there in a very small trial.
fn as_probability(value: f64) -> Option<f64> {
    ((value - 0.5).abs() < 0.5 + 1e-9).then(|| value.clamp(0.0, 1.0))
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

/// The weighted mean of the values that are defined. That of equal values is exact.
pub fn weighted_mean(values: impl Iterator<Item = (Option<f64>, f64)>) -> Option<f64> {
    let mut defined = values
        .filter_map(|(v, weight)| Some((v?, weight)))
        .peekable();
    let first = defined.peek()?.0;
    let add = |(sum, total), (value, weight)| (sum + weight * (value - first), total + weight);
    let (sum, total): (f64, f64) = defined.fold((0.0, 0.0), add);
    (total > 0.0).then(|| first + sum / total)
}

/// The sum of the values before each, and lastly of them all.
fn running_sums(values: impl ExactSizeIterator<Item = f64>) -> Vec<f64> {
    let (mut sums, mut sum) = (Vec::with_capacity(values.len() + 1), 0.0);
    sums.push(sum);
    sums.extend(values.map(|value| {
        sum += value;
        sum
    }));
    sums
}

/// The sum of squared differences from the mean.
fn sum_of_squares(values: &[f64]) -> f64 {
    let centre = mean(values.iter().copied());
    values.iter().map(|value| (value - centre).powi(2)).sum()
}

/// The rows in falling order of their values.
fn descending(values: &[f64]) -> Vec<usize> {
    match values.is_sorted() {
        true => (0..values.len()).rev().collect(),
        false => argsort(values).into_iter().rev().collect(),
    }
}

/// The rows of each run of equal values.
fn ties(sorted: &[f64]) -> impl Iterator<Item = Range<usize>> {
    sorted.chunk_by(|a, b| a == b).scan(0, |end, run| {
        *end += run.len();
        Some(*end - run.len()..*end)
    })
}
