//! A linear predictor: an intercept plus a slope times each column of a matrix.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use serde::{Deserialize, Serialize};

use super::Matrix;
use super::simd::{Lanes, vectorized, zip_lanes};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Linear {
    pub intercept: f64,
    pub slopes: Vec<f64>,
}

impl Linear {
    /// Builds it from coefficients with the intercept first.
    pub fn from_coef(coef: &[f64]) -> Self {
        Self {
            intercept: coef[0],
            slopes: coef[1..].to_vec(),
        }
    }

    /// Whether all coefficients are finite, and there is one slope for each of `columns` columns.
    pub fn fits(&self, columns: usize) -> bool {
        self.slopes.len() == columns
            && self.intercept.is_finite()
            && self.slopes.iter().all(|slope| slope.is_finite())
    }

    /// The linear predictor of each row of `x`.
    pub fn predict(&self, x: &Matrix) -> Vec<f64> {
        let mut out = vec![0.0; x.rows()];
        self.predict_into(x, 0, &mut out);
        out
    }

    /// Fills `out` with the linear predictors of the rows from `first` on. Equal rows give equal
    /// bits wherever they stand, so patients with the same covariates stay tied.
    pub fn predict_into(&self, x: &Matrix, first: usize, out: &mut [f64]) {
        assert_eq!(self.slopes.len(), x.cols());
        vectorized!(simd => accumulate(simd, self, x, first, out));
    }
}

#[simd]
fn accumulate<S: Simd>(simd: S, linear: &Linear, x: &Matrix, first: usize, out: &mut [f64]) {
    // A block of sums stays in the first-level cache while the columns stream past.
    const BLOCK: usize = 1024;
    for (block, sums) in out.chunks_mut(BLOCK).enumerate() {
        sums.fill(linear.intercept);
        for (j, &slope) in linear.slopes.iter().enumerate() {
            let slope = Lanes::splat(simd, slope);
            let column = &x.column(j)[first + block * BLOCK..][..sums.len()];
            zip_lanes(
                simd,
                sums,
                column,
                #[inline(always)]
                |sum, value| value.mul_add(slope, sum),
            );
        }
    }
}
