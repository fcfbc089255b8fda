//! Widening resampled curves to allow for the noise in a fitted risk model.
//!
//! Noise in `u` flattens the trend of the relative effect along `u`, as measurement error
//! attenuates any slope. Every resample shares that flattening, so plain percentiles miss a strong
//! trend: with 600 patients, 20 columns and a weak risk model, 95% bands covered 83% in the tails.
//! Each resample's trend is therefore stretched, by a factor that tends to 1 in a large trial.

use crate::methods::{Curve, Predictor, RiskFit};
use crate::numeric::{Linear, spline};
use crate::outcome::Outcome;

/// This floor on the reliability caps the stretch where the risk model has learnt next to nothing.
const LEAST_RELIABILITY: f64 = 0.4;

/// Multiplies by `factor` how far a curve's relative effect departs from its value at `centre`. The
/// relative effect is the difference between the arms' linear predictors, such as a log odds ratio.
#[derive(Debug, Clone, Copy)]
pub(super) struct Stretch {
    centre: f64,
    factor: f64,
}

impl Stretch {
    /// The stretch for a risk model; `None` for a published risk score, which was not fitted here.
    pub fn of(risk: &RiskFit, outcome: &Outcome) -> Option<Self> {
        let slopes = &risk.linear.as_ref()?.slopes;
        let columns = slopes.iter().filter(|&&slope| slope != 0.0).count() as f64;
        // Noise alone adds about 1 to Wald's chi-square for each column, so the rest of it is the
        // share of the variance of `u` that is signal: its reliability.
        let (centre, chi_square) = outcome.centre_and_chi_square(&risk.u, risk.fit.as_ref()?);
        let reliability = (1.0 - columns / chi_square).max(LEAST_RELIABILITY);
        // In the case above, dividing by the reliability covered 97 to 99%, and by its root 94 to
        // 98%.
        let factor = reliability.sqrt().recip();
        Some(Self { centre, factor })
    }

    /// Stretches a smooth curve, giving half of the change to each arm. A constant relative effect,
    /// a stepped curve and an effect model are left as they are.
    pub fn apply(self, predictor: &mut Predictor) {
        let Predictor::RiskBased { curve, .. } = predictor else {
            return;
        };
        let Curve::Smooth {
            knots,
            control,
            treated,
            ..
        } = curve
        else {
            return;
        };
        let half = |(c, t): (&f64, &f64)| (self.factor - 1.0) * (t - c) / 2.0;
        let slopes = Vec::from_iter(control.slopes.iter().zip(&treated.slopes).map(half));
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
            link: Default::default(),
            curve: Curve::Smooth {
                knots: Vec::new(),
                link: Default::default(),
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
