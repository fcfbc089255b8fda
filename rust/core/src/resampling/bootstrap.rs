//! Refitting every stage of a method to resampled patients.

use rand::RngExt;

use super::attenuation::Stretch;
use super::inflation::deflate;
use super::{Resampler, Tally, attempt};
use crate::Result;
use crate::methods::{Fitter, Method, Predictor};
use crate::numeric::quantile::percentile_limits;
use crate::numeric::random::{Stream, stream};
use crate::numeric::{Matrix, Workers};

/// One method's fits, in the order of the resamples, less those that failed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Resamples {
    pub predictors: Vec<Predictor>,
    pub tally: Tally,
}

impl Resamples {
    /// Percentile limits of benefit at each value of `u`; none without a curve.
    pub fn band(&self, u: &[f64], level: f64) -> Vec<[f64; 2]> {
        let curves: Vec<_> = self
            .predictors
            .iter()
            .filter_map(Predictor::curve)
            .collect();
        if curves.is_empty() {
            return Vec::new();
        }
        let mut draws = Matrix::zeros(u.len(), curves.len());
        for (index, curve) in curves.iter().enumerate() {
            curve.benefit(u, draws.column_mut(index));
        }
        let draws = draws.columns();
        let limits = |point| {
            let mut there: Vec<f64> = draws.iter().map(|draw| draw[point]).collect();
            percentile_limits(&mut there, level)
        };
        (0..u.len()).map(limits).collect()
    }
}

impl Resampler {
    /// Fits each method to the same `count` resamples, drawn within each arm. They come
    /// back deflated, with their curves widened for the noise in the risk model.
    pub fn bootstrap(
        &self,
        methods: &[Method],
        count: usize,
        workers: &Workers,
    ) -> Result<Vec<Resamples>> {
        let (risks, start) = self.first_stages(methods, workers)?;
        let serial = workers.serial();
        let attempts = workers.map(0..count as u64, |index| {
            let mut stream = stream(self.seed, "bootstrap", 0, index);
            let (rows, weights) = self.draw(&mut stream);
            let sample = self.trial.select(&rows);
            let mut fitter = Fitter::new(&sample, Some(&weights), stream.random(), &serial)
                .estimates_only()
                .starting_from(&start);
            let fit = |method| attempt(fitter.fit(method).map(|fit| (fit.status, fit.predictor)));
            methods.iter().map(fit).collect::<Result<Vec<_>>>()
        })?;
        let mut results = vec![Resamples::default(); methods.len()];
        for resample in attempts {
            for (result, attempt) in results.iter_mut().zip(resample) {
                result.predictors.extend(result.tally.record(attempt));
            }
        }
        let mut full = Fitter::new(&self.trial, None, self.seed, workers).starting_from(&start);
        for ((result, method), risk) in results.iter_mut().zip(methods).zip(risks) {
            let resamples = &mut result.predictors;
            if resamples.is_empty() {
                continue;
            }
            deflate(
                resamples,
                &mut full.fit(method)?.predictor,
                &self.trial.patients.x,
            );
            if let Some(stretch) = risk.as_deref().and_then(Stretch::of) {
                resamples.iter_mut().for_each(|each| stretch.apply(each));
            }
        }
        Ok(results)
    }

    /// The rows drawn at least once, which are about 63% of all, and how often each was drawn.
    fn draw(&self, stream: &mut Stream) -> (Vec<usize>, Vec<f64>) {
        let size = self.trial.size();
        let controls = self.trial.z.partition_point(|&z| z == 0.0) as u32;
        let mut copies = vec![0u32; size];
        for arm in [0..controls, controls..size as u32] {
            for _ in arm.clone() {
                copies[stream.random_range(arm.clone()) as usize] += 1;
            }
        }
        // Without a branch, which the draws would make unpredictable.
        let (mut rows, mut drawn) = (vec![0; size], 0);
        for (row, &count) in copies.iter().enumerate() {
            rows[drawn] = row;
            drawn += usize::from(count > 0);
        }
        rows.truncate(drawn);
        let weights = rows.iter().map(|&row| f64::from(copies[row])).collect();
        (rows, weights)
    }
}
