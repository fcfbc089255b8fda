//! Which rows of a cohort a population stores, and in what order.
//!
//! Neither choice changes a metric beyond rounding. Duplicate rows are found with an
//! open-addressing hash table.

use crate::numeric::is_binary;
use crate::numeric::sort::argsort;
use crate::simulation::scenario::Cohort;

/// The most binary columns that rows are grouped by. With more, a group would seldom fill a block
/// of `fast::linear_predictor`.
const PATTERN_COLUMNS: usize = 6;

/// Groups of identical rows.
pub struct Groups {
    /// The first row of each group.
    pub first_rows: Vec<usize>,
    /// The group of each row.
    pub of_row: Vec<usize>,
}

/// Groups the identical rows, or returns `None` if more than half of the rows are distinct. Rows
/// with equal covariates still differ if their true risks do, as when a covariate is hidden.
pub fn duplicates(cohort: &Cohort) -> Option<Groups> {
    let (x, mut columns) = (&cohort.x, cohort.x.columns());
    columns.extend([&cohort.risk_control[..], &cohort.risk_treated]);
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

/// Orders the rows by arm, then by the first few binary covariates, then by true risk. A fitted
/// risk is close to the true one, so a later sort by fitted risk writes to few cache lines at a
/// time.
pub fn storage_order(cohort: &Cohort, z: &[f64]) -> Vec<usize> {
    let (x, mut patterns) = (&cohort.x, z.to_vec());
    let binary = x.columns().into_iter().filter(|column| is_binary(column));
    for column in binary.take(PATTERN_COLUMNS) {
        for (pattern, value) in patterns.iter_mut().zip(column) {
            *pattern = 2.0 * *pattern + value;
        }
    }
    // A risk is below 1, so it breaks ties without mixing two patterns.
    for (pattern, risk) in patterns.iter_mut().zip(&cohort.risk_control) {
        *pattern = 2.0 * *pattern + risk;
    }
    argsort(&patterns)
}
