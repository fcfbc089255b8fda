//! `averaged`: a Bayesian average of eight logistic models around a constant odds ratio.
//!
//! The method is htekit's own, and is unpublished. With standardised covariates `x`, and `t` the
//! treatment less its mean:
//!
//! 1. A ridge risk model, `a + d·t + β·x`, is averaged over the size of its penalty. It gives the
//!    risk score `u = β·x`, and `c`, a spline term of `u`.
//! 2. That model is fitted again with three departures, each of which may be on or off: a trend
//!    `t·u`, a bend `t·c` and `c`, and the products `t·x`.

mod design;
mod newton;
mod predictor;

pub use self::predictor::AveragedPredictor;

use self::design::{Coding, Design, Term};
use self::newton::{Average, Prior, average};
use crate::methods::{Model, Predictor, Sample};
use crate::numeric::cholesky::{add_scaled, dot};
use crate::numeric::random::Stream;
use crate::numeric::{Linear, spline};
use crate::outcome::Link;
use crate::{Error, Result};

/// The prior standard deviation of the intercept and of the average log odds ratio.
const VAGUE: f64 = 10.0;
/// The prior standard deviation of `u` is one of so many values, in geometric steps over this range.
const SPREADS: (usize, [f64; 2]) = (11, [0.1, 3.2]);
/// Each departure's prior probability, and its prior standard deviation when it is on.
const TREND: (f64, f64) = (0.5, 0.3);
const BEND: (f64, f64) = (0.5, 0.2);
const PRODUCTS: (f64, f64) = (0.1, 0.3);

/// The spline term `c = scale * (cubic term of u - level - slope * u)`. Without knots, it is 0.
#[derive(Default)]
struct Bend {
    knots: Vec<f64>,
    level: f64,
    slope: f64,
    scale: f64,
}

impl Bend {
    /// The term that is orthogonal to a line in `u` and as widely spread as `u`, with each patient's
    /// value of it. Patients count by their `weights` times the variance of their outcomes.
    fn of(u: &[f64], intercept: f64, weights: &[f64]) -> (Self, Vec<f64>) {
        let none = || (Self::default(), vec![0.0; u.len()]);
        let knots = spline::knots(u, Some(weights), 3);
        if knots.is_empty() || knots.windows(2).any(|pair| pair[1] - pair[0] < 1e-8) {
            return none();
        }
        let risks = Link::Logit.risks(u.iter().map(|u| intercept + u).collect());
        let weights = Vec::from_iter(risks.iter().zip(weights).map(|(r, w)| w * r * (1.0 - r)));
        let total: f64 = weights.iter().sum();
        let centred = |values: &[f64]| {
            let mean = dot(values, &weights) / total;
            (
                mean,
                Vec::from_iter(values.iter().map(|value| value - mean)),
            )
        };
        let product = |a: &[f64], b: &[f64]| {
            let rows = a.iter().zip(b).zip(&weights);
            rows.map(|((a, b), weight)| a * b * weight).sum::<f64>()
        };
        let (mean_term, mut term) = centred(spline::basis(u, &knots).column(1));
        let (mean_u, line) = centred(u);
        let (spread, before) = (product(&line, &line), product(&term, &term));
        let slope = product(&line, &term) / spread;
        add_scaled(&mut term, -slope, &line);
        let left = product(&term, &term);
        // If `u` has only two values, any function of it is a line, and only rounding error is left.
        if left <= 1e-12 * before {
            return none();
        }
        let (level, scale) = (mean_term - slope * mean_u, (spread / left).sqrt());
        term.iter_mut().for_each(|value| *value *= scale);
        let bend = Self {
            knots,
            level,
            slope,
            scale,
        };
        (bend, term)
    }
}

/// `averaged` as fitted to a sample.
pub struct Averaged {
    coding: Coding,
    /// The coefficients of `u` on the constant and the standardised covariates.
    score: Vec<f64>,
    bend: Bend,
    terms: Vec<Term>,
    average: Average,
}

