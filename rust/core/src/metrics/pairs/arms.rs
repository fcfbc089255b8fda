//! A trial's two arms, each ranked by predicted benefit.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use rand::seq::SliceRandom;

use super::calibration::{Calibration, ici};
use super::concordance::Concordance;
use super::matching::{Pair, pairs};
use super::slices::{Run, runs, slices};
use super::{PairMetrics, Pairs, Quarters, untied};
use crate::numeric::Workers;
use crate::numeric::random::stream;
use crate::numeric::simd::vectorized;
use crate::numeric::sort::{rises_strictly, sort_in_parallel};
use crate::{Error, Result};

/// What becomes of the patients that the larger arm has over the smaller.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Surplus {
    /// All take part: the larger arm is averaged down to the size of the smaller.
    Slice,
    /// As many are left out at random.
    Drop { seed: u64 },
}

/// Patients in rising order of predicted benefit.
#[derive(Debug, Clone, Default)]
pub struct Ranked {
    benefit: Vec<f64>,
    events: Vec<bool>,
}

impl Ranked {
    pub fn new(mut benefit: Vec<f64>, mut events: Vec<bool>, workers: &Workers) -> Result<Self> {
        if benefit.len() > u32::MAX as usize {
            return Err(Error::input(format!(
                "{} patients cannot be ranked; give at most {}",
                benefit.len(),
                u32::MAX
            )));
        }
        sort_in_parallel(&mut benefit, &mut events, workers)?;
        Ok(Self { benefit, events })
    }

    pub fn slices(&self, count: u64) -> impl Iterator<Item = Run> {
        slices(self.runs(), self.size(), count)
    }

    fn size(&self) -> u64 {
        self.benefit.len() as u64
    }

    fn runs(&self) -> impl Iterator<Item = Run> {
        runs(&self.benefit, |at| {
            (1, [0.0, 1.0][usize::from(self.events[at])])
        })
    }

    /// Keeps `count` patients at random. They are drawn by rank, so the rows' order is irrelevant.
    fn sample(&self, count: usize, seed: u64) -> Self {
        let mut events = self.events.clone();
        let mut start = 0;
        for ties in self.benefit.chunk_by(|a, b| a == b) {
            events[start..start + ties.len()].sort_unstable();
            start += ties.len();
        }
        let mut kept = vec![false; events.len()];
        kept[..count].fill(true);
        kept.shuffle(&mut stream(seed, "surplus", 0, 0));
        let rows = (0..events.len()).filter(|&at| kept[at]);
        let (benefit, events) = rows.map(|at| (self.benefit[at], events[at])).unzip();
        Self { benefit, events }
    }
}

/// `flag != 0.0`, on the bits, which is faster.
fn is_set(flag: f64) -> bool {
    flag.to_bits() << 1 != 0
}

pub(super) fn require_both_arms(sizes: [usize; 2]) -> Result<()> {
    match sizes.iter().position(|&size| size == 0) {
        Some(arm) => Err(Error::unfittable(format!(
            "The {} arm has no patients; give patients from both arms.",
            ["control", "treated"][arm]
        ))),
        None => Ok(()),
    }
}

pub(super) fn require_finite(benefit: &[f64]) -> Result<()> {
    // Without an early exit, the loop runs on vectors.
    match benefit
        .iter()
        .fold(0, |bits, value| bits | (value * 0.0).abs().to_bits())
        == 0
    {
        true => Ok(()),
        false => Err(Error::unfittable(
            "A predicted benefit is not a finite number.",
        )),
    }
}

/// Whether the lengths agree, benefits are within `bound` of 0, and `y` and `z` hold only 0 and 1.
pub fn are_sound(benefit: &[f64], y: &[f64], z: &[f64], bound: f64) -> bool {
    #[simd]
    fn run<S: Simd>(_simd: S, benefit: &[f64], y: &[f64], z: &[f64], bound: f64) -> bool {
        let mut sound = 0;
        for ((benefit, y), z) in benefit.iter().zip(y).zip(z) {
            let flaw = (y * (1.0 - y)).abs() + (z * (1.0 - z)).abs();
            sound += usize::from((benefit.abs() <= bound) & (flaw == 0.0));
        }
        [benefit.len(), y.len(), z.len()] == [sound; 3]
    }
    vectorized!(simd => run(simd, benefit, y, z, bound))
}

