//! What each patient contributes to a fitted regression, from which the fit without that patient is
//! one Newton step away.

use super::{Link, Outcome, Regression};
use crate::regression::cox::{Residuals, RiskSets};

/// Vectors here have a value for every patient, which is 0 for one who was not in the fit.
pub struct Influence<'a> {
    /// Each patient's weight in the information matrix.
    pub information: Vec<f64>,
    residuals: Kind<'a>,
}

enum Kind<'a> {
    Logistic(Vec<f64>),
    Cox(Residuals<'a>),
}

impl Outcome {
    /// Calls `job` with the influences on a regression whose linear predictors are `fitted`. Only
    /// its treatment and its weights matter, which must be 0 or 1.
    pub fn with_influence<T>(
        &self,
        regression: &Regression,
        fitted: &[f64],
        job: impl FnOnce(&Influence) -> T,
    ) -> T {
        match self {
            Self::Binary(events) => job(&Influence::logistic(events, regression.weights, fitted)),
            Self::TimeToEvent(times) => job(&Influence::cox(&times.risk_sets(regression), fitted)),
        }
    }
}

impl<'a> Influence<'a> {
    fn logistic(events: &[f64], weights: Option<&[f64]>, fitted: &[f64]) -> Self {
        let risks = Link::Logit.risks(fitted.to_vec());
        let each = |of: fn(f64, f64) -> f64| {
            let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
            Vec::from_iter((0..risks.len()).map(|row| weight(row) * of(events[row], risks[row])))
        };
        Self {
            information: each(|_, risk| risk * (1.0 - risk)),
            residuals: Kind::Logistic(each(|event, risk| event - risk)),
        }
    }

    fn cox(sets: &'a RiskSets, fitted: &[f64]) -> Self {
        let residuals = Residuals::new(sets, fitted);
        Self {
            information: residuals.expected(),
            residuals: Kind::Cox(residuals),
        }
    }

    /// Each patient's share of the gradient for a column with these values.
    pub fn scores(&self, column: &[f64]) -> Vec<f64> {
        match &self.residuals {
            Kind::Logistic(residuals) => column.iter().zip(residuals).map(|(x, r)| x * r).collect(),
            Kind::Cox(residuals) => residuals.scores(column),
        }
    }

    /// A column as it enters the information matrix. A baseline hazard takes up its mean.
    pub fn as_fitted(&self, column: &[f64]) -> Vec<f64> {
        match &self.residuals {
            Kind::Logistic(_) => column.to_vec(),
            Kind::Cox(residuals) => residuals.centered(column),
        }
    }
}
