//! A two-arm randomised trial, as numbers.

use std::ops::Range;

use crate::numeric::simd::all_zero;
use crate::numeric::{Matrix, folds, gather};
use crate::outcome::{Outcome, is_zero_or_one};
use crate::{Error, Result};

/// The names of the arms, in the order of every array that has one entry for each arm.
pub const ARMS: [&str; 2] = ["control", "treated"];

/// What is known of patients before treatment.
#[derive(Debug, Clone, Default)]
pub struct Patients {
    /// The design matrix: a row for each patient, without an intercept.
    pub x: Matrix,
    /// A published risk score on the scale of the link, if the trial has one.
    pub published: Option<Vec<f64>>,
}

impl Patients {
    /// The patients in these rows, which may repeat.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            x: self.x.select_rows(rows),
            published: self.published.as_deref().map(|u| gather(u, rows)),
        }
    }

    /// The columns of the design matrix, and then the published risk score.
    pub fn columns(&self) -> Vec<&[f64]> {
        let mut columns = self.x.columns();
        columns.extend(self.published.as_deref());
        columns
    }
}

/// One covariate and its columns in the design matrix. A categorical or a spline has several.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Term {
    pub name: String,
    pub columns: Range<usize>,
}

/// Patients with their arms and outcomes. The fields are private, so that every trial has passed
/// the checks of [`Trial::new`].
#[derive(Debug, Clone)]
pub struct Trial {
    patients: Patients,
    terms: Vec<Term>,
    outcome: Outcome,
    z: Vec<f64>,
    sparse_columns: Vec<usize>,
}

/// Whether every value is finite. Multiplying NaN or infinity by 0 gives NaN.
pub(crate) fn are_finite(values: &[f64]) -> bool {
    all_zero(values, |value| value * 0.0)
}

/// Refuses a sample in which an arm has no patients, given the size of each arm.
pub(crate) fn require_both_arms(sizes: [usize; 2]) -> Result<()> {
    match sizes.iter().position(|&size| size == 0) {
        Some(arm) => Err(Error::unfittable(format!(
            "The {} arm is empty. Check the arms' values, or use more patients.",
            ARMS[arm]
        ))),
        None => Ok(()),
    }
}

impl Trial {
    /// Checks that the parts belong together. An empty arm or a lack of events is allowed here, and
    /// is refused when a method is fitted, since a simulation must be able to count such trials.
    pub fn new(
        patients: Patients,
        terms: Vec<Term>,
        outcome: Outcome,
        z: Vec<f64>,
    ) -> Result<Self> {
        let (x, columns) = (&patients.x, patients.columns());
        let mut all = columns.iter().copied().chain(outcome.columns());
        let fault = if x.rows() != z.len() || all.any(|column| column.len() != z.len()) {
            "Its covariates, outcome and arms differ in length"
        } else if !is_zero_or_one(&z) {
            "Its arms must be 0 for control and 1 for treatment"
        } else if !columns.into_iter().all(are_finite) {
            "A covariate or the published risk score is missing or infinite"
        } else if !(terms.iter().flat_map(|term| term.columns.clone())).eq(0..x.cols()) {
            "Its terms must name each column of the covariates once, in order"
        } else {
            return Ok(Self {
                patients,
                terms,
                outcome,
                z,
                sparse_columns: Vec::new(),
            });
        };
        Err(Error::input(format!("The trial is not valid. {fault}.")))
    }

    /// Marks columns in which very few of one arm's patients differ from the rest. They get no
    /// coefficient that belongs to a single arm, since it would give away those patients' outcomes.
    pub fn with_sparse_columns(mut self, columns: Vec<usize>) -> Result<Self> {
        if columns.iter().any(|&j| j >= self.patients.x.cols()) {
            return Err(Error::input("A sparse column is not among the trial's."));
        }
        self.sparse_columns = columns;
        Ok(self)
    }

    pub fn sparse_columns(&self) -> &[usize] {
        &self.sparse_columns
    }

    /// The product of treatment with a column that is measured from `origin`. It is 0 for a sparse
    /// column, so that a fit leaves it out.
    pub fn product(&self, column: usize, origin: f64) -> impl Iterator<Item = f64> {
        let is_used = f64::from(!self.sparse_columns.contains(&column));
        let values = self.patients.x.column(column).iter().zip(&self.z);
        values.map(move |(x, z)| (x - origin) * z * is_used)
    }

    /// The rows in an order that depends only on their values, with the control arm first.
    pub fn canonical_order(&self) -> Vec<usize> {
        let columns = [
            vec![self.z()],
            self.outcome.columns(),
            self.patients.columns(),
        ];
        folds::canonical_order(&columns.concat())
    }

    pub fn patients(&self) -> &Patients {
        &self.patients
    }

    pub fn terms(&self) -> &[Term] {
        &self.terms
    }

    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    /// Each patient's arm: 1 for treatment and 0 for control.
    pub fn z(&self) -> &[f64] {
        &self.z
    }

    /// The number of patients.
    pub fn size(&self) -> usize {
        self.z.len()
    }

    /// This trial with its outcome [`Outcome::scored_by`] a ranking of its patients.
    pub fn scored_by(&self, ranking: &[f64]) -> Self {
        Self {
            outcome: self.outcome.scored_by(ranking),
            ..self.clone()
        }
    }

    /// The trial of the patients in these rows, which may repeat.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            patients: self.patients.select(rows),
            terms: self.terms.clone(),
            outcome: self.outcome.select(rows),
            z: gather(&self.z, rows),
            sparse_columns: self.sparse_columns.clone(),
        }
    }
}
