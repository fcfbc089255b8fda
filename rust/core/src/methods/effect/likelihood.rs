//! Effect models by maximum likelihood, with given products or by backward selection.

use std::ops::Range;
use std::rc::Rc;

use super::EffectFit;
use crate::glm::logistic::{self, Fit, Problem};
use crate::numeric::cholesky::{Cholesky, add_scaled, dot};
use crate::numeric::{Matrix, Workers};
use crate::trial::Trial;
use crate::{Error, Result};

/// The intercept and the treatment come first, so that neither is ever dropped as aliased.
const ALWAYS: usize = 2;

/// Effects are numbered: each term's main effect, then each term's product.
pub struct Likelihood<'a> {
    trial: &'a Trial,
    weights: Option<&'a [f64]>,
    /// Products are taken about these. Far from 0, a product would be nearly the treatment itself.
    origins: Vec<f64>,
    products: Matrix,
    full: Option<Rc<Candidate>>,
}

struct Candidate {
    /// Each effect in the model, with its places in the fit.
    effects: Vec<(usize, Range<usize>)>,
    fit: Fit,
}

impl<'a> Likelihood<'a> {
    pub fn new(trial: &'a Trial, weights: Option<&'a [f64]>) -> Self {
        let x = &trial.patients.x;
        let nearest_zero = |column: &[f64]| {
            let nearer = |a: f64, &b: &f64| if b.abs() < a.abs() { b } else { a };
            column.iter().fold(f64::MAX, nearer)
        };
        let origins: Vec<f64> = x.columns().into_iter().map(nearest_zero).collect();
        let mut products = Vec::with_capacity(x.rows() * x.cols());
        for (column, origin) in x.columns().into_iter().zip(&origins) {
            products.extend(column.iter().zip(&trial.z).map(|(x, z)| (x - origin) * z));
        }
        Self {
            trial,
            weights,
            origins,
            products: Matrix::from_column_major(x.rows(), x.cols(), products),
            full: None,
        }
    }

    pub fn with_products(
        &mut self,
        names: Option<&[String]>,
        workers: &Workers,
    ) -> Result<EffectFit> {
        let Some(names) = names else {
            return self.full(workers).map(|full| self.report(&full));
        };
        let terms = &self.trial.terms;
        if let Some(name) = names
            .iter()
            .find(|&name| terms.iter().all(|t| t.name != *name))
        {
            let known: Vec<&str> = terms.iter().take(30).map(|term| &*term.name).collect();
            return Err(Error::input(format!(
                "There is no covariate {name:?} to multiply by the treatment. Choose from: {}.",
                known.join(", ")
            )));
        }
        let named = |&effect: &usize| {
            effect < terms.len() || names.contains(&terms[effect - terms.len()].name)
        };
        let candidate = self.fit((0..2 * terms.len()).filter(named), None, workers)?;
        Ok(self.report(&candidate))
    }

    pub fn backward(&mut self, workers: &Workers) -> Result<EffectFit> {
        let terms = self.trial.terms.len();
        let mut current = self.full(workers)?;
        loop {
            workers.check()?;
            let effects = || current.effects.iter().map(|(effect, _)| *effect);
            let weakest = (current.effects.iter())
                .filter(|(effect, _)| effects().all(|other| other != effect + terms))
                .map(|(effect, places)| (*effect, Wald::new(&current.fit, places.clone())))
                .min_by(|a, b| a.1.gain().total_cmp(&b.1.gain()));
            let Some((weakest, wald)) = weakest.filter(|(_, wald)| wald.gain() < 0.0) else {
                return Ok(self.report(&current));
            };
            let start = wald.without(&current.fit);
            let rest = effects().filter(|&effect| effect != weakest);
            current = Rc::new(self.fit(rest, Some(&start), workers)?);
        }
    }

    fn full(&mut self, workers: &Workers) -> Result<Rc<Candidate>> {
        let full = match self.full.take() {
            Some(full) => full,
            None => Rc::new(self.fit(0..2 * self.trial.terms.len(), None, workers)?),
        };
        Ok(self.full.insert(full).clone())
    }

