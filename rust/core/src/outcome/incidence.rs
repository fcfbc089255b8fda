//! The cumulative incidence of the event in one group, and each patient's influence on it.
//!
//! The estimate is that of Aalen and Johansen (Scand J Stat 1978;5:141-150), which is Kaplan and
//! Meier's where nothing competes. Its variance is that of the infinitesimal jackknife, which
//! there equals Greenwood's. The estimate plus a patient's influence is a *pseudo-outcome*: it
//! stands in for the 0 or 1 that censoring hides.

use serde::Serialize;

use super::proportions::Count;
use crate::regression::cox::{FollowUp, Moment};

/// One group of patients, with follow-up cut at the horizon.
pub struct Incidence<'a> {
    follow_up: FollowUp<'a>,
    sorted: &'a [usize],
    weights: Option<&'a [f64]>,
    horizon: f64,
    table: Vec<Moment>,
    /// The chance of being free of any event just before each time of the table.
    free: Vec<f64>,
}

/// What a report says of one group.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Description {
    pub risk: f64,
    /// The number of uncensored patients that would give the risk its variance.
    pub effective_patients: f64,
    /// The mean time spent after the event up to the horizon: the area under the risk curve.
    pub time_lost: f64,
    pub time_lost_variance: f64,
    /// The chance of being followed up to the horizon.
    pub followed: f64,
    pub reaches_horizon: bool,
    /// The risk by each time of a grid.
    pub curve: Vec<f64>,
    /// The number of patients who were still followed, and free of any event, up to each.
    pub at_risk: Vec<f64>,
}

impl<'a> Incidence<'a> {
    /// `sorted` is from [`FollowUp::sorted`], and its rows have positive weights.
    pub fn new(
        follow_up: FollowUp<'a>,
        sorted: &'a [usize],
        weights: Option<&'a [f64]>,
        horizon: f64,
    ) -> Self {
        let table = follow_up.life_table(sorted, weights);
        let mut chance = 1.0;
        let free = Vec::from_iter(table.iter().map(|moment| {
            let before = chance;
            chance *= 1.0 - (moment.events + moment.competing) / moment.at_risk;
            before
        }));
        Self {
            follow_up,
            sorted,
            weights,
            horizon,
            table,
            free,
        }
    }

    fn patients(&self) -> f64 {
        self.table.first().map_or(0.0, |first| first.at_risk)
    }

    /// The number of patients who were censored before the horizon.
    fn lost(&self) -> f64 {
        let early = self.table.iter().filter(|each| each.time < self.horizon);
        early.map(|moment| moment.censored).sum()
    }

    /// Whether the risk by the horizon is known. It is not if the longest follow-up is a censoring
    /// before the horizon, and the risk then keeps its last value.
    pub fn reaches_horizon(&self) -> bool {
        (self.table.last()).is_some_and(|last| last.time >= self.horizon || last.censored == 0.0)
    }

    /// The rise of the risk at one time of the table.
    fn rise(&self, k: usize) -> f64 {
        self.free[k] * self.table[k].events / self.table[k].at_risk
    }

    /// The expectation of `worth(time of the event)`, which is 0 without the event. Calls `visit`
    /// with each row and its pseudo-outcome, of which that expectation is the mean.
    fn expect(&self, worth: impl Fn(f64) -> f64, mut visit: impl FnMut(usize, f64)) -> f64 {
        let FollowUp { event, .. } = self.follow_up;
        let gain = |k: usize| self.rise(k) * worth(self.table[k].time);
        if self.lost() == 0.0 {
            for &row in self.sorted {
                visit(row, event[row] * worth(self.follow_up.time[row]));
            }
            return (0..self.table.len()).map(gain).sum();
        }
        // What is still to be gained after each time, for each patient who is then free of events.
        let (mut ahead, mut total) = (vec![0.0; self.table.len()], 0.0);
        for (k, moment) in self.table.iter().enumerate().rev() {
            ahead[k] = total / (moment.at_risk - moment.events - moment.competing).max(1.0);
            total += gain(k);
        }
        let (patients, mut expected) = (self.patients(), 0.0);
        for (k, moment) in self.table.iter().enumerate() {
            expected += (gain(k) - ahead[k] * (moment.events + moment.competing)) / moment.at_risk;
            let of_event = self.free[k] * worth(moment.time) / moment.at_risk;
            for &row in &self.sorted[moment.positions.clone()] {
                let ended = event[row] + f64::from(self.follow_up.competes(row));
                let influence = event[row] * of_event - ended * ahead[k] - expected;
                visit(row, total + patients * influence);
            }
        }
        total
    }

    /// [`Self::expect`], with its sampling variance.
    fn estimate(&self, worth: impl Fn(f64) -> f64) -> (f64, f64) {
        let mut squares = 0.0;
        let mean = self.expect(worth, |row, value| {
            squares += self.weights.map_or(1.0, |weights| weights[row]) * value * value;
        });
        let patients = self.patients();
        (mean, (squares / patients - mean * mean).max(0.0) / patients)
    }

    /// Writes the pseudo-outcome of each of the group's rows into `values`.
    pub fn pseudo_outcomes(&self, values: &mut [f64]) {
        self.expect(|_| 1.0, |row, value| values[row] = value);
    }

    /// The risk by the horizon.
    pub fn count(&self) -> Count {
        let (patients, lost) = (self.patients(), self.lost());
        if lost == 0.0 {
            let events = self.table.iter().map(|moment| moment.events).sum();
            return Count { events, patients };
        }
        let (risk, variance) = self.estimate(|_| 1.0);
        Count::with_variance(risk, variance, patients - lost)
    }

    /// The group's figures, with its curve on a `grid` of times. It must have a patient.
    pub fn describe(&self, grid: &[f64]) -> Description {
        let count = self.count();
        let (time_lost, time_lost_variance) = self.estimate(|time| self.horizon - time);
        let before = |time: f64| self.table.partition_point(|moment| moment.time < time);
        let risk_by = |&time: &f64| -> f64 {
            let through = self.table.partition_point(|moment| moment.time <= time);
            (0..through).fold(0.0, |risk, k| risk + self.rise(k))
        };
        let at_risk = |&time: &f64| (self.table.get(before(time))).map_or(0.0, |next| next.at_risk);
        let last_early = self.table[..before(self.horizon)].last();
        Description {
            risk: count.risk(),
            effective_patients: count.patients,
            time_lost,
            time_lost_variance,
            followed: last_early.map_or(1.0, Moment::followed_beyond),
            reaches_horizon: self.reaches_horizon(),
            curve: grid.iter().map(risk_by).collect(),
            at_risk: grid.iter().map(at_risk).collect(),
        }
    }

    /// Writes into `weights` what makes the patients with a known outcome stand for the whole group:
    /// 1 over the chance of being followed so long, and 0 for those censored before the horizon.
    pub fn censoring_weights(&self, weights: &mut [f64]) {
        for moment in &self.table {
            for &row in &self.sorted[moment.positions.clone()] {
                let is_known = self.follow_up.is_complete(row, self.horizon);
                let copies = self.weights.map_or(1.0, |weights| weights[row]);
                weights[row] = copies * f64::from(is_known) / moment.followed;
            }
        }
    }
}
