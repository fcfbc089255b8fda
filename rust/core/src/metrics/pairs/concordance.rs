//! c-for-benefit, in one pass over the ranked pairs.

use super::matching::Pair;

/// The weight of pairs by their observed benefit.
#[derive(Debug, Clone, Copy, Default)]
pub struct Classes {
    pub harmed: f64,
    pub unchanged: f64,
    pub helped: f64,
}

impl Classes {
    /// The share that `concordant` is of all couples of pairs with unequal observed benefit.
    pub fn share(&self, concordant: f64) -> Option<f64> {
        let unequal = self.helped * (self.harmed + self.unchanged) + self.unchanged * self.harmed;
        (unequal > 0.0).then(|| concordant / unequal)
    }
}

#[derive(Debug, Default)]
pub struct Concordance {
    benefit: f64,
    tied: Classes,
    below: Classes,
    concordant: f64,
}

impl Concordance {
    /// Pairs come in rising order of predicted benefit.
    #[inline(always)]
    pub fn add(&mut self, pair: &Pair) {
        if pair.benefit != self.benefit {
            self.close_run();
            self.benefit = pair.benefit;
        }
        self.add_to_run(pair.control, pair.treated, pair.size as i64 as f64);
    }

    /// One pair with these outcomes, whose prediction ties with no other.
    #[inline(always)]
    pub fn add_untied(&mut self, control: f64, treated: f64) {
        self.add_to_run(control, treated, 1.0);
        self.close_run();
    }

    #[inline(always)]
    fn add_to_run(&mut self, a: f64, b: f64, size: f64) {
        self.tied.harmed += size * (b * (1.0 - a));
        self.tied.unchanged += size * (a * b + (1.0 - a) * (1.0 - b));
        self.tied.helped += size * (a * (1.0 - b));
    }

    /// `None` where no two pairs differ in observed benefit.
    pub fn finish(mut self) -> Option<f64> {
        self.close_run();
        self.below.share(self.concordant)
    }

    #[inline(always)]
    fn close_run(&mut self) {
        let tied = std::mem::take(&mut self.tied);
        let harmed = self.below.harmed + 0.5 * tied.harmed;
        let unchanged = self.below.unchanged + 0.5 * tied.unchanged;
        self.concordant += tied.helped * (harmed + unchanged) + tied.unchanged * harmed;
        self.below.harmed += tied.harmed;
        self.below.unchanged += tied.unchanged;
        self.below.helped += tied.helped;
    }
}
