//! Effect models: one regression on the covariates, the treatment, and their products.
//!
//! These are the models compared by van Klaveren et al. (J Clin Epidemiol 2019;114:72-83): given
//! products, all products, backward selection, and the lasso and ridge penalties. Two more are
//! htekit's own: `overall`, which has no covariates, and `averaged`.

mod averaged;
mod likelihood;
pub(super) mod overall;
mod penalized;
mod wald;

use serde::Deserialize;

pub use self::averaged::{Averaged, AveragedPredictor};
pub(super) use self::likelihood::Likelihood;
pub(super) use self::penalized::Penalized;
use super::{Coefficient, Kept, Model, Predictor, Role};
use crate::numeric::Linear;
use crate::outcome::Link;

/// How the products are chosen and fitted.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(tag = "fit", rename_all = "snake_case")]
pub enum EffectMethod {
    MaximumLikelihood {
        /// The terms that get a product with treatment; `None` stands for all of them.
        products: Option<Vec<String>>,
    },
    /// Backward selection by the AIC, from the model with all products.
    Backward,
    Penalized(Penalty),
    /// One risk difference for everyone.
    Overall,
    /// A Bayesian average around a constant odds ratio.
    Averaged,
}

/// An elastic-net penalty whose size is chosen by cross-validation.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
pub struct Penalty {
    /// The mixing parameter: 1 is the lasso and 0 is ridge.
    pub alpha: f64,
    /// Take the largest penalty within one standard error of the best, instead of the best.
    pub one_se: bool,
    pub folds: usize,
    pub unpenalized: Unpenalized,
}

/// What escapes the penalty, besides the intercept.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unpenalized {
    Nothing,
    Treatment,
    /// The covariates and the treatment.
    MainEffects,
}

/// The model with these estimates and standard errors: the intercept, the covariates' columns, the
/// treatment, and the products. An estimate is 0 for a term that was left out, and `None` for an
/// aliased column.
fn model(link: Link, rows: &[(Option<f64>, Option<f64>)], kept: Kept) -> Model {
    let coef: Vec<f64> = rows.iter().map(|row| row.0.unwrap_or(0.0)).collect();
    let (control, change) = coef.split_at(coef.len() / 2);
    let treated: Vec<f64> = control.iter().zip(change).map(|(a, b)| a + b).collect();
    let columns = 0..control.len() - 1;
    let roles = [Role::Intercept]
        .into_iter()
        .chain(columns.clone().map(Role::Column));
    let roles = roles
        .chain([Role::Treatment])
        .chain(columns.map(Role::Product));
    let coefficient = |(term, &(estimate, se))| Coefficient {
        stage: "effect",
        term,
        estimate,
        se,
    };
    let predictor = Predictor::Effect {
        control: Linear::from_coef(control),
        treated: Linear::from_coef(&treated),
        link,
    };
    Model {
        kept: Some(kept),
        ..Model::plain(predictor, roles.zip(rows).map(coefficient).collect())
    }
}
