//! Scoring where each row has patients in both arms: an expected population, or a collapsed one.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::Scores;
use super::by_risk::{self, RankedArm};
use super::judge::Judge;
use super::keys::{self, Key, Keys};
use super::merge::{Piece, merge_pieces, straighten};
use super::scorer::Buffers;
use crate::methods::Curve;
use crate::metrics::error::{self, squared_error_of_level};
use crate::metrics::pairs::slices::{Run, runs};
use crate::numeric::simd::{LANES, Lanes, vectorized};
use crate::numeric::sort::Sorter;

#[derive(Debug)]
pub struct Pooled {
    events: Vec<[f64; 2]>,
    /// `None` where every row has one patient in each arm.
    patients: Option<Vec<[u32; 2]>>,
    totals: [u64; 2],
    pub slices: usize,
}

impl Pooled {
    pub fn new(events: Vec<[f64; 2]>, patients: Option<Vec<[u32; 2]>>, slices: usize) -> Self {
        let mut pooled = Self {
            events,
            patients,
            totals: [0; 2],
            slices,
        };
        let rows = 0..pooled.events.len();
        pooled.totals = [0, 1].map(|arm| rows.clone().map(|row| pooled.tally(arm, row).0).sum());
        pooled
    }

    #[inline]
    pub fn tally(&self, arm: usize, row: usize) -> (u64, f64) {
        let patients = self
            .patients
            .as_ref()
            .map_or(1, |patients| patients[row][arm]);
        (patients.into(), self.events[row][arm])
    }

    /// The rows in a slice, where every slice holds the same whole vectors of rows.
    fn slice_length(&self) -> Option<usize> {
        let regular = self.events.len().is_multiple_of(self.slices * LANES);
        (self.patients.is_none() && regular).then_some(self.events.len() / self.slices)
    }

    fn rmse(&self, benefit: &[f64], truth: &[f64]) -> f64 {
        let Some(patients) = &self.patients else {
            return error::rmse(benefit, truth);
        };
        let squares = (benefit.iter().zip(truth).zip(patients))
            .map(|((benefit, truth), [a, b])| f64::from(a + b) * (benefit - truth).powi(2));
        (squares.sum::<f64>() / (self.totals[0] + self.totals[1]) as f64).sqrt()
    }
}

/// The rows in rising order of `u`, with running totals that start at 0.
#[derive(Debug, Default)]
struct Ranking {
    u: Vec<f64>,
    truth: Vec<f64>,
    events: Vec<[f64; 2]>,
    /// Empty where every row has one patient in each arm.
    patients: Vec<[u32; 2]>,
}

pub struct Arm<'a>(&'a Ranking, usize);

impl RankedArm for Arm<'_> {
    fn u(&self) -> &[f64] {
        &self.0.u
    }

    fn before(&self, row: usize) -> (u64, f64) {
        let patients = self
            .0
            .patients
            .get(row)
            .map(|patients| patients[self.1].into());
        (patients.unwrap_or(row as u64), self.0.events[row][self.1])
    }

    fn row_of(&self, rank: u64) -> usize {
        match self.0.patients.get(1..) {
            Some(through) => through.partition_point(|through| u64::from(through[self.1]) <= rank),
            None => rank as usize,
        }
    }
}

pub struct PooledScorer<'a> {
    pooled: &'a Pooled,
    truth: &'a [f64],
    ranking: Ranking,
    sorter: Sorter<u32>,
    sorted: Vec<f64>,
    order: Vec<u32>,
    keys: [Vec<Key>; 2],
    /// The mean benefit of each slice, and its events in each arm.
    slices: Vec<(f64, [f64; 2])>,
}

impl<'a> PooledScorer<'a> {
    pub fn new(pooled: &'a Pooled, truth: &'a [f64]) -> Self {
        Self {
            pooled,
            truth,
            ranking: Ranking::default(),
            sorter: Sorter::default(),
            sorted: vec![0.0; truth.len()],
            order: vec![0; truth.len()],
            keys: Default::default(),
            slices: Vec::new(),
        }
    }

    pub fn arms(&self) -> [Arm<'_>; 2] {
        [0, 1].map(|arm| Arm(&self.ranking, arm))
    }

    pub fn rank(&mut self, u: &[f64]) {
        let ranking = &mut self.ranking;
        ranking.u.resize(u.len(), 0.0);
        self.sorter
            .sort(u, |row| row as u32, &mut ranking.u, &mut self.order);
        let rows = self.order.iter().map(|&row| row as usize);
        ranking.truth.clear();
        ranking
            .truth
            .extend(rows.clone().map(|row| self.truth[row]));
        running_totals(
            rows.clone().map(|row| self.pooled.events[row]),
            &mut ranking.events,
        );
        if let Some(patients) = &self.pooled.patients {
            running_totals(rows.map(|row| patients[row]), &mut ranking.patients);
        }
    }

