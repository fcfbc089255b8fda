//! The penalised minimum of a quadratic by coordinate descent on the rows, for columns too many to
//! keep their cross products.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::newton::Point;
use super::panel::{Panel, dot};
use super::penalty::Penalty;
use crate::Result;
use crate::numeric::Workers;
use crate::numeric::simd::{Lanes, vectorized};

/// The share of the whole step that a descent may leave undone.
pub const INEXACTNESS: f64 = 0.02;
const MOST_SWEEPS: usize = 2000;

/// A coefficient in play. Its column is centred, so that the intercept needs no sweeps.
struct Coordinate {
    j: usize,
    mean: f64,
    curvature: f64,
    gradient: f64,
}

struct Descent<'a> {
    x: &'a Panel,
    variances: &'a [f64],
    penalty: &'a Penalty,
    coordinates: Vec<Coordinate>,
    /// How far each row's expected events have moved.
    moved: Vec<f64>,
}

/// Sets `minimum` near that of the quadratic which touches at `anchor` and has the rows' `variances`.
/// Returns whether the sweeps converged.
pub fn minimize(
    x: &Panel,
    variances: &[f64],
    penalty: &Penalty,
    anchor: &Point,
    minimum: &mut Point,
    workers: &Workers,
) -> Result<bool> {
    let descent = Descent {
        x,
        variances,
        penalty,
        coordinates: Vec::new(),
        moved: vec![0.0; x.rows()],
    };
    vectorized!(simd => run(simd, descent, anchor, minimum, workers))
}

#[simd]
fn run<S: Simd>(
    simd: S,
    mut descent: Descent,
    anchor: &Point,
    minimum: &mut Point,
    workers: &Workers,
) -> Result<bool> {
    let (x, variances) = (descent.x, descent.variances);
    let total = dot(simd, x.column(0), variances);
    let curvature = total + descent.penalty.ridge[0];
    let centred_step =
        -(anchor.gradient[0] + descent.penalty.ridge[0] * anchor.coef[0]) / curvature;
    minimum.clone_from(anchor);
    let mut in_play = vec![false; x.cols()];
    let mut converged = None;
    loop {
        let before = descent.coordinates.len();
        for (j, in_play) in in_play.iter_mut().enumerate().skip(1) {
            if !*in_play
                && (anchor.coef[j] != 0.0 || descent.penalty.admits(j, minimum.gradient[j]))
            {
                *in_play = true;
                let (sum, squares) = weighted_moments(simd, x.column(j), variances);
                descent.coordinates.push(Coordinate {
                    j,
                    mean: sum / curvature,
                    curvature: (squares - sum * sum / curvature).max(0.0),
                    gradient: anchor.gradient[j] + sum * centred_step,
                });
            }
        }
        if let Some(converged) = converged.filter(|_| descent.coordinates.len() == before) {
            return Ok(converged);
        }
        converged = Some(descent.converge(simd, &anchor.coef, &mut minimum.coef, workers)?);
        let shifts = descent
            .coordinates
            .iter()
            .map(|c| c.mean * (minimum.coef[c.j] - anchor.coef[c.j]));
        minimum.coef[0] = anchor.coef[0] + centred_step - shifts.sum::<f64>();
        let moved: Vec<f64> = descent
            .moved
            .iter()
            .zip(variances)
            .map(|(moved, v)| moved + v * centred_step)
            .collect();
        minimum.gradient.copy_from_slice(&anchor.gradient);
        x.add_dots(simd, 0..x.rows(), &moved, &mut minimum.gradient);
    }
}

impl Descent<'_> {
    #[inline(always)]
    fn converge<S: Simd>(
        &mut self,
        simd: S,
        start: &[f64],
        coef: &mut [f64],
        workers: &Workers,
    ) -> Result<bool> {
        let mut previous = 0.0;
        for _ in 0..MOST_SWEEPS {
            workers.check()?;
            let change = self.sweep(simd, coef);
            let whole: f64 = self
                .coordinates
                .iter()
                .map(|c| (coef[c.j] - start[c.j]).powi(2))
                .sum();
            // Changes fall about geometrically, which tells how much is still to come.
            if change < 1e-14 || change * change <= INEXACTNESS * whole.sqrt() * (previous - change)
            {
                return Ok(true);
            }
            previous = change;
        }
        Ok(false)
    }

    /// Returns the length of the change.
    #[inline(always)]
    fn sweep<S: Simd>(&mut self, simd: S, coef: &mut [f64]) -> f64 {
        let mut squares = 0.0;
        for &Coordinate {
            j,
            mean,
            curvature,
            gradient,
        } in &self.coordinates
        {
            let column = self.x.column(j);
            let pull = curvature * coef[j] - gradient - dot(simd, column, &self.moved);
            if coef[j] == 0.0 && !self.penalty.admits(j, pull) {
                continue;
            }
            let value = (pull.abs() - self.penalty.lasso[j]).max(0.0).copysign(pull)
                / (curvature + self.penalty.ridge[j]);
            let step = value - std::mem::replace(&mut coef[j], value);
            squares += step * step;
            let rows = column
                .as_chunks()
                .0
                .iter()
                .zip(self.variances.as_chunks().0);
            for (moved, (value, variance)) in self.moved.as_chunks_mut().0.iter_mut().zip(rows) {
                let logit = Lanes::load_array_ref(simd, value).mul_add(step, -step * mean);
                logit
                    .mul_add(
                        Lanes::load_array_ref(simd, variance),
                        Lanes::load_array_ref(simd, moved),
                    )
                    .store_array(moved);
            }
        }
        squares.sqrt()
    }
}

/// The weighted sums of the values and of their squares.
#[inline(always)]
fn weighted_moments<S: Simd>(simd: S, values: &[f64], weights: &[f64]) -> (f64, f64) {
    let [mut sum, mut squares] = [Lanes::splat(simd, 0.0); 2];
    for (value, weight) in values.as_chunks().0.iter().zip(weights.as_chunks().0) {
        let value = Lanes::load_array_ref(simd, value);
        let weighted = value * Lanes::load_array_ref(simd, weight);
        sum += weighted;
        squares = weighted.mul_add(value, squares);
    }
    (sum.reduce_sum(), squares.reduce_sum())
}