/// The control arm and the treated arm, neither of them empty.
#[derive(Debug, Clone)]
pub struct Arms([Ranked; 2]);

impl Arms {
    /// `y` and `z` hold 0 and 1.
    pub fn rank(benefit: &[f64], y: &[f64], z: &[f64], workers: &Workers) -> Result<Self> {
        assert!(benefit.len() == y.len() && benefit.len() == z.len());
        let treated = z.iter().filter(|&&z| is_set(z)).count();
        let control = z.len() - treated;
        require_both_arms([control, treated])?;
        // Without a branch: each patient is written to both arms, and stays in their own. So each
        // arm has a spare place at its end.
        let mut arms = [control, treated].map(|size| (vec![0.0; size + 1], vec![false; size + 1]));
        let [in_control, in_treated] = arms
            .each_mut()
            .map(|(keys, events)| (&mut keys[..], &mut events[..]));
        let mut treated_before = 0;
        for (row, ((&benefit, &y), &z)) in benefit.iter().zip(y).zip(z).enumerate() {
            let control_before = row - treated_before;
            (in_control.0[control_before], in_control.1[control_before]) = (benefit, is_set(y));
            (in_treated.0[treated_before], in_treated.1[treated_before]) = (benefit, is_set(y));
            treated_before += usize::from(is_set(z));
        }
        let mut arms = workers.map(arms, |(mut keys, mut events)| {
            keys.pop();
            events.pop();
            require_finite(&keys)?;
            Ranked::new(keys, events, workers)
        })?;
        Ok(Self([0, 1].map(|arm| std::mem::take(&mut arms[arm]))))
    }

    /// The arms as they are to be matched.
    pub fn with_surplus(mut self, surplus: Surplus) -> Self {
        let count = self.pair_count();
        if let Surplus::Drop { seed } = surplus
            && let Some(larger) = self.0.iter_mut().find(|arm| arm.size() > count)
        {
            *larger = larger.sample(count as usize, seed);
        }
        self
    }

    pub fn quarters(&self) -> Quarters {
        Quarters::between((self.0.each_ref()).map(|arm| Quarters::of_arm(arm.runs(), arm.size())))
    }

    pub fn matched(&self) -> Pairs {
        let mut all = Pairs::default();
        for pair in self.pairs() {
            let end = all.benefit.len() + pair.size as usize;
            all.benefit.resize(end, pair.benefit);
            all.control.resize(end, pair.control);
            all.treated.resize(end, pair.treated);
        }
        all
    }

    pub fn c_for_benefit(&self) -> Option<f64> {
        let [control, treated] = &self.0;
        if self.0.iter().all(|arm| rises_strictly(&arm.benefit)) {
            return untied::c_for_benefit(&control.events, &treated.events);
        }
        let mut concordance = Concordance::default();
        for pair in self.pairs() {
            concordance.add(&pair);
        }
        concordance.finish()
    }

    pub fn ici_for_benefit(&self, workers: &Workers) -> Result<Option<f64>> {
        ici(&self.calibration(|_| ()).points(), workers)
    }

    /// The quarters need no matching, and are those of all patients whatever the surplus.
    pub fn metrics(self, surplus: Surplus, workers: &Workers) -> Result<PairMetrics> {
        let quarters = self.quarters();
        let mut concordance = Concordance::default();
        let calibration = self
            .with_surplus(surplus)
            .calibration(|pair| concordance.add(pair));
        let summary = calibration.summary(workers)?;
        let [ici_for_benefit, e50, e90] = [0, 1, 2].map(|k| summary.map(|summary| summary[k]));
        Ok(PairMetrics {
            c_for_benefit: concordance.finish(),
            ici_for_benefit,
            e50,
            e90,
            quarters,
        })
    }

    fn calibration(&self, mut also: impl FnMut(&Pair)) -> Calibration {
        let mut calibration = Calibration::default();
        calibration.reset(self.pair_count() as usize);
        for pair in self.pairs() {
            calibration.add(&pair);
            also(&pair);
        }
        calibration
    }

    fn pair_count(&self) -> u64 {
        self.0[0].size().min(self.0[1].size())
    }

    fn pairs(&self) -> impl Iterator<Item = Pair> {
        let count = self.pair_count();
        pairs(self.0[0].slices(count), self.0[1].slices(count))
    }
}