    pub fn score(&mut self, benefit: &[f64], judge: &mut Judge) -> Scores {
        let pooled = self.pooled;
        let rmse = pooled.rmse(benefit, self.truth);
        self.sorter
            .sort(benefit, |row| row as u32, &mut self.sorted, &mut self.order);
        let (sorted, order) = (&self.sorted, &self.order);
        if let Some(length) = pooled.slice_length()
            && (1..pooled.slices).all(|k| sorted[k * length - 1] != sorted[k * length])
        {
            self.slices.clear();
            for (benefit, rows) in sorted.chunks(length).zip(order.chunks(length)) {
                let events = rows.iter().map(|&row| pooled.events[row as usize]);
                let events = events.fold([0.0; 2], |[a, b], [c, d]| [a + c, b + d]);
                let excess: f64 = benefit.iter().map(|value| value - benefit[0]).sum();
                self.slices
                    .push((benefit[0] + excess / length as f64, events));
            }
            return self.score_slices(length, rmse, judge);
        }
        let runs = |arm| runs(sorted, move |at| pooled.tally(arm, order[at] as usize));
        judge.score(runs, pooled.totals, pooled.slices, rmse)
    }

    /// `None` where the ranking by `u` is of no help.
    pub fn score_curve(&mut self, curve: &Curve, buffers: &mut Buffers) -> Option<Scores> {
        let (pooled, Ranking { u, truth, .. }) = (self.pooled, &self.ranking);
        let length = pooled.slice_length()?;
        let rmse = |squares: f64| (squares / u.len() as f64).sqrt();
        if let Some((cuts, levels)) = super::scorer::steps(curve) {
            let squares = (by_risk::strata(cuts, u).zip(&levels))
                .map(|(rows, &level)| squared_error_of_level(level, &truth[rows]));
            let runs = self.arms().map(|arm| by_risk::stepped(&arm, cuts, &levels));
            let runs = |arm: usize| runs[arm].iter().copied();
            return Some(buffers.judge.score(
                runs,
                pooled.totals,
                pooled.slices,
                rmse(squares.sum()),
            ));
        }
        let [keys, merged] = &mut self.keys;
        let rmse = rmse(
            buffers
                .evaluator
                .run(curve, u, truth, keys, &mut buffers.pieces),
        );
        let pieces = buffers.pieces.few()?;
        straighten(keys, pieces);
        let merged: &[Key] = if pieces.len() == 1 {
            keys
        } else {
            merged.clone_from(keys);
            merge_pieces(merged, pieces, &mut buffers.scratch);
            merged
        };
        let (events, slices) = (&self.ranking.events, &mut self.slices);
        vectorized!(simd => cut(simd, merged, length, keys, pieces, events, slices))
            .then(|| self.score_slices(length, rmse, &mut buffers.judge))
    }

    fn score_slices(&self, length: usize, rmse: f64, judge: &mut Judge) -> Scores {
        let share = (length as f64).recip();
        let runs = |arm: usize| {
            self.slices.iter().map(move |(benefit, events)| Run {
                benefit: *benefit,
                outcome: events[arm] * share,
                size: 1,
            })
        };
        judge.score(runs, [self.slices.len() as u64; 2], self.slices.len(), rmse)
    }
}

fn running_totals<T: Copy + Default + std::ops::Add<Output = T>>(
    values: impl Iterator<Item = [T; 2]>,
    totals: &mut Vec<[T; 2]>,
) {
    let mut total = [T::default(); 2];
    totals.clear();
    totals.push(total);
    totals.extend(values.map(move |[a, b]| {
        total = [total[0] + a, total[1] + b];
        total
    }));
}

/// The mean benefit and the events in each slice of the `merged` keys. A slice takes a stretch of each
/// piece, whose events the running totals give. False where ties cross from one slice to the next.
#[simd]
fn cut<S: Simd>(
    simd: S,
    merged: &[Key],
    length: usize,
    keys: &[Key],
    pieces: &[Piece],
    events: &[[f64; 2]],
    slices: &mut Vec<(f64, [f64; 2])>,
) -> bool {
    slices.clear();
    for (k, slice) in merged.chunks_exact(length).enumerate() {
        if k > 0 && keys::at_most(slice[0], merged[k * length - 1]) {
            return false;
        }
        let (lowest, mut excess) = (keys::benefit(slice[0]), Lanes::splat(simd, 0.0));
        for keys in slice.as_chunks::<LANES>().0 {
            excess += keys::benefits(Keys::load_array_ref(simd, keys)) - lowest;
        }
        slices.push((lowest + excess.reduce_sum() / length as f64, [0.0; 2]));
    }
    for Piece { rows, falling } in pieces {
        let (keys, mut start) = (&keys[rows.clone()], 0);
        for (slice, (_, sums)) in merged.chunks_exact(length).zip(slices.iter_mut()) {
            let within = |key: &Key| keys::at_most(*key, slice[length - 1]);
            let next = &keys[start..keys.len().min(start + length)];
            if !next.first().is_some_and(within) {
                continue;
            }
            let end = start
                + if within(&next[next.len() - 1]) {
                    next.len()
                } else {
                    next.iter().filter(|key| within(key)).count()
                };
            let (from, to) = if *falling {
                (events[rows.end - end], events[rows.end - start])
            } else {
                (events[rows.start + start], events[rows.start + end])
            };
            *sums = [sums[0] + (to[0] - from[0]), sums[1] + (to[1] - from[1])];
            start = end;
        }
    }
    true
}
