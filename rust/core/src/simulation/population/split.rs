//! Scoring where each row is one patient, with a drawn arm and outcome.

use std::ops::Range;

use super::Scores;
use super::by_risk::{self, RankedArm};
use super::judge::Judge;
use super::keys::{self, Key};
use super::merge::{merge_pieces, straighten};
use super::scorer::{Buffers, steps};
use super::untied::Untied;
use crate::methods::Curve;
use crate::metrics::error::{self, squared_error_of_level};
use crate::metrics::pairs::slices::runs;
use crate::numeric::sort::Sorter;

/// Events are totalled once for so many rows.
const STRIDE: usize = 256;

#[derive(Debug)]
pub struct Split {
    arms: [Range<usize>; 2],
    /// True benefit, with the outcome in its lowest bit, so that a sort moves one value less.
    tagged: Vec<f64>,
}

impl Split {
    pub fn new(control: usize, true_benefit: &[f64], y: &[f64]) -> Self {
        let tagged = true_benefit
            .iter()
            .zip(y)
            .map(|(&truth, &y)| keys::tag(truth, y != 0.0));
        Self {
            arms: [0..control, control..y.len()],
            tagged: tagged.collect(),
        }
    }

    #[inline]
    pub fn tally(&self, arm: usize, row: usize) -> (u64, f64) {
        match self.arms[arm].contains(&row) {
            true => (1, keys::event(self.tagged[row]).into()),
            false => (0, 0.0),
        }
    }

    pub fn slices(&self) -> usize {
        self.arms[0].len().min(self.arms[1].len())
    }

    pub fn rows(&self, arm: usize) -> Range<usize> {
        self.arms[arm].clone()
    }

    fn patients(&self) -> [u64; 2] {
        self.arms.each_ref().map(|rows| rows.len() as u64)
    }
}

/// One arm in rising order of `u`.
#[derive(Debug, Default)]
pub struct Arm {
    u: Vec<f64>,
    tagged: Vec<f64>,
    events_before_stride: Vec<u32>,
}

fn events(tagged: &[f64]) -> u32 {
    tagged
        .iter()
        .map(|&tagged| u64::from(keys::event(tagged)))
        .sum::<u64>() as u32
}

impl RankedArm for &Arm {
    fn u(&self) -> &[f64] {
        &self.u
    }

    fn before(&self, row: usize) -> (u64, f64) {
        let rest = &self.tagged[row - row % STRIDE..row];
        (
            row as u64,
            (self.events_before_stride[row / STRIDE] + events(rest)).into(),
        )
    }

    fn row_of(&self, rank: u64) -> usize {
        rank as usize
    }
}

pub struct SplitScorer<'a> {
    split: &'a Split,
    truth: &'a [f64],
    arms: [Arm; 2],
    ranker: Sorter<f64>,
    keys: [Vec<Key>; 2],
    untied: Untied,
    sorter: Sorter<u8>,
    /// Each arm's benefits in rising order, and their outcomes.
    sorted: [(Vec<f64>, Vec<u8>); 2],
}

impl<'a> SplitScorer<'a> {
    pub fn new(split: &'a Split, truth: &'a [f64]) -> Self {
        Self {
            split,
            truth,
            arms: Default::default(),
            ranker: Sorter::default(),
            keys: Default::default(),
            untied: Untied::default(),
            sorter: Sorter::default(),
            sorted: Default::default(),
        }
    }

    pub fn arms(&self) -> [&Arm; 2] {
        self.arms.each_ref()
    }

    pub fn rank(&mut self, u: &[f64]) {
        for (arm, rows) in self.arms.iter_mut().zip(&self.split.arms) {
            let (u, tagged) = (&u[rows.clone()], &self.split.tagged[rows.clone()]);
            arm.u.resize(u.len(), 0.0);
            arm.tagged.resize(u.len(), 0.0);
            self.ranker
                .sort(u, |row| tagged[row], &mut arm.u, &mut arm.tagged);
            let mut total = 0;
            arm.events_before_stride.clear();
            arm.events_before_stride.push(0);
            arm.events_before_stride
                .extend(arm.tagged.chunks(STRIDE).map(|stride| {
                    total += events(stride);
                    total
                }));
        }
    }

    pub fn score(&mut self, benefit: &[f64], judge: &mut Judge) -> Scores {
        let rmse = error::rmse(benefit, self.truth);
        for ((sorted, events), rows) in self.sorted.iter_mut().zip(&self.split.arms) {
            let tagged = &self.split.tagged[rows.clone()];
            sorted.resize(rows.len(), 0.0);
            events.resize(rows.len(), 0);
            let event = |row: usize| keys::event(tagged[row]) as u8;
            self.sorter
                .sort(&benefit[rows.clone()], event, sorted, events);
        }
        self.score_sorted(rmse, judge)
    }

    /// `None` where the ranking by `u` is of no help.
    pub fn score_curve(&mut self, curve: &Curve, buffers: &mut Buffers) -> Option<Scores> {
        let Buffers {
            evaluator,
            pieces,
            scratch,
            judge,
        } = buffers;
        let mut squares = 0.0;
        if let Some((cuts, levels)) = steps(curve) {
            for arm in &self.arms {
                for (rows, &level) in by_risk::strata(cuts, &arm.u).zip(&levels) {
                    squares += squared_error_of_level(level, &arm.tagged[rows]);
                }
            }
            let runs = self.arms().map(|arm| by_risk::stepped(&arm, cuts, &levels));
            let runs = |arm: usize| runs[arm].iter().copied();
            return Some(judge.score(
                runs,
                self.split.patients(),
                self.split.slices(),
                self.rmse(squares),
            ));
        }
        for (arm, keys) in self.arms.iter().zip(&mut self.keys) {
            squares += evaluator.run(curve, &arm.u, &arm.tagged, keys, pieces);
            let pieces = pieces.few()?;
            straighten(keys, pieces);
            merge_pieces(keys, pieces, scratch);
        }
        let rmse = self.rmse(squares);
        self.untied.score(&self.keys, rmse).or_else(|| {
            for ((sorted, events), keys) in self.sorted.iter_mut().zip(&self.keys) {
                sorted.clear();
                sorted.extend(keys.iter().map(|&key| keys::benefit(key)));
                events.clear();
                events.extend(keys.iter().map(|&key| key as u8 & 1));
            }
            Some(self.score_sorted(rmse, judge))
        })
    }

    fn score_sorted(&self, rmse: f64, judge: &mut Judge) -> Scores {
        let runs = |arm: usize| {
            let (sorted, events) = &self.sorted[arm];
            runs(sorted, |at| (1, events[at].into()))
        };
        judge.score(runs, self.split.patients(), self.split.slices(), rmse)
    }

    fn rmse(&self, squares: f64) -> f64 {
        (squares / self.truth.len() as f64).sqrt()
    }
}
