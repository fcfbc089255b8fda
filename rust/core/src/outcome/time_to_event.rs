//! A time to event, of which the risk by one horizon is wanted: its observed risks and the
//! pseudo-outcomes that metrics score.

use std::sync::OnceLock;

use super::incidence::{Description, Incidence};
use super::is_zero_or_one;
use super::proportions::Count;
use crate::numeric::quantile::Distribution;
use crate::numeric::sort::argsort;
use crate::numeric::{gather, rows_where};
use crate::regression::cox::{self, RiskSets};
use crate::{Error, Result};

/// Pseudo-outcomes are computed within quarters only if each has this many patients in each arm.
const SMALLEST_GROUP: usize = 20;

/// Patients' follow-up as it was recorded, and the time by which their risk is wanted.
#[derive(Debug, Clone, Copy)]
pub struct FollowUp<'a> {
    pub time: &'a [f64],
    /// 1 if follow-up ended with the event, else 0.
    pub event: &'a [f64],
    /// 1 if it ended with another event, which rules out the first.
    pub competing: Option<&'a [f64]>,
    pub horizon: f64,
}

/// Follow-up cut at the horizon. It knows the arms, since each has its own curve of censoring.
#[derive(Debug, Clone)]
pub struct TimeToEvent {
    time: Vec<f64>,
    pub(super) events: Vec<f64>,
    competing: Option<Vec<f64>>,
    pub(super) z: Vec<f64>,
    horizon: f64,
    /// Pseudo-outcomes that were computed on purpose, and stay with their rows in any selection.
    scored: Option<PseudoOutcomes>,
    within_arms: OnceLock<PseudoOutcomes>,
    sorted: OnceLock<[Vec<usize>; 2]>,
    /// The risk sets by arm and without weights, which most fits to a trial share.
    pub(super) risk_sets: OnceLock<RiskSets>,
}

#[derive(Debug, Clone)]
struct PseudoOutcomes {
    values: Vec<f64>,
    /// For each arm, their standard deviation over that of outcomes of 0 and 1 with the same mean.
    spread: [f64; 2],
}

impl TimeToEvent {
    pub(super) fn new(given: FollowUp, z: &[f64]) -> Result<Self> {
        let FollowUp { time, horizon, .. } = given;
        let follow_up = cox::FollowUp {
            time,
            event: given.event,
            competing: given.competing,
        };
        let fault = if !follow_up.is_valid() || z.len() != time.len() || !is_zero_or_one(z) {
            "Each patient needs an arm, a time of 0 or more, and at most one kind of event."
        } else if !(horizon > 0.0 && horizon.is_finite()) {
            "The horizon must be a positive number."
        } else {
            let cut = |flags: &[f64]| {
                let by_horizon = |(flag, &time): (&f64, &f64)| flag * f64::from(time <= horizon);
                flags.iter().zip(time).map(by_horizon).collect()
            };
            // Adding zero turns -0 into 0.
            let time = time.iter().map(|time| time.min(horizon) + 0.0).collect();
            let (events, competing) = (cut(given.event), given.competing.map(cut));
            return Ok(Self::of(time, events, competing, z.to_vec(), horizon));
        };
        Err(Error::input(fault))
    }

    fn of(
        time: Vec<f64>,
        events: Vec<f64>,
        competing: Option<Vec<f64>>,
        z: Vec<f64>,
        horizon: f64,
    ) -> Self {
        Self {
            time,
            events,
            competing: competing.filter(|flags| flags.contains(&1.0)),
            z,
            horizon,
            scored: None,
            within_arms: OnceLock::new(),
            sorted: OnceLock::new(),
            risk_sets: OnceLock::new(),
        }
    }

    pub(super) fn select(&self, rows: &[usize]) -> Self {
        let part = |values: &Vec<f64>| gather(values, rows);
        let [time, events, z] = [&self.time, &self.events, &self.z].map(part);
        let competing = self.competing.as_ref().map(part);
        Self {
            scored: self.scored.as_ref().map(|scored| PseudoOutcomes {
                values: part(&scored.values),
                spread: scored.spread,
            }),
            ..Self::of(time, events, competing, z, self.horizon)
        }
    }

