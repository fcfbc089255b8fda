//! Widening resampled curves for the noise in a fitted risk model.
//!
//! That noise flattens the trend of the odds ratio along `u`, and every resample shares the
//! flattening, so plain percentiles miss a strong trend: with 600 patients, 20 columns and a weak
//! risk model, 95% bands covered 83% in the tails. In a large trial the stretch is nothing.

use crate::methods::{Curve, Predictor, RiskFit};
use crate::numeric::simd::expit_in_place;
use crate::numeric::{Linear, spline};

/// Caps the stretch where the risk model has learnt next to nothing.
const LEAST_RELIABILITY: f64 = 0.4;

/// Multiplies a curve's departure from the log odds ratio that it has at `centre`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Stretch {
    centre: f64,
    factor: f64,
}

impl Stretch {
    /// None for a published score, which has no noise from this trial.
    pub fn of(risk: &RiskFit) -> Option<Self> {
        let slopes = &risk.linear.as_ref()?.slopes;
        let columns = slopes.iter().filter(|&&slope| slope != 0.0).count() as f64;
        let mut information = risk.u.clone();
        expit_in_place(&mut information);
        information.iter_mut().for_each(|risk| *risk *= 1.0 - *risk);
        let sum = |of: &dyn Fn(f64) -> f64| -> f64 {
            risk.u
                .iter()
                .zip(&information)
                .map(|(&u, weight)| weight * of(u))
                .sum()
        };
        let centre = sum(&|u| u) / sum(&|_| 1.0);
        // Of Wald's chi-square for the slopes, noise is expected to give one for each column.
        let chi_square = sum(&|u| (u - centre).powi(2));
        let reliability = (1.0 - columns / chi_square).max(LEAST_RELIABILITY);
        // The full inverse covered 97 to 99% in the case above, and its root 94 to 98%.
        let factor = reliability.sqrt().recip();
        Some(Self { centre, factor })
    }

    /// Each arm's logit takes half of the change. A constant odds ratio stays as it is.
    pub fn apply(self, predictor: &mut Predictor) {
        let Predictor::RiskBased {
            curve:
                Curve::Smooth {
                    knots,
                    control,
                    treated,
                },
            ..
        } = predictor
        else {
            return;
        };
        let half = |(c, t): (&f64, &f64)| (self.factor - 1.0) * (t - c) / 2.0;
        let slopes = control
            .slopes
            .iter()
            .zip(&treated.slopes)
            .map(half)
            .collect();
        let change = Linear {
            intercept: 0.0,
            slopes,
        };
        let at_centre = change.predict(&spline::basis(&[self.centre], knots))[0];
        for (arm, sign) in [(control, -1.0), (treated, 1.0)] {
            arm.intercept -= sign * at_centre;
            for (slope, change) in arm.slopes.iter_mut().zip(&change.slopes) {
                *slope += sign * change;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_trend_of_the_log_odds_ratio_grows() {
        let line = |control: [f64; 2], treated: [f64; 2]| Predictor::RiskBased {
            risk: None,
            curve: Curve::Smooth {
                knots: Vec::new(),
                control: Linear::from_coef(&control),
                treated: Linear::from_coef(&treated),
            },
        };
        // The log odds ratio is -1 - u/2, so 0 at the centre; stretched, it is -2 - u.
        let mut predictor = line([0.0, 1.0], [-1.0, 0.5]);
        Stretch {
            centre: -2.0,
            factor: 2.0,
        }
        .apply(&mut predictor);
        assert_eq!(predictor, line([0.5, 1.25], [-1.5, 0.25]));
    }
}
