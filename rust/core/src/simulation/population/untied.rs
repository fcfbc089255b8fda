//! The metrics of equal arms without ties, where every pair is two whole patients.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::Scores;
use super::judge::scores;
use super::keys::{self, Key, Keys};
use crate::metrics::loess::Points;
use crate::metrics::pairs::Quarters;
use crate::metrics::pairs::concordance::Classes;
use crate::numeric::simd::{LANES, Lanes, store, vectorized};

const WORD: usize = u64::BITS as usize;

#[derive(Debug, Default)]
pub struct Untied {
    predicted: Vec<f64>,
    observed: Vec<f64>,
}

impl Untied {
    /// Takes each arm's sorted keys. `None` where there are ties, or a quarter would split a pair.
    pub fn score(&mut self, [control, treated]: &[Vec<Key>; 2], rmse: f64) -> Option<Scores> {
        let count = control.len();
        if treated.len() != count || !count.is_multiple_of(4) {
            return None;
        }
        self.predicted.resize(count, 0.0);
        self.observed.resize(count, 0.0);
        let (mut counts, mut quarters) = (Counts::default(), Quarters::default());
        let length = count / 4;
        for k in 0..4 {
            let rows = k * length..(k + 1) * length;
            let arms = [&control[rows.start..], &treated[rows.start..]];
            let out = [&mut self.predicted[rows.clone()], &mut self.observed[rows]];
            let before = counts.net_helped();
            let sum = vectorized!(simd => pair_off(simd, arms, out, &mut counts))?;
            quarters.predicted[k] = sum / length as f64;
            quarters.observed[k] = (counts.net_helped() - before) / length as f64;
        }
        let points = Points {
            x: &self.predicted,
            y: &self.observed,
            ends: None,
        };
        Some(scores(&points, counts.c_for_benefit(), quarters, rmse))
    }
}

#[derive(Debug, Default, Clone, Copy)]
struct Counts {
    harmed: u64,
    unchanged: u64,
    helped: u64,
    concordant: u64,
}

impl Counts {
    /// Adds the next `count` pairs, whose outcomes are the bits of two words.
    #[inline(always)]
    fn add(&mut self, control: u64, treated: u64, count: usize) {
        let (harmed, helped) = (treated & !control, control & !treated);
        let unchanged = !(harmed | helped) & (u64::MAX >> (WORD - count));
        let [harmed_here, unchanged_here, helped_here] =
            [harmed, unchanged, helped].map(|word| u64::from(word.count_ones()));
        self.concordant +=
            helped_here * (self.harmed + self.unchanged) + unchanged_here * self.harmed;
        self.concordant += couples_in_order(!helped, helped);
        self.concordant += harmed_here * unchanged_here - couples_in_order(unchanged, harmed);
        self.harmed += harmed_here;
        self.unchanged += unchanged_here;
        self.helped += helped_here;
    }

    fn net_helped(&self) -> f64 {
        self.helped as f64 - self.harmed as f64
    }

    fn c_for_benefit(&self) -> Option<f64> {
        let [harmed, unchanged, helped] =
            [self.harmed, self.unchanged, self.helped].map(|n| n as f64);
        Classes {
            harmed,
            unchanged,
            helped,
        }
        .share(self.concordant as f64)
    }
}

/// How often a bit of `lower` lies below a bit of `higher`, which should be the sparser.
#[inline(always)]
fn couples_in_order(lower: u64, mut higher: u64) -> u64 {
    let mut couples = 0;
    while higher != 0 {
        couples += (lower & !higher & (higher - 1)).count_ones();
        higher &= higher - 1;
    }
    couples.into()
}

/// Fills the pairs' predicted and observed benefit, and returns the sum of the first. The arms may
/// be longer than the output.
#[simd]
fn pair_off<S: Simd>(
    simd: S,
    arms: [&[Key]; 2],
    [predicted, observed]: [&mut [f64]; 2],
    counts: &mut Counts,
) -> Option<f64> {
    let (mut sum, mut at) = (Lanes::splat(simd, 0.0), 0);
    let mut tied = Keys::splat(simd, 0);
    let mut local = *counts;
    // Each word is read with the key after it, to see ties; so the last is left to the plain loop.
    while at + WORD < predicted.len() {
        let [control, treated] = [&arms[0][at..][..=WORD], &arms[1][at..][..=WORD]];
        let (predicted, observed) = (&mut predicted[at..][..WORD], &mut observed[at..][..WORD]);
        let mut words = [0; 2];
        for lane in (0..WORD).step_by(LANES) {
            let mut benefit = Lanes::splat(simd, 0.0);
            let mut outcomes = [benefit; 2];
            for (arm, keys) in [control, treated].into_iter().enumerate() {
                let here = Keys::from_slice(simd, &keys[lane..][..LANES]);
                let next = Keys::from_slice(simd, &keys[lane + 1..][..LANES]);
                tied |= (here | 1).simd_eq(next | 1).to_vector();
                benefit += keys::benefits(here);
                let event = (here | 1).simd_eq(here);
                words[arm] |= event.to_bitmask() << lane;
                outcomes[arm] = (event.to_vector() & 1f64.to_bits() as i64).bitcast();
            }
            sum += benefit;
            store(benefit * 0.5, &mut predicted[lane..][..LANES]);
            store(outcomes[0] - outcomes[1], &mut observed[lane..][..LANES]);
        }
        local.add(words[0], words[1], WORD);
        at += WORD;
    }
    let mut sum = 0.5 * sum.reduce_sum();
    for at in at..predicted.len() {
        if arms.iter().any(|arm| {
            arm.get(at + 1)
                .is_some_and(|&next| keys::at_most(next, arm[at]))
        }) {
            return None;
        }
        let [control, treated] = arms.map(|arm| arm[at]);
        predicted[at] = 0.5 * (keys::benefit(control) + keys::benefit(treated));
        observed[at] = ((control & 1) - (treated & 1)) as f64;
        local.add(control as u64 & 1, treated as u64 & 1, 1);
        sum += predicted[at];
    }
    *counts = local;
    (tied.reduce_min() == 0).then_some(sum)
}
