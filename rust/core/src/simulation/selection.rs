//! What a simulation measures of each fit.

use serde::Deserialize;

use super::population::Depth;
use crate::metrics::pairs::PairMetrics;
use crate::metrics::registry::{Formula, METRICS, Metric};
use crate::{Error, Result};

/// The metrics to compute. The default is those that the registry marks `in_sweeps`, with details.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Named")]
pub struct Selection {
    pub metrics: Vec<&'static Metric>,
    /// Whether rows also have benefit by quarter, the calibration of risks and the terms kept.
    pub details: bool,
    /// The benefit above which a patient should be treated.
    pub threshold: f64,
}

#[derive(Deserialize)]
struct Named {
    metrics: Vec<String>,
    details: bool,
    threshold: f64,
}

impl TryFrom<Named> for Selection {
    type Error = Error;

    fn try_from(named: Named) -> Result<Self> {
        let find = |name: &String| {
            let metric = METRICS.iter().find(|metric| metric.name == name);
            metric.ok_or_else(|| Error::input(format!("There is no metric {name:?}.")))
        };
        Ok(Self {
            metrics: named.metrics.iter().map(find).collect::<Result<_>>()?,
            details: named.details,
            threshold: named.threshold,
        })
    }
}

impl Default for Selection {
    fn default() -> Self {
        Self {
            metrics: METRICS.iter().filter(|metric| metric.in_sweeps).collect(),
            details: true,
            threshold: 0.0,
        }
    }
}

impl Selection {
    /// The least that an evaluator must compute for these metrics.
    pub(super) fn depth(&self) -> Depth {
        // A metric of calibration that has a value here needs no more than the ICI.
        let ici_alone = PairMetrics {
            ici_for_benefit: Some(0.0),
            ..PairMetrics::default()
        };
        let depths = self.metrics.iter().map(|metric| match metric.formula {
            Formula::Truth(_) | Formula::Scores(_) | Formula::Risks(_) => Depth::Error,
            Formula::Ranking(_) => Depth::Ranking,
            Formula::Calibration(of) if of(&ici_alone).is_some() => Depth::Ici,
            Formula::Calibration(_) => Depth::Distances,
        });
        let least = if self.details {
            Depth::Ranking
        } else {
            Depth::Error
        };
        depths.fold(least, Depth::max)
    }
}
