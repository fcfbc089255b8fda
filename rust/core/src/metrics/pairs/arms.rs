//! A trial's two arms, each ranked by predicted benefit.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use rand::seq::SliceRandom;
use serde::Deserialize;

use super::calibration::{Calibration, ici};
use super::concordance::Concordance;
use super::matching::{Pair, pairs};
use super::slices::{Run, runs, slices};
use super::{PairMetrics, Pairs, Quarters, untied};
use crate::metrics::{rounding, ties};
use crate::numeric::folds::canonical_order;
use crate::numeric::random::stream;
use crate::numeric::simd::vectorized;
use crate::numeric::sort::{rises_strictly, sort_in_parallel};
use crate::numeric::{Workers, gather};
use crate::outcome::is_zero_or_one;
use crate::trial::{are_finite, require_both_arms};
use crate::{Error, Result};

/// What is done with the larger arm's extra patients.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(tag = "surplus", rename_all = "snake_case")]
pub enum Surplus {
    /// Everyone takes part: the larger arm is averaged down to the size of the smaller.
    Slice,
    /// The extra patients are left out at random.
    Drop { seed: u64 },
}

/// Patients in rising order of predicted benefit, with their outcomes.
#[derive(Debug, Clone, Default)]
pub struct Ranked {
    benefit: Vec<f64>,
    /// Outcomes that are all 0 or 1 are held here, which makes sorting and counting faster.
    events: Vec<bool>,
    /// Any other outcomes are held here, and `events` is then empty.
    values: Vec<f64>,
}

impl Ranked {
    /// `y` holds each patient's outcome, which may be any finite number.
    pub fn new(benefit: &[f64], y: &[f64], workers: &Workers) -> Result<Self> {
        if is_zero_or_one(y) {
            let events = y.iter().map(|&y| is_set(y)).collect();
            return Self::of_events(benefit.to_vec(), events, workers);
        }
        // Tied patients are ordered by outcome, so that their sum does not depend on the rows'
        // order.
        require_rankable(benefit)?;
        let order = canonical_order(&[benefit, y]);
        let [benefit, values] = [benefit, y].map(|column| gather(column, &order));
        Ok(Self {
            benefit,
            values,
            ..Self::default()
        })
    }

    fn of_events(mut benefit: Vec<f64>, mut events: Vec<bool>, workers: &Workers) -> Result<Self> {
        require_rankable(&benefit)?;
        if !benefit.is_sorted() {
            sort_in_parallel(&mut benefit, &mut events, workers)?;
        }
        Ok(Self {
            benefit,
            events,
            ..Self::default()
        })
    }

    /// The ranking with predictions that differ only by rounding made equal.
    pub fn with_rounding_tied(mut self) -> Self {
        rounding::tie_sorted(&mut self.benefit);
        self
    }

    /// The ranking cut into `count` equal slices.
    pub fn slices(&self, count: u64) -> impl Iterator<Item = Run> {
        slices(self.runs(), self.size(), count)
    }

    fn size(&self) -> u64 {
        self.benefit.len() as u64
    }

    fn runs(&self) -> impl Iterator<Item = Run> {
        let (events, values) = (&self.events[..], &self.values[..]);
        runs(&self.benefit, move |row| match events.get(row) {
            Some(&event) => (1, [0.0, 1.0][usize::from(event)]),
            None => (1, values[row]),
        })
    }

    /// Keeps `count` patients at random. They are drawn by rank, so the rows' order is irrelevant.
    fn keep(&mut self, count: usize, seed: u64) {
        for run in ties(&self.benefit) {
            self.events.get_mut(run).map(<[bool]>::sort_unstable);
        }
        let mut is_kept = vec![false; self.benefit.len()];
        is_kept[..count].fill(true);
        is_kept.shuffle(&mut stream(seed, "surplus", 0, 0));
        let rows: Vec<usize> = (0..is_kept.len()).filter(|&row| is_kept[row]).collect();
        self.benefit = gather(&self.benefit, &rows);
        match self.values.is_empty() {
            true => self.events = gather(&self.events, &rows),
            false => self.values = gather(&self.values, &rows),
        }
    }
}

/// Whether `flag` is not 0. Testing the bits is faster than comparing floats.
fn is_set(flag: f64) -> bool {
    flag.to_bits() << 1 != 0
}

#[simd]
fn count_set<S: Simd>(_simd: S, flags: &[f64]) -> usize {
    flags.iter().filter(|&&flag| is_set(flag)).count()
}

/// Refuses predictions that are not finite, or too many for the 32-bit counts of patients.
pub(super) fn require_rankable(benefit: &[f64]) -> Result<()> {
    if benefit.len() > u32::MAX as usize {
        let message = format!("At most {} patients can be ranked.", u32::MAX);
        return Err(Error::input(message));
    }
    let not_finite = || Error::unfittable("A predicted benefit is not a finite number.");
    are_finite(benefit).then_some(()).ok_or_else(not_finite)
}

