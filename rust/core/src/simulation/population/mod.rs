//! The patients on whom a simulation evaluates predictions of benefit.
//!
//! A `Population` holds covariates, true benefits and outcomes. `definition` says what each metric
//! is, and is all that a reader needs in order to know what the numbers mean. `Evaluator`, in
//! `fast`, gives the same numbers sooner.

mod definition;
mod fast;
mod rows;
#[cfg(test)]
mod tests;

pub use fast::Evaluator;

use super::scenario::Cohort;
use crate::metrics::pairs::PairMetrics;
use crate::numeric::{Matrix, gather};

/// The number of slices in each arm of an expected population. With a slice for each patient, every
/// pair would match a patient with themselves, and the two risks of one patient are correlated.
const EXPECTED_SLICES: usize = 512;

/// How much of a [`Performance`] is computed. Each depth includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// The RMSE, which needs no ranking.
    Error,
    /// The c-for-benefit, and benefit by quarter.
    Ranking,
    /// The ICI for benefit.
    Ici,
    /// E50 and E90.
    Distances,
}

/// The metrics of one set of predictions. Those beyond the [`Depth`] asked for mean nothing.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Performance {
    pub rmse: f64,
    pub pairs: PairMetrics,
}

impl Performance {
    fn without_pairs(rmse: f64) -> Self {
        Self {
            rmse,
            pairs: PairMetrics::default(),
        }
    }
}

/// A copy of all that is needed to compute the metrics elsewhere. Each vector has a value for each
/// row of `Population::x`, and each array holds the control arm and then the treated arm.
#[derive(Debug, Clone, PartialEq)]
pub struct Contents {
    /// The number of patients that the row stands for, which may be 0.
    pub patients: [Vec<f64>; 2],
    /// The sum of their outcomes: of events, or of true risks in an expected population.
    pub events: [Vec<f64>; 2],
    pub true_benefit: Vec<f64>,
    /// The number of slices that each arm is cut into.
    pub slices: usize,
}

/// The outcomes of the rows. Each array holds the control arm and then the treated arm.
#[derive(Debug)]
enum Outcomes {
    /// A row stands for patients in both arms: the population is an expected one, or its duplicate
    /// rows have been collapsed.
    Aggregated {
        /// The sum of the outcomes of each row's patients.
        events: Vec<[f64; 2]>,
        /// The number of those patients, or `None` where every row has one in each arm.
        patients: Option<Vec<[u32; 2]>>,
    },
    /// A row is one patient, and the rows of the control arm come first.
    Individual { events: Vec<bool> },
}

#[derive(Debug)]
pub struct Population {
    x: Matrix,
    true_benefit: Vec<f64>,
    /// How many of the cohort's patients each row stands for, where duplicates were collapsed.
    copies: Option<Vec<f64>>,
    outcomes: Outcomes,
    /// The number of patients in the control arm and in the treated arm.
    arm_sizes: [u64; 2],
    /// The number of slices that each arm is cut into for matching.
    slices: usize,
    true_eqd: f64,
    precomputed: fast::Precomputed,
}

impl Population {
    /// A population with drawn arms `z` and outcomes `y`. Each arm must have a patient.
    pub fn sampled(cohort: Cohort, z: &[f64], y: &[f64]) -> Self {
        let arm = |row: usize| usize::from(z[row] != 0.0);
        let treated: usize = (0..z.len()).map(arm).sum();
        let control = z.len() - treated;
        let (rows, outcomes) = match rows::duplicates(&cohort) {
            Some(groups) => {
                let mut patients = vec![[0; 2]; groups.first_rows.len()];
                let mut events = vec![[0.0; 2]; groups.first_rows.len()];
                for (row, &group) in groups.of_row.iter().enumerate() {
                    patients[group][arm(row)] += 1;
                    events[group][arm(row)] += y[row];
                }
                let patients = Some(patients);
                (groups.first_rows, Outcomes::Aggregated { events, patients })
            }
            None => {
                let rows = rows::storage_order(&cohort, z);
                let events = rows.iter().map(|&row| y[row] != 0.0).collect();
                (rows, Outcomes::Individual { events })
            }
        };
        let sizes = [control, treated];
        Self::new(cohort, &rows, outcomes, sizes, control.min(treated))
    }

    /// A population with each patient in both arms, and true risks in place of outcomes.
    pub fn expected(cohort: Cohort) -> Self {
        let size = cohort.x.rows();
        let (rows, patients) = match rows::duplicates(&cohort) {
            Some(groups) => {
                let mut patients = vec![[0; 2]; groups.first_rows.len()];
                for &group in &groups.of_row {
                    patients[group] = [patients[group][0] + 1; 2];
                }
                (groups.first_rows, Some(patients))
            }
            None => (rows::storage_order(&cohort, &vec![0.0; size]), None),
        };
        let events = rows.iter().enumerate().map(|(at, &row)| {
            let copies = patients.as_ref().map_or(1, |patients| patients[at][0]);
            [&cohort.risk_control, &cohort.risk_treated].map(|risk| f64::from(copies) * risk[row])
        });
        let events = events.collect();
        let outcomes = Outcomes::Aggregated { events, patients };
        let slices = EXPECTED_SLICES.min(size);
        Self::new(cohort, &rows, outcomes, [size; 2], slices)
    }

