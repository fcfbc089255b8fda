//! Who is at risk at each event.
//!
//! The partial likelihood has a *term* for each event. Tied events take Efron's form (J Am Stat
//! Assoc 1977;72:557-565): in the `k`th of `d` terms, each of the tied patients counts `1 - k/d`.
//! Competing events follow Fine and Gray (J Am Stat Assoc 1999;94:496-509): a patient who has one
//! stays at risk, weighted by the chance of still being followed.
//!
//! Rows run from the longest follow-up to the shortest, so a sum over a risk set is a running sum.
//! It is recorded at the end of each *run*: the events of one time, or the rows between two such.

mod sums;

use std::iter::repeat_n;
use std::ops::Range;

use super::{FollowUp, Moment};
use crate::numeric::{gather, rows_where};

#[derive(Debug, Clone)]
pub(super) struct Stratum {
    /// Its position among the strata that were given.
    pub index: usize,
    pub rows: Range<usize>,
    pub terms: Range<usize>,
    /// The first run is empty, so that every run of events has one before it.
    runs: Range<usize>,
}

#[derive(Debug, Clone, Copy)]
struct Term {
    /// The run of its event.
    run: u32,
    /// The share of that run which has left the risk set: Efron's `k/d`.
    gone: f64,
}

/// The risk sets of every stratum that has an event. They do not depend on the covariates, so one
/// serves many fits.
#[derive(Debug, Clone, Default)]
pub struct RiskSets {
    rows: Vec<usize>,
    pub(super) strata: Vec<Stratum>,
    /// The number of strata that were given, with or without events.
    pub(super) given: usize,
    pub(super) weights: Vec<f64>,
    pub(super) ones: Vec<f64>,
    /// Each row's weight if it is an event, else 0.
    pub(super) events: Vec<f64>,
    pub(super) run_of: Vec<u32>,
    terms: Vec<Term>,
    competing: Vec<Competing>,
}

/// The rows with a competing event, among those that share a curve of censoring in each stratum.
#[derive(Debug, Clone, Default)]
struct Competing {
    /// Each row, with 1 over the chance of being followed to its time.
    rows: Vec<(usize, f64)>,
    /// The chance of being followed to each term's time. It may end before the terms do.
    followed: Vec<f64>,
}

