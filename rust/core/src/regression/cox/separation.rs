//! Detects a partial likelihood that has no maximum.
//!
//! There is none if some direction puts each event at or above everyone in its risk set. That is
//! separation of the differences between those rows, and the logistic search finds it. Risk sets
//! are nested, so one difference for each row implies all the others.

use super::RiskSets;
use crate::Result;
use crate::numeric::Workers;
use crate::regression::basis::Basis;
use crate::regression::logistic;

/// Whether the likelihood has no maximum. The columns must be linearly independent.
pub fn is_separated(basis: &Basis, sets: &RiskSets, workers: &Workers) -> Result<bool> {
    // Each pair is a row that must not be lower, and the row that it is compared with.
    let mut pairs = Vec::with_capacity(basis.rows());
    for stratum in &sets.strata {
        let mut latest_event = None;
        for row in stratum.rows.clone().rev() {
            pairs.extend(latest_event.map(|event| (event, row)));
            if sets.events[row] > 0.0 {
                latest_event = Some(row);
            }
        }
    }
    pairs.extend(sets.last_events_of_competing());
    // Tied events are in each other's risk sets, which is a row with both outcomes.
    let is_tied = |&(a, b): &(usize, usize)| sets.run_of[a] == sets.run_of[b];
    let y = Vec::from_iter(
        pairs
            .iter()
            .map(|pair| [1.0, 0.5][usize::from(is_tied(pair))]),
    );
    let differences = Vec::from_iter(
        (basis.centered()).map(|(x, _)| Vec::from_iter(pairs.iter().map(|&(a, b)| x[a] - x[b]))),
    );
    let columns = Vec::from_iter(differences.iter().map(Vec::as_slice));
    logistic::is_separated(&Basis::new(&columns, y.len(), false, workers)?, &y, workers)
}