    /// Whether the effect is a product, and its term's columns.
    fn locate(&self, effect: usize) -> (bool, Range<usize>) {
        let terms = &self.trial.terms;
        (
            effect >= terms.len(),
            terms[effect % terms.len()].columns.clone(),
        )
    }

    fn fit(
        &self,
        effects: impl Iterator<Item = usize>,
        start: Option<&[f64]>,
        workers: &Workers,
    ) -> Result<Candidate> {
        let mut columns = vec![&self.trial.z[..]];
        let effects = effects
            .map(|effect| {
                let (product, term) = self.locate(effect);
                let source = if product {
                    &self.products
                } else {
                    &self.trial.patients.x
                };
                let first = 1 + columns.len();
                columns.extend(term.map(|j| source.column(j)));
                (effect, first..1 + columns.len())
            })
            .collect();
        let problem = Problem {
            weights: self.weights,
            start,
            ..Problem::new(&columns, &self.trial.y)
        };
        let fit = logistic::fit(&problem, workers)?;
        Ok(Candidate { effects, fit })
    }

    fn report(&self, Candidate { effects, fit }: &Candidate) -> EffectFit {
        let (p, terms) = (self.origins.len(), self.trial.terms.len());
        let mut kept = vec![false; 2 * terms];
        let mut targets = vec![0, p + 1];
        // The treatment's coefficient for products of the raw columns, as a contrast of the fit.
        let mut contrast = vec![0.0, 1.0];
        for (effect, places) in effects {
            kept[*effect] = places.clone().any(|place| !fit.dropped.contains(&place));
            let (product, term) = self.locate(*effect);
            for j in term {
                targets.push(if product { p + 2 + j } else { 1 + j });
                contrast.push(if product { -self.origins[j] } else { 0.0 });
            }
        }
        let (mut coef, mut se) = (vec![0.0; 2 * p + ALWAYS], vec![None; 2 * p + ALWAYS]);
        for (place, &target) in targets.iter().enumerate() {
            (coef[target], se[target]) = (fit.coef[place], fit.se(place));
        }
        let contrasted = |values: &[f64]| dot(values, &contrast);
        coef[p + 1] = contrasted(&fit.coef);
        let covariances: Vec<f64> = fit
            .covariance
            .columns()
            .into_iter()
            .map(contrasted)
            .collect();
        se[p + 1] = se[p + 1].map(|_| f64::sqrt(contrasted(&covariances)));
        let mut dropped: Vec<usize> = fit.dropped.iter().map(|&place| targets[place]).collect();
        dropped.sort_unstable();
        EffectFit {
            coef,
            se,
            kept_products: kept.split_off(terms),
            kept_main: kept,
            dropped,
            status: fit.status,
            aic: Some(fit.aic()),
            penalty: None,
        }
    }
}

/// The Wald test that some neighbouring coefficients are all 0.
struct Wald {
    places: Range<usize>,
    /// The coefficients, divided by their covariance.
    scaled: Vec<f64>,
    chi_square: f64,
    degrees: usize,
}

impl Wald {
    fn new(fit: &Fit, places: Range<usize>) -> Self {
        let block = places
            .clone()
            .flat_map(|j| &fit.covariance.column(j)[places.clone()]);
        let covariance =
            Matrix::from_column_major(places.len(), places.len(), block.copied().collect());
        let coef = &fit.coef[places.clone()];
        let scaled = Cholesky::new(&covariance, 1e-15).solve(coef);
        Self {
            chi_square: dot(coef, &scaled),
            degrees: places
                .clone()
                .filter(|place| !fit.dropped.contains(place))
                .count(),
            scaled,
            places,
        }
    }

    /// About how much the coefficients lower the AIC. Wholly aliased ones go first: a copy of a
    /// dropped term would only take its place.
    fn gain(&self) -> f64 {
        match self.degrees {
            0 => f64::NEG_INFINITY,
            degrees => self.chi_square - 2.0 * degrees as f64,
        }
    }

    /// The other coefficients once these are 0, to first order.
    fn without(&self, fit: &Fit) -> Vec<f64> {
        let mut coef = fit.coef.clone();
        for (place, scaled) in self.places.clone().zip(&self.scaled) {
            add_scaled(&mut coef, -scaled, fit.covariance.column(place));
        }
        coef.drain(self.places.clone());
        coef
    }
}
