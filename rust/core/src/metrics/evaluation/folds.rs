//! Metrics and net benefit, computed within each fold and then averaged.
//!
//! Pooling the patients first would be wrong. Predictions would then be ranked partly by their
//! fold's mean, which moves against that fold's own outcomes. Predictions from another trial are
//! the case of a single fold.

use serde::Serialize;

use super::noise::{self, Bootstrap};
use super::pooling::{Over, Part, Value};
use super::predictions::Predictions;
use crate::Result;
use crate::metrics::Estimate;
use crate::metrics::doubly_robust::NetBenefit;
use crate::metrics::pairs::{PairMetrics, Surplus};
use crate::metrics::registry::{Formula, METRICS, Metric, Unit};
use crate::numeric::Workers;
use crate::numeric::sort::argsort;
use crate::trial::Trial;

/// The standard error of a smaller fold is too rough to build an interval on.
pub const SMALLEST_FOLD: usize = 20;

/// One row of the table of metrics.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Measurement {
    pub metric: &'static str,
    #[serde(flatten)]
    pub value: Value,
    /// For a metric of calibration, the mean that perfectly calibrated predictions would get.
    pub if_calibrated: Option<f64>,
    /// The number of folds in which the metric was undefined.
    pub undefined: usize,
}

/// One point of the decision curve: a `NetBenefit` with confidence limits.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Decision {
    pub threshold: f64,
    pub share_treated: f64,
    pub model: Value,
    pub treat_all: Value,
    pub gain: Value,
}

#[derive(Debug, Clone, Copy)]
struct Measured {
    metric: &'static Metric,
    part: Part,
    if_calibrated: Part,
    undefined: usize,
}

/// How predictions did in one fold, or on average over several.
#[derive(Debug, Clone, Default)]
pub struct Performance {
    metrics: Vec<Measured>,
    /// Each threshold, with the four figures of a [`Decision`] in their order there.
    decisions: Vec<(f64, [Part; 4])>,
}

impl Performance {
    /// Measures the predicted `benefit` of the patients `held_out` of a cross-validation, who have
    /// these doubly robust `scores`. `seed` draws the outcomes of one calibrated trial, which is
    /// enough since folds are averaged. Nothing is bootstrapped.
    pub fn of_held_out(
        benefit: &[f64],
        held_out: &Trial,
        scores: &[f64],
        surplus: Surplus,
        thresholds: &[f64],
        seed: u64,
    ) -> Result<Self> {
        let (order, workers) = (argsort(benefit), &Workers::default());
        let fold = Predictions::in_order(&order, benefit, held_out.outcome(), held_out.z(), scores);
        let pairs = fold.arms(workers)?.metrics(surplus, workers)?;
        let calibrated = fold.if_calibrated(1, surplus, seed, 0, workers)?;
        Ok(Self::new(&fold, &pairs, None, &calibrated, thresholds))
    }

    /// `pairs` are the fold's own, and `calibrated` those of perfectly calibrated trials like it.
    pub(super) fn new(
        fold: &Predictions,
        pairs: &PairMetrics,
        bootstrap: Option<&Bootstrap>,
        calibrated: &[PairMetrics],
        thresholds: &[f64],
    ) -> Self {
        let measure = |metric: &'static Metric| {
            let (estimate, if_calibrated) = match metric.formula {
                Formula::Ranking(of) => {
                    let around =
                        |value: f64| bootstrap.map_or(value.into(), |b| b.around(value, of));
                    (of(pairs).map(around), None)
                }
                Formula::Calibration(of) => {
                    (of(pairs).map(Estimate::from), noise::mean(calibrated, of))
                }
                Formula::Risks(_) if !fold.has_risks() => return None,
                Formula::Scores(_) | Formula::Risks(_) => (fold.closed_form(metric), None),
                Formula::Truth(_) => return None,
            };
            Some(Measured {
                metric,
                part: fold.metric_part(metric, estimate),
                if_calibrated: fold.metric_part(metric, if_calibrated.map(Estimate::from)),
                undefined: usize::from(estimate.is_none()),
            })
        };
        let size = fold.size();
        let decision = |policy: NetBenefit| {
            let part = |estimate, rows| fold.part(Some(estimate), rows, 0..size);
            let untreated = size - policy.treated;
            let share_treated = Estimate::from(policy.treated as f64 / size as f64);
            let treat_all = Part {
                is_independent: true,
                ..part(policy.treat_all, 0..size)
            };
            let parts = [
                part(share_treated, 0..size),
                part(policy.model, untreated..size),
                treat_all,
                part(policy.gain, 0..untreated),
            ];
            (policy.threshold, parts)
        };
        let policies = fold.scores.net_benefits(thresholds);
        Self {
            metrics: METRICS.iter().filter_map(measure).collect(),
            decisions: policies.into_iter().map(decision).collect(),
        }
    }

    /// The mean of each figure over the folds or repeats in which it is defined. It is empty if
    /// they all are.
    pub fn pool<'a>(all: impl IntoIterator<Item = &'a Self>, over: Over) -> Self {
        let all = Vec::from_iter(all.into_iter().filter(|each| !each.metrics.is_empty()));
        let mut mean = all.first().map_or(Self::default(), |&first| first.clone());
        for (k, measured) in mean.metrics.iter_mut().enumerate() {
            let each = || all.iter().map(|each| &each.metrics[k]);
            measured.part = Part::pool(each().map(|m| m.part), over);
            measured.if_calibrated = Part::pool(each().map(|m| m.if_calibrated), over);
            measured.undefined = each().map(|m| m.undefined).sum();
        }
        for (k, (_, parts)) in mean.decisions.iter_mut().enumerate() {
            for (j, part) in parts.iter_mut().enumerate() {
                *part = Part::pool(all.iter().map(|each| each.decisions[k].1[j]), over);
            }
        }
        mean
    }

    /// The table of metrics. `critical` is the normal quantile of its intervals, if it has any.
    pub fn metrics(&self, critical: Option<f64>) -> Vec<Measurement> {
        let row = |measured: &Measured| {
            let mut value = measured.part.interval(critical);
            if measured.metric.unit == Unit::Concordance {
                value.lower = value.lower.map(|lower| lower.max(0.0));
                value.upper = value.upper.map(|upper| upper.min(1.0));
            }
            Measurement {
                metric: measured.metric.name,
                value,
                if_calibrated: measured.if_calibrated.point(),
                undefined: measured.undefined,
            }
        };
        self.metrics.iter().map(row).collect()
    }

    /// The decision curve, with intervals as in [`Self::metrics`].
    pub fn decisions(&self, critical: Option<f64>) -> Vec<Decision> {
        let row = |(threshold, [share, model, treat_all, gain]): &(f64, [Part; 4])| Decision {
            threshold: *threshold,
            share_treated: share.point().expect("a fold has patients").clamp(0.0, 1.0),
            model: model.interval(critical),
            treat_all: treat_all.interval(critical),
            gain: gain.interval(critical),
        };
        self.decisions.iter().map(row).collect()
    }
}
