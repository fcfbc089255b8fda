//! One row of a simulation's results: how one method did in one replication.

use super::Selection;
use super::scenario::Scenario;
use crate::methods::Kept;
use crate::metrics::pairs::Quarters;
use crate::outcome::Status;

/// A field is `None` where it is undefined, or does not apply to the method.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Row {
    /// `None` where the trial could not be fitted.
    pub status: Option<Status>,
    /// Why the trial could not be fitted.
    pub reason: Option<String>,
    /// The candidate that `adaptive` chose.
    pub selected: Option<String>,
    /// The value in the population of each metric of the [`Selection`].
    pub metrics: Vec<Option<f64>>,
    /// Benefit in the population, by quarter of predicted benefit.
    pub quarters: Option<Quarters>,
    /// The extreme quartile difference as it looks in the trial that the method was fitted to, and
    /// that of the true benefit, which no method can exceed.
    pub eqd: [Option<f64>; 2],
    /// How much the spread of risk is exaggerated, in the control and in the treated arm.
    pub risk_overfit: Option<[f64; 2]>,
    pub interaction_p: Option<f64>,
    pub trend_p: Option<f64>,
    /// Observed benefit by quarter of predicted risk: in the trial, and in the population.
    pub by_risk: Option<[[f64; 4]; 2]>,
    /// The shares of true and null terms that an effect model keeps; see `kept_shares`.
    pub kept: [Option<f64>; 4],
}

/// The shares that an effect model keeps of the true main effects, of the true products with
/// treatment, of the null main effects and of the null products. A scenario with its own risks does
/// not say which terms are true.
pub fn kept_shares(kept: &Kept, scenario: &Scenario) -> [Option<f64>; 4] {
    if scenario.own_risks {
        return [None; 4];
    }
    // Where the relative effect varies with risk, it varies with every predictor of risk.
    let varies = scenario.g1 != 1.0 || scenario.g2 != 0.0;
    let (mut kept_of, mut all_of) = ([0.0; 4], [0.0; 4]);
    for (j, covariate) in scenario.covariates.iter().enumerate() {
        let has_main = covariate.coef != 0.0;
        let has_product = covariate.interaction != 0.0 || (varies && has_main);
        let main = (if has_main { 0 } else { 2 }, kept.main[j]);
        for (kind, is_kept) in [main, (if has_product { 1 } else { 3 }, kept.products[j])] {
            all_of[kind] += 1.0;
            kept_of[kind] += f64::from(is_kept);
        }
    }
    [0, 1, 2, 3].map(|kind| (all_of[kind] > 0.0).then(|| kept_of[kind] / all_of[kind]))
}

type Field = fn(&Row, usize) -> Option<f64>;

const QUARTERS: &[&str] = &["q1", "q2", "q3", "q4"];
const KINDS: &[&str] = &["true_main", "true_products", "null_main", "null_products"];

/// The columns that follow the metrics. Each entry gives one column for each of its parts, whose
/// name takes the place of the `*`, and whose position is passed to the function. The tests,
/// whose names end in `_p`, belong to the fit, and are there even where details are not.
const DETAILS: &[(&str, &[&str], Field)] = &[
    ("*_eqd", &["trial", "true"], |row, k| row.eqd[k]),
    ("predicted_*", QUARTERS, |row, k| {
        Some(row.quarters?.predicted[k])
    }),
    ("observed_*", QUARTERS, |row, k| {
        Some(row.quarters?.observed[k])
    }),
    ("risk_overfit_*", &crate::trial::ARMS, |row, k| {
        Some(row.risk_overfit?[k])
    }),
    ("*", &["interaction_p"], |row, _| row.interaction_p),
    ("trial_benefit_*", QUARTERS, |row, k| {
        Some(row.by_risk?[0][k])
    }),
    ("population_benefit_*", QUARTERS, |row, k| {
        Some(row.by_risk?[1][k])
    }),
    ("*_kept", KINDS, |row, k| row.kept[k]),
    ("*", &["trend_p"], |row, _| row.trend_p),
];

impl Row {
    /// The rows' numeric columns by name, in the order of the results. NaN stands for `None`.
    pub fn numeric_columns(rows: &[Self], selection: &Selection) -> Vec<(String, Vec<f64>)> {
        let column = |field: Field, k| {
            Vec::from_iter(rows.iter().map(|row| field(row, k).unwrap_or(f64::NAN)))
        };
        let mut columns = Vec::new();
        for (k, metric) in selection.metrics.iter().enumerate() {
            columns.push((metric.name.into(), column(|row, k| *row.metrics.get(k)?, k)));
        }
        for &(pattern, parts, field) in DETAILS {
            let named = parts.iter().map(|part| pattern.replace('*', part));
            let wanted = named
                .enumerate()
                .filter(|(_, name)| selection.details || name.ends_with("_p"));
            columns.extend(wanted.map(|(k, name)| (name, column(field, k))));
        }
        columns
    }

    /// `ok`, `firth` or `failed`.
    pub fn status_name(&self) -> &'static str {
        self.status.map_or("failed", Status::name)
    }
}
