//! Stage one: each patient's baseline linear predictor.

use serde::Deserialize;

use crate::glm::logistic::{Fit, Problem, Status};
use crate::methods::{Coefficient, Role, Sample};
use crate::numeric::Linear;
use crate::trial::Trial;
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RiskModel {
    /// Both arms, with a term for treatment that is then set to 0.
    Adjusted,
    /// Both arms, without regard to treatment.
    Blinded,
    /// The control arm alone. It is biased, and is here to show that.
    Control,
    /// The score that came with the trial.
    Published,
}

impl RiskModel {
    /// What a method uses unless told otherwise.
    pub fn default_for(trial: &Trial) -> Self {
        if trial.patients.score.is_some() {
            Self::Published
        } else {
            Self::Adjusted
        }
    }
}

#[derive(Debug, Clone)]
pub struct RiskFit {
    pub model: RiskModel,
    /// For every row of the trial, also those without weight.
    pub u: Vec<f64>,
    /// None for a published score.
    pub linear: Option<Linear>,
    /// The intercept, the columns and, if `Adjusted`, treatment. None for a published score.
    pub fit: Option<Fit>,
}

impl RiskFit {
    pub(in crate::methods) fn new(
        sample: Sample,
        model: RiskModel,
        start: Option<&[f64]>,
    ) -> Result<Self> {
        let Sample {
            trial, mut weights, ..
        } = sample;
        let x = &trial.patients.x;
        let mut columns = x.columns();
        let control_weights: Vec<f64>;
        match model {
            RiskModel::Published => return Self::published(trial),
            RiskModel::Adjusted => columns.push(&trial.z),
            RiskModel::Blinded => {}
            RiskModel::Control => {
                sample.require_both_outcomes(&[0], "the control arm")?;
                let in_control = |i: usize| sample.weight(i) * (1.0 - trial.z[i]);
                control_weights = (0..trial.size()).map(in_control).collect();
                weights = Some(&control_weights);
            }
        }
        let problem = Problem {
            weights,
            start,
            ..Problem::new(&columns, &trial.y)
        };
        let fit = sample.solve(&problem)?;
        if fit.dropped.contains(&(x.cols() + 1)) {
            return Err(Error::unfittable(
                "The covariates tell each patient's arm, so the effect of treatment cannot be \
                 told from theirs. Use fewer covariates, and none that was set by the arm.",
            ));
        }
        let linear = Linear::from_coef(&fit.coef[..=x.cols()]);
        Ok(Self {
            model,
            u: linear.predict(x),
            linear: Some(linear),
            fit: Some(fit),
        })
    }

    fn published(trial: &Trial) -> Result<Self> {
        let u = trial.patients.score.clone().ok_or_else(|| {
            Error::input(
                "The risk model 'published' needs a score, and this trial has none. Name its \
                 column with risk=, or choose another risk model.",
            )
        })?;
        Ok(Self {
            model: RiskModel::Published,
            u,
            linear: None,
            fit: None,
        })
    }

    pub fn status(&self) -> Status {
        self.fit.as_ref().map_or(Status::Ok, |fit| fit.status)
    }

    /// The fit, where its score equations calibrate `u` to the control arm.
    pub(super) fn calibrated(&self) -> Option<&Fit> {
        let fit = self.fit.as_ref()?;
        (self.model == RiskModel::Adjusted && fit.status == Status::Ok).then_some(fit)
    }

    pub fn coefficients(&self) -> Vec<Coefficient> {
        let (Some(fit), Some(linear)) = (&self.fit, &self.linear) else {
            return Vec::new();
        };
        let treatment = (self.model == RiskModel::Adjusted).then_some(Role::Treatment);
        let roles = (0..linear.slopes.len()).map(Role::Column).chain(treatment);
        Coefficient::of_fit("risk", fit, roles).collect()
    }
}