impl RiskSets {
    /// Each stratum lists its rows as [`FollowUp::sorted`] does, and has its own curve of
    /// censoring. The weights of those rows must be whole numbers above 0.
    pub fn new<'a>(
        follow_up: FollowUp,
        strata: impl IntoIterator<Item = &'a [usize]>,
        weights: Option<&[f64]>,
    ) -> Self {
        let mut sets = Self::default();
        for sorted in strata {
            sets.add_stratum(follow_up, sorted, None, weights);
        }
        sets
    }

    /// The risk sets of rows in any order. `strata` and `curves` number each row's stratum and its
    /// curve of censoring there, from 0. Rows with a weight of 0 are left out.
    pub fn of_rows(follow_up: FollowUp, [strata, curves, weights]: [Option<&[f64]>; 3]) -> Self {
        let has_weight = |row: usize| weights.is_none_or(|weights| weights[row] > 0.0);
        let sorted = follow_up.sorted(&rows_where(0..follow_up.time.len(), has_weight));
        let mut sets = Self::default();
        for stratum in split(sorted, strata) {
            sets.add_stratum(follow_up, &stratum, curves, weights);
        }
        sets
    }

    fn add_stratum(
        &mut self,
        follow_up: FollowUp,
        sorted: &[usize],
        curves: Option<&[f64]>,
        weights: Option<&[f64]>,
    ) {
        let FollowUp { time, event, .. } = follow_up;
        self.given += 1;
        let Some(earliest) = sorted.iter().rposition(|&row| event[row] != 0.0) else {
            return;
        };
        // A patient who was censored before the first event is in no risk set. Nor is one with a
        // competing event, if that patient's curve of censoring has fallen to 0 by then.
        let (first_row, first_term, first_run) = (self.rows.len(), self.terms.len(), self.runs());
        let (at_risk, earlier) = sorted.split_at(earliest + 1);
        self.rows.extend(at_risk);
        let ended = ended_curves(follow_up, sorted, curves, time[sorted[earliest]]);
        let is_followed = |row: usize| curves.is_none_or(|of| !ended[of[row] as usize]);
        let stays = |&&row: &&usize| follow_up.competes(row) && is_followed(row);
        self.rows.extend(earlier.iter().filter(stays));
        let rows = &self.rows[first_row..];
        self.ones.resize(self.rows.len(), 1.0);
        match weights {
            Some(weights) => self.weights.extend(rows.iter().map(|&row| weights[row])),
            None => self.weights.resize(self.rows.len(), 1.0),
        }
        let weighted = rows.iter().zip(&self.weights[first_row..]);
        (self.events).extend(weighted.map(|(&row, weight)| weight * event[row]));

        // This loop has no branch, because one on an event would often be mispredicted.
        let (mut run, mut was_event, mut last_time) = (first_run as u32, true, f64::NAN);
        let (mut event_rows, mut count) = (vec![0; rows.len() + 1], 0);
        self.run_of
            .extend((first_row..).zip(rows).map(|(at, &row)| {
                let is_event = event[row] != 0.0;
                run += u32::from((is_event != was_event) | (is_event & (time[row] != last_time)));
                (was_event, last_time, event_rows[count]) = (is_event, time[row], at);
                count += usize::from(is_event);
                run
            }));
        for tied in event_rows[..count].chunk_by(|&a, &b| self.run_of[a] == self.run_of[b]) {
            let (run, ties) = (self.run_of[tied[0]], tied.iter().map(|&at| self.events[at]));
            let ties: f64 = ties.sum();
            let gone = (0..ties as usize).map(|k| k as f64 / ties);
            self.terms.extend(gone.map(|gone| Term { run, gone }));
        }
        self.strata.push(Stratum {
            index: self.given - 1,
            rows: first_row..self.rows.len(),
            terms: first_term..self.terms.len(),
            runs: first_run..run as usize + 1,
        });
        if rows.iter().any(|&row| follow_up.competes(row)) {
            self.add_competing(follow_up, sorted, curves, weights);
        }
    }

    /// Records the chances of being followed that the last stratum's competing events need.
    fn add_competing(
        &mut self,
        follow_up: FollowUp,
        sorted: &[usize],
        curves: Option<&[f64]>,
        weights: Option<&[f64]>,
    ) {
        let Stratum { rows, terms, .. } = &self.strata[self.strata.len() - 1];
        for (curve, members) in split(sorted.to_vec(), curves).iter().enumerate() {
            if curve == self.competing.len() {
                self.competing.push(Competing::default());
            }
            let (group, table) = (
                &mut self.competing[curve],
                follow_up.life_table(members, weights),
            );
            // The chance of being followed to each row's time.
            let mut earlier = &table[..];
            let chances = Vec::from_iter(self.rows[rows.clone()].iter().map(|&row| {
                while let [rest @ .., last] = earlier
                    && last.time >= follow_up.time[row]
                {
                    earlier = rest;
                }
                earlier.last().map_or(1.0, Moment::followed_beyond)
            }));
            let chance = |at: usize| chances[at - rows.start];
            group.followed.resize(terms.start, 0.0);
            for at in rows_where(rows.clone(), |at| self.events[at] > 0.0) {
                (group.followed).extend(repeat_n(chance(at), self.events[at] as usize));
            }
            let competes = |at: usize| {
                let row = self.rows[at];
                follow_up.competes(row) & curves.is_none_or(|of| of[row] == curve as f64)
            };
            let members = rows_where(rows.clone(), competes).into_iter();
            (group.rows).extend(members.map(|at| (at, chance(at).recip())));
        }
    }

    /// The risk sets of one in `step` of these rows, numbered as they stand here. There are none
    /// where events compete, since the curves of censoring would be lost.
    pub(super) fn thinned(&self, step: usize) -> Option<Self> {
        let time = Vec::from_iter(self.run_of.iter().map(|&run| -f64::from(run)));
        let event = Vec::from_iter(self.events.iter().map(|events| events.min(1.0)));
        let follow_up = FollowUp {
            time: &time,
            event: &event,
            competing: None,
        };
        let thin = |stratum: &Stratum| Vec::from_iter(stratum.rows.clone().step_by(step));
        let strata = Vec::from_iter(self.strata.iter().map(thin));
        let sets = || {
            Self::new(
                follow_up,
                strata.iter().map(Vec::as_slice),
                Some(&self.weights),
            )
        };
        self.competing.is_empty().then(sets)
    }

    /// The rows that are in some risk set, in the order of every other vector of rows here.
    pub fn rows(&self) -> &[usize] {
        &self.rows
    }

    /// The values of [`Self::rows`].
    pub fn select(&self, values: &[f64]) -> Vec<f64> {
        gather(values, &self.rows)
    }

    pub(super) fn stratum_rows(&self) -> Vec<Range<usize>> {
        self.strata.iter().map(|each| each.rows.clone()).collect()
    }

    pub(super) fn terms(&self) -> usize {
        self.terms.len()
    }

    fn runs(&self) -> usize {
        self.strata.last().map_or(0, |last| last.runs.end)
    }

    /// Each row with a competing event, after a row of the last event at which it is still at risk.
    pub(super) fn last_events_of_competing(&self) -> Vec<(usize, usize)> {
        let mut pairs = Vec::new();
        for Competing { rows, followed } in &self.competing {
            let mut rest = &rows[..];
            for stratum in &self.strata {
                let own;
                (own, rest) = rest.split_at(rest.partition_point(|each| each.0 < stratum.rows.end));
                let is_followed = |&term: &usize| followed.get(term).is_some_and(|&g| g > 0.0);
                if let Some(term) = stratum.terms.clone().find(is_followed) {
                    let event = (self.run_of).partition_point(|&run| run < self.terms[term].run);
                    pairs.extend(
                        own.iter()
                            .map(|&(row, _)| (event, row))
                            .filter(|(a, b)| a < b),
                    );
                }
            }
        }
        pairs
    }
}

/// For each of the `curves` of censoring, whether it is 0 at `time`. That is so if its longest
/// follow-up is a censoring before then.
fn ended_curves(
    follow_up: FollowUp,
    sorted: &[usize],
    curves: Option<&[f64]>,
    time: f64,
) -> Vec<bool> {
    if curves.is_none() {
        return Vec::new();
    }
    let has_ended = |members: &Vec<usize>| {
        let table = follow_up.life_table(members, None);
        (table.last()).is_some_and(|last| last.time < time && last.censored > 0.0)
    };
    let groups = split(sorted.to_vec(), curves);
    groups.iter().map(has_ended).collect()
}

/// The rows of each group, in their order. `numbers` gives each row's group; without it there is one.
fn split(rows: Vec<usize>, numbers: Option<&[f64]>) -> Vec<Vec<usize>> {
    let Some(numbers) = numbers else {
        return vec![rows];
    };
    let mut groups = Vec::new();
    for row in rows {
        let group = numbers[row] as usize;
        groups.resize(groups.len().max(group + 1), Vec::new());
        groups[group].push(row);
    }
    groups
}
