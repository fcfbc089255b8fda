//! Metrics on each patient's doubly robust score `G`, whose expectation is that patient's benefit;
//! and the concordance of predicted risks.

mod ranking;
mod risks;
#[cfg(test)]
mod tests;

use serde::Serialize;

pub use risks::{c_statistic, model_based_c};

use crate::numeric::gather;
use crate::numeric::sort::argsort;
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Estimate {
    pub value: f64,
    pub se: f64,
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

impl Estimate {
    /// The mean of at least two independent values.
    fn mean_of(values: impl ExactSizeIterator<Item = f64> + Clone) -> Self {
        let (count, value) = (values.len() as f64, mean(values.clone()));
        let spread = mean(values.map(|v| (v - value).powi(2)));
        Self {
            value,
            se: (spread / (count - 1.0)).sqrt(),
        }
    }
}

/// `G` for each patient. `risks`, under control and treatment, are predicted without the patient;
/// where there are none, each arm's event rate stands in.
pub fn doubly_robust(y: &[f64], z: &[f64], risks: Option<[&[f64]; 2]>) -> Result<Vec<f64>> {
    let (size, treated) = (z.len() as f64, z.iter().sum::<f64>());
    let patients = [size - treated, treated];
    if patients.contains(&0.0) {
        return Err(Error::unfittable(
            "An arm is empty; benefit needs patients in both.",
        ));
    }
    let treated_events: f64 = y.iter().zip(z).map(|(y, z)| y * z).sum();
    let rates = [
        (y.iter().sum::<f64>() - treated_events) / patients[0],
        treated_events / treated,
    ];
    let score = |i: usize| {
        let [m0, m1] = risks.map_or(rates, |risks| risks.map(|arm| arm[i]));
        let surprise = (1.0 - z[i]) * (y[i] - m0) / patients[0] - z[i] * (y[i] - m1) / treated;
        m0 - m1 + size * surprise
    };
    Ok((0..y.len()).map(score).collect())
}

/// The net benefit of policies, where a benefit of the threshold just outweighs the burden.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct NetBenefit {
    pub share_treated: f64,
    /// Of treating those predicted above the threshold.
    pub model: Estimate,
    pub treat_all: Estimate,
    /// `model` less `treat_all`.
    pub gain: Estimate,
}

/// At least two patients' predictions and scores, from the highest prediction down.
#[derive(Debug, Clone)]
pub struct Scored {
    benefit: Vec<f64>,
    scores: Vec<f64>,
    mean_score: f64,
}

impl Scored {
    pub fn new(benefit: &[f64], scores: &[f64]) -> Self {
        let order = descending(benefit);
        let mut scored = Self {
            benefit: gather(benefit, &order),
            scores: gather(scores, &order),
            mean_score: 0.0,
        };
        // Ties go in the order of their scores, so that no sum depends on the order of the rows.
        for run in runs(&scored.benefit) {
            scored.scores[run].sort_unstable_by(f64::total_cmp);
        }
        scored.mean_score = mean(scored.scores.iter().copied());
        scored
    }

    fn each(&self, term: impl Fn(f64, f64) -> f64 + Copy) -> Estimate {
        Estimate::mean_of(
            self.benefit
                .iter()
                .zip(&self.scores)
                .map(move |(&b, &g)| term(b, g)),
        )
    }

    /// Observed less predicted benefit.
    pub fn calibration_mean(&self) -> Estimate {
        self.each(|benefit, score| score - benefit)
    }

    /// The slope of `G` on the prediction, with the HC3 standard error. None for constant
    /// predictions, or where one patient alone decides the slope.
    pub fn calibration_slope(&self) -> Option<Estimate> {
        let size = self.benefit.len() as f64;
        if self.benefit.first() == self.benefit.last() {
            return None;
        }
        let center = mean(self.benefit.iter().copied());
        let centered = || {
            self.benefit
                .iter()
                .zip(&self.scores)
                .map(|(b, g)| (b - center, g - self.mean_score))
        };
        let squares: f64 = centered().map(|(b, _)| b * b).sum();
        let value = centered().map(|(b, g)| b * g).sum::<f64>() / squares;
        let mut variance = 0.0;
        for (b, g) in centered() {
            let freedom = 1.0 - 1.0 / size - b * b / squares;
            if freedom.is_nan() || freedom < 1e-10 {
                return None;
            }
            variance += (b * (g - value * b) / freedom / squares).powi(2);
        }
        Some(Estimate {
            value,
            se: variance.sqrt(),
        })
    }

    /// The squared error, less that of predicting the mean for everyone.
    pub fn loss(&self) -> Estimate {
        let size = self.benefit.len() as f64;
        let squared = |benefit: f64, score: f64| (score - benefit).powi(2);
        let spread = |score: f64| squared(self.mean_score, score);
        let value = self
            .each(|b, g| squared(b, g) - spread(g) * size / (size - 1.0))
            .value;
        // The square of the mean score's error matters where the predictions barely vary.
        let second_order = 2.0 * self.each(|_, g| g).se.powi(4);
        let first_order = self.each(|b, g| squared(b, g) - spread(g)).se.powi(2);
        Estimate {
            value,
            se: (first_order + second_order).sqrt(),
        }
    }

    pub fn net_benefit(&self, threshold: f64) -> NetBenefit {
        let treats = |benefit: f64| f64::from(benefit > threshold);
        NetBenefit {
            share_treated: mean(self.benefit.iter().map(|&benefit| treats(benefit))),
            model: self.each(|b, g| treats(b) * (g - threshold)),
            treat_all: self.each(|_, g| g - threshold),
            gain: self.each(|b, g| (1.0 - treats(b)) * (threshold - g)),
        }
    }
}

fn descending(values: &[f64]) -> Vec<usize> {
    argsort(values).into_iter().rev().collect()
}

/// The runs of equal values.
fn runs(sorted: &[f64]) -> impl Iterator<Item = std::ops::Range<usize>> {
    sorted.chunk_by(|a, b| a == b).scan(0, |end, run| {
        *end += run.len();
        Some(*end - run.len()..*end)
    })
}
