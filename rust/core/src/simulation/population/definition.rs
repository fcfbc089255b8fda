//! The metrics of predicted benefit on a population, by their plain definition.
//!
//! Each arm is ranked by predicted benefit and cut into slices of equal size. The control slice and
//! the treated slice of the same rank form a matched pair. The pairs give the c-for-benefit and the
//! integrated calibration index (ICI) for benefit, as in Rekkas et al. (2023), and the benefit in
//! each quarter, as in van Klaveren et al. (2019). `metrics::pairs` has each of these steps.
//!
//! This works for any predictions and any population. Every shortcut in `fast` is tested against
//! it, and falls back on it.

use super::{Depth, Outcomes, Performance, Population};
use crate::metrics::error;
use crate::metrics::loess::Points;
use crate::metrics::pairs::calibration::{Calibration, ici, summary};
use crate::metrics::pairs::concordance::Concordance;
use crate::metrics::pairs::matching::pairs;
use crate::metrics::pairs::slices::{Run, runs, slices};
use crate::metrics::pairs::{PairMetrics, Quarters};
use crate::numeric::sort::Sorter;
use crate::numeric::{Workers, simd};

/// Rows in rising order of a value. The buffers are kept from one sort to the next.
#[derive(Default)]
pub struct Ranking {
    sorter: Sorter<u32>,
    pub values: Vec<f64>,
    pub rows: Vec<u32>,
}

impl Ranking {
    pub fn sort(&mut self, values: &[f64]) -> &Self {
        self.values.resize(values.len(), 0.0);
        self.rows.resize(values.len(), 0);
        (self.sorter).sort(values, |row| row as u32, &mut self.values, &mut self.rows);
        self
    }
}

/// How far matched pairs are measured, and scratch space for them.
pub struct Matcher {
    pub depth: Depth,
    buffer: Calibration,
}

impl Matcher {
    pub fn new(depth: Depth) -> Self {
        Self {
            depth,
            buffer: Calibration::default(),
        }
    }

    /// The calibration of pairs, whose predicted benefit is `x` and whose observed benefit is `y`.
    pub fn calibration(&self, pairs: &Points) -> PairMetrics {
        let (workers, none) = (&Workers::default(), PairMetrics::default());
        let found = match self.depth {
            Depth::Error | Depth::Ranking => Ok(none),
            Depth::Ici => ici(pairs, workers).map(|ici_for_benefit| PairMetrics {
                ici_for_benefit,
                ..none
            }),
            Depth::Distances => summary(pairs, workers),
        };
        found.expect("nothing can stop these workers")
    }
}

/// Evaluates `benefit`, whose rows `ranking` has sorted.
pub fn evaluate(
    population: &Population,
    benefit: &[f64],
    ranking: &Ranking,
    matcher: &mut Matcher,
) -> Performance {
    let Ranking { values, rows, .. } = ranking;
    let arm = |arm| runs(values, move |at| population.tally(arm, rows[at] as usize));
    let rmse = rmse(population, benefit);
    match_arms(arm, population.arm_sizes, population.slices, rmse, matcher)
}

/// The root mean square of predicted minus true benefit, over all patients.
pub fn rmse(population: &Population, benefit: &[f64]) -> f64 {
    let (truth, [control, treated]) = (&population.true_benefit, population.arm_sizes);
    match &population.outcomes {
        Outcomes::Aggregated {
            patients: Some(patients),
            ..
        } => {
            let squares = (benefit.iter().zip(truth).zip(patients))
                .map(|((benefit, truth), [a, b])| f64::from(a + b) * (benefit - truth).powi(2));
            (squares.sum::<f64>() / (control + treated) as f64).sqrt()
        }
        _ => error::rmse(benefit, truth),
    }
}

/// Cuts two ranked arms into `count` slices each, and measures the matched pairs. `ranked_arm`
/// gives an arm's runs of tied patients, from the lowest predicted benefit to the highest.
#[inline(always)]
pub fn match_arms<I: Iterator<Item = Run>>(
    ranked_arm: impl Fn(usize) -> I,
    arm_sizes: [u64; 2],
    count: usize,
    rmse: f64,
    matcher: &mut Matcher,
) -> Performance {
    let [control, treated] = [0, 1].map(|k| slices(ranked_arm(k), arm_sizes[k], count as u64));
    let mut concordance = Concordance::default();
    matcher.buffer.reset(0);
    for pair in pairs(control, treated) {
        concordance.add(&pair);
        matcher.buffer.add(&pair);
    }
    let points = matcher.buffer.points();
    // Quarters are defined within each arm. Those of the pairs are the same and cost less, unless a
    // pair straddles two quarters.
    let quarters = if count.is_multiple_of(4) {
        quarters_of_pairs(&points)
    } else {
        Quarters::between([0, 1].map(|k| Quarters::of_arm(ranked_arm(k), arm_sizes[k])))
    };
    let pairs = PairMetrics {
        c_for_benefit: concordance.finish(),
        quarters,
        ..matcher.calibration(&points)
    };
    Performance { rmse, pairs }
}

fn quarters_of_pairs(pairs: &Points) -> Quarters {
    let count = pairs.count();
    if pairs.ends.is_none() {
        let means = |values: &[f64]| {
            std::array::from_fn(|k| simd::mean(&values[k * count / 4..(k + 1) * count / 4]))
        };
        return Quarters {
            predicted: means(pairs.x),
            observed: means(pairs.y),
        };
    }
    let runs = (0..pairs.x.len()).map(|row| Run {
        benefit: pairs.x[row],
        outcome: pairs.y[row],
        size: (pairs.before(row + 1) - pairs.before(row)) as u64,
    });
    Quarters::of_arm(runs, count as u64)
}

/// How far an arm's predicted risks exaggerate: half of the predicted difference in risk between
/// their top and bottom quarters, less the observed difference.
pub fn risk_overfit(population: &Population, arm: usize, risk: &[f64]) -> f64 {
    let rows = population.rows(arm);
    // Each case is `Population::tally`, with its tests of the layout taken out of the loop.
    let quarters = match &population.outcomes {
        Outcomes::Aggregated { events, patients } => match patients {
            None => Quarters::of_unsorted(risk, |row| (1, events[row][arm])),
            Some(n) => Quarters::of_unsorted(risk, |row| (n[row][arm].into(), events[row][arm])),
        },
        Outcomes::Individual { events } => {
            let events = &events[rows.clone()];
            Quarters::of_unsorted(&risk[rows], |row| (1, u8::from(events[row]).into()))
        }
    };
    quarters.overfit()
}