    /// The follow-up, cut at the horizon.
    pub fn follow_up(&self) -> cox::FollowUp<'_> {
        cox::FollowUp {
            time: &self.time,
            event: &self.events,
            competing: self.competing.as_deref(),
        }
    }

    /// The time comes first, so that rows in canonical order need no sorting for a Cox regression.
    pub(super) fn columns(&self) -> Vec<&[f64]> {
        let known = [&self.time[..], &self.events].into_iter();
        known.chain(self.competing.as_deref()).collect()
    }

    /// Each arm's rows with a positive weight, as [`cox::FollowUp::sorted`] gives them.
    pub(super) fn sorted_arms(&self, weights: Option<&[f64]>) -> [Vec<usize>; 2] {
        let all = self.sorted.get_or_init(|| {
            let rows = 0..self.z.len();
            [0.0, 1.0].map(|arm| {
                let in_arm = rows_where(rows.clone(), |row| self.z[row] == arm);
                self.follow_up().sorted(&in_arm)
            })
        });
        all.each_ref().map(|rows| match weights {
            Some(weights) => rows_where(rows.iter().copied(), |row| weights[row] > 0.0),
            None => rows.clone(),
        })
    }

    /// The sorted rows of each of `count` groups. No group may have patients of both arms.
    fn sorted_groups(
        &self,
        count: usize,
        group_of: impl Fn(usize) -> usize,
        weights: Option<&[f64]>,
    ) -> Vec<Vec<usize>> {
        let mut groups = vec![Vec::new(); count];
        for row in self.sorted_arms(weights).concat() {
            groups[group_of(row)].push(row);
        }
        groups
    }

    fn incidence<'a>(&'a self, sorted: &'a [usize], weights: Option<&'a [f64]>) -> Incidence<'a> {
        Incidence::new(self.follow_up(), sorted, weights, self.horizon)
    }

    pub(super) fn observed_risks(
        &self,
        count: usize,
        group_of: impl Fn(usize) -> usize,
        weights: Option<&[f64]>,
    ) -> Vec<Count> {
        let groups = self.sorted_groups(count, group_of, weights);
        let observe = |rows: &Vec<usize>| self.incidence(rows, weights).count();
        groups.iter().map(observe).collect()
    }

    /// Each arm's figures, with its curve on a `grid` of times; `None` for an arm without patients.
    pub fn describe(&self, grid: &[f64]) -> [Option<Description>; 2] {
        let describe = |rows: Vec<usize>| {
            (!rows.is_empty()).then(|| self.incidence(&rows, None).describe(grid))
        };
        self.sorted_arms(None).map(describe)
    }

    /// The weights under which a logistic model of the event allows for censoring.
    pub(super) fn censoring_weights(&self, copies: Option<&[f64]>) -> Vec<f64> {
        let mut weights = vec![0.0; self.z.len()];
        for rows in self.sorted_arms(copies) {
            (self.incidence(&rows, copies)).censoring_weights(&mut weights);
        }
        weights
    }

    /// 1 for each patient whose outcome at the horizon is known, else 0.
    pub(super) fn complete(&self) -> Vec<f64> {
        let is_known = |row: usize| self.follow_up().is_complete(row, self.horizon);
        (0..self.z.len()).map(is_known).map(f64::from).collect()
    }

    /// See `Outcome::scored_by`.
    pub(super) fn scored_by(&self, ranking: &[f64]) -> Self {
        let cuts = Distribution::new(ranking, None).quantiles(&[0.25, 0.5, 0.75]);
        let quarter = |row: usize| cuts.iter().filter(|&&cut| ranking[row] > cut).count();
        let mut groups = self.sorted_groups(8, |row| 2 * quarter(row) + self.z[row] as usize, None);
        // Tied ranks can leave a quarter empty, which is no reason to give up the others.
        groups.retain(|rows| !rows.is_empty());
        let is_sound = |rows: &Vec<usize>| {
            rows.len() >= SMALLEST_GROUP && self.incidence(rows, None).reaches_horizon()
        };
        let scored = match groups.iter().all(is_sound) {
            true => self.pseudo_outcomes(&groups),
            false => self.pseudo_outcomes(&self.sorted_arms(None)),
        };
        Self {
            scored: Some(scored),
            ..self.clone()
        }
    }

    fn pseudo_outcomes(&self, groups: &[Vec<usize>]) -> PseudoOutcomes {
        let mut values = vec![0.0; self.z.len()];
        for rows in groups {
            self.incidence(rows, None).pseudo_outcomes(&mut values);
        }
        let spread = self.sorted_arms(None).map(|rows| {
            // Sorting keeps the sums from depending on the order of patients with equal times.
            let own = gather(&values, &rows);
            let own = gather(&own, &argsort(&own));
            let mean = |power: i32| {
                own.iter().map(|value| value.powi(power)).sum::<f64>() / own.len() as f64
            };
            let (risk, square) = (mean(1), mean(2));
            let ratio = (square - risk * risk) / (risk - risk * risk);
            if ratio.is_normal() && ratio > 0.0 {
                ratio.sqrt()
            } else {
                1.0
            }
        });
        PseudoOutcomes { values, spread }
    }

    fn scores(&self) -> &PseudoOutcomes {
        let within_arms = || self.pseudo_outcomes(&self.sorted_arms(None));
        (self.scored.as_ref()).unwrap_or_else(|| self.within_arms.get_or_init(within_arms))
    }

    pub(super) fn values(&self) -> &[f64] {
        &self.scores().values
    }

    /// Spreads outcomes of 0 and 1 about their `risks`, as much as censoring spreads
    /// pseudo-outcomes.
    pub(super) fn spread(&self, outcomes: &mut [f64], risks: &[f64]) {
        let spread = self.scores().spread;
        for ((y, risk), &z) in outcomes.iter_mut().zip(risks).zip(&self.z) {
            *y += (*y - risk) * (spread[z as usize] - 1.0);
        }
    }
}
