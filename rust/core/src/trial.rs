//! A two-arm trial as numbers.

use std::ops::Range;

use crate::numeric::{Matrix, gather};

/// What is known of patients before treatment.
#[derive(Debug, Clone, Default)]
pub struct Patients {
    pub x: Matrix,
    /// The logit of a published risk score, where there is one.
    pub score: Option<Vec<f64>>,
}

impl Patients {
    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            x: self.x.select_rows(rows),
            score: self.score.as_deref().map(|score| gather(score, rows)),
        }
    }
}

/// One covariate: a single column, or the several of a categorical or a spline.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Term {
    pub name: String,
    pub columns: Range<usize>,
}

#[derive(Debug, Clone, Default)]
pub struct Trial {
    pub patients: Patients,
    pub terms: Vec<Term>,
    /// 1 for the event that treatment should prevent, else 0.
    pub y: Vec<f64>,
    /// 1 in the treated arm, else 0.
    pub z: Vec<f64>,
}

impl Trial {
    pub fn size(&self) -> usize {
        self.y.len()
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            patients: self.patients.select(rows),
            terms: self.terms.clone(),
            y: gather(&self.y, rows),
            z: gather(&self.z, rows),
        }
    }
}
