//! A log-likelihood with its derivatives, summed over tiles of rows.

use fearless_simd::prelude::*;

use crate::numeric::Matrix;
use crate::numeric::cholesky::add_scaled;
use crate::numeric::gram::{Group, Tile, mirror};
use crate::numeric::simd::Lanes;

/// A log-likelihood and its derivatives at some coefficients.
pub struct Likelihood {
    /// Minus twice the log-likelihood.
    pub deviance: f64,
    /// The gradient of the log-likelihood.
    pub gradient: Vec<f64>,
    /// The information matrix: minus the Hessian of the log-likelihood.
    pub information: Matrix,
}

impl Likelihood {
    pub fn zero(size: usize) -> Self {
        Self {
            deviance: 0.0,
            gradient: vec![0.0; size],
            information: Matrix::zeros(size, size),
        }
    }

    /// Adds a tile's rows to the gradient, and to the upper triangle of the information. The tile
    /// is left multiplied by `root_weights`.
    #[inline(always)]
    pub fn add_tile<S: Simd>(
        &mut self,
        simd: S,
        tile: &mut Tile,
        residuals: &[Group],
        root_weights: &[Group],
    ) {
        for (j, gradient) in self.gradient.iter_mut().enumerate() {
            *gradient += gradient_and_weigh(simd, tile.column_mut(j), residuals, root_weights);
        }
        tile.add_products(simd, &mut self.information);
    }

    /// The sum of one or more parts, of whose information only the upper triangle is filled.
    pub fn sum(parts: Vec<Self>) -> Self {
        let total = parts.into_iter().reduce(|mut total, part| {
            total.deviance += part.deviance;
            add_scaled(&mut total.gradient, 1.0, &part.gradient);
            total.information.add_scaled(1.0, &part.information);
            total
        });
        let mut total = total.expect("a basis has rows");
        mirror(&mut total.information);
        total
    }
}

/// Returns the column's entry in the gradient, which is its inner product with the residuals. Also
/// multiplies the column by `root_weights`, ready for the cross products.
#[inline(always)]
fn gradient_and_weigh<S: Simd>(
    simd: S,
    column: &mut [Group],
    residuals: &[Group],
    root_weights: &[Group],
) -> f64 {
    let mut sums = [Lanes::splat(simd, 0.0); 2];
    let factors = (residuals.as_chunks::<2>().0.iter()).zip(root_weights.as_chunks::<2>().0);
    for (pair, (residuals, root_weights)) in column.as_chunks_mut::<2>().0.iter_mut().zip(factors) {
        for k in 0..2 {
            let values = pair[k].get(simd);
            sums[k] = values.mul_add(residuals[k].get(simd), sums[k]);
            pair[k].set(values * root_weights[k].get(simd));
        }
    }
    (sums[0] + sums[1]).reduce_sum()
}
