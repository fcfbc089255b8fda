//! The one list of metrics. `evaluate`, cross-validation and simulations compute what it lists, and
//! Python reads it for the columns, labels and units of every table and page.

use serde::Serialize;

use super::doubly_robust::Scores;
use super::error::AgainstTruth;
use super::evaluation::Predictions;
use super::pairs::PairMetrics;
use super::{Estimate, sum_of_squares};

/// One measure of predicted benefit.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Metric {
    /// The name of its column or row in results.
    pub name: &'static str,
    /// Its name in tables and figures.
    pub label: &'static str,
    /// What it measures and how to read it, in a line.
    pub meaning: &'static str,
    pub unit: Unit,
    pub better: Better,
    /// What chance or a trivial model would give or, with [`Better::Nearest`], the ideal value.
    pub reference: f64,
    #[serde(rename = "needs")]
    pub formula: Formula,
    /// Whether a simulation computes it by default.
    pub in_sweeps: bool,
    /// Whether it rests on differences between predicted benefits. If so it gets no interval when
    /// they are constant, since its standard error would then reflect only rounding.
    #[serde(skip)]
    pub needs_variation: bool,
    /// The weight of a fold in the mean over folds, from that fold's predicted benefits.
    #[serde(skip)]
    pub fold_weight: fn(&[f64]) -> f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    /// A difference of risks, which pages show in percentage points.
    Benefit,
    SquaredBenefit,
    /// A share of the patients.
    Share,
    /// A probability of concordance. Its interval is kept within 0 and 1.
    Concordance,
    Ratio,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Better {
    Lowest,
    Highest,
    /// Nearest to [`Metric::reference`].
    Nearest,
}

