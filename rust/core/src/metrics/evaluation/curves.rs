//! The curves of an evaluation: calibration, and the targeting operator characteristic. Patients
//! are ranked within their fold, and the folds are averaged rank by rank.

use serde::Serialize;

use super::pooling::{Over, Part, Value, inflation};
use super::predictions::Predictions;
use crate::Result;
use crate::metrics::loess::fitted;
use crate::metrics::pairs::{Arms, Pairs, Quarters};
use crate::metrics::weighted_mean;
use crate::numeric::Workers;
use crate::outcome::proportions::{Count, risk_difference};

const TOC_STEPS: usize = 50;

/// Mean predicted and observed benefit in one quarter of the predictions.
#[derive(Debug, Clone, Serialize)]
pub struct Quarter {
    pub predicted: f64,
    pub observed: Value,
}

/// What the curves need of one fold's ranked arms.
pub(super) struct Ranking {
    sizes: [u64; 2],
    quarters: [Quarters; 2],
    /// Each arm's mean squared outcome by quarter, and the share whose outcome is known. Without
    /// censoring there is no need of them.
    censored: Option<[[Quarters; 2]; 2]>,
    /// Predicted and smoothed observed benefit of the matched pairs, at the 1st to 99th percentiles
    /// of their predictions. It is empty where they cannot be smoothed.
    percentiles: Vec<[f64; 2]>,
}

impl Ranking {
    pub fn new(
        fold: &Predictions,
        arms: &Arms,
        is_smooth: bool,
        workers: &Workers,
    ) -> Result<Self> {
        let (y, mut censored) = (fold.outcome.values(), None);
        let by_quarter = |values: &[f64]| {
            Arms::rank(&fold.benefit, values, &fold.z, workers).map(|arms| arms.quarters_by_arm())
        };
        if let Some(complete) = fold.outcome.complete() {
            let squares = Vec::from_iter(y.iter().map(|y| y * y));
            censored = Some([by_quarter(&squares)?, by_quarter(&complete)?]);
        }
        Ok(Self {
            censored,
            sizes: arms.sizes(),
            quarters: arms.quarters_by_arm(),
            percentiles: match is_smooth {
                true => percentiles(&arms.matched()),
                false => Vec::new(),
            },
        })
    }
}

fn percentiles(pairs: &Pairs) -> Vec<[f64; 2]> {
    let observed = Vec::from_iter(pairs.control.iter().zip(&pairs.treated).map(|(a, b)| a - b));
    let smooth = fitted(&pairs.benefit, &observed);
    let rows = (1..100).map(|percent| percent * observed.len() / 100);
    rows.map(|row| [pairs.benefit[row], smooth[row]]).collect()
}

/// The mean over the patients of all folds in which `value` is defined.
fn mean(folds: &[Ranking], value: impl Fn(&Ranking) -> Option<f64>) -> Option<f64> {
    let size = |fold: &Ranking| (fold.sizes[0] + fold.sizes[1]) as f64;
    weighted_mean(folds.iter().map(|fold| (value(fold), size(fold))))
}

/// The loess of the pairs' observed benefit on their predicted benefit.
pub(super) fn calibration(folds: &[Ranking]) -> Vec<[f64; 2]> {
    let along = |k: usize, axis: usize| mean(folds, |fold| Some(fold.percentiles.get(k)?[axis]));
    let mut points = Vec::from_iter((0..).map_while(|k| Some([along(k, 0)?, along(k, 1)?])));
    points.dedup_by_key(|point| point[0]);
    points
}

/// Benefit by quarter, from the lowest predictions up, with Newcombe's intervals.
pub(super) fn quarters(folds: &[Ranking], critical: Option<f64>) -> Vec<Quarter> {
    let over_folds = |value: &dyn Fn(&Ranking) -> f64| {
        mean(folds, |fold| Some(value(fold))).expect("there is a fold")
    };
    let quarter = |k: usize| {
        let risks = [0, 1].map(|arm| over_folds(&|fold| fold.quarters[arm].observed[k]));
        let [control, treated] = [0, 1].map(|arm| {
            let patients = folds.iter().map(|fold| fold.sizes[arm]).sum::<u64>() as f64 / 4.0;
            let risk = risks[arm];
            if folds.iter().all(|fold| fold.censored.is_none()) {
                let events = risk.clamp(0.0, 1.0) * patients;
                return Count { events, patients };
            }
            let [square, complete] = [0, 1].map(|figure| {
                over_folds(&|fold| match &fold.censored {
                    Some(figures) => figures[figure][arm].observed[k],
                    None => [fold.quarters[arm].observed[k], 1.0][figure],
                })
            });
            // Censoring cannot make a risk more precise. Pseudo-outcomes would suggest so in a
            // quarter without events, where they are small but not 0.
            let variance = (square.max(risk) - risk * risk) / patients;
            Count::with_variance(risk, variance, complete * patients)
        });
        let widened = critical.map(|critical| critical * inflation(folds.len()));
        let interval = widened.map(|critical| risk_difference(control, treated, critical));
        // A mean of pseudo-outcomes can lie outside 0 to 1. Only the interval needs it within.
        let strays = risks.map(|risk| risk - risk.clamp(0.0, 1.0));
        let estimate = control.risk() - treated.risk() + (strays[0] - strays[1]);
        Quarter {
            predicted: over_folds(&|fold| Quarters::between(fold.quarters).predicted[k]),
            observed: Value {
                estimate: Some(estimate),
                lower: interval.map(|interval| interval.lower.min(estimate)),
                upper: interval.map(|interval| interval.upper.max(estimate)),
            },
        }
    };
    (0..4).map(quarter).collect()
}

pub(super) fn toc(
    folds: &[Predictions],
    critical: Option<f64>,
    workers: &Workers,
) -> Result<Vec<(f64, Value)>> {
    workers.map(1..=TOC_STEPS, |step| {
        let share = step as f64 / TOC_STEPS as f64;
        let part = |fold: &Predictions| {
            // The curve compares the two sides of a boundary, so both need enough events. Patients
            // who tie with the boundary count on both sides.
            let (benefit, size) = (&fold.benefit, fold.size());
            let boundary = benefit[size - (step * size).div_ceil(TOC_STEPS)];
            let top = benefit.partition_point(|&b| b < boundary)..size;
            let rest = 0..benefit.partition_point(|&b| b <= boundary);
            fold.part(Some(fold.scores.toc(share)), top, rest)
        };
        let pooled = Part::pool(folds.iter().map(part), Over::Folds);
        Ok((share, pooled.interval(critical)))
    })
}
