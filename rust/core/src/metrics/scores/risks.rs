//! Concordance from predicted risks.

use super::{Estimate, descending, runs};
use crate::numeric::gather;

/// The c-statistic of risk for the outcome, with DeLong's standard error. Ties count half. None
/// without two events and two patients who had none.
pub fn c_statistic(risk: &[f64], y: &[f64]) -> Option<Estimate> {
    let events: f64 = y.iter().sum();
    let others = y.len() as f64 - events;
    if events < 2.0 || others < 2.0 {
        return None;
    }
    let order = descending(risk);
    // For events and for the others: the sums of their shares of concordant pairs, and of squares.
    let mut sums = [[0.0; 2]; 2];
    let (mut events_above, mut others_above) = (0.0, 0.0);
    for run in runs(&gather(risk, &order)) {
        let here: f64 = order[run.clone()].iter().map(|&row| y[row]).sum();
        let others_here = run.len() as f64 - here;
        let groups = [
            (here, 1.0 - (others_above + others_here / 2.0) / others),
            (others_here, (events_above + here / 2.0) / events),
        ];
        for ([sum, squares], (count, share)) in sums.iter_mut().zip(groups) {
            *sum += count * share;
            *squares += count * share * share;
        }
        events_above += here;
        others_above += others_here;
    }
    let variance = |[sum, squares]: [f64; 2], count: f64| {
        (squares - sum * sum / count).max(0.0) / (count * (count - 1.0))
    };
    let se = (variance(sums[0], events) + variance(sums[1], others)).sqrt();
    Some(Estimate {
        value: sums[0][0] / events,
        se,
    })
}

/// The c-for-benefit to expect if the risks are right: every patient is a pair of their own two
/// risks, never compared with themselves. None where no two pairs can differ.
pub fn model_based_c(benefit: &[f64], [control, treated]: [&[f64]; 2]) -> Option<f64> {
    // Chances of being helped, unchanged and harmed.
    let chances = |row: usize| {
        let (helped, harmed) = (
            control[row] * (1.0 - treated[row]),
            treated[row] * (1.0 - control[row]),
        );
        [helped, 1.0 - helped - harmed, harmed]
    };
    let exceeds = |a: [f64; 3], b: [f64; 3]| a[0] * (b[1] + b[2]) + a[1] * b[2];
    let add = |a: [f64; 3], b: [f64; 3]| [a[0] + b[0], a[1] + b[1], a[2] + b[2]];

    let mut order = descending(benefit);
    let (mut above, mut concordant, mut comparable) = ([0.0; 3], 0.0, 0.0);
    for run in runs(&gather(benefit, &order)) {
        let rows = &mut order[run];
        rows.sort_unstable_by(|&a, &b| {
            control[a]
                .total_cmp(&control[b])
                .then(treated[a].total_cmp(&treated[b]))
        });
        let (mut here, mut tied) = ([0.0; 3], 0.0);
        for own in rows.iter().map(|&row| chances(row)) {
            tied += exceeds(here, own) + exceeds(own, here);
            here = add(here, own);
        }
        concordant += exceeds(above, here) + tied / 2.0;
        comparable += exceeds(above, here) + exceeds(here, above) + tied;
        above = add(above, here);
    }
    (comparable > 0.0).then(|| concordant / comparable)
}