/// How a metric is computed. The variant says what it needs, and so where it can be computed and
/// how its uncertainty is found. A function returns `None` where the metric is undefined.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Formula {
    /// From the concordance of matched pairs, or from benefit by quarter. Its standard error comes
    /// from the bootstrap.
    Ranking(#[serde(skip)] fn(&PairMetrics) -> Option<f64>),
    /// From the calibration curve of matched pairs. Noise alone raises such a distance, so it has
    /// no interval, and is shown beside the value that perfectly calibrated predictions would get.
    Calibration(#[serde(skip)] fn(&PairMetrics) -> Option<f64>),
    /// From each patient's predicted benefit and doubly robust score. In a simulation, the true
    /// benefit stands in for the score, whose expectation it is.
    Scores(#[serde(skip)] fn(&Scores) -> Option<Estimate>),
    /// From the predicted risks under both arms, which a user of `evaluate` may give.
    Risks(#[serde(skip)] fn(&Predictions) -> Option<Estimate>),
    /// From the true benefit, which only a simulation knows.
    Truth(#[serde(skip)] fn(&AgainstTruth) -> f64),
}

/// The usual settings, which each entry overrides where it differs.
const USUAL: Metric = Metric {
    name: "",
    label: "",
    meaning: "",
    unit: Unit::Benefit,
    better: Better::Lowest,
    reference: 0.0,
    formula: Formula::Ranking(|_| None),
    in_sweeps: false,
    needs_variation: true,
    fold_weight: |benefit| benefit.len() as f64,
};

const CONCORDANCE: Metric = Metric {
    unit: Unit::Concordance,
    better: Better::Highest,
    reference: 0.5,
    ..USUAL
};

/// Every metric, in the order of the tables.
pub const METRICS: &[Metric] = &[
    Metric {
        name: "rmse",
        label: "RMSE of benefit",
        meaning: "root mean square of predicted minus true benefit",
        formula: Formula::Truth(|against| against.rmse),
        in_sweeps: true,
        ..USUAL
    },
    Metric {
        name: "bias",
        label: "Bias of benefit",
        meaning: "mean of predicted minus true benefit; ideally 0",
        better: Better::Nearest,
        formula: Formula::Truth(|against| against.bias()),
        ..USUAL
    },
    Metric {
        name: "regret",
        label: "Regret",
        meaning: "net benefit lost by treating on the predictions, and not on the truth",
        formula: Formula::Truth(|against| against.regret()),
        ..USUAL
    },
    Metric {
        name: "mistargeted",
        label: "Share mistargeted",
        meaning: "share of patients predicted on the wrong side of the threshold",
        unit: Unit::Share,
        formula: Formula::Truth(|against| against.mistargeted()),
        ..USUAL
    },
    Metric {
        name: "c_for_benefit",
        label: "C-for-benefit",
        meaning: "how well benefit is ranked; 0.5 is chance",
        formula: Formula::Ranking(|pairs| pairs.c_for_benefit),
        in_sweeps: true,
        ..CONCORDANCE
    },
    Metric {
        name: "ici_for_benefit",
        label: "ICI-for-benefit",
        meaning: "mean distance between predicted and observed benefit",
        formula: Formula::Calibration(|pairs| pairs.ici_for_benefit),
        in_sweeps: true,
        ..USUAL
    },
    Metric {
        name: "e50",
        label: "E50",
        meaning: "median distance between predicted and observed benefit",
        formula: Formula::Calibration(|pairs| pairs.e50),
        ..USUAL
    },
    Metric {
        name: "e90",
        label: "E90",
        meaning: "90th percentile of the distance between predicted and observed benefit",
        formula: Formula::Calibration(|pairs| pairs.e90),
        ..USUAL
    },
    Metric {
        name: "eqd",
        label: "Extreme quartile difference",
        meaning: "observed benefit in the top less the bottom quarter of predictions",
        better: Better::Highest,
        formula: Formula::Ranking(|pairs| Some(pairs.quarters.eqd())),
        in_sweeps: true,
        ..USUAL
    },
    Metric {
        name: "overfit",
        label: "Overfit of benefit",
        meaning: "above 0, the spread of benefit is exaggerated",
        better: Better::Nearest,
        formula: Formula::Ranking(|pairs| Some(pairs.quarters.overfit())),
        in_sweeps: true,
        ..USUAL
    },
    Metric {
        name: "calibration_mean",
        label: "Observed minus predicted",
        meaning: "mean observed less mean predicted benefit; ideally 0",
        better: Better::Nearest,
        formula: Formula::Scores(|scores| Some(scores.calibration_mean())),
        needs_variation: false,
        ..USUAL
    },
    Metric {
        name: "calibration_slope",
        label: "Calibration slope",
        meaning: "slope of observed on predicted benefit; ideally 1",
        unit: Unit::Ratio,
        better: Better::Nearest,
        reference: 1.0,
        formula: Formula::Scores(Scores::calibration_slope),
        // A fold with nearly constant predictions has a wild slope, which would swamp a plain mean.
        fold_weight: sum_of_squares,
        ..USUAL
    },
    Metric {
        name: "loss",
        label: "Loss",
        meaning: "squared error; below 0 beats predicting one benefit for all",
        unit: Unit::SquaredBenefit,
        formula: Formula::Scores(|scores| Some(scores.loss())),
        ..USUAL
    },
    Metric {
        name: "autoc",
        label: "AUTOC",
        meaning: "gain from ranking patients, stressing the top ranks; 0 is chance",
        better: Better::Highest,
        formula: Formula::Scores(|scores| Some(scores.autoc())),
        ..USUAL
    },
    Metric {
        name: "qini",
        label: "Qini",
        meaning: "gain from ranking patients, weighing ranks evenly; 0 is chance",
        better: Better::Highest,
        formula: Formula::Scores(|scores| Some(scores.qini())),
        ..USUAL
    },
    Metric {
        name: "model_based_c",
        label: "Model-based c-for-benefit",
        meaning: "the c-for-benefit to expect if the risks are right",
        formula: Formula::Risks(Predictions::model_based_c),
        ..CONCORDANCE
    },
    Metric {
        name: "c_statistic",
        label: "C-statistic of the risks",
        meaning: "how well the outcome, not benefit, is ranked; 0.5 is chance",
        formula: Formula::Risks(Predictions::c_statistic),
        needs_variation: false,
        ..CONCORDANCE
    },
];
