//! The c-for-benefit (van Klaveren et al., J Clin Epidemiol 2018;94:59-68), in one pass over the
//! ranked pairs.
//!
//! Take any two pairs that differ in observed benefit. The c-for-benefit is the probability that
//! the one with more observed benefit also has more predicted benefit, with ties counting half.
//! Observed benefit has only three classes, so running totals of each class replace the comparison
//! of all couples. A pair with outcomes `a` (control) and `b` (treated) is helped with weight
//! `a(1 - b)`, harmed with weight `b(1 - a)`, and otherwise unchanged; `a` and `b` need not be 0 or
//! 1.

use super::matching::Pair;
use crate::metrics::as_probability;

/// The total weights of the pairs that were harmed, unchanged and helped.
type Classes = [f64; 3];

/// Divides `concordant` by the number of couples of pairs that differ in observed benefit.
pub fn concordant_share(concordant: f64, [harmed, unchanged, helped]: Classes) -> Option<f64> {
    let unequal = helped * (harmed + unchanged) + unchanged * harmed;
    as_probability((unequal > 0.0).then(|| concordant / unequal)?)
}

/// Accumulates the c-for-benefit.
#[derive(Debug, Default)]
pub struct Concordance {
    /// The prediction of the current run of tied pairs.
    benefit: f64,
    /// The pairs in the current run.
    tied: Classes,
    /// The pairs in all earlier runs.
    below: Classes,
    concordant: f64,
}

impl Concordance {
    /// Adds the next pair. Pairs must come in rising order of predicted benefit.
    #[inline(always)]
    pub fn add(&mut self, pair: &Pair) {
        if pair.benefit != self.benefit {
            self.close_run();
            self.benefit = pair.benefit;
        }
        self.add_to_run(pair.control, pair.treated, pair.size as i64 as f64);
    }

    /// Adds one pair with these outcomes, whose prediction ties with no other pair's.
    #[inline(always)]
    pub fn add_untied(&mut self, control: f64, treated: f64) {
        self.add_to_run(control, treated, 1.0);
        self.close_run();
    }

    #[inline(always)]
    fn add_to_run(&mut self, a: f64, b: f64, size: f64) {
        let [harmed, unchanged, helped] = &mut self.tied;
        *harmed += size * (b * (1.0 - a));
        *unchanged += size * (a * b + (1.0 - a) * (1.0 - b));
        *helped += size * (a * (1.0 - b));
    }

    /// The c-for-benefit; `None` where no two pairs differ in observed benefit, or where
    /// pseudo-outcomes put it outside 0 to 1.
    pub fn finish(mut self) -> Option<f64> {
        self.close_run();
        concordant_share(self.concordant, self.below)
    }

    #[inline(always)]
    fn close_run(&mut self) {
        let ([harmed, unchanged, helped], below) = (std::mem::take(&mut self.tied), self.below);
        // A pair outranks every pair below it, and half of those that it ties with.
        let (over_harmed, over_unchanged) = (below[0] + 0.5 * harmed, below[1] + 0.5 * unchanged);
        self.concordant += helped * (over_harmed + over_unchanged) + unchanged * over_harmed;
        self.below = [below[0] + harmed, below[1] + unchanged, below[2] + helped];
    }
}
