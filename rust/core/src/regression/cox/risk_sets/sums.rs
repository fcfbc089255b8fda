//! Sums over each term's risk set, and their transposes, which are sums over each row's terms.

use std::array::from_fn;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{RiskSets, Stratum, Term};
use crate::numeric::cholesky::add_scaled;
use crate::numeric::simd::{inner_product, vectorized};

impl RiskSets {
    /// The rows of a stratum's first run, and its other rows. The first run holds everyone who was
    /// followed to the horizon. They are often most of the rows, and can be taken together.
    fn split_first_run(
        &self,
        Stratum { rows, runs, .. }: &Stratum,
    ) -> (Range<usize>, Range<usize>) {
        let count =
            self.run_of[rows.clone()].partition_point(|&run| run as usize == runs.start + 1);
        (rows.start..rows.start + count, rows.start + count..rows.end)
    }

    /// For each term, the sum of `hazards` times `column` over its risk set.
    pub(in super::super) fn sum(&self, hazards: &[f64], column: &[f64]) -> Vec<f64> {
        let [sums] = self.sums(hazards, [column]);
        sums
    }

    /// [`Self::sum`] for several columns. A running sum waits for each addition, so a few of them
    /// take no longer than one.
    pub(in super::super) fn sums<const N: usize>(
        &self,
        hazards: &[f64],
        x: [&[f64]; N],
    ) -> [Vec<f64>; N] {
        vectorized!(simd => running_sums(simd, self, hazards, x))
    }

    /// For each row, the sum of `values` over the terms in whose risk sets it is, each multiplied
    /// by the row's hazard and by how much it counts there. This is the transpose of [`Self::sum`].
    pub(in super::super) fn accumulate(&self, hazards: &[f64], values: &[f64]) -> Vec<f64> {
        let mut by_run = vec![0.0; self.runs()];
        for (&Term { run, gone }, value) in self.terms.iter().zip(values) {
            by_run[run as usize] += (1.0 - gone) * value;
            by_run[run as usize - 1] += gone * value;
        }
        for stratum in &self.strata {
            cumulate(by_run[stratum.runs.clone()].iter_mut().rev());
        }
        let mut totals = Vec::with_capacity(hazards.len());
        for stratum in &self.strata {
            let (first, rest) = self.split_first_run(stratum);
            let shared = by_run[stratum.runs.start + 1];
            totals.extend(hazards[first].iter().map(|hazard| hazard * shared));
            let rest = hazards[rest.clone()].iter().zip(&self.run_of[rest]);
            totals.extend(rest.map(|(hazard, &run)| hazard * by_run[run as usize]));
        }
        for group in &self.competing {
            by_run.fill(0.0);
            for ((term, value), followed) in self.terms.iter().zip(values).zip(&group.followed) {
                by_run[term.run as usize] += followed * value;
            }
            for stratum in &self.strata {
                cumulate(by_run[stratum.runs.clone()].iter_mut());
            }
            for &(row, weight) in &group.rows {
                totals[row] += weight * hazards[row] * by_run[self.run_of[row] as usize];
            }
        }
        totals
    }

    /// For each row with an event, the mean of `values` over the terms of its time; else 0.
    pub(in super::super) fn at_own_event(&self, values: &[f64]) -> Vec<f64> {
        let mut by_run = vec![[0.0; 2]; self.runs()];
        for (term, &value) in self.terms.iter().zip(values) {
            add_scaled(&mut by_run[term.run as usize], 1.0, &[value, 1.0]);
        }
        let mean = |[sum, count]: [f64; 2]| sum / count.max(1.0);
        Vec::from_iter(self.run_of.iter().map(|&run| mean(by_run[run as usize])))
    }
}

fn cumulate<'a>(values: impl Iterator<Item = &'a mut f64>) {
    let mut sum = 0.0;
    for value in values {
        sum += *value;
        *value = sum;
    }
}

#[simd]
fn running_sums<S: Simd, const N: usize>(
    simd: S,
    sets: &RiskSets,
    hazards: &[f64],
    x: [&[f64]; N],
) -> [Vec<f64>; N] {
    let mut by_run = vec![[0.0; N]; sets.runs()];
    for stratum in &sets.strata {
        let (first, rest) = sets.split_first_run(stratum);
        let mut sums = [0.0; N];
        for j in 0..N {
            sums[j] = inner_product(simd, &hazards[first.clone()], &x[j][first.clone()]);
        }
        by_run[stratum.runs.start + 1] = sums;
        let (run_of, hazards) = (&sets.run_of[rest.clone()], &hazards[rest.clone()]);
        let x: [&[f64]; N] = from_fn(|j| &x[j][rest.clone()][..run_of.len()]);
        for (row, (&run, hazard)) in run_of.iter().zip(hazards).enumerate() {
            for j in 0..N {
                sums[j] += hazard * x[j][row];
            }
            by_run[run as usize] = sums;
        }
    }
    let mut sums: [Vec<f64>; N] = from_fn(|_| vec![0.0; sets.terms.len()]);
    let out = sums.each_mut().map(|sums| &mut sums[..sets.terms.len()]);
    for (term, &Term { run, gone }) in sets.terms.iter().enumerate() {
        let (before, after) = (by_run[run as usize - 1], by_run[run as usize]);
        for j in 0..N {
            out[j][term] = after[j] - gone * (after[j] - before[j]);
        }
    }
    for group in &sets.competing {
        by_run.fill([0.0; N]);
        for &(row, weight) in &group.rows {
            let values: [f64; N] = from_fn(|j| x[j][row]);
            let sums = &mut by_run[sets.run_of[row] as usize];
            add_scaled(sums, weight * hazards[row], &values);
        }
        for stratum in &sets.strata {
            let mut sums = [0.0; N];
            for run in by_run[stratum.runs.clone()].iter_mut().rev() {
                add_scaled(&mut sums, 1.0, run);
                *run = sums;
            }
        }
        for (term, (Term { run, .. }, followed)) in
            sets.terms.iter().zip(&group.followed).enumerate()
        {
            for j in 0..N {
                out[j][term] += followed * by_run[*run as usize][j];
            }
        }
    }
    sums
}
