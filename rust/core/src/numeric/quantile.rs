//! Quantiles that interpolate linearly (R's type 7).

/// The quantile of values in rising order, of which there is at least one.
pub fn of_sorted(sorted: &[f64], probability: f64) -> f64 {
    interpolate(sorted.len() as f64, probability, |rank| {
        sorted[rank as usize]
    })
}

/// Quantiles of values in any order. Frequency weights give those of the repeated values.
pub fn quantiles(values: &[f64], weights: Option<&[f64]>, probabilities: &[f64]) -> Vec<f64> {
    let mut rows: Vec<_> = (values.iter().enumerate())
        .map(|(i, &value)| (value, weights.map_or(1.0, |weights| weights[i])))
        .collect();
    rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut total = 0.0;
    for (_, weight) in &mut rows {
        total += *weight;
        *weight = total;
    }
    let at = |rank| rows[rows.partition_point(|&(_, through)| through <= rank)].0;
    probabilities
        .iter()
        .map(|&p| interpolate(total, p, at))
        .collect()
}

/// `at` gives the value of a rank, counted from 0.
fn interpolate(count: f64, probability: f64, at: impl Fn(f64) -> f64) -> f64 {
    let position = (count - 1.0) * probability;
    let (below, above) = (at(position.floor()), at(position.ceil()));
    below + (above - below) * position.fract()
}
