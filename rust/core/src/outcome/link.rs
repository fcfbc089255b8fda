//! The link function, which turns a model's linear predictor into a risk.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use serde::{Deserialize, Serialize};

use crate::numeric::simd::{
    LANES, Lanes, expit, expit_difference, inverse_cloglog, load, store, vectorized,
};

/// The scale on which a model is linear.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Link {
    /// The log odds of the event.
    #[default]
    Logit,
    /// The complementary log-log, `ln(-ln(1 - risk))`: the log of the cumulative hazard.
    Cloglog,
}

impl Link {
    /// Whether a saved model may leave the link out: one that names no link has the default.
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// The risk at each of these linear predictors.
    pub fn risks(self, mut linear: Vec<f64>) -> Vec<f64> {
        #[simd]
        fn run<S: Simd>(simd: S, link: Link, values: &mut [f64]) {
            for chunk in values.chunks_mut(LANES) {
                store(link.risk(load(simd, chunk)), chunk);
            }
        }
        vectorized!(simd => run(simd, self, &mut linear));
        linear
    }

    /// The linear predictor that gives this risk. It is infinite for a risk of 0 or 1.
    pub fn linear_predictor(self, risk: f64) -> f64 {
        match self {
            Self::Logit => (risk / (1.0 - risk)).ln(),
            Self::Cloglog => (-(-risk).ln_1p()).ln(),
        }
    }

    /// The risks at one SIMD vector of linear predictors.
    #[inline(always)]
    pub fn risk<S: Simd>(self, linear: Lanes<S>) -> Lanes<S> {
        match self {
            Self::Logit => expit(linear),
            Self::Cloglog => inverse_cloglog(linear),
        }
    }

    /// `risk(control) - risk(treated)`, which is exactly 0 where the two are equal.
    #[inline(always)]
    pub fn risk_difference<S: Simd>(self, control: Lanes<S>, treated: Lanes<S>) -> Lanes<S> {
        match self {
            Self::Logit => expit_difference(control, treated),
            Self::Cloglog => inverse_cloglog(control) - inverse_cloglog(treated),
        }
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::Level;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(4000))]

        #[test]
        fn cloglog_matches_the_standard_library(u in prop_oneof![-700.0..700.0f64, -6.0..4.0f64]) {
            let plain = |u: f64| -(-u.exp()).exp_m1();
            for level in [Level::new(), Level::baseline()] {
                let [risk, difference, none] = fearless_simd::dispatch!(level, simd => {
                    let (link, u) = (Link::Cloglog, Lanes::splat(simd, u));
                    [link.risk(u)[0], link.risk_difference(u, u * 0.5)[0], link.risk_difference(u, u)[0]]
                });
                prop_assert!((risk / plain(u) - 1.0).abs() < 1e-15);
                prop_assert!((difference - plain(u) + plain(u / 2.0)).abs() < 1e-15);
                prop_assert_eq!(none, 0.0);
            }
        }

        #[test]
        fn the_linear_predictor_inverts_the_risk(u in -600.0..2.0f64) {
            for link in [Link::Logit, Link::Cloglog] {
                prop_assert!((link.linear_predictor(link.risks(vec![u])[0]) - u).abs() < 1e-12);
            }
        }
    }

    #[test]
    fn extreme_log_hazards_give_risks_of_0_and_1() {
        let low = Link::Cloglog.risks(vec![f64::NEG_INFINITY, -1e300, -800.0]);
        assert!(low.iter().all(|risk| (0.0..1e-300).contains(risk)));
        let high = Link::Cloglog.risks(vec![4.0, 800.0, 1e300, f64::INFINITY]);
        assert_eq!(high, [1.0; 4]);
    }
}
