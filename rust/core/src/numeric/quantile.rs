//! Quantiles that interpolate linearly (R's type 7).

/// Quantiles of values in any order. Frequency weights give those of the repeated values.
pub fn quantiles(values: &[f64], weights: Option<&[f64]>, probabilities: &[f64]) -> Vec<f64> {
    Distribution::new(values, weights).quantiles(probabilities)
}

/// Percentile limits from bootstrap draws, which it reorders. They stand at the ranks `(B + 1)p`
/// (R's type 6): type 7 covers too little when the draws are few.
pub fn percentile_limits(draws: &mut [f64], level: f64) -> [f64; 2] {
    let count = draws.len() as f64;
    [(1.0 - level) / 2.0, (1.0 + level) / 2.0].map(|probability| {
        let rank = ((count + 1.0) * probability - 1.0).clamp(0.0, count - 1.0);
        let (_, &mut below, above) = draws.select_nth_unstable_by(rank as usize, f64::total_cmp);
        let next = above.iter().copied().reduce(f64::min).unwrap_or(below);
        below + (next - below) * rank.fract()
    })
}

/// Finite values dealt into buckets of equal width, so that a quantile sorts one bucket, not all.
#[derive(Debug, Clone)]
pub struct Distribution {
    /// Value and weight, bucket after bucket.
    rows: Vec<(f64, f64)>,
    /// For each bucket and one past the last: its first row, and the weight before it.
    starts: Vec<(usize, f64)>,
}

impl Distribution {
    /// At least one value has a positive weight.
    pub fn new(values: &[f64], weights: Option<&[f64]>) -> Self {
        let buckets = (values.len() / 16).clamp(1, 2048);
        let (mut low, mut high) = (f64::MAX, f64::MIN);
        for &value in values {
            low = if value < low { value } else { low };
            high = if value > high { value } else { high };
        }
        let scale = buckets as f64 / (high - low);
        let bucket_of =
            |value: f64| (((value - low) * scale) as u32).min(buckets as u32 - 1) as u16;
        let homes: Vec<u16> = values.iter().map(|&value| bucket_of(value)).collect();
        let weight = |i: usize| weights.map_or(1.0, |weights| weights[i]);

        let mut starts = vec![(0, 0.0); buckets + 1];
        for (i, &home) in homes.iter().enumerate() {
            let (count, total) = &mut starts[usize::from(home) + 1];
            *count += 1;
            *total += weight(i);
        }
        for k in 0..buckets {
            starts[k + 1] = (starts[k].0 + starts[k + 1].0, starts[k].1 + starts[k + 1].1);
        }
        let mut next: Vec<usize> = starts.iter().map(|start| start.0).collect();
        let mut rows = vec![(0.0, 0.0); values.len()];
        for (i, (&home, &value)) in homes.iter().zip(values).enumerate() {
            let place = &mut next[usize::from(home)];
            rows[*place] = (value, weight(i));
            *place += 1;
        }
        Self { rows, starts }
    }

    pub fn quantiles(&mut self, probabilities: &[f64]) -> Vec<f64> {
        let total = self.starts[self.starts.len() - 1].1;
        let quantile = |&probability| interpolate(total, probability, |rank| self.at(rank));
        probabilities.iter().map(quantile).collect()
    }

    fn at(&mut self, rank: f64) -> f64 {
        let bucket = self.starts.partition_point(|start| start.1 <= rank) - 1;
        let (first, mut through) = self.starts[bucket];
        let rows = &mut self.rows[first..self.starts[bucket + 1].0];
        rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let reached = rows.iter().find(|(_, weight)| {
            through += weight;
            through > rank
        });
        reached.unwrap_or(&rows[rows.len() - 1]).0
    }
}

/// `at` gives the value of a rank, counted from 0.
fn interpolate(count: f64, probability: f64, mut at: impl FnMut(f64) -> f64) -> f64 {
    let position = (count - 1.0) * probability;
    let (below, above) = (at(position.floor()), at(position.ceil()));
    below + (above - below) * position.fract()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn quartiles_are_those_of_r() {
        let values = [15.0, 1.0, 7.0, 3.0, 40.0, 10.0];
        assert_eq!(
            quantiles(&values, None, &[0.25, 0.5, 0.75]),
            [4.0, 8.5, 13.75]
        );
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn weights_equal_repeated_and_fully_sorted_values(
            rows in prop::collection::vec((-30..30i32, 0..4usize), 0..300),
            probability in 0.0..=1.0f64,
        ) {
            let rows = rows.into_iter().chain([(0, 1)]).map(|(v, w)| (f64::from(v).powi(3), w));
            let (values, counts): (Vec<f64>, Vec<usize>) = rows.unzip();
            let weights: Vec<f64> = counts.iter().map(|&count| count as f64).collect();
            let mut repeated: Vec<f64> =
                values.iter().zip(counts).flat_map(|(&value, count)| vec![value; count]).collect();
            repeated.sort_by(f64::total_cmp);
            let probabilities = [0.0, probability, 1.0];
            prop_assert_eq!(
                quantiles(&values, Some(&weights), &probabilities),
                probabilities.map(|p| interpolate(repeated.len() as f64, p, |k| repeated[k as usize]))
            );
        }
    }
}
