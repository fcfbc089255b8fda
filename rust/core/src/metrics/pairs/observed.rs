//! Observed benefit by quarter of a ranking, in linear time.
//!
//! A simulation needs this for every method in every trial, and a full sort would be a large part
//! of its cost. Patients are instead counted in a histogram of the ranking variable, and only those
//! in a bin where two quarters meet are compared. A property test holds the result to that of the
//! sort.

use fearless_simd::{prelude::*, u32x8};
use fearless_simd_macros::simd;

use super::arms::require_rankable;
use crate::Result;
use crate::numeric::simd::vectorized;
use crate::numeric::sort::Quantiser;
use crate::outcome::is_zero_or_one;
use crate::trial::require_both_arms;

const BINS: usize = 256;
/// The histogram has a cell for each arm, bin and outcome (0 or not), numbered in that order of
/// significance.
const CELLS: usize = 2 * BINS * 2;

/// The `observed` benefit of [`super::Arms::quarters`]. For outcomes other than 0 and 1, its last
/// bits depend on the order of the rows.
pub fn observed_by_quarter(benefit: &[f64], y: &[f64], z: &[f64]) -> Result<[f64; 4]> {
    let [one, two, three, all] = observed_through(benefit, y, z, [1, 2, 3, 4])?;
    Ok([one, two - one, three - two, all - three])
}

/// The extreme quartile difference of [`super::Arms::quarters`].
pub fn eqd(benefit: &[f64], y: &[f64], z: &[f64]) -> Result<f64> {
    let [one, three, all] = observed_through(benefit, y, z, [1, 3, 4])?;
    Ok(all - three - one)
}

/// For each entry `k` of `quarters`, the sum of the observed benefits of the lowest `k` quarters.
fn observed_through<const N: usize>(
    benefit: &[f64],
    y: &[f64],
    z: &[f64],
    quarters: [usize; N],
) -> Result<[f64; N]> {
    assert!(benefit.len() == y.len() && benefit.len() == z.len());
    require_rankable(benefit)?;
    let quantiser = Quantiser::new(benefit, BINS.ilog2());
    let mut cells = vec![0; benefit.len()];
    vectorized!(simd => classify(simd, &quantiser, [benefit, y, z], &mut cells));
    let mut counts = [0u32; CELLS];
    for &cell in &cells {
        counts[cell as usize % CELLS] += 1;
    }
    // Outcomes of 0 and 1 are already summed by their counts.
    let mut sums: [f64; 2 * BINS] = std::array::from_fn(|bin| counts[2 * bin + 1].into());
    if !is_zero_or_one(y) {
        sums.fill(0.0);
        for (&cell, y) in cells.iter().zip(y) {
            sums[cell as usize % CELLS / 2] += y;
        }
    }
    let arms = counts.as_chunks::<{ 2 * BINS }>().0;
    let sizes = [0, 1].map(|arm| arms[arm].iter().sum::<u32>() as usize);
    require_both_arms(sizes)?;
    let [control, treated] = [0, 1].map(|arm| {
        let bins = arms[arm].as_chunks::<2>().0;
        let (mut bin, mut patients, mut events) = (0, 0, 0.0);
        let through = quarters.map(|quarters| {
            while let Some(&[others, cases]) = bins.get(bin)
                && 4 * (patients + (others + cases) as usize) <= quarters * sizes[arm]
            {
                events += sums[arm * BINS + bin];
                bin += 1;
                patients += (others + cases) as usize;
            }
            let wanted = (quarters * sizes[arm] - 4 * patients) as f64 / 4.0;
            if wanted == 0.0 {
                return events;
            }
            let rows = vectorized!(simd => rows_in(simd, &cells, (arm * BINS + bin) as u32));
            events + events_among_lowest(wanted, &rows, benefit, y)
        });
        through.map(|events| events * 4.0 / sizes[arm] as f64)
    });
    Ok(std::array::from_fn(|k| control[k] - treated[k]))
}

#[simd]
fn classify<S: Simd>(
    _simd: S,
    quantiser: &Quantiser,
    [benefit, y, z]: [&[f64]; 3],
    cells: &mut [u32],
) {
    for (((cell, &benefit), &y), &z) in cells.iter_mut().zip(benefit).zip(y).zip(z) {
        let bin = u32::from(z != 0.0) * BINS as u32 + quantiser.position(benefit);
        *cell = 2 * bin + u32::from(y != 0.0);
    }
}

/// The rows in one bin of one arm, whatever their outcome.
#[simd]
fn rows_in<S: Simd>(simd: S, cells: &[u32], bin: u32) -> Vec<usize> {
    let mut rows = Vec::with_capacity(64);
    let (whole, rest) = cells.as_chunks::<64>();
    for (word, cells) in whole.iter().enumerate() {
        let mut found = 0;
        for (k, cells) in cells.as_chunks().0.iter().enumerate() {
            let bins = u32x8::load_array_ref(simd, cells) >> 1;
            found |= bins.simd_eq(bin).to_bitmask() << (8 * k);
        }
        while found != 0 {
            rows.push(64 * word + found.trailing_zeros() as usize);
            found &= found - 1;
        }
    }
    rows.extend((cells.len() - rest.len()..cells.len()).filter(|&row| cells[row] >> 1 == bin));
    rows
}

/// The sum of the outcomes of the `wanted` lowest of these rows. Tied patients share their mean.
fn events_among_lowest(wanted: f64, rows: &[usize], benefit: &[f64], y: &[f64]) -> f64 {
    let mut values: Vec<f64> = rows.iter().map(|&row| benefit[row]).collect();
    let edge = *values
        .select_nth_unstable_by(wanted as usize, f64::total_cmp)
        .1;
    let (mut lower, mut lower_events, mut tied, mut tied_events) = (0u32, 0.0, 0u32, 0.0);
    for &row in rows {
        let (is_lower, is_tied) = (benefit[row] < edge, benefit[row] == edge);
        lower += u32::from(is_lower);
        lower_events += f64::from(is_lower) * y[row];
        tied += u32::from(is_tied);
        tied_events += f64::from(is_tied) * y[row];
    }
    lower_events + (wanted - f64::from(lower)) * tied_events / f64::from(tied)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::metrics::pairs::Arms;
    use crate::numeric::Workers;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn agrees_with_the_sorted_quarters(
            patients in vec((-1.0..1.0f64, any::<bool>(), any::<bool>()), 1..400),
            levels in prop_oneof![Just(0.1), Just(3.0), Just(1e9)],
            skew in 1..30i32,
            spread in prop_oneof![Just(0.0), Just(0.5)],
        ) {
            let benefit: Vec<f64> = patients.iter().map(|patient| (patient.0 * levels).round().powi(skew)).collect();
            let (y, z): (Vec<_>, Vec<_>) = patients.iter().map(|patient| (f64::from(patient.1) + spread * (1e3 * patient.0).sin(), f64::from(patient.2))).unzip();
            match (observed_by_quarter(&benefit, &y, &z), Arms::rank(&benefit, &y, &z, &Workers::default()).map(|arms| arms.quarters())) {
                (Ok(found), Ok(wanted)) => {
                    prop_assert!((eqd(&benefit, &y, &z).unwrap() - wanted.eqd()).abs() < 1e-13);
                    prop_assert!(found.iter().zip(wanted.observed).all(|(a, b)| (a - b).abs() < 1e-13));
                }
                (found, wanted) => prop_assert_eq!(found.err(), wanted.err()),
            }
        }
    }
}
