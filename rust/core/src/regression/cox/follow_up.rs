//! Patients' follow-up, its order in time, and its life table.

use std::ops::Range;

use crate::numeric::cholesky::dot;
use crate::numeric::simd::all_zero;
use crate::numeric::sort::argsort;
use crate::numeric::{gather, is_binary};

/// How long each patient was followed, and how that ended. A patient with neither kind of event is
/// censored.
#[derive(Debug, Clone, Copy)]
pub struct FollowUp<'a> {
    pub time: &'a [f64],
    /// 1 if follow-up ended with the event, else 0.
    pub event: &'a [f64],
    /// 1 if it ended with another event, which rules out the first.
    pub competing: Option<&'a [f64]>,
}

/// One time in a life table. The counts are sums of weights.
#[derive(Debug, Clone, PartialEq)]
pub struct Moment {
    pub time: f64,
    /// Where the patients whose follow-up ended at this time stand among the sorted rows.
    pub positions: Range<usize>,
    pub at_risk: f64,
    pub events: f64,
    pub competing: f64,
    pub censored: f64,
    /// The chance of being followed up to this time: the Kaplan-Meier curve of censoring just
    /// before it. At equal times, events come before censoring.
    pub followed: f64,
}

impl Moment {
    /// The chance of being followed beyond this time.
    pub fn followed_beyond(&self) -> f64 {
        // Counts are whole, and no one is censored where no one is left.
        let left = (self.at_risk - self.events - self.competing).max(1.0);
        self.followed * (1.0 - self.censored / left)
    }
}

impl FollowUp<'_> {
    /// Whether each patient has a finite time of 0 or more, and 0 or 1 for at most one kind of event.
    pub fn is_valid(&self) -> bool {
        let are_flags = |flags: &[f64]| flags.len() == self.time.len() && is_binary(flags);
        let is_apart =
            |competing: &[f64]| are_flags(competing) && dot(competing, self.event) == 0.0;
        all_zero(self.time, |time| time * 0.0 + time.min(0.0))
            && are_flags(self.event)
            && self.competing.is_none_or(is_apart)
    }

    pub fn competes(&self, row: usize) -> bool {
        (self.competing).is_some_and(|competing| competing[row] != 0.0)
    }

    /// Whether a patient's outcome at the `horizon` is known, as it is unless censored before then.
    pub fn is_complete(&self, row: usize, horizon: f64) -> bool {
        self.time[row] >= horizon || self.event[row] != 0.0 || self.competes(row)
    }

    /// These rows from the longest follow-up to the shortest, with events last among equal times.
    /// Each risk set is then the rows up to some point. Rows in rising order of time, as those of a
    /// resample are, need no sorting.
    pub fn sorted(&self, rows: &[usize]) -> Vec<usize> {
        let times = gather(self.time, rows);
        let mut sorted = match times.is_sorted() {
            true => rows.to_vec(),
            false => gather(rows, &argsort(&times)),
        };
        sorted.reverse();
        for tied in sorted.chunk_by_mut(|&a, &b| self.time[a] == self.time[b]) {
            if tied.len() > 1 {
                tied.sort_by_key(|&row| self.event[row] != 0.0);
            }
        }
        sorted
    }

    /// The life table of rows from [`Self::sorted`], in rising order of time. Their weights must be
    /// positive.
    pub fn life_table(&self, sorted: &[usize], weights: Option<&[f64]>) -> Vec<Moment> {
        let (mut table, mut at_risk, mut first) = (Vec::with_capacity(sorted.len()), 0.0, 0);
        for tied in sorted.chunk_by(|&a, &b| self.time[a] == self.time[b]) {
            let [mut leaving, mut events, mut competing] = [0.0; 3];
            for &row in tied {
                let weight = weights.map_or(1.0, |weights| weights[row]);
                leaving += weight;
                events += weight * self.event[row];
                competing += weight * f64::from(self.competes(row));
            }
            at_risk += leaving;
            table.push(Moment {
                time: self.time[tied[0]],
                positions: first..first + tied.len(),
                at_risk,
                events,
                competing,
                censored: leaving - events - competing,
                followed: 1.0,
            });
            first += tied.len();
        }
        table.reverse();
        for k in 1..table.len() {
            table[k].followed = table[k - 1].followed_beyond();
        }
        table
    }
}
