//! Solves for the intercept and the slope that give a population an event rate and a c-statistic.
//!
//! Both are one-dimensional root searches, by the Illinois variant of regula falsi (Dowell and
//! Jarratt 1971, "A modified regula falsi method for computing the root of an equation"). They use
//! true risks as expected outcomes, so there is no sampling noise.

use crate::outcome::Link;
use crate::{Error, Result};

/// The largest standard deviation of the linear predictor that is tried. Nearly every risk is
/// then 0 or 1.
const MAX_SD: f64 = 64.0;

fn risks(link: Link, linear: &[f64], scale: f64, shift: f64) -> Vec<f64> {
    link.risks(linear.iter().map(|value| scale * value + shift).collect())
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The mean risk of patients with these linear predictors.
pub fn event_rate(link: Link, linear: &[f64]) -> f64 {
    mean(&risks(link, linear, 1.0, 0.0))
}

/// What to add to every linear predictor for a mean risk of `rate`.
pub fn shift_for_rate(link: Link, linear: &[f64], rate: f64) -> f64 {
    shift_when_scaled(link, linear, 1.0, rate)
}

fn shift_when_scaled(link: Link, linear: &[f64], scale: f64, rate: f64) -> f64 {
    let [lowest, highest] =
        [f64::min, f64::max].map(|pick| linear.iter().copied().reduce(pick).unwrap_or(0.0));
    let target = link.linear_predictor(rate);
    // On the scale of the link the mean risk is nearly a straight line in the shift.
    root(target - scale * highest, target - scale * lowest, |shift| {
        link.linear_predictor(mean(&risks(link, linear, scale, shift)).min(1.0 - f64::EPSILON))
            - target
    })
}

/// The chance that a patient with the event has a higher risk than one without, ties counting half.
pub fn auc(link: Link, linear: &[f64]) -> f64 {
    let mut risks = risks(link, linear, 1.0, 0.0);
    risks.sort_unstable_by(f64::total_cmp);
    c_statistic(&risks)
}

/// The c-statistic of sorted risks. Each patient counts as an event with the weight of their risk,
/// and as a non-event with the rest.
fn c_statistic(rising_risks: &[f64]) -> f64 {
    let (mut events, mut non_events, mut concordant) = (0.0, 0.0, 0.0);
    for tied in rising_risks.chunk_by(|a, b| a == b) {
        let (count, risk) = (tied.len() as f64, tied[0]);
        concordant += count * risk * (non_events + count * (1.0 - risk) / 2.0);
        events += count * risk;
        non_events += count * (1.0 - risk);
    }
    concordant / (events * non_events)
}

/// The factor for a linear predictor that gives it the c-statistic `auc` when the intercept is
/// set for the event rate `rate`.
pub fn scale_for_auc(link: Link, predictor: &[f64], rate: f64, auc: f64) -> Result<f64> {
    let center = mean(predictor);
    let mut sorted: Vec<_> = predictor.iter().map(|value| value - center).collect();
    sorted.sort_unstable_by(f64::total_cmp);
    if sorted.first() == sorted.last() {
        return Err(Error::input(format!(
            "auc is {auc}, but every patient has the same risk; at least one covariate must \
             vary and have a coef other than 0."
        )));
    }
    let sd = mean(&sorted.iter().map(|v| v * v).collect::<Vec<_>>()).sqrt();
    let auc_at = |scaled_sd: f64| {
        let scale = scaled_sd / sd;
        let shift = shift_when_scaled(link, &sorted, scale, rate);
        c_statistic(&risks(link, &sorted, scale, shift))
    };
    let (mut low, mut high) = (0.0, 1.0);
    while auc_at(high) < auc {
        if high >= MAX_SD {
            return Err(Error::input(format!(
                "auc is {auc}, but these covariates reach no more than {:.3} at an event rate of \
                 {rate}; lower it, or add covariates.",
                (auc_at(high) * 1e3).floor() / 1e3
            )));
        }
        (low, high) = (high, 2.0 * high);
    }
    Ok(root(low, high, |scaled_sd| auc_at(scaled_sd) - auc) / sd)
}

/// The root of a rising function between `low` and `high`, by regula falsi. When the same end moves
/// twice in a row, the value at the other end is halved (the Illinois rule).
fn root(low: f64, high: f64, function: impl Fn(f64) -> f64) -> f64 {
    let mut ends = [(low, function(low)), (high, function(high))];
    let (mut guess, mut moved) = (low, None);
    for _ in 0..200 {
        let [(low, below), (high, above)] = ends;
        if below >= 0.0 || above <= 0.0 {
            return if below >= 0.0 { low } else { high };
        }
        guess = low + (high - low) * below / (below - above);
        let value = function(guess);
        if value.abs() < 1e-11 {
            break;
        }
        let side = usize::from(value > 0.0);
        ends[side] = (guess, value);
        if moved.replace(side) == Some(side) {
            ends[1 - side].1 /= 2.0;
        }
    }
    guess
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(100))]

        #[test]
        fn targets_are_met_by_a_count_of_all_pairs(
            steps in prop::collection::vec(-20..20i32, 40..80),
            origin in -1e4..1e4f64,
            rate in 0.01..0.99f64,
            auc in 0.51..0.9f64,
            link in prop_oneof![Just(Link::Logit), Just(Link::Cloglog)],
        ) {
            let predictor: Vec<_> = steps.iter().map(|&step| origin + f64::from(step)).collect();
            let scale = scale_for_auc(link, &predictor, rate, auc).unwrap();
            let linear: Vec<_> = predictor.iter().map(|value| scale * value).collect();
            let shift = shift_for_rate(link, &linear, rate);
            let risk = |u: f64| match link {
                Link::Logit => 1.0 / (1.0 + (-u).exp()),
                Link::Cloglog => 1.0 - (-u.exp()).exp(),
            };
            let risks: Vec<_> = linear.iter().map(|u| risk(u + shift)).collect();
            let (mut pairs, mut concordant) = (0.0, 0.0);
            for (case, case_step) in risks.iter().zip(&steps) {
                for (other, other_step) in risks.iter().zip(&steps) {
                    let weight = case * (1.0 - other);
                    pairs += weight;
                    concordant += weight * f64::from((case_step - other_step).signum() + 1) / 2.0;
                }
            }
            prop_assert!((mean(&risks) - rate).abs() < 1e-9);
            prop_assert!((concordant / pairs - auc).abs() < 1e-9);
        }
    }
}
