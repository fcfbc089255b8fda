//! The integrated calibration index (ICI) for benefit: the mean distance between the pairs'
//! predicted benefit and the loess of their observed benefit. E50 and E90 are quantiles of the same
//! distances.

use super::PairMetrics;
use super::matching::Pair;
use crate::Result;
use crate::metrics::loess::{Loess, Points};
use crate::numeric::{Workers, quantile};

/// The ICI is undefined on fewer pairs, through which a local quadratic could pass exactly.
const FEWEST_PAIRS: usize = 8;

/// The mean distance between `x` and the loess of `y`; `None` on few points, or if the loess
/// diverges.
pub fn ici(points: &Points, workers: &Workers) -> Result<Option<f64>> {
    Ok(smooth(points, workers)?.map(|(_, ici)| ici))
}

fn smooth(points: &Points, workers: &Workers) -> Result<Option<(Loess, f64)>> {
    if points.count() < FEWEST_PAIRS {
        return Ok(None);
    }
    let loess = Loess::fit(points, workers)?;
    let ici = loess.mean_distance(points);
    // Where most predictions are nearly tied, the slope among them can throw the curve far off
    // between the others. Observed benefit lies within 1 of 0, so a larger ICI than this is such an
    // artefact.
    let impossible = 1.0 + points.x[0].abs().max(points.x[points.x.len() - 1].abs());
    Ok((ici <= impossible * (1.0 + 1e-9)).then_some((loess, ici)))
}

/// Collects pairs, in rising order of predicted benefit, as the points of the calibration curve.
#[derive(Debug, Default)]
pub struct Calibration {
    predicted: Vec<f64>,
    observed: Vec<f64>,
    /// The cumulative number of pairs at each point. It stays empty while every point is one pair.
    ends: Vec<f64>,
}

impl Calibration {
    /// Forgets all points, and reserves memory for so many new ones.
    pub fn reset(&mut self, points: usize) {
        for column in [&mut self.predicted, &mut self.observed] {
            column.clear();
            column.reserve(points);
        }
        self.ends.clear();
    }

    #[inline(always)]
    pub fn add(&mut self, pair: &Pair) {
        if pair.size != 1 || !self.ends.is_empty() {
            self.add_size(pair.size);
        }
        self.predicted.push(pair.benefit);
        self.observed.push(pair.control - pair.treated);
    }

    fn add_size(&mut self, size: u64) {
        if self.ends.is_empty() {
            self.ends
                .extend((1..=self.predicted.len()).map(|end| end as f64));
        }
        self.ends
            .push(self.ends.last().unwrap_or(&0.0) + size as i64 as f64);
    }

    pub fn points(&self) -> Points<'_> {
        Points {
            x: &self.predicted,
            y: &self.observed,
            ends: (!self.ends.is_empty()).then_some(&self.ends),
        }
    }

    /// The ICI, and the median and the 90th percentile of the distances whose mean it is.
    pub fn summary(&self, workers: &Workers) -> Result<PairMetrics> {
        summary(&self.points(), workers)
    }
}

/// [`Calibration::summary`] of any points.
pub fn summary(points: &Points, workers: &Workers) -> Result<PairMetrics> {
    let Some((loess, ici)) = smooth(points, workers)? else {
        return Ok(PairMetrics::default());
    };
    let mut distances = Vec::with_capacity(points.count());
    for (row, (fitted, x)) in loess.at(points.x).iter().zip(points.x).enumerate() {
        distances.resize(points.before(row + 1), (fitted - x).abs());
    }
    let [e50, e90] = [0.5, 0.9].map(|p| quantile::of_unsorted(&mut distances, p));
    Ok(PairMetrics {
        ici_for_benefit: Some(ici),
        e50: Some(e50),
        e90: Some(e90),
        ..PairMetrics::default()
    })
}
