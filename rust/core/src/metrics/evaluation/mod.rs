//! Every metric and curve of one set of predictions, with intervals.

mod curves;
mod noise;

use serde::{Deserialize, Serialize};

use super::pairs::{Arms, Surplus};
use super::scores::{Estimate, Scored, c_statistic, doubly_robust, model_based_c};
use crate::Result;
use crate::numeric::folds::canonical_order;
use crate::numeric::{Workers, gather};

/// An interval from a standard error needs this many patients with the event, as many without, and
/// as many in each arm.
pub const FEWEST_EVENTS: usize = 10;

#[derive(Debug, Clone, Deserialize)]
pub struct Settings {
    /// The normal quantile of the intervals' level.
    pub critical: f64,
    pub thresholds: Vec<f64>,
    pub resamples: usize,
    pub seed: u64,
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Value {
    pub estimate: Option<f64>,
    pub lower: Option<f64>,
    pub upper: Option<f64>,
}

impl Value {
    fn new(estimate: Option<f64>, se: Option<f64>, critical: Option<f64>) -> Self {
        let limit = |sign: f64| Some(estimate? + sign * critical? * se.filter(|&se| se > 1e-14)?);
        Self {
            estimate,
            lower: limit(-1.0),
            upper: limit(1.0),
        }
    }

    fn of(estimate: Estimate, critical: Option<f64>) -> Self {
        Self::new(Some(estimate.value), Some(estimate.se), critical)
    }

    fn within(self, low: f64, high: f64) -> Self {
        Self {
            lower: self.lower.map(|lower| lower.max(low)),
            upper: self.upper.map(|upper| upper.min(high)),
            ..self
        }
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Evaluation {
    pub metrics: Vec<(&'static str, Value)>,
    /// The ICI, e50 and e90 of perfectly calibrated predictions.
    pub if_calibrated: Option<[f64; 3]>,
    pub quarters: Vec<curves::Quarter>,
    /// Predicted and smoothed observed benefit.
    pub calibration: Vec<[f64; 2]>,
    pub toc: Vec<(f64, Value)>,
    pub decisions: Vec<curves::Decision>,
}

/// Patients in rising order of predicted benefit, and in one order whatever that of the input.
#[derive(Debug, Clone)]
pub struct Predictions {
    benefit: Vec<f64>,
    y: Vec<f64>,
    z: Vec<f64>,
    risks: Option<[Vec<f64>; 2]>,
    scored: Scored,
}

impl Predictions {
    pub fn new(benefit: &[f64], y: &[f64], z: &[f64], risks: Option<[&[f64]; 2]>) -> Result<Self> {
        let columns: Vec<&[f64]> = [benefit, y, z]
            .into_iter()
            .chain(risks.into_iter().flatten())
            .collect();
        let order = canonical_order(&columns);
        let [benefit, y, z] = [benefit, y, z].map(|column| gather(column, &order));
        let risks = risks.map(|risks| risks.map(|column| gather(column, &order)));
        let scores = doubly_robust(&y, &z, risks.as_ref().map(|[a, b]| [&a[..], b]))?;
        let scored = Scored::new(&benefit, &scores);
        Ok(Self {
            benefit,
            y,
            z,
            risks,
            scored,
        })
    }

    /// The metrics on doubly robust scores.
    pub fn score_metrics(&self) -> [(&'static str, Option<Estimate>); 5] {
        [
            ("autoc", Some(self.scored.autoc())),
            ("qini", Some(self.scored.qini())),
            ("calibration_mean", Some(self.scored.calibration_mean())),
            ("calibration_slope", self.scored.calibration_slope()),
            ("loss", Some(self.scored.loss())),
        ]
    }

    pub fn model_based_c(&self) -> Option<f64> {
        let [control, treated] = self.risks.as_ref()?;
        model_based_c(&self.benefit, [control, treated])
    }

    /// Of each patient's risk in their own arm, for the outcome.
    pub fn c_statistic(&self) -> Option<Estimate> {
        let risks = self.risks.as_ref()?;
        let own = |(row, &z): (usize, &f64)| risks[z as usize][row];
        c_statistic(
            &self.z.iter().enumerate().map(own).collect::<Vec<_>>(),
            &self.y,
        )
    }

    pub fn evaluate(&self, settings: &Settings, workers: &Workers) -> Result<Evaluation> {
        let arms = Arms::rank(&self.benefit, &self.y, &self.z, workers)?;
        let matched = arms.matched();
        let pairs = arms.metrics(Surplus::Slice, workers)?;
        let overall = self.critical_for(&self.y, settings);
        // Constant predictions rank no one: what looks like sampling error would be rounding.
        let varying = overall.filter(|_| self.benefit.first() != self.benefit.last());
        let [c_se, eqd_se, overfit_se] = self.standard_errors(settings, workers)?;
        let bare = |estimate| Value::new(estimate, None, None);
        let mut metrics = vec![
            (
                "c_for_benefit",
                Value::new(pairs.c_for_benefit, c_se, varying).within(0.0, 1.0),
            ),
            (
                "eqd",
                Value::new(Some(pairs.quarters.eqd()), eqd_se, varying),
            ),
        ];
        metrics.extend(self.score_metrics().map(|(name, estimate)| {
            let critical = if name == "calibration_mean" {
                overall
            } else {
                varying
            };
            (
                name,
                estimate.map_or(bare(None), |estimate| Value::of(estimate, critical)),
            )
        }));
        metrics.extend([
            (
                "overfit",
                Value::new(Some(pairs.quarters.overfit()), overfit_se, varying),
            ),
            ("ici_for_benefit", bare(pairs.ici_for_benefit)),
            ("e50", bare(pairs.e50)),
            ("e90", bare(pairs.e90)),
        ]);
        if self.risks.is_some() {
            let c = self
                .c_statistic()
                .map(|c| Value::of(c, overall).within(0.0, 1.0));
            metrics.push(("model_based_c", bare(self.model_based_c())));
            metrics.push(("c_statistic", c.unwrap_or_default()));
        }
        let (if_calibrated, calibration) = match pairs.ici_for_benefit {
            Some(_) => (
                self.if_calibrated(settings, workers)?,
                curves::calibration(&matched),
            ),
            None => (None, Vec::new()),
        };
        Ok(Evaluation {
            metrics,
            if_calibrated,
            calibration,
            quarters: self.quarters(pairs.quarters.predicted, settings, workers)?,
            toc: self.toc(settings, workers)?,
            decisions: self.decisions(settings, workers)?,
        })
    }

    /// The critical value, if both arms and the outcomes `y` are enough for a normal approximation.
    fn critical_for(&self, y: &[f64], settings: &Settings) -> Option<f64> {
        let is_enough = |column: &[f64]| {
            let ones = column.iter().filter(|&&value| value != 0.0).count();
            ones.min(column.len() - ones) >= FEWEST_EVENTS
        };
        (is_enough(y) && is_enough(&self.z)).then_some(settings.critical)
    }
}