impl Averaged {
    /// The sample must have both arms, and patients with and without the event.
    pub(in crate::methods) fn new(sample: Sample) -> Result<Self> {
        if sample.trial.outcome().link() != Link::Logit {
            return Err(Error::input(
                "The method averaged is for binary outcomes, and this one is a time to event. \
                 Choose another method, such as linear(shrink=true).",
            ));
        }
        let p = sample.trial.patients().x.cols();
        let term = |times_treatment| {
            move |column| Term {
                column,
                times_treatment,
            }
        };
        let (plain, product) = (term(false), term(true));
        let main_sds = |spread: f64| [vec![VAGUE; 2], vec![spread / (p as f64).sqrt(); p]].concat();

        let (mut design, start) = Design::new(sample)?;
        let mut terms = vec![plain(0), product(0)];
        terms.extend((1..=p).map(plain));
        let (count, [least, most]) = SPREADS;
        let spread = |k| least * (most / least).powf(k as f64 / (count - 1) as f64);
        let priors = Vec::from_iter((0..count).map(|k| Prior {
            probability: 1.0,
            sds: main_sds(spread(k)),
        }));
        let start = [vec![start], vec![0.0; p + 1]].concat();
        let first = average(&mut design, &terms, &priors, start)?;

        let score = [&[0.0], &first.coef[2..]].concat();
        let u = design.combine(&score);
        let (bend, c) = Bend::of(&u, first.coef[0], &design.weights());
        design.add_column(&u);
        design.add_column(&c);
        terms.extend((1..=p + 2).map(product).chain([plain(p + 2)]));
        let squares = Vec::from_iter((0..count).map(|k| spread(k).powi(2)));
        let main = main_sds(dot(&first.weights, &squares).sqrt());
        let priors = departures(&main, sample.trial.sparse_columns());
        let start = [first.coef, vec![0.0; p + 3]].concat();
        Ok(Self {
            average: average(&mut design, &terms, &priors, start)?,
            coding: design.coding,
            score,
            bend,
            terms,
        })
    }

    pub(in crate::methods) fn model(&self) -> Model {
        let predictor = self.predictor(&self.average.coef);
        let coefficients = predictor.coefficients();
        Model::plain(Predictor::Averaged(predictor), coefficients)
    }

    /// A draw from the posterior with every departure on, for intervals. Those of the averaged
    /// posterior, or of a bootstrap, cover too little when a true departure is not detected.
    pub fn draw(&self, stream: &mut Stream) -> Predictor {
        let coef = self.average.last.draw(self.terms.len(), stream);
        Predictor::Averaged(self.predictor(&coef))
    }

    fn predictor(&self, coef: &[f64]) -> AveragedPredictor {
        let (bend, size) = (&self.bend, self.score.len());
        let [(control, in_control), (treated, in_treated)] = [0, 1].map(|arm| {
            let mut linear = self.coding.in_arm(arm, &self.terms, coef, size + 2);
            let (of_u, of_cubic) = (linear[size], linear[size + 1] * bend.scale);
            add_scaled(&mut linear, of_u - of_cubic * bend.slope, &self.score);
            linear[0] -= of_cubic * bend.level;
            (self.in_original_units(&linear[..size]), of_cubic)
        });
        AveragedPredictor {
            risk: self.in_original_units(&self.score),
            knots: bend.knots.clone(),
            arms: [control, treated],
            bends: [in_control, in_treated],
        }
    }

    fn in_original_units(&self, coef: &[f64]) -> Linear {
        let mut linear = Linear::from_coef(coef);
        for (slope, (mean, scale)) in linear.slopes.iter_mut().zip(&self.coding.scales) {
            *slope *= scale;
            linear.intercept -= *slope * mean;
        }
        linear
    }
}

/// The eight priors of stage two, of which the last has every departure on. `main` holds the
/// standard deviations of stage one's terms. A sparse column has no product, as in any effect model.
fn departures(main: &[f64], sparse: &[usize]) -> Vec<Prior> {
    let p = main.len() - 2;
    let off_and_on = |(probability, sd): (f64, f64)| [(1.0 - probability, 0.0), (probability, sd)];
    let mut priors = Vec::new();
    // Neighbours differ only in their last terms, and so share most of their factorisation.
    for (first, products) in off_and_on(PRODUCTS) {
        let mut products = vec![products / (p as f64).sqrt(); p];
        sparse.iter().for_each(|&column| products[column] = 0.0);
        for (second, trend) in off_and_on(TREND) {
            for (third, bend) in off_and_on(BEND) {
                priors.push(Prior {
                    probability: first * second * third,
                    sds: [main, &products, &[trend, bend, bend / 2.0]].concat(),
                });
            }
        }
    }
    priors
}
