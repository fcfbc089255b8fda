//! Risk-based methods: a risk model first, then benefit as a function of its linear predictor `u`.

mod risk_model;
mod stage_two;
pub mod strata;

use serde::Deserialize;

pub use risk_model::{RiskFit, RiskModel};
pub(super) use stage_two::StageTwo;

/// How benefit may vary with `u`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(tag = "shape", rename_all = "snake_case")]
pub enum Shape {
    Stratified {
        strata: usize,
    },
    Constant,
    Linear,
    Spline {
        knots: usize,
    },
    /// The candidate with the lowest AIC; the first of equals.
    Adaptive {
        candidates: Vec<Shape>,
    },
}

impl Shape {
    pub fn name(&self) -> String {
        match self {
            Self::Stratified { .. } => "stratified".into(),
            Self::Constant => "constant".into(),
            Self::Linear => "linear".into(),
            Self::Spline { knots } => format!("rcs{knots}"),
            Self::Adaptive { .. } => "adaptive".into(),
        }
    }
}
