//! One model's predictions for patients whom it never saw, beside what was observed.

use std::ops::Range;

use super::pooling::Part;
use crate::Result;
use crate::metrics::doubly_robust::{self, Scores};
use crate::metrics::pairs::Arms;
use crate::metrics::registry::{Formula, Metric};
use crate::metrics::risks::{c_statistic, model_based_c};
use crate::metrics::{Estimate, rounding, running_sums};
use crate::numeric::folds::canonical_order;
use crate::numeric::{Workers, gather};
use crate::outcome::Outcome;

/// The patients of one fold, or of a whole trial, in rising order of predicted benefit.
#[derive(Debug, Clone)]
pub struct Predictions {
    pub(super) benefit: Vec<f64>,
    pub(super) outcome: Outcome,
    pub(super) z: Vec<f64>,
    pub(super) scores: Scores,
    /// The predicted risks under control and under treatment, if they were given.
    risks: Option<[Vec<f64>; 2]>,
    /// The number of events before each row, and in all rows.
    events_before: Vec<f64>,
    treated: f64,
}

impl Predictions {
    /// Patients with equal predictions are put in a canonical order, so that no result depends on
    /// the order of the rows. That order ignores times, so that a time to event without censoring
    /// gets the very resamples of a binary outcome.
    pub(super) fn new(
        benefit: &[f64],
        outcome: &Outcome,
        z: &[f64],
        risks: Option<[&[f64]; 2]>,
    ) -> Result<Self> {
        let benefit = &rounding::tied(benefit)[..];
        let mut columns = vec![benefit, outcome.values(), z];
        columns.extend(risks.into_iter().flatten());
        let order = canonical_order(&columns);
        let [benefit, z] = [benefit, z].map(|column| gather(column, &order));
        let risks = risks.map(|risks| risks.map(|column| gather(column, &order)));
        let outcome = outcome.select(&order);
        // The scores are computed in this order, since the last bits of a sum of pseudo-outcomes
        // depend on it.
        let borrowed = risks.as_ref().map(|[a, b]| [&a[..], &b[..]]);
        let scores = doubly_robust::scores(outcome.values(), &z, borrowed)?;
        Ok(Self {
            risks,
            ..Self::sorted(benefit, outcome, z, &scores)
        })
    }

    pub(super) fn in_order(
        order: &[usize],
        benefit: &[f64],
        outcome: &Outcome,
        z: &[f64],
        scores: &[f64],
    ) -> Self {
        let [benefit, z, scores] = [benefit, z, scores].map(|column| gather(column, order));
        Self::sorted(benefit, outcome.select(order), z, &scores)
    }

    fn sorted(mut benefit: Vec<f64>, outcome: Outcome, z: Vec<f64>, scores: &[f64]) -> Self {
        rounding::tie_sorted(&mut benefit);
        Self {
            scores: Scores::new(&benefit, scores),
            events_before: running_sums(outcome.events().iter().copied()),
            treated: z.iter().sum(),
            z,
            risks: None,
            outcome,
            benefit,
        }
    }

    pub(super) fn size(&self) -> usize {
        self.benefit.len()
    }

    pub(super) fn has_risks(&self) -> bool {
        self.risks.is_some()
    }

    pub(super) fn arms(&self, workers: &Workers) -> Result<Arms> {
        Arms::rank(&self.benefit, self.outcome.values(), &self.z, workers)
    }

    /// See [`model_based_c`]; `None` without predicted risks.
    pub fn model_based_c(&self) -> Option<Estimate> {
        // A forest's risks can stray outside 0 to 1, and this formula takes them as probabilities.
        let clamped = |risks: &Vec<f64>| Vec::from_iter(risks.iter().map(|r| r.clamp(0.0, 1.0)));
        let [control, treated] = self.risks.as_ref()?.each_ref().map(clamped);
        model_based_c(&self.benefit, [&control, &treated]).map(Estimate::from)
    }

    /// The c-statistic of each patient's predicted risk in their own arm; `None` without risks.
    pub fn c_statistic(&self) -> Option<Estimate> {
        let risks = self.risks.as_ref()?;
        let own = (self.z.iter().enumerate()).map(|(row, &z)| risks[z as usize][row]);
        c_statistic(&rounding::tied(&own.collect::<Vec<_>>()), &self.outcome)
    }

    /// A metric of the scores or of the risks; `None` for any other, and where it is undefined.
    pub(super) fn closed_form(&self, metric: &Metric) -> Option<Estimate> {
        match metric.formula {
            Formula::Scores(of) => of(&self.scores),
            Formula::Risks(of) => of(self),
            Formula::Ranking(_) | Formula::Calibration(_) | Formula::Truth(_) => None,
        }
    }

    /// An estimate whose interval needs enough events in each of two ranges of rows.
    pub(super) fn part(
        &self,
        estimate: Option<Estimate>,
        first: Range<usize>,
        second: Range<usize>,
    ) -> Part {
        let size = self.size() as f64;
        let [first, second] = [first, second].map(|rows| {
            let events = self.events_before[rows.end] - self.events_before[rows.start];
            [events, rows.len() as f64 - events]
        });
        Part {
            estimate,
            weight: size,
            counts: [[self.treated, size - self.treated], first, second],
            is_independent: false,
        }
    }

    /// This fold's part in a metric. If the metric needs predictions that vary and these do not,
    /// the fold enters the estimate, but its events do not count toward an interval.
    pub(super) fn metric_part(&self, metric: &Metric, estimate: Option<Estimate>) -> Part {
        let varies = self.benefit.first() != self.benefit.last();
        let counted = self.size() * usize::from(varies || !metric.needs_variation);
        Part {
            weight: (metric.fold_weight)(&self.benefit),
            ..self.part(estimate, 0..counted, 0..counted)
        }
    }
}
