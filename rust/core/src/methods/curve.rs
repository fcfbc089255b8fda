//! Both arms' risks as a function of the baseline linear predictor `u`.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use serde::{Deserialize, Serialize};

use crate::numeric::Linear;
use crate::numeric::simd::{LANES, expit, expit_difference, load, store, vectorized};
use crate::numeric::spline::{self, Spline};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "shape", rename_all = "snake_case")]
pub enum Curve {
    /// Event rates in strata, which the rising `cuts` close on the right.
    Stepped {
        cuts: Vec<f64>,
        control: Vec<f64>,
        treated: Vec<f64>,
    },
    /// Logits on the spline basis of `u`, which is `u` alone where there are no knots.
    Smooth {
        knots: Vec<f64>,
        control: Linear,
        treated: Linear,
    },
}

#[inline]
pub fn stratum(cuts: &[f64], u: f64) -> usize {
    cuts.iter().map(|&cut| usize::from(u > cut)).sum()
}

impl Curve {
    /// Equal values of `u` give equal bits, wherever they stand.
    pub fn benefit(&self, u: &[f64], out: &mut [f64]) {
        match self {
            Self::Stepped {
                cuts,
                control,
                treated,
            } => {
                let levels: Vec<f64> = control.iter().zip(treated).map(|(a, b)| a - b).collect();
                vectorized!(simd => steps(simd, cuts, &levels, u, out));
            }
            Self::Smooth {
                knots,
                control,
                treated,
            } => {
                let arms = [control, treated].map(|arm| Spline::new(knots, arm));
                vectorized!(simd => smooth_benefit(simd, &arms, u, out));
            }
        }
    }

    pub fn risks(&self, u: &[f64], control_out: &mut [f64], treated_out: &mut [f64]) {
        match self {
            Self::Stepped {
                cuts,
                control,
                treated,
            } => {
                for (rates, out) in [(control, control_out), (treated, treated_out)] {
                    vectorized!(simd => steps(simd, cuts, rates, u, out));
                }
            }
            Self::Smooth {
                knots,
                control,
                treated,
            } => {
                for (arm, out) in [(control, control_out), (treated, treated_out)] {
                    vectorized!(simd => smooth_risk(simd, &Spline::new(knots, arm), u, out));
                }
            }
        }
    }

    /// False for a stored curve that was damaged.
    pub fn is_sound(&self) -> bool {
        match self {
            Self::Stepped {
                cuts,
                control,
                treated,
            } => {
                let are_rates = |rates: &[f64]| {
                    rates.len() == cuts.len() + 1 && rates.iter().all(|r| (0.0..=1.0).contains(r))
                };
                cuts.iter().all(|cut| cut.is_finite())
                    && cuts.is_sorted()
                    && are_rates(control)
                    && are_rates(treated)
            }
            Self::Smooth {
                knots,
                control,
                treated,
            } => {
                let columns = spline::columns(knots);
                spline::are_knots(knots) && control.fits(columns) && treated.fits(columns)
            }
        }
    }
}

#[simd]
fn steps<S: Simd>(simd: S, cuts: &[f64], levels: &[f64], u: &[f64], out: &mut [f64]) {
    for (u, out) in u.chunks(LANES).zip(out.chunks_mut(LANES)) {
        let u = load(simd, u);
        let mut level = levels[0].simd_into(simd);
        for (&cut, &above) in cuts.iter().zip(&levels[1..]) {
            level = u.simd_gt(cut).select(above.simd_into(simd), level);
        }
        store(level, out);
    }
}

#[simd]
fn smooth_benefit<S: Simd>(simd: S, [control, treated]: &[Spline; 2], u: &[f64], out: &mut [f64]) {
    for (u, out) in u.chunks(LANES).zip(out.chunks_mut(LANES)) {
        let u = load(simd, u);
        store(expit_difference(control.at(u), treated.at(u)), out);
    }
}

#[simd]
fn smooth_risk<S: Simd>(simd: S, arm: &Spline, u: &[f64], out: &mut [f64]) {
    for (u, out) in u.chunks(LANES).zip(out.chunks_mut(LANES)) {
        store(expit(arm.at(load(simd, u))), out);
    }
}