    /// Keeps `rows` of the cohort, in that order.
    fn new(
        cohort: Cohort,
        rows: &[usize],
        outcomes: Outcomes,
        arm_sizes: [usize; 2],
        slices: usize,
    ) -> Self {
        let benefit = |&row: &usize| cohort.risk_control[row] - cohort.risk_treated[row];
        let true_benefit: Vec<f64> = rows.iter().map(benefit).collect();
        drop((cohort.risk_control, cohort.risk_treated));
        let mut x = cohort.x;
        // A patient of an expected population is counted in both arms.
        let times_counted = ((arm_sizes[0] + arm_sizes[1]) / x.rows()) as f64;
        let copies = match &outcomes {
            Outcomes::Aggregated {
                patients: Some(patients),
                ..
            } => Some(
                patients
                    .iter()
                    .map(|[a, b]| f64::from(a + b) / times_counted)
                    .collect(),
            ),
            _ => None,
        };
        if rows.len() < x.rows() {
            x = x.select_rows(rows);
        } else {
            // The rows are reordered a column at a time, so that the matrix is never held twice.
            for j in 0..x.cols() {
                let column = gather(x.column(j), rows);
                x.column_mut(j).copy_from_slice(&column);
            }
        }
        let mut population = Self {
            precomputed: fast::Precomputed::new(&x, &true_benefit, &outcomes),
            x,
            true_benefit,
            copies,
            outcomes,
            arm_sizes: arm_sizes.map(|size| size as u64),
            slices,
            true_eqd: 0.0,
        };
        let ideal = Evaluator::new(&population, Depth::Ranking).evaluate(&population.true_benefit);
        population.true_eqd = ideal.pairs.quarters.eqd();
        population
    }

    /// The covariates to predict for, not in the order drawn. Where most rows are duplicates, each
    /// distinct row is here once.
    pub fn x(&self) -> &Matrix {
        &self.x
    }

    /// The true benefit of each row.
    pub fn true_benefit(&self) -> &[f64] {
        &self.true_benefit
    }

    /// How many patients each row stands for, or `None` if each stands for one.
    pub fn copies(&self) -> Option<&[f64]> {
        self.copies.as_deref()
    }

    /// Turns a value for each row into one for each patient.
    pub fn for_each_patient(&self, values: &[f64]) -> Vec<f64> {
        let Some(copies) = self.copies() else {
            return values.to_vec();
        };
        let repeated = |(&value, &count): (&f64, &f64)| std::iter::repeat_n(value, count as usize);
        values.iter().zip(copies).flat_map(repeated).collect()
    }

    /// The extreme quartile difference that the true benefit itself attains.
    pub fn true_eqd(&self) -> f64 {
        self.true_eqd
    }

    /// The rows that may have patients in this arm: 0 is the control arm, and 1 the treated.
    fn rows(&self, arm: usize) -> std::ops::Range<usize> {
        let (control, all) = (self.arm_sizes[0] as usize, self.x.rows());
        match (&self.outcomes, arm) {
            (Outcomes::Aggregated { .. }, _) => 0..all,
            (Outcomes::Individual { .. }, 0) => 0..control,
            (Outcomes::Individual { .. }, _) => control..all,
        }
    }

    /// The number of patients that a row has in an arm, and the sum of their outcomes.
    #[inline(always)]
    fn tally(&self, arm: usize, row: usize) -> (u64, f64) {
        match &self.outcomes {
            Outcomes::Aggregated { events, patients } => {
                let patients = patients.as_ref().map_or(1, |patients| patients[row][arm]);
                (patients.into(), events[row][arm])
            }
            Outcomes::Individual { events } => {
                let in_arm = (row as u64 >= self.arm_sizes[0]) == (arm == 1);
                (in_arm.into(), (in_arm & events[row]).into())
            }
        }
    }

    pub fn contents(&self) -> Contents {
        let tallies = |arm| (0..self.x.rows()).map(move |row| self.tally(arm, row));
        Contents {
            patients: [0, 1].map(|arm| tallies(arm).map(|tally| tally.0 as f64).collect()),
            events: [0, 1].map(|arm| tallies(arm).map(|tally| tally.1).collect()),
            true_benefit: self.true_benefit.clone(),
            slices: self.slices,
        }
    }
}
