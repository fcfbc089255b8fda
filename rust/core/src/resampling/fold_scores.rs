//! How a model does on the patients of one held-out fold.

use rand::RngExt;

use super::Protocol;
use crate::Result;
use crate::methods::{Model, Predictor, Risks};
use crate::metrics::pairs::{Arms, Surplus, pair_metrics};
use crate::metrics::scores::{Scored, doubly_robust};
use crate::numeric::Workers;
use crate::numeric::random::stream;
use crate::trial::Trial;

#[derive(Debug, Clone)]
pub(super) struct Metric {
    pub name: &'static str,
    pub value: Option<f64>,
    /// In the mean over folds.
    pub weight: f64,
}

#[derive(Debug, Clone)]
pub(super) struct FoldScores {
    pub metrics: Vec<Metric>,
    /// At each threshold: the share treated, their net benefit, and that of treating everyone.
    pub decisions: Vec<[f64; 3]>,
}

pub(super) struct HeldOut {
    trial: Trial,
    /// An error where the fold lacks an arm.
    scores: Result<Vec<f64>>,
    seed: u64,
}

impl HeldOut {
    /// `reference` was fitted without these patients, and makes their doubly robust scores.
    pub fn new(trial: Trial, reference: Option<Predictor>, seed: u64) -> Self {
        let risks = reference.map(|reference| reference.predict(&trial.patients));
        let risks = risks
            .as_ref()
            .map(|risks| [&risks.control[..], &risks.treated]);
        let scores = doubly_robust(&trial.y, &trial.z, risks);
        Self {
            trial,
            scores,
            seed,
        }
    }

    pub fn score(&self, model: &Model, protocol: &Protocol) -> Result<FoldScores> {
        let scores = self.scores.as_ref().map_err(Clone::clone)?;
        let surplus = match protocol.drop_surplus {
            true => Surplus::Drop { seed: self.seed },
            false => Surplus::Slice,
        };
        let risks = model.predictor.predict(&self.trial.patients);
        let pairs = pair_metrics(&risks.benefit, &self.trial.y, &self.trial.z, surplus)?;
        let scored = Scored::new(&risks.benefit, scores);
        let plain = [
            ("c_for_benefit", pairs.c_for_benefit),
            ("ici_for_benefit", pairs.ici_for_benefit),
            ("ici_expected", self.ici_if_calibrated(&risks, surplus)?),
            ("e50", pairs.e50),
            ("e90", pairs.e90),
            ("eqd", Some(pairs.quarters.eqd())),
            ("overfit", Some(pairs.quarters.overfit())),
            ("calibration_mean", Some(scored.calibration_mean().value)),
            ("loss", Some(scored.loss().value)),
            ("autoc", Some(scored.autoc().value)),
            ("qini", Some(scored.qini().value)),
            ("aic", model.aic),
        ];
        // Nearly constant predictions have a wild slope, which would swamp a plain mean.
        let slope = Metric {
            name: "calibration_slope",
            value: scored.calibration_slope().map(|slope| slope.value),
            weight: spread(&risks.benefit),
        };
        let plain = plain.map(|(name, value)| Metric {
            name,
            value,
            weight: 1.0,
        });
        let decision = |&threshold: &f64| {
            let policy = scored.net_benefit(threshold);
            [
                policy.share_treated,
                policy.model.value,
                policy.treat_all.value,
            ]
        };
        Ok(FoldScores {
            metrics: plain.into_iter().chain([slope]).collect(),
            decisions: protocol.thresholds.iter().map(decision).collect(),
        })
    }

    /// On outcomes drawn from the predicted risks. One draw will do, since folds are averaged.
    fn ici_if_calibrated(&self, risks: &Risks, surplus: Surplus) -> Result<Option<f64>> {
        let (mut stream, workers) = (stream(self.seed, "calibrated", 0, 0), Workers::default());
        let draw = |(row, &z): (usize, &f64)| {
            let arm = if z == 0.0 {
                &risks.control
            } else {
                &risks.treated
            };
            f64::from(stream.random::<f64>() < arm[row])
        };
        let y: Vec<f64> = self.trial.z.iter().enumerate().map(draw).collect();
        let arms = Arms::rank(&risks.benefit, &y, &self.trial.z, &workers)?;
        arms.with_surplus(surplus).ici_for_benefit(&workers)
    }
}

/// The sum of squares about the mean.
fn spread(values: &[f64]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter().map(|value| (value - mean).powi(2)).sum()
}
