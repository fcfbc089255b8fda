//! Measures of concordance that need predicted risks, each in one pass over the sorted patients.

use super::{Estimate, as_probability, descending, ties};
use crate::numeric::gather;
use crate::outcome::Outcome;

/// The c-statistic: the probability that a patient with the event has a higher `risk` than one
/// without it, with ties counting half. `None` unless two patients had the event and two did not,
/// or where pseudo-outcomes put it outside 0 to 1.
///
/// The standard error is that of DeLong et al. (Biometrics 1988;44:837-845). A pseudo-outcome makes
/// a patient partly of each kind, so the two parts of that patient's influence are added before
/// they are squared. DeLong's separate sums would cover only 87%.
pub fn c_statistic(risk: &[f64], outcome: &Outcome) -> Option<Estimate> {
    let (y, seen) = (outcome.values(), outcome.events().iter().sum::<f64>());
    let events: f64 = y.iter().sum();
    let others = y.len() as f64 - events;
    if seen.min(y.len() as f64 - seen) < 2.0 || events.min(others) <= 1.0 {
        return None;
    }
    let order = descending(risk);
    // A patient's placements are the shares of their comparisons that would be concordant, as one
    // with the event and as one without it.
    let (mut placements, mut concordant) = (Vec::with_capacity(y.len()), 0.0);
    let (mut events_above, mut others_above) = (0.0, 0.0);
    for run in ties(&gather(risk, &order)) {
        let here: f64 = order[run.clone()].iter().map(|&row| y[row]).sum();
        let others_here = run.len() as f64 - here;
        let as_event = 1.0 - (others_above + others_here / 2.0) / others;
        placements.resize(run.end, (as_event, (events_above + here / 2.0) / events));
        concordant += here * as_event;
        events_above += here;
        others_above += others_here;
    }
    let value = concordant / events;
    // DeLong's variances are those of samples, with one degree of freedom fewer.
    let [by_event, by_other] = [events, others].map(|count| (count * (count - 1.0)).sqrt());
    let square = |(&row, (as_event, as_other)): (&usize, (f64, f64))| {
        let (event, other) = (y[row] / by_event, (1.0 - y[row]) / by_other);
        (event * (as_event - value) + other * (as_other - value)).powi(2)
    };
    let se = order.iter().zip(placements).map(square).sum::<f64>().sqrt();
    as_probability(value).map(|value| Estimate { value, se })
}

/// The c-for-benefit to expect if the predicted risks are right, after Hoogland et al.
/// (arXiv:2209.06101). Each patient stands for a pair with their own two risks, and is compared
/// with every other patient. `None` where no two pairs can differ in observed benefit.
pub fn model_based_c(benefit: &[f64], [control, treated]: [&[f64]; 2]) -> Option<f64> {
    // A patient's probabilities of being helped, unchanged and harmed by treatment.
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
    for run in ties(&gather(benefit, &order)) {
        let rows = &mut order[run];
        // Ties are summed in a fixed order. Risks are not negative, so their bits sort as they do.
        rows.sort_unstable_by_key(|&row| (control[row].to_bits(), treated[row].to_bits()));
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
