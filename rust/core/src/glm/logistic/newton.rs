//! Maximum likelihood by Newton's method, which here is iteratively reweighted least squares.
//!
//! A Newton step that moves no linear predictor by 1 or more proves that the maximum exists: the
//! residuals that it aims at keep their signs and are orthogonal to every column. Most fits get
//! that proof for free, and only the others pay for the test of separation.

use super::basis::{Basis, WELL_CONDITIONED};
use super::likelihood::{Likelihood, Response, evaluate, predict};
use super::separation::{is_separated, one_column_separates};
use super::start::Totals;
use super::{Solution, Status, not_converged};
use crate::Result;
use crate::numeric::Workers;
use crate::numeric::cholesky::{Cholesky, add_scaled, dot};

const MOST_STEPS: usize = 500;
pub const MOST_HALVINGS: usize = 60;
/// The steps to wait for a free proof that the maximum exists.
const PATIENCE: usize = 5;

/// How near the maximum the last pass must be. The step that it gives is then taken.
#[derive(Clone, Copy)]
pub enum Precision {
    /// The information there is right to eight digits.
    Covariance,
    /// The step ends within 1e-8 of a standard error of the maximum.
    Coefficients,
}

impl Precision {
    fn is_met(self, reach: f64, gain: f64) -> bool {
        match self {
            Self::Covariance => reach < 1e-8,
            Self::Coefficients => reach < 1e-3 && reach * gain.sqrt() < 2e-8,
        }
    }
}

/// `None` where there is no maximum. Either way the basis is left without aliased columns.
pub fn maximize(
    basis: &mut Basis,
    response: Response,
    start: Option<&[f64]>,
    precision: Precision,
    workers: &Workers,
) -> Result<Option<Solution>> {
    let totals = Totals::of(response);
    let begin = |basis: &Basis, start: Option<&[f64]>| -> Result<_> {
        let coef = start.map_or_else(|| totals.cold_start(basis), |start| basis.express(start));
        let current = evaluate(basis, response, &coef, workers)?;
        let factor = Cholesky::new(&current.information, WELL_CONDITIONED);
        Ok((coef, current, factor))
    };
    let (mut coef, mut current, mut factor) = begin(basis, start)?;
    if !factor.dropped().is_empty() && basis.drop_aliased(response.y, workers)? {
        (coef, current, factor) = begin(basis, start)?;
    }
    if one_column_separates(basis, response.y) {
        return Ok(None);
    }
    // Tossing a coin has a deviance of 1.39 a patient.
    let useful = factor.dropped().is_empty() && current.deviance < 2.0 * totals.weight;
    if start.is_some() && !useful {
        (coef, current, factor) = begin(basis, None)?;
    }
    let level = !(start.is_some() && useful) && basis.has_intercept() && response.offset.is_none();

    let mean_weight = totals.mean_weight();
    let (mut exists, mut last_gain) = (false, f64::INFINITY);
    for steps in 0..MOST_STEPS {
        let mut step = factor.solve(&current.score);
        let sound = factor.dropped().is_empty();
        exists |= sound && reach(&step) < 0.9;
        if !exists && (steps >= PATIENCE || !sound) {
            let short = sound && (predict(basis, &step, workers)?.iter()).all(|x| x.abs() < 0.9);
            if !short && is_separated(basis, response.y, workers)? {
                return Ok(None);
            }
            exists = true;
        }
        if sound {
            let gain = dot(&step, &current.score) / mean_weight;
            if exists && (precision.is_met(reach(&step), gain) || is_spent(gain, last_gain)) {
                add_scaled(&mut coef, 1.0, &step);
                return Ok(Some(Solution {
                    coef,
                    information: factor,
                    deviance: (current.deviance - gain * mean_weight).max(0.0),
                    status: Status::Ok,
                }));
            }
            last_gain = gain;
            if level && steps == 0 {
                let gain = gain * mean_weight;
                totals.improve_first_step(basis, response.y, &mut step, gain, workers)?;
            }
            (coef, current) = advance(basis, response, &coef, &step, current.deviance, workers)?;
        } else {
            basis.take_residuals(&factor, &mut coef, workers)?;
            current = evaluate(basis, response, &coef, workers)?;
        }
        factor = Cholesky::new(&current.information, WELL_CONDITIONED);
    }
    Err(not_converged())
}

/// Halves the step until the deviance does not rise.
fn advance(
    basis: &Basis,
    response: Response,
    coef: &[f64],
    step: &[f64],
    deviance: f64,
    workers: &Workers,
) -> Result<(Vec<f64>, Likelihood)> {
    let mut share: f64 = 1.0;
    for _ in 0..MOST_HALVINGS {
        let mut next = coef.to_vec();
        add_scaled(&mut next, share, step);
        let reached = evaluate(basis, response, &next, workers)?;
        // The deviance is convex, so it has fallen if it is still falling.
        if reached.deviance <= deviance * (1.0 + 1e-10) || dot(&reached.score, step) >= 0.0 {
            return Ok((next, reached));
        }
        // Where the likelihood is flat, a step can be too long by many powers of two.
        share = (share / 2.0).min((reach(coef) + 10.0) / reach(step));
    }
    Err(not_converged())
}

/// A bound on the linear predictors of these coefficients.
pub fn reach(coef: &[f64]) -> f64 {
    coef.iter().map(|slope| slope.abs()).sum()
}

/// Whether the fall in deviance that a step promises is nothing, or has sunk to rounding.
fn is_spent(gain: f64, last_gain: f64) -> bool {
    gain < 1e-18 || (gain < 1e-13 && gain > 0.9 * last_gain)
}
