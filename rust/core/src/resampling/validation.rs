//! Repeated cross-validation, scored within each fold.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::fold_scores::{FoldScores, HeldOut};
use super::{Resampler, Tally, attempt};
use crate::Result;
use crate::methods::{Fitter, Method};
use crate::numeric::Workers;
use crate::numeric::random::stream;

#[derive(Debug, Clone, Deserialize)]
pub struct Protocol {
    pub folds: usize,
    pub repeats: usize,
    /// Keep the whole trial's risk model in every fold, as Rekkas et al. do.
    pub stage_two_only: bool,
    /// Match unequal arms by dropping the surplus at random, not by slices.
    pub drop_surplus: bool,
    /// The method whose risks make the doubly robust scores, so that all are held to the same.
    pub reference: Method,
    pub thresholds: Vec<f64>,
}

/// A metric's mean over the folds in which it is defined.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Mean {
    pub value: Option<f64>,
    pub folds: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Validation {
    pub tally: Tally,
    pub metrics: Vec<(&'static str, Mean)>,
    /// Each threshold with the share treated, their net benefit, and that of treating everyone.
    pub decisions: Vec<[f64; 4]>,
}

impl Resampler {
    /// Fits each method to the same training parts, and scores it on the patients held out.
    pub fn cross_validate(
        &self,
        methods: &[Method],
        protocol: &Protocol,
        workers: &Workers,
    ) -> Result<Vec<Validation>> {
        let (risks, start) = self.first_stages(methods, workers)?;
        let risks: Vec<_> = risks.into_iter().flatten().collect();
        let serial = workers.serial();
        let by_repeat = workers.map(0..protocol.repeats, |repeat| {
            let mut attempts = Vec::new();
            let mut stream = stream(self.seed, "validation scores", 0, repeat as u64);
            for (training, held_out) in self.splits("validation", protocol.folds, repeat)? {
                let seed = stream.random();
                let (selected, mut weights);
                let fitter = if protocol.stage_two_only {
                    weights = vec![0.0; self.trial.size()];
                    training.iter().for_each(|&row| weights[row] = 1.0);
                    Fitter::new(&self.trial, Some(&weights), seed, &serial).holding(&risks)
                } else {
                    selected = self.trial.select(&training);
                    Fitter::new(&selected, None, seed, &serial).starting_from(&start)
                };
                let mut fitter = fitter.estimates_only();
                let reference = attempt(fitter.fit(&protocol.reference).map(|m| (m.status, m)))?;
                let reference = reference.ok().map(|(_, model)| model.predictor);
                let held_out = HeldOut::new(self.trial.select(&held_out), reference, seed);
                for method in methods {
                    serial.check()?;
                    attempts.push(attempt(fitter.fit(method).and_then(|model| {
                        Ok((model.status, held_out.score(&model, protocol)?))
                    }))?);
                }
            }
            Ok(attempts)
        })?;
        let mut results = vec![(Tally::default(), Vec::new()); methods.len()];
        for (index, attempt) in by_repeat.into_iter().flatten().enumerate() {
            let (tally, folds) = &mut results[index % methods.len()];
            folds.extend(tally.record(attempt));
        }
        let average = |(tally, folds): (_, Vec<_>)| Validation::new(tally, &folds, protocol);
        Ok(results.into_iter().map(average).collect())
    }
}

impl Validation {
    fn new(tally: Tally, folds: &[FoldScores], protocol: &Protocol) -> Self {
        let Some(first) = folds.first() else {
            return Self {
                tally,
                metrics: Vec::new(),
                decisions: Vec::new(),
            };
        };
        let mean = |index: usize| {
            let (mut sum, mut weight, mut count) = (0.0, 0.0, 0);
            for metric in folds.iter().map(|fold| &fold.metrics[index]) {
                if let Some(value) = metric.value {
                    sum += metric.weight * value;
                    weight += metric.weight;
                    count += 1;
                }
            }
            let value = (weight > 0.0).then(|| sum / weight);
            (
                first.metrics[index].name,
                Mean {
                    value,
                    folds: count,
                },
            )
        };
        let decision = |(index, &threshold): (usize, &f64)| {
            let [share, model, everyone] = [0, 1, 2].map(|part| {
                let sum: f64 = folds.iter().map(|fold| fold.decisions[index][part]).sum();
                sum / folds.len() as f64
            });
            [threshold, share, model, everyone]
        };
        Self {
            tally,
            metrics: (0..first.metrics.len()).map(mean).collect(),
            decisions: protocol
                .thresholds
                .iter()
                .enumerate()
                .map(decision)
                .collect(),
        }
    }
}