/// Checks in one pass that the lengths agree, that benefits lie within `bound` of 0, and that `y`
/// and `z` hold only 0 and 1.
pub fn are_valid(benefit: &[f64], y: &[f64], z: &[f64], bound: f64) -> bool {
    #[simd]
    fn run<S: Simd>(_simd: S, benefit: &[f64], y: &[f64], z: &[f64], bound: f64) -> bool {
        let mut valid = 0;
        for ((benefit, y), z) in benefit.iter().zip(y).zip(z) {
            let flaw = (y * (1.0 - y)).abs() + (z * (1.0 - z)).abs();
            valid += usize::from((benefit.abs() <= bound) & (flaw == 0.0));
        }
        [benefit.len(), y.len(), z.len()] == [valid; 3]
    }
    vectorized!(simd => run(simd, benefit, y, z, bound))
}

/// The control arm and the treated arm, neither of them empty.
#[derive(Debug, Clone)]
pub struct Arms([Ranked; 2]);

impl Arms {
    /// Ranks each arm. `z` holds 0 and 1, and the outcomes `y` may be any finite numbers.
    pub fn rank(benefit: &[f64], y: &[f64], z: &[f64], workers: &Workers) -> Result<Self> {
        assert!(benefit.len() == y.len() && benefit.len() == z.len());
        let treated = vectorized!(simd => count_set(simd, z));
        let sizes = [z.len() - treated, treated];
        require_both_arms(sizes)?;
        let mut arms = if is_zero_or_one(y) {
            let rank = |(benefit, events)| Ranked::of_events(benefit, events, workers);
            workers.map(split_by_arm(benefit, y, z, sizes, is_set), rank)?
        } else {
            let rank = |(benefit, y): (Vec<f64>, Vec<f64>)| Ranked::new(&benefit, &y, workers);
            workers.map(split_by_arm(benefit, y, z, sizes, |y| y), rank)?
        };
        Ok(Self([0, 1].map(|arm| std::mem::take(&mut arms[arm]))))
    }

    /// See [`Ranked::with_rounding_tied`]. A simulation's own predictions have no need of it.
    pub fn with_rounding_tied(self) -> Self {
        Self(self.0.map(Ranked::with_rounding_tied))
    }

    /// The arms as they are to be matched, after dropping the surplus if that is asked for.
    pub fn with_surplus(mut self, surplus: Surplus) -> Self {
        let count = self.pair_count();
        if let Surplus::Drop { seed } = surplus
            && let Some(larger) = self.0.iter_mut().find(|arm| arm.size() > count)
        {
            larger.keep(count as usize, seed);
        }
        self
    }

    /// The number of patients in each arm.
    pub fn sizes(&self) -> [u64; 2] {
        self.0.each_ref().map(Ranked::size)
    }

    /// Each arm's mean prediction and mean outcome, by quarter of its own ranking.
    pub fn quarters_by_arm(&self) -> [Quarters; 2] {
        (self.0.each_ref()).map(|arm| Quarters::of_arm(arm.runs(), arm.size()))
    }

    /// Predicted and observed benefit by quarter.
    pub fn quarters(&self) -> Quarters {
        Quarters::between(self.quarters_by_arm())
    }

    /// The matched pairs, one to a row.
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

    /// The c-for-benefit alone, for less work than [`Self::metrics`].
    pub fn c_for_benefit(&self) -> Option<f64> {
        let [control, treated] = &self.0;
        if (self.0.iter()).all(|arm| arm.values.is_empty() && rises_strictly(&arm.benefit)) {
            return untied::c_for_benefit(&control.events, &treated.events);
        }
        let mut concordance = Concordance::default();
        for pair in self.pairs() {
            concordance.add(&pair);
        }
        concordance.finish()
    }

    /// The ICI for benefit alone, for less work than [`Self::metrics`].
    pub fn ici_for_benefit(&self, workers: &Workers) -> Result<Option<f64>> {
        ici(&self.to_smooth(|_| ()).points(), workers)
    }

    /// Every summary. The quarters need no matching, so they use all patients whatever the surplus.
    pub fn metrics(self, surplus: Surplus, workers: &Workers) -> Result<PairMetrics> {
        let (quarters, mut concordance) = (self.quarters(), Concordance::default());
        let arms = self.with_surplus(surplus);
        let calibration = arms.calibration(|pair| concordance.add(pair), workers)?;
        Ok(PairMetrics {
            c_for_benefit: concordance.finish(),
            quarters,
            ..calibration
        })
    }

