//! Logistic regression: maximum likelihood where the maximum exists, and Firth's penalty elsewhere.

mod basis;
mod firth;
mod likelihood;
mod newton;
mod separation;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use self::basis::Basis;
use self::likelihood::Response;
use crate::numeric::cholesky::Cholesky;
use crate::numeric::{Matrix, Workers, gather};
use crate::{Error, Result};

#[derive(Debug, Clone, Copy)]
pub struct Problem<'a> {
    pub columns: &'a [&'a [f64]],
    /// Within 0 and 1: the share of a row's weight that had the event.
    pub y: &'a [f64],
    /// Frequency weights, which may be 0.
    pub weights: Option<&'a [f64]>,
    pub offset: Option<&'a [f64]>,
    pub intercept: bool,
    /// Laid out as `Fit::coef`. Only a hint: the result is the same to rounding.
    pub start: Option<&'a [f64]>,
}

impl<'a> Problem<'a> {
    /// With an intercept.
    pub fn new(columns: &'a [&'a [f64]], y: &'a [f64]) -> Self {
        Self {
            columns,
            y,
            weights: None,
            offset: None,
            intercept: true,
            start: None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// The likelihood has no maximum, so Firth's penalty was added.
    Firth,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Firth => "firth",
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Fit {
    /// The intercept first, if there is one; 0 where dropped.
    pub coef: Vec<f64>,
    /// The inverse of the information, laid out as `coef`; 0 where dropped.
    pub covariance: Matrix,
    /// The indices in `coef` of columns that are combinations of earlier ones, in rising order.
    pub dropped: Vec<usize>,
    /// Minus twice the log-likelihood, without any penalty.
    pub deviance: f64,
    pub status: Status,
}

impl Fit {
    pub fn parameters(&self) -> usize {
        self.coef.len() - self.dropped.len()
    }

    pub fn aic(&self) -> f64 {
        self.deviance + 2.0 * self.parameters() as f64
    }

    /// `None` for a dropped column.
    pub fn se(&self, index: usize) -> Option<f64> {
        (!self.dropped.contains(&index)).then(|| self.covariance.column(index)[index].sqrt())
    }
}

/// Where an iteration ended, in the terms of its basis.
struct Solution {
    coef: Vec<f64>,
    information: Cholesky,
    deviance: f64,
    status: Status,
}

/// Equal outcomes give a Firth fit, which callers refuse where they should.
pub fn fit(problem: &Problem, workers: &Workers) -> Result<Fit> {
    if let Some(weights) = problem.weights.filter(|weights| weights.contains(&0.0)) {
        return fit_without_empty_rows(problem, weights, workers);
    }
    if problem.y.is_empty() {
        return Err(Error::unfittable("there are no patients to fit a model to"));
    }
    let mut basis = Basis::new(problem, workers)?;
    let response = Response {
        y: problem.y,
        weights: problem.weights,
        offset: problem.offset,
    };
    let solution = match newton::maximize(&mut basis, response, problem.start, workers)? {
        Some(solution) => solution,
        None => firth::maximize(&mut basis, response, workers)?,
    };
    basis.to_fit(&solution)
}

fn fit_without_empty_rows(problem: &Problem, weights: &[f64], workers: &Workers) -> Result<Fit> {
    let mut rows = vec![0; weights.len()];
    let mut count = 0;
    // Without a branch, which a resample's weights would mispredict.
    for (row, &weight) in weights.iter().enumerate() {
        rows[count] = row;
        count += usize::from(weight != 0.0);
    }
    let present = |values: &[f64]| gather(values, &rows[..count]);
    let columns: Vec<_> = problem.columns.iter().copied().map(present).collect();
    let weights = present(weights);
    let compact = Problem {
        columns: &columns.iter().map(Vec::as_slice).collect::<Vec<_>>(),
        y: &present(problem.y),
        weights: weights.iter().any(|&w| w != 1.0).then_some(&weights),
        offset: None,
        ..*problem
    };
    let offset = problem.offset.map(present);
    let offset = offset.as_deref();
    fit(&Problem { offset, ..compact }, workers)
}

fn not_converged() -> Error {
    Error::unfittable(
        "the logistic regression did not converge; look for extreme values among the covariates, \
         weights and offsets",
    )
}
