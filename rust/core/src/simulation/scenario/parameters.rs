//! The parameters of a scenario, and the true risks that they define.
//!
//! One model covers the scenarios of Rekkas et al. (2023) and of van Klaveren et al. (2019). With
//! the baseline linear predictor `lp0 = intercept + Σ coef·x` and `d = lp0 − center`:
//!
//! ```text
//! risk under control    risk(lp0)
//! risk under treatment  risk(g0 + g1·d + g2·d² + Σ interaction·x) + harm, kept within 0..=1
//! ```
//!
//! `risk` is the inverse of the logit for a binary outcome, and of the complementary log-log for a
//! time to event. A scenario with `own_risks` takes both risks from its resampled rows instead.

use serde::Deserialize;
use xxhash_rust::xxh3::Xxh3;

use crate::numeric::{Linear, Matrix};
use crate::outcome::Link;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Normal = 0,
    Binary = 1,
    /// A column of real patients, whose rows are drawn with replacement.
    Resampled = 2,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Covariate {
    pub name: String,
    pub kind: Kind,
    /// The mean, which for a binary covariate is its prevalence.
    pub mean: f64,
    pub sd: f64,
    /// The covariate's slope in `lp0`.
    pub coef: f64,
    /// What treatment adds to that slope.
    pub interaction: f64,
}

/// When events happen and follow-up ends, with the horizon at time 1. None of it moves a patient's
/// risk by the horizon.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
pub struct Timing {
    /// The chance that follow-up ends before the horizon. Follow-up is uniform from 0 to the
    /// inverse of this.
    pub censoring: f64,
    /// The Weibull shape of the treated arm's event times. The control arm's is 1.
    pub time_shape: f64,
    /// The share of patients without the event who have a competing one, at a uniform time.
    pub competing: f64,
}

/// Patients with their true risks.
#[derive(Debug, Clone)]
pub struct Cohort {
    pub x: Matrix,
    pub risk_control: Vec<f64>,
    pub risk_treated: Vec<f64>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Scenario {
    /// The number of patients in a trial.
    pub n: usize,
    /// The number of patients in the sampled population.
    pub population_size: usize,
    /// Each patient's chance of being treated.
    pub allocation: f64,
    pub intercept: f64,
    pub harm: f64,
    pub g0: f64,
    pub g1: f64,
    pub g2: f64,
    pub center: f64,
    pub covariates: Vec<Covariate>,
    /// The correlation matrix of the latent normals, or `None` for independent covariates.
    pub correlation: Option<Vec<Vec<f64>>>,
    /// A checksum of the real patients that are resampled, which stands for them in the hashes.
    pub resampled_checksum: Option<String>,
    /// Whether the resampled rows end with their true risks under control and under treatment.
    /// Those replace the formula, and only `harm` is still added.
    #[serde(default)]
    pub own_risks: bool,
    /// `None` for a binary outcome, whose record lacks these fields.
    #[serde(flatten)]
    pub timing: Option<Timing>,
}

impl Scenario {
    /// A stable hash of the covariates' distribution and the true risks. It leaves out names and
    /// sizes, so that renaming changes no draw, and trials of every size are evaluated on one
    /// population. It also leaves out the values of `timing`, so that scenarios that differ only in
    /// those have the same patients with the same fates, seen for a longer or a shorter time.
    pub(super) fn truth_key(&self) -> u64 {
        let covariates = (self.covariates.iter())
            .flat_map(|c| [f64::from(c.kind as u8), c.mean, c.sd, c.coef, c.interaction]);
        let correlation = self.correlation.iter().flatten().flatten().copied();
        let scalars = [
            self.intercept,
            self.harm,
            self.g0,
            self.g1,
            self.g2,
            self.center,
        ];
        let mut hash = Xxh3::new();
        for value in scalars.into_iter().chain(covariates).chain(correlation) {
            // Adding zero makes -0.0 the same as 0.0.
            hash.update(&(value + 0.0).to_le_bytes());
        }
        hash.update(self.resampled_checksum.as_deref().unwrap_or("").as_bytes());
        if self.timing.is_some() {
            hash.update(b"time to event");
        }
        hash.digest()
    }

    /// A stable hash of `truth_key`, the size of the trial and its allocation.
    pub(super) fn trial_key(&self) -> u64 {
        let mut hash = Xxh3::new();
        for word in [self.truth_key(), self.n as u64, self.allocation.to_bits()] {
            hash.update(&word.to_le_bytes());
        }
        hash.digest()
    }

    /// The link of the true model. That of a fitted model may differ.
    pub fn link(&self) -> Link {
        match self.timing {
            None => Link::Logit,
            Some(_) => Link::Cloglog,
        }
    }

    /// `lp0`, the true linear predictor of the risk under control.
    pub fn baseline(&self) -> Linear {
        Linear {
            intercept: self.intercept,
            slopes: self.covariates.iter().map(|c| c.coef).collect(),
        }
    }

    /// Gives rows of the covariates' distribution their true risks.
    pub(super) fn cohort(&self, rows: Matrix) -> Cohort {
        let (x, [risk_control, mut risk_treated]) = if self.own_risks {
            let (size, count) = (rows.rows(), self.covariates.len());
            let mut values = rows.into_column_major();
            let treated = values.split_off(size * (count + 1));
            let control = values.split_off(size * count);
            (
                Matrix::from_column_major(size, count, values),
                [control, treated],
            )
        } else {
            let risks = self.modelled_risks(&rows);
            (rows, risks)
        };
        if self.harm != 0.0 {
            for risk in &mut risk_treated {
                *risk = (*risk + self.harm).clamp(0.0, 1.0);
            }
        }
        Cohort {
            x,
            risk_control,
            risk_treated,
        }
    }

    /// Each row's risk under control and, before harm, under treatment.
    fn modelled_risks(&self, x: &Matrix) -> [Vec<f64>; 2] {
        let control = self.baseline().predict(x);
        let mut treated = vec![self.g0; x.rows()];
        if self.covariates.iter().any(|c| c.interaction != 0.0) {
            let products = Linear {
                intercept: self.g0,
                slopes: self.covariates.iter().map(|c| c.interaction).collect(),
            };
            products.predict_into(x, 0, &mut treated);
        }
        for (linear, baseline) in treated.iter_mut().zip(&control) {
            let distance = baseline - self.center;
            *linear += distance * (self.g1 + self.g2 * distance);
        }
        [control, treated].map(|linear| self.link().risks(linear))
    }
}
