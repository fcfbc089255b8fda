//! A well-conditioned basis for a regression's columns, and the detection of aliased columns.
//!
//! Each column is centred and scaled as it is read, without a copy, so a fit does not depend on
//! units or origins. Cross products square the condition number. So a column that is nearly a
//! linear combination of earlier ones is replaced by its residual on them, and the size of that
//! residual alone decides whether the column is aliased. The residual is computed in doubled
//! precision, by the Dot2 algorithm of Ogita, Rump and Oishi (2005, "Accurate sum and dot
//! product").

use std::borrow::Cow;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::newton::Solution;
use super::{Fit, not_converged};
use crate::numeric::cholesky::{Cholesky, add_scaled};
use crate::numeric::gram::{Group, Tile, fill, fill_with};
use crate::numeric::simd::{LANES, Lanes, extremes, inner_product, load, vectorized, zip_lanes};
use crate::numeric::{Matrix, Workers, ranges};
use crate::{Error, Result};

/// If a Cholesky factorisation with this tolerance drops no column, it is accurate to about nine
/// digits.
pub const WELL_CONDITIONED: f64 = 1e-7;
/// A column is aliased if its residual is below this fraction of the spread of the columns that it
/// was computed from.
const ALIASED: f64 = 1e-11;
/// The number of rows in one thread's job. Sums are added job by job, so they do not depend on the
/// number of threads.
pub const CHUNK: usize = 16_384;

struct Column<'a> {
    /// The user's values or their residual, or `None` for the intercept.
    values: Option<Cow<'a, [f64]>>,
    /// The column is `(values - center) * scale`, which lies within ±1.
    center: f64,
    /// The scale is a power of two, so multiplying by it is exact.
    scale: f64,
    /// The size, after scaling, below which a value may be rounding error.
    noise: f64,
    /// The column's index among the user's coefficients.
    index: usize,
    /// This column as a linear combination of the user's columns, up to and including `index`.
    loadings: Vec<f64>,
}

/// Columns that span the same models as the user's.
pub struct Basis<'a> {
    columns: Vec<Column<'a>>,
    rows: usize,
    /// The number of the user's coefficients.
    size: usize,
    /// The rows of each stratum, where the model gives each a constant of its own; else empty.
    strata: Vec<Range<usize>>,
}

