//! Newton's method for a logistic regression, in which each step is averaged over normal priors.
//!
//! At the current coefficients the log-likelihood is taken as quadratic, with the information `H`
//! and the linear term `b`. A prior with the variances `D` then has the posterior covariance
//! `V = (H + D⁻¹)⁻¹`, the mean `m = Vb`, and the evidence `exp(b·m / 2) / √det(I + DH)`.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::design::{Design, Term};
use crate::numeric::Matrix;
use crate::numeric::cholesky::{Cholesky, add_scaled, dot};
use crate::numeric::random::Stream;
use crate::{Error, Result};

const MAX_STEPS: usize = 100;
/// The fit ends when a step moves no logit by this much.
const TOLERANCE: f64 = 1e-4;

/// Independent normal priors with mean 0.
pub struct Prior {
    pub probability: f64,
    /// Each term's standard deviation, which is 0 for a term that is switched off.
    pub sds: Vec<f64>,
}

/// The normal posterior under one prior. It is held for the coefficients divided by their prior
/// standard deviations, whose precision is at least 1 and so can always be factorised.
#[derive(Default)]
pub struct Posterior {
    /// The index and the prior standard deviation of each term that is switched on.
    terms: Vec<(usize, f64)>,
    /// The factor `L` of the precision, and the solution of `L x = b`.
    factor: Cholesky,
    whitened: Vec<f64>,
}

impl Posterior {
    /// `earlier` has the same information. Its factor serves as far as the two priors begin alike.
    fn new(prior: &Prior, earlier: &Self, information: &Matrix, target: &[f64]) -> Self {
        let terms = Vec::from_iter((prior.sds.iter().copied().enumerate()).filter(|t| t.1 > 0.0));
        let shared = (terms.iter().zip(&earlier.terms))
            .take_while(|(a, b)| a == b)
            .count();
        let mut precision = Matrix::zeros(terms.len(), terms.len());
        for (place, &(j, sd)) in terms.iter().enumerate().skip(shared) {
            // The factorisation reads only the upper triangle.
            let (upper, source) = (
                &mut precision.column_mut(place)[..=place],
                information.column(j),
            );
            for (entry, &(k, other)) in upper.iter_mut().zip(&terms) {
                *entry = sd * other * source[k];
            }
            upper[place] += 1.0;
        }
        let factor = earlier.factor.extended(shared, &precision);
        let mut whitened = Vec::from_iter(terms.iter().map(|&(j, sd)| sd * target[j]));
        factor.forward(&mut whitened);
        Self {
            terms,
            factor,
            whitened,
        }
    }

    fn ln_evidence(&self) -> f64 {
        (dot(&self.whitened, &self.whitened) - self.factor.ln_determinant()) / 2.0
    }

    /// The coefficients of `size` terms, from a vector on the scale of `whitened`.
    fn coefficients(&self, mut whitened: Vec<f64>, size: usize) -> Vec<f64> {
        self.factor.backward(&mut whitened);
        let mut coef = vec![0.0; size];
        for (&(j, sd), value) in self.terms.iter().zip(whitened) {
            coef[j] = sd * value;
        }
        coef
    }

    /// A random draw of the coefficients of `size` terms.
    pub fn draw(&self, size: usize, stream: &mut Stream) -> Vec<f64> {
        let noisy = |mean: &f64| mean + stream.sample::<f64, _>(StandardNormal);
        self.coefficients(self.whitened.iter().map(noisy).collect(), size)
    }
}

/// The result of [`average`].
pub struct Average {
    pub coef: Vec<f64>,
    /// Each prior's posterior probability.
    pub weights: Vec<f64>,
    /// The posterior under the last of the priors.
    pub last: Posterior,
}

/// Fits the `terms` from `coef`, which must be the coefficients that the design's logits are at.
pub fn average(
    design: &mut Design,
    terms: &[Term],
    priors: &[Prior],
    mut coef: Vec<f64>,
) -> Result<Average> {
    for _ in 0..MAX_STEPS {
        let (information, target) = design.sums(terms)?;
        let (none, mut posteriors) = (Posterior::default(), Vec::new());
        for prior in priors {
            let earlier = posteriors.last().unwrap_or(&none);
            posteriors.push(Posterior::new(prior, earlier, &information, &target));
        }
        let weights = posterior_probabilities(priors, &posteriors);
        let mut step = Vec::from_iter(coef.iter().map(|value| -value));
        for (posterior, &weight) in posteriors.iter().zip(&weights) {
            let mean = posterior.coefficients(posterior.whitened.clone(), terms.len());
            add_scaled(&mut step, weight, &mean);
        }
        let (share, longest) = design.advance(terms, &step)?;
        add_scaled(&mut coef, share, &step);
        if longest < TOLERANCE && coef.iter().all(|value| value.is_finite()) {
            let last = posteriors.pop().expect("there are priors");
            return Ok(Average {
                coef,
                weights,
                last,
            });
        }
    }
    Err(Error::unfittable(
        "The method averaged did not converge. Use fewer covariates, or another method.",
    ))
}

fn posterior_probabilities(priors: &[Prior], posteriors: &[Posterior]) -> Vec<f64> {
    let logs = Vec::from_iter(posteriors.iter().map(Posterior::ln_evidence));
    let highest = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let weight = |(prior, log): (&Prior, f64)| prior.probability * (log - highest).exp();
    let weights = Vec::from_iter(priors.iter().zip(logs).map(weight));
    let total: f64 = weights.iter().sum();
    weights.iter().map(|weight| weight / total).collect()
}
