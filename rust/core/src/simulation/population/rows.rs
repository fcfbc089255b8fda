//! The population's covariates, arranged so that a linear predictor reads little memory.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::numeric::simd::{LANES, Lanes, load, store, vectorized};
use crate::numeric::sort::argsort;
use crate::numeric::{Linear, Matrix, gather};
use crate::simulation::scenario::Cohort;

const BLOCK: usize = 256;
/// With more two-valued columns than this, a pattern's rows would seldom fill a block.
const PATTERN_COLUMNS: usize = 6;

pub struct Groups {
    pub first_rows: Vec<usize>,
    pub of_row: Vec<usize>,
}

/// The groups of equal rows, if there are at most half as many as there are rows.
pub fn equal_rows(x: &Matrix) -> Option<Groups> {
    let columns = x.columns();
    let mut hashes = vec![0u64; x.rows()];
    for column in &columns {
        for (hash, value) in hashes.iter_mut().zip(*column) {
            let mixed = (*hash ^ value.to_bits()).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            *hash = (mixed ^ mixed >> 32)
                .wrapping_mul(0x9e37_79b9_7f4a_7c15)
                .rotate_left(29);
        }
    }
    let mut of_row = Vec::with_capacity(x.rows());
    let mut first_rows: Vec<usize> = Vec::new();
    let mut slots = vec![u32::MAX; x.rows().next_power_of_two()];
    for (row, &hash) in hashes.iter().enumerate() {
        let mut slot = hash as usize % slots.len();
        while let Some(&first) = first_rows.get(slots[slot] as usize) {
            if hashes[first] == hash && columns.iter().all(|column| column[first] == column[row]) {
                break;
            }
            slot = (slot + 1) % slots.len();
        }
        if slots[slot] == u32::MAX {
            if first_rows.len() >= x.rows() / 2 {
                return None;
            }
            slots[slot] = first_rows.len() as u32;
            first_rows.push(row);
        }
        of_row.push(slots[slot] as usize);
    }
    Some(Groups { first_rows, of_row })
}

/// The rows by arm, then by their pattern in the first few columns of 0 and 1, then by true risk.
/// A fitted risk is near the true one, so a sort by it writes to few places at a time.
pub fn arranged(cohort: &Cohort, z: &[f64]) -> Vec<usize> {
    let (x, mut patterns) = (&cohort.x, z.to_vec());
    let two_valued = |column: &&[f64]| column.iter().all(|&value| (value == 0.0) | (value == 1.0));
    for column in x
        .columns()
        .into_iter()
        .filter(two_valued)
        .take(PATTERN_COLUMNS)
    {
        for (pattern, value) in patterns.iter_mut().zip(column) {
            *pattern = 2.0 * *pattern + value;
        }
    }
    for (pattern, risk) in patterns.iter_mut().zip(&cohort.risk_control) {
        *pattern = 2.0 * *pattern + risk;
    }
    argsort(&patterns)
}

#[derive(Debug)]
pub struct Covariates {
    x: Matrix,
    /// For each block of rows and each column, its value if it has only one there.
    constants: Vec<Option<f64>>,
}

impl Covariates {
    pub fn new(mut x: Matrix, rows: &[usize]) -> Self {
        if rows.len() < x.rows() {
            x = x.select_rows(rows);
        } else {
            // A column at a time, so that the matrix is never held twice.
            for j in 0..x.cols() {
                let column = gather(x.column(j), rows);
                x.column_mut(j).copy_from_slice(&column);
            }
        }
        let mut constants = Vec::new();
        for start in (0..x.rows()).step_by(BLOCK) {
            constants.extend((0..x.cols()).map(|j| {
                let block = &x.column(j)[start..x.rows().min(start + BLOCK)];
                block
                    .iter()
                    .all(|&value| value == block[0])
                    .then_some(block[0])
            }));
        }
        Self { x, constants }
    }

    pub fn x(&self) -> &Matrix {
        &self.x
    }

    /// The same bits as `Linear::predict`, without reading the columns where they are constant.
    pub fn predict(&self, linear: &Linear, out: &mut Vec<f64>) {
        assert_eq!(linear.slopes.len(), self.x.cols());
        out.resize(self.x.rows(), 0.0);
        let whole = out.len() / BLOCK * BLOCK;
        vectorized!(simd => predict_blocks(simd, self, linear, &mut out[..whole]));
        linear.predict_into(&self.x, whole, &mut out[whole..]);
    }
}

#[simd]
fn predict_blocks<S: Simd>(simd: S, covariates: &Covariates, linear: &Linear, out: &mut [f64]) {
    // So many sums stay in registers, while all the columns stream past together.
    const VECTORS: usize = 4;
    const ROWS: usize = VECTORS * LANES;
    let columns = covariates.x.columns();
    for (step, out) in out.as_chunks_mut::<ROWS>().0.iter_mut().enumerate() {
        let constants = &covariates.constants[step * ROWS / BLOCK * columns.len()..];
        let mut sums = [Lanes::splat(simd, linear.intercept); VECTORS];
        for ((column, &slope), constant) in columns.iter().zip(&linear.slopes).zip(constants) {
            if let Some(value) = *constant {
                for sum in &mut sums {
                    *sum = Lanes::splat(simd, value).mul_add(slope, *sum);
                }
            } else {
                let values = column[step * ROWS..][..ROWS].as_chunks::<LANES>().0;
                for (sum, values) in sums.iter_mut().zip(values) {
                    *sum = load(simd, values).mul_add(slope, *sum);
                }
            }
        }
        for (sum, out) in sums.into_iter().zip(out.as_chunks_mut::<LANES>().0) {
            store(sum, out);
        }
    }
}