impl<'a> Basis<'a> {
    /// Centres and scales `rows` rows of these columns, after an intercept if one is wanted.
    /// Constant columns are left out; `drop_aliased` finds the other aliased ones.
    pub fn new(x: &[&'a [f64]], rows: usize, intercept: bool, workers: &Workers) -> Result<Self> {
        let first = usize::from(intercept);
        let size = first + x.len();
        let mut columns = Vec::with_capacity(size);
        if intercept {
            columns.push(Column {
                values: None,
                center: 0.0,
                scale: 1.0,
                noise: 0.0,
                index: 0,
                loadings: vec![1.0],
            });
        }
        let limits = workers.map(x, |values| range(values))?;
        for (index, (&values, (low, high))) in (first..).zip(x.iter().zip(limits)) {
            assert_eq!(values.len(), rows);
            let center = if intercept { typical(values) } else { 0.0 };
            let spread = (high - center).max(center - low);
            let noise = ALIASED * spread + 4.0 * f64::EPSILON * high.max(-low);
            if spread > noise {
                let scale = scale_for(spread);
                let mut loadings = vec![0.0; index + 1];
                loadings[0] = -center * scale;
                loadings[index] = scale;
                columns.push(Column {
                    values: Some(Cow::Borrowed(values)),
                    center,
                    scale,
                    noise: noise * scale,
                    index,
                    loadings,
                });
            } else if !spread.is_finite() {
                return Err(out_of_range());
            }
        }
        Ok(Self {
            columns,
            rows,
            size,
            strata: Vec::new(),
        })
    }

    /// The basis of a model in which a constant within a stratum has no effect. Each column must
    /// have been through [`center_within`], which returned its `centers`.
    pub fn stratified(
        x: &[&'a [f64]],
        centers: &[Vec<f64>],
        strata: Vec<Range<usize>>,
        workers: &Workers,
    ) -> Result<Self> {
        let rows = strata.last().map_or(0, |last| last.end);
        let mut basis = Self::new(x, rows, false, workers)?;
        for column in &mut basis.columns {
            let (low, high) = range(&centers[column.index])?;
            column.noise += 4.0 * f64::EPSILON * high.max(-low) * column.scale;
        }
        basis.columns.retain(|column| column.noise < 0.5);
        Ok(Self { strata, ..basis })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn cols(&self) -> usize {
        self.columns.len()
    }

    pub fn has_intercept(&self) -> bool {
        (self.columns.first()).is_some_and(|column| column.values.is_none())
    }

    pub fn row(&self, i: usize) -> Vec<f64> {
        let value = |column: &Column| match &column.values {
            Some(values) => (values[i] - column.center) * column.scale,
            None => 1.0,
        };
        self.columns.iter().map(value).collect()
    }

    /// The unscaled values and the centre of each column except the intercept.
    pub fn centered(&self) -> impl Iterator<Item = (&[f64], f64)> {
        (self.columns.iter()).filter_map(|column| Some((column.values.as_deref()?, column.center)))
    }

    /// What multiplies each column once it is centred.
    pub fn scales(&self) -> Vec<f64> {
        self.columns.iter().map(|column| column.scale).collect()
    }

    /// Reads `rows` into the tile, centred and scaled, and returns the number of groups in a
    /// column.
    #[inline(always)]
    pub fn read<S: Simd>(&self, simd: S, rows: Range<usize>, tile: &mut Tile) -> usize {
        let groups = tile.resize(rows.len());
        for (j, column) in self.columns.iter().enumerate() {
            let out = tile.column_mut(j);
            match &column.values {
                Some(values) => {
                    let shift = -column.center * column.scale;
                    fill(simd, out, &values[rows.clone()], column.scale, shift);
                }
                None => fill_with(simd, out, 1.0),
            }
        }
        groups
    }

    /// The ranges of rows that threads take as jobs.
    pub fn chunks(&self) -> impl Iterator<Item = Range<usize>> {
        ranges(0..self.rows, CHUNK)
    }

    /// Each row's linear predictor under these coefficients.
    pub fn predict(&self, coef: &[f64], workers: &Workers) -> Result<Vec<f64>> {
        const BLOCK: usize = 1024;
        #[simd]
        fn run<S: Simd>(simd: S, basis: &Basis, coef: &[f64], first: usize, out: &mut [f64]) {
            // A block of sums stays in the first-level cache while the columns stream past.
            for (block, sums) in out.chunks_mut(BLOCK).enumerate() {
                for (column, &slope) in basis.columns.iter().zip(coef) {
                    let Some(values) = &column.values else {
                        sums.fill(slope);
                        continue;
                    };
                    let (scale, shift) = (column.scale, -column.center * column.scale);
                    let values = &values[first + block * BLOCK..][..sums.len()];
                    zip_lanes(
                        simd,
                        sums,
                        values,
                        #[inline(always)]
                        |sum, value| value.mul_add(scale, shift).mul_add(slope, sum),
                    );
                }
            }
        }
        let mut values = vec![0.0; self.rows];
        if coef.iter().all(|&slope| slope == 0.0) {
            return Ok(values);
        }
        workers.map(values.chunks_mut(CHUNK).enumerate(), |(chunk, out)| {
            vectorized!(simd => run(simd, self, coef, chunk * CHUNK, out));
            Ok(())
        })?;
        Ok(values)
    }

    /// Each column's inner product with `values`, in a basis that is not centred as it is read.
    pub fn inner_products(&self, values: &[f64], workers: &Workers) -> Result<Vec<f64>> {
        workers.map(
            self.centered().zip(self.scales()),
            |((column, _), scale)| {
                Ok(scale * vectorized!(simd => inner_product(simd, column, values)))
            },
        )
    }

    /// Drops the aliased columns, and leaves the others well conditioned under equal weights. Returns
    /// whether any column changed. `cross_products` must give a multiple of `X'X` for a basis.
    pub fn drop_aliased(
        &mut self,
        cross_products: impl Fn(&Self) -> Result<Matrix>,
        workers: &Workers,
    ) -> Result<bool> {
        for round in 0..=2 * self.size {
            let mut coef = vec![0.0; self.cols()];
            let factor = Cholesky::new(&cross_products(self)?, WELL_CONDITIONED);
            if factor.dropped().is_empty() {
                return Ok(round > 0);
            }
            self.orthogonalize(&factor, &mut coef, workers)?;
            self.columns.retain(|column| column.noise < 0.5);
        }
        Err(not_converged())
    }

    /// Replaces each column that `factor` dropped by its residual on the columns kept before it.
    /// `coef` is changed so that it still gives the same linear predictors.
    pub fn orthogonalize(
        &mut self,
        factor: &Cholesky,
        coef: &mut [f64],
        workers: &Workers,
    ) -> Result<()> {
        for &j in factor.dropped() {
            let slopes = factor.regression(j);
            let multipliers: Vec<_> = slopes.iter().map(|slope| -slope).chain([1.0]).collect();
            workers.check()?;
            let mut values = vectorized!(simd => compensated_sum(simd, self, &multipliers));
            center_within(&mut values, &self.strata);
            let (low, high) = range(&values).map_err(|_| not_converged())?;
            let mut loadings = vec![0.0; self.columns[j].index + 1];
            let mut noise = 0.0;
            for (column, multiplier) in self.nonzero_terms(&multipliers) {
                add_scaled(&mut loadings, multiplier, &column.loadings);
                noise += multiplier.abs() * column.noise;
            }
            let scale = scale_for(high.max(-low).max(noise));
            loadings.iter_mut().for_each(|loading| *loading *= scale);
            let slope = coef[j];
            add_scaled(coef, slope, &slopes);
            coef[j] = slope / scale;
            self.columns[j] = Column {
                values: Some(Cow::Owned(values)),
                center: 0.0,
                scale,
                noise: noise * scale,
                index: self.columns[j].index,
                loadings,
            };
        }
        Ok(())
    }

    /// The columns whose multiplier is not 0, each with its multiplier.
    fn nonzero_terms(&self, multipliers: &[f64]) -> impl Iterator<Item = (&Column<'a>, f64)> {
        let terms = self.columns.iter().zip(multipliers.iter().copied());
        terms.filter(|&(_, multiplier)| multiplier != 0.0)
    }

    /// Converts the user's coefficients to this basis. Those of dropped columns are ignored.
    pub fn to_basis(&self, user: &[f64]) -> Vec<f64> {
        let mut rest = user.to_vec();
        let mut coef = vec![0.0; self.cols()];
        for (slope, column) in coef.iter_mut().zip(&self.columns).rev() {
            *slope = rest[column.index] / column.loadings[column.index];
            add_scaled(&mut rest, -*slope, &column.loadings);
        }
        coef
    }

    /// Converts coefficients of this basis to the user's columns.
    fn to_user(&self, coef: &[f64]) -> Vec<f64> {
        let mut user = vec![0.0; self.size];
        for (column, &slope) in self.columns.iter().zip(coef) {
            add_scaled(&mut user, slope, &column.loadings);
        }
        user
    }

    /// Converts a solution and its covariance to the user's columns.
    pub fn to_fit(&self, solution: &Solution) -> Result<Fit> {
        // The covariance is built as a sum of outer products, so no variance can round to below
        // zero.
        let mut covariance = Matrix::zeros(self.size, self.size);
        for (j, column) in self.columns.iter().enumerate() {
            let root = &self.to_user(solution.information.inverse_row(j))[..=column.index];
            for k in (0..root.len()).filter(|&k| root[k] != 0.0) {
                add_scaled(covariance.column_mut(k), root[k], root);
            }
        }
        let mut dropped: Vec<_> = (0..self.size).collect();
        for column in self.columns.iter().rev() {
            dropped.remove(column.index);
            if !covariance.column(column.index)[column.index].is_normal() {
                return Err(out_of_range());
            }
        }
        Ok(Fit {
            coef: self.to_user(&solution.coef),
            covariance,
            dropped,
            deviance: solution.deviance,
            status: solution.status,
        })
    }
}

/// The median of five of the values. Unlike the mean, it ignores an outlier and keeps an
/// indicator's values exact.
fn typical(values: &[f64]) -> f64 {
    let mut sample = [0, 1, 2, 3, 4].map(|fifth| values[fifth * values.len() / 5]);
    sample.sort_unstable_by(f64::total_cmp);
    sample[2]
}

/// Subtracts a typical value in each stratum, and returns those values.
pub fn center_within(values: &mut [f64], strata: &[Range<usize>]) -> Vec<f64> {
    let center = |rows: &Range<usize>| {
        let center = typical(&values[rows.clone()]);
        vectorized!(_simd => (values[rows.clone()].iter_mut()).for_each(|value| *value -= center));
        center
    };
    strata.iter().map(center).collect()
}

/// Each row's linear combination of the first columns. Nearly all of it cancels, so the rounding
/// error of each product and each sum is carried along and added at the end.
#[simd]
fn compensated_sum<S: Simd>(simd: S, basis: &Basis, multipliers: &[f64]) -> Vec<f64> {
    let mut totals = vec![[Group::ZERO; 2]; basis.rows.div_ceil(LANES)];
    for (column, multiplier) in basis.nonzero_terms(multipliers) {
        for (group, [total, error]) in totals.iter_mut().enumerate() {
            let values = match &column.values {
                Some(values) => {
                    (load(simd, &values[group * LANES..]) - column.center) * column.scale
                }
                None => Lanes::splat(simd, 1.0),
            };
            let (before, product) = (total.get(simd), values * multiplier);
            let sum = before + product;
            let added = sum - before;
            let lost = (before - (sum - added)) + (product - added);
            error.set(error.get(simd) + lost + values.mul_sub_precise(multiplier, product));
            total.set(sum);
        }
    }
    let rows = totals
        .iter()
        .flat_map(|[total, error]| total.0.iter().zip(&error.0));
    rows.take(basis.rows)
        .map(|(total, error)| total + error)
        .collect()
}

/// The power of two that takes `spread` to at least a half and below 1.
fn scale_for(spread: f64) -> f64 {
    const EXPONENT: u64 = f64::INFINITY.to_bits();
    0.5 / f64::from_bits(spread.max(f64::MIN_POSITIVE).to_bits() & EXPONENT)
}

fn out_of_range() -> Error {
    Error::input(
        "a covariate's values are too large or too small to compute with; change its unit so \
         that they lie between 1e-100 and 1e100",
    )
}

/// The least and the greatest of at least one value. It is an error if their sum is not finite.
fn range(values: &[f64]) -> Result<(f64, f64)> {
    let (low, high, total) = vectorized!(simd => extremes(simd, values));
    (total.is_finite().then_some((low, high))).ok_or_else(out_of_range)
}