    /// The ICI, E50 and E90. `visit` sees each pair, so that a caller needs no second pass.
    pub fn calibration(&self, visit: impl FnMut(&Pair), workers: &Workers) -> Result<PairMetrics> {
        self.to_smooth(visit).summary(workers)
    }

    fn to_smooth(&self, mut visit: impl FnMut(&Pair)) -> Calibration {
        let mut calibration = Calibration::default();
        calibration.reset(self.pair_count() as usize);
        for pair in self.pairs() {
            calibration.add(&pair);
            visit(&pair);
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

/// Each arm's predictions, and its outcomes as `convert` gives them.
///
/// A branch on a randomised arm would be mispredicted half the time. So each patient is written to
/// both arms, and is overwritten in the wrong one; this needs a spare place at the end of each.
fn split_by_arm<Y: Copy + Default>(
    benefit: &[f64],
    y: &[f64],
    z: &[f64],
    sizes: [usize; 2],
    convert: impl Fn(f64) -> Y,
) -> [(Vec<f64>, Vec<Y>); 2] {
    let mut arms = sizes.map(|size| (vec![0.0; size + 1], vec![Y::default(); size + 1]));
    let [control, treated] = (arms.each_mut()).map(|(benefit, y)| (&mut benefit[..], &mut y[..]));
    let mut treated_before = 0;
    for (row, ((&benefit, &y), &z)) in benefit.iter().zip(y).zip(z).enumerate() {
        let control_before = row - treated_before;
        (control.0[control_before], control.1[control_before]) = (benefit, convert(y));
        (treated.0[treated_before], treated.1[treated_before]) = (benefit, convert(y));
        treated_before += usize::from(is_set(z));
    }
    for (benefit, y) in &mut arms {
        benefit.pop();
        y.pop();
    }
    arms
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::metrics::pairs::{eqd, observed_by_quarter};
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(100))]

        /// With equal arms and no ties, a pair is two patients, and the definitions are plain sums.
        #[test]
        fn outcomes_need_not_be_zero_or_one(quarters in vec(prop::array::uniform4((-0.5..1.5f64, -0.5..1.5f64)), 1..9)) {
            let (a, b): (Vec<f64>, Vec<f64>) = quarters.concat().into_iter().unzip();
            let size = a.len();
            let benefit: Vec<f64> = (0..2 * size).rev().map(|row| (row % size) as f64).collect();
            let y: Vec<f64> = a.iter().chain(&b).rev().copied().collect();
            let z: Vec<f64> = (0..2 * size).map(|row| f64::from(row < size)).collect();
            let (helped, harmed) = (|i: usize| a[i] * (1.0 - b[i]), |i: usize| b[i] * (1.0 - a[i]));
            let (mut concordant, mut comparable) = (0.0, 0.0);
            for (i, j) in (0..size).flat_map(|i| (0..size).map(move |j| (i, j))) {
                let weight = helped(i) * (1.0 - helped(j)) + (1.0 - helped(i) - harmed(i)) * harmed(j);
                concordant += weight * (f64::from(i > j) + f64::from(i == j) / 2.0);
                comparable += weight;
            }
            let arms = Arms::rank(&benefit, &y, &z, &Workers::default()).unwrap();
            match arms.c_for_benefit() {
                Some(c) => prop_assert!((c * comparable - concordant).abs() < 1e-9),
                None => prop_assert!(comparable < 1e-9 || !(0.0..=comparable).contains(&concordant)),
            }
            let observed = [0, 1, 2, 3].map(|k| {
                (k * size / 4..(k + 1) * size / 4).map(|i| a[i] - b[i]).sum::<f64>() * 4.0 / size as f64
            });
            for found in [arms.quarters().observed, observed_by_quarter(&benefit, &y, &z).unwrap()] {
                prop_assert!(found.iter().zip(observed).all(|(a, b)| (a - b).abs() < 1e-12));
            }
            prop_assert!((eqd(&benefit, &y, &z).unwrap() - observed[3] + observed[0]).abs() < 1e-12);
        }
    }

    #[test]
    fn dropping_the_surplus_keeps_each_outcome_with_its_prediction() {
        let benefit = [0.1, 0.2, 0.3, 0.4, 0.5, 0.1, 0.2];
        let z = [0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 1.0];
        let arms = Arms::rank(&benefit, &benefit, &z, &Workers::default()).unwrap();
        let pairs = arms.with_surplus(Surplus::Drop { seed: 1 }).matched();
        assert_eq!(pairs.treated, [0.1, 0.2]);
        assert_eq!(
            pairs.benefit,
            [0, 1].map(|k| 0.5 * pairs.control[k] + 0.5 * pairs.treated[k])
        );
    }
}
