//! The calibration, TOC and decision curves.

use serde::Serialize;

use super::{Predictions, Settings, Value};
use crate::Result;
use crate::metrics::loess::fitted;
use crate::metrics::pairs::slices::one_by_one;
use crate::metrics::pairs::{Pairs, Ranked};
use crate::metrics::proportions::{Count, risk_difference};
use crate::numeric::Workers;

const TOC_STEPS: usize = 50;

#[derive(Debug, Clone, Serialize)]
pub struct Quarter {
    pub predicted: f64,
    pub observed: Value,
}

#[derive(Debug, Clone, Serialize)]
pub struct Decision {
    pub threshold: f64,
    pub share_treated: f64,
    pub model: Value,
    pub treat_all: Value,
    pub gain: Value,
}

/// The loess of the pairs' observed benefit, at the 1st to 99th percentiles of their predictions.
pub(super) fn calibration(pairs: &Pairs) -> Vec<[f64; 2]> {
    let observed: Vec<f64> = pairs
        .control
        .iter()
        .zip(&pairs.treated)
        .map(|(a, b)| a - b)
        .collect();
    let smooth = fitted(&pairs.benefit, &observed);
    let rows = (1..100).map(|percent| percent * observed.len() / 100);
    let mut points: Vec<_> = rows.map(|row| [pairs.benefit[row], smooth[row]]).collect();
    points.dedup_by_key(|point| point[0]);
    points
}

impl Predictions {
    /// With Newcombe's intervals.
    pub(super) fn quarters(
        &self,
        predicted: [f64; 4],
        settings: &Settings,
        workers: &Workers,
    ) -> Result<Vec<Quarter>> {
        let counts = workers.map(self.rows_by_arm(), |rows| {
            let patients = rows.len() as f64 / 4.0;
            let (benefit, events) = rows
                .iter()
                .map(|&row| (self.benefit[row], self.y[row] != 0.0))
                .unzip();
            let ranked = Ranked::new(benefit, events, workers)?;
            let counts = one_by_one(ranked.slices(4)).map(|slice| Count {
                events: slice.outcome.clamp(0.0, 1.0) * patients,
                patients,
            });
            Ok(counts.collect::<Vec<_>>())
        })?;
        let quarter = |k: usize| {
            let difference = risk_difference(counts[0][k], counts[1][k], settings.critical);
            Quarter {
                predicted: predicted[k],
                observed: Value {
                    estimate: Some(difference.estimate),
                    lower: Some(difference.lower),
                    upper: Some(difference.upper),
                },
            }
        };
        Ok((0..4).map(quarter).collect())
    }

    pub(super) fn toc(&self, settings: &Settings, workers: &Workers) -> Result<Vec<(f64, Value)>> {
        let size = self.y.len();
        workers.map(1..=TOC_STEPS, |step| {
            let share = step as f64 / TOC_STEPS as f64;
            // Both sides of the boundary are compared, and each takes in the ties upon it.
            let boundary = self.benefit[size - (step * size).div_ceil(TOC_STEPS)];
            let top = &self.y[self.benefit.partition_point(|&b| b < boundary)..];
            let rest = &self.y[..self.benefit.partition_point(|&b| b <= boundary)];
            let critical = self
                .critical_for(top, settings)
                .and(self.critical_for(rest, settings));
            Ok((share, Value::of(self.scored.toc(share), critical)))
        })
    }

    pub(super) fn decisions(
        &self,
        settings: &Settings,
        workers: &Workers,
    ) -> Result<Vec<Decision>> {
        workers.map(settings.thresholds.iter().copied(), |threshold| {
            let policy = self.scored.net_benefit(threshold);
            let (spared, treated) = self
                .y
                .split_at(self.benefit.partition_point(|&b| b <= threshold));
            Ok(Decision {
                threshold,
                share_treated: policy.share_treated,
                model: Value::of(policy.model, self.critical_for(treated, settings)),
                treat_all: Value::of(policy.treat_all, self.critical_for(&self.y, settings)),
                gain: Value::of(policy.gain, self.critical_for(spared, settings)),
            })
        })
    }
}
