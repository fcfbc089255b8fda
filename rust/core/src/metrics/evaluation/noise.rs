//! What chance does to the metrics on matched pairs, which have no formula for it.

use rand::RngExt;

use super::{Predictions, Settings};
use crate::Result;
use crate::metrics::loess::fitted;
use crate::metrics::pairs::{Arms, Surplus, pair_metrics};
use crate::numeric::random::stream;
use crate::numeric::{Workers, gather};

/// The smaller arm of a resample holds at most so many patients, unless events are rare.
const LARGEST_ARM: f64 = 20_000.0;
/// Nor is a resample cut to fewer events than this.
const EVENTS_KEPT: f64 = 500.0;
/// The patients of all calibrated trials together, beyond which fewer trials are drawn.
const CALIBRATED_PATIENTS: usize = 20_000_000;
const FEWEST_CALIBRATED: usize = 20;

impl Predictions {
    pub(super) fn rows_by_arm(&self) -> [Vec<usize>; 2] {
        [0.0, 1.0].map(|arm| {
            (0..self.z.len())
                .filter(|&row| self.z[row] == arm)
                .collect()
        })
    }

    /// Of c-for-benefit, eqd and overfit, by the bootstrap within arms. A large trial's resamples
    /// are a fraction of its size, and their variance is scaled by that fraction.
    pub(super) fn standard_errors(
        &self,
        settings: &Settings,
        workers: &Workers,
    ) -> Result<[Option<f64>; 3]> {
        let arms = self.rows_by_arm();
        let events: f64 = self.y.iter().sum();
        let fraction = (LARGEST_ARM / arms[0].len().min(arms[1].len()) as f64)
            .max(EVENTS_KEPT / events.min(self.y.len() as f64 - events))
            .min(1.0);
        let draws = workers.map(0..settings.resamples as u64, |index| {
            let mut stream = stream(settings.seed, "evaluation", 0, index);
            let mut rows = Vec::new();
            for arm in &arms {
                let size = (fraction * arm.len() as f64).round() as usize;
                rows.extend((0..size).map(|_| arm[stream.random_range(0..arm.len())]));
            }
            let [benefit, y, z] =
                [&self.benefit, &self.y, &self.z].map(|column| gather(column, &rows));
            let ranked = Arms::rank(&benefit, &y, &z, &workers.serial())?;
            let quarters = ranked.quarters();
            Ok([
                ranked.c_for_benefit(),
                Some(quarters.eqd()),
                Some(quarters.overfit()),
            ])
        })?;
        Ok([0, 1, 2].map(|k| {
            let values: Vec<f64> = draws.iter().filter_map(|draw| draw[k]).collect();
            let count = values.len() as f64;
            let mean = values.iter().sum::<f64>() / count;
            let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
            (count > 1.0).then(|| (fraction * squares / (count - 1.0)).sqrt())
        }))
    }

    /// The mean ICI, e50 and e90 over outcomes drawn so that the predicted benefit is the truth.
    /// The risk midway between the arms is smoothed from the trial, so that the noise is its own.
    pub(super) fn if_calibrated(
        &self,
        settings: &Settings,
        workers: &Workers,
    ) -> Result<Option<[f64; 3]>> {
        let size = self.y.len();
        let shift = |row: usize| (0.5 - self.z[row]) * self.benefit[row];
        let midway: Vec<f64> = (0..size).map(|row| self.y[row] - shift(row)).collect();
        let mut risks = fitted(&self.benefit, &midway);
        for (row, risk) in risks.iter_mut().enumerate() {
            let room = shift(row).abs();
            *risk = risk.max(room).min(1.0 - room) + shift(row);
        }
        let count = (settings.resamples / 5)
            .min(CALIBRATED_PATIENTS / size)
            .max(FEWEST_CALIBRATED);
        let draws = workers.map(0..count as u64, |index| {
            let mut stream = stream(settings.seed, "calibrated", 0, index);
            let y: Vec<f64> = risks
                .iter()
                .map(|&risk| f64::from(stream.random::<f64>() < risk))
                .collect();
            let pairs = pair_metrics(&self.benefit, &y, &self.z, Surplus::Slice)?;
            Ok(pairs
                .ici_for_benefit
                .zip(pairs.e50)
                .zip(pairs.e90)
                .map(|((ici, e50), e90)| [ici, e50, e90]))
        })?;
        let draws: Vec<[f64; 3]> = draws.into_iter().flatten().collect();
        let mean = |k: usize| draws.iter().map(|draw| draw[k]).sum::<f64>() / draws.len() as f64;
        Ok((!draws.is_empty()).then(|| [0, 1, 2].map(mean)))
    }
}
