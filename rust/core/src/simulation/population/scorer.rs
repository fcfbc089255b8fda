//! Scores one prediction after another on a population.

use super::by_risk::{Bands, outcome_by_quarter, risk_calibration};
use super::judge::Judge;
use super::keys::Key;
use super::merge::Pieces;
use super::pooled::PooledScorer;
use super::smooth::Evaluator;
use super::split::SplitScorer;
use super::{Layout, Population, Scores};
use crate::methods::Curve;
use crate::metrics::pairs::Quarters;
use crate::numeric::Linear;

/// What scoring a curve needs in either layout.
#[derive(Debug, Default)]
pub struct Buffers {
    pub evaluator: Evaluator,
    pub pieces: Pieces,
    pub scratch: Vec<Key>,
    pub judge: Judge,
}

enum ByLayout<'a> {
    Pooled(Box<PooledScorer<'a>>),
    Split(Box<SplitScorer<'a>>),
}

/// Runs the same code on either layout's scorer.
macro_rules! either {
    ($layout:expr, $scorer:ident => $body:expr) => {
        match $layout {
            ByLayout::Pooled($scorer) => $body,
            ByLayout::Split($scorer) => $body,
        }
    };
}

/// Keeps its buffers between replications. No result depends on what was scored before.
pub struct Scorer<'a> {
    population: &'a Population,
    layout: ByLayout<'a>,
    buffers: Buffers,
    /// The last risk model's linear predictor, for the rows of `x()`.
    u: Vec<f64>,
    benefit: Vec<f64>,
    bands: [Option<Bands>; 2],
}

impl<'a> Scorer<'a> {
    pub fn new(population: &'a Population) -> Self {
        let truth = &population.true_benefit;
        let layout = match &population.layout {
            Layout::Pooled(pooled) => ByLayout::Pooled(Box::new(PooledScorer::new(pooled, truth))),
            Layout::Split(split) => ByLayout::Split(Box::new(SplitScorer::new(split, truth))),
        };
        Self {
            population,
            layout,
            buffers: Buffers::default(),
            u: Vec::new(),
            benefit: Vec::new(),
            bands: [None, None],
        }
    }

    /// Scores any finite predictions for the rows of `x()`.
    pub fn score(&mut self, benefit: &[f64]) -> Scores {
        assert_eq!(benefit.len(), self.population.x().rows());
        either!(&mut self.layout, scorer => scorer.score(benefit, &mut self.buffers.judge))
    }

    /// Ranks the patients by a risk model, for the methods below that speak of the last ranking.
    pub fn rank(&mut self, risk: &Linear) {
        self.population.covariates.predict(risk, &mut self.u);
        either!(&mut self.layout, scorer => scorer.rank(&self.u));
        self.bands = [None, None];
    }

    /// What `score` gives for the curve's predictions, on the last ranking.
    pub fn score_curve(&mut self, curve: &Curve) -> Scores {
        let fast =
            either!(&mut self.layout, scorer => scorer.score_curve(curve, &mut self.buffers));
        fast.unwrap_or_else(|| {
            self.benefit.resize(self.u.len(), 0.0);
            curve.benefit(&self.u, &mut self.benefit);
            either!(&mut self.layout, scorer => scorer.score(&self.benefit, &mut self.buffers.judge))
        })
    }

    /// Observed benefit in each quarter of the last ranking.
    pub fn benefit_by_risk_quarter(&mut self) -> [f64; 4] {
        let [control, treated] =
            either!(&self.layout, scorer => scorer.arms().map(|arm| outcome_by_quarter(&arm)));
        std::array::from_fn(|k| control[k] - treated[k])
    }

    /// In each arm, `overfit`'s formula on outcome risk by quarter of its predicted risk.
    pub fn risk_calibration(&mut self, control: &[f64], treated: &[f64]) -> [f64; 2] {
        [0, 1].map(|arm| {
            let risk = [control, treated][arm];
            let quarters = match &self.population.layout {
                Layout::Pooled(pooled) => Quarters::of_unsorted(risk, |row| pooled.tally(arm, row)),
                Layout::Split(split) => {
                    let rows = split.rows(arm);
                    Quarters::of_unsorted(&risk[rows.clone()], |at| {
                        split.tally(arm, rows.start + at)
                    })
                }
            };
            quarters.overfit()
        })
    }

    /// `risk_calibration` of a curve on the last ranking; of a smooth one, from narrow bands of `u`.
    pub fn curve_risk_calibration(&mut self, curve: &Curve) -> [f64; 2] {
        [0, 1].map(|arm| {
            let bands = &mut self.bands[arm];
            either!(&self.layout, scorer => risk_calibration(&scorer.arms()[arm], arm, curve, bands))
        })
    }
}

/// The cuts of a stepped curve, and its benefit in each stratum.
pub fn steps(curve: &Curve) -> Option<(&[f64], Vec<f64>)> {
    let Curve::Stepped {
        cuts,
        control,
        treated,
    } = curve
    else {
        return None;
    };
    Some((
        cuts,
        control.iter().zip(treated).map(|(a, b)| a - b).collect(),
    ))
}
