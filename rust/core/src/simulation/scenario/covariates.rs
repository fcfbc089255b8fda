//! The joint distribution of a scenario's covariates.
//!
//! Covariates are independent, or correlated through a Gaussian copula, or resampled from the rows
//! of a real trial. Under the copula, independent normals are multiplied by the Cholesky factor of
//! the correlation matrix, and a binary covariate is 1 where its latent normal exceeds a quantile.

use rand::RngExt;
use statrs::distribution::{ContinuousCDF, Normal};

use super::sobol::{EXPECTED_POINTS, normal_points};
use super::{Covariate, Kind, Scenario, draws};
use crate::numeric::random::Stream;
use crate::numeric::{Linear, Matrix};
use crate::{Error, Result};

#[derive(Debug)]
pub enum Distribution {
    Independent,
    /// The rows of the Cholesky factor, each of which gives a latent normal from independent ones.
    Correlated(Vec<Linear>),
    /// The covariates of real patients, whose rows are drawn with replacement. In a scenario with
    /// its own risks, those are the last two columns, and are drawn with the rest.
    Resampled(Matrix),
}

impl Distribution {
    pub fn new(scenario: &Scenario, resampled: Option<Matrix>) -> Result<Self> {
        let count = scenario.covariates.len();
        let is_resampled = |covariate: &Covariate| covariate.kind == Kind::Resampled;
        if scenario.covariates.iter().any(is_resampled) {
            let count = count + 2 * usize::from(scenario.own_risks);
            return resampled
                .filter(|rows| rows.cols() == count && rows.rows() > 0)
                .map(Self::Resampled)
                .ok_or_else(|| {
                    Error::input(format!(
                        "the covariates are resampled; pass their {count} columns as resampled="
                    ))
                });
        }
        if scenario.own_risks {
            return Err(Error::input("own_risks needs resampled covariates"));
        }
        match &scenario.correlation {
            None => Ok(Self::Independent),
            Some(matrix) => correlation_factor(matrix, count).map(Self::Correlated),
        }
    }

    /// Draws the covariates of `size` patients.
    pub fn draw(&self, covariates: &[Covariate], size: usize, stream: &mut Stream) -> Matrix {
        if let Self::Resampled(rows) = self {
            let drawn: Vec<_> = (0..size)
                .map(|_| stream.random_range(0..rows.rows()))
                .collect();
            return rows.select_rows(&drawn);
        }
        let mut x = Matrix::zeros(size, covariates.len());
        if let Self::Correlated(factor) = self {
            (0..x.cols()).for_each(|j| draws::normal(stream, x.column_mut(j)));
            correlate(factor, &mut x);
            return with_margins(covariates, x);
        }
        for (j, covariate) in covariates.iter().enumerate() {
            let column = x.column_mut(j);
            if covariate.kind == Kind::Binary {
                draws::bernoulli(stream, covariate.mean, column);
            } else {
                draws::normal(stream, column);
                apply_margin(covariate, column);
            }
        }
        x
    }

    /// Equally weighted patients who represent the whole distribution with far less noise than a
    /// random sample: quasi-Monte Carlo points, or the real patients themselves.
    pub fn representatives(&self, scenario: &Scenario, stream: &mut Stream) -> Matrix {
        if let Self::Resampled(rows) = self {
            return systematic_sample(rows, scenario);
        }
        let mut x = normal_points(scenario.covariates.len(), stream);
        if let Self::Correlated(factor) = self {
            correlate(factor, &mut x);
        }
        with_margins(&scenario.covariates, x)
    }
}

/// The rows of the Cholesky factor of a correlation matrix, which must be positive definite.
fn correlation_factor(matrix: &[Vec<f64>], size: usize) -> Result<Vec<Linear>> {
    if matrix.len() != size || matrix.iter().any(|row| row.len() != size) {
        return Err(Error::input(format!(
            "correlation must have {size} rows of {size} numbers, one for each covariate"
        )));
    }
    let mut factor: Vec<Linear> = Vec::with_capacity(size);
    for (i, row) in matrix.iter().enumerate() {
        let mut slopes = vec![0.0; size];
        for (j, earlier) in factor.iter().enumerate() {
            let explained: f64 =
                (slopes.iter().zip(&earlier.slopes[..j]).map(|(a, b)| a * b)).sum();
            slopes[j] = (row[j] - explained) / earlier.slopes[j];
        }
        let residual_variance = row[i] - slopes.iter().map(|slope| slope * slope).sum::<f64>();
        if residual_variance.is_nan() || residual_variance <= 0.0 {
            return Err(Error::input(
                "correlation is not positive definite; move the correlations toward 0",
            ));
        }
        slopes[i] = residual_variance.sqrt();
        factor.push(Linear {
            intercept: 0.0,
            slopes,
        });
    }
    Ok(factor)
}

/// Turns independent standard normal columns into correlated ones.
fn correlate(factor: &[Linear], x: &mut Matrix) {
    // A copy of this many values stays in the cache while every correlated column is made from it.
    const BLOCK: usize = 16_384;
    let rows = (BLOCK / x.cols().max(1)).max(1).next_multiple_of(128);
    for first in (0..x.rows()).step_by(rows) {
        let rows = rows.min(x.rows() - first);
        let parts: Vec<_> = (0..x.cols())
            .map(|j| &x.column(j)[first..][..rows])
            .collect();
        let independent = Matrix::from_column_major(rows, x.cols(), parts.concat());
        for (j, combination) in factor.iter().enumerate() {
            combination.predict_into(&independent, 0, &mut x.column_mut(j)[first..][..rows]);
        }
    }
}

fn with_margins(covariates: &[Covariate], mut latent: Matrix) -> Matrix {
    for (j, covariate) in covariates.iter().enumerate() {
        apply_margin(covariate, latent.column_mut(j));
    }
    latent
}

/// Turns standard normal values into values with the covariate's marginal distribution.
fn apply_margin(covariate: &Covariate, column: &mut [f64]) {
    let Covariate { mean, sd, .. } = *covariate;
    if covariate.kind == Kind::Binary {
        let cut = -Normal::standard().inverse_cdf(mean);
        column.iter_mut().for_each(|v| *v = f64::from(*v > cut));
    } else if (mean, sd) != (0.0, 1.0) {
        column.iter_mut().for_each(|v| *v = mean + sd * *v);
    }
}

/// All the rows if there are at most `EXPECTED_POINTS`, and otherwise a systematic sample of that
/// many. It takes evenly spaced ranks of baseline risk or, where the rows bring their own risks and
/// baseline risk may say nothing of benefit, of true benefit.
fn systematic_sample(rows: &Matrix, scenario: &Scenario) -> Matrix {
    if rows.rows() <= EXPECTED_POINTS {
        return rows.clone();
    }
    let keys = if scenario.own_risks {
        let [control, treated] = [2, 1].map(|from_end| rows.column(rows.cols() - from_end));
        control.iter().zip(treated).map(|(a, b)| a - b).collect()
    } else {
        scenario.baseline().predict(rows)
    };
    let mut order: Vec<_> = (0..rows.rows()).collect();
    order.sort_by(|&a, &b| keys[a].total_cmp(&keys[b]));
    let chosen: Vec<_> = (0..EXPECTED_POINTS)
        .map(|k| order[(2 * k + 1) * order.len() / (2 * EXPECTED_POINTS)])
        .collect();
    rows.select_rows(&chosen)
}
