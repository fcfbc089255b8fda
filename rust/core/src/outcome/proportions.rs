//! Observed risks, and confidence intervals for their difference, ratio and odds ratio.
//!
//! All are score intervals, which keep their coverage with small counts and empty cells: Wilson's
//! for one risk, Newcombe's for a difference (Stat Med 1998;17:873-890), Koopman's for a risk ratio
//! (Biometrics 1984;40:513-517) and Cornfield's for an odds ratio. Throughout, `critical` is the
//! normal quantile of the level: 1.96 for 95%.

use statrs::distribution::{ChiSquared, ContinuousCDF};

/// A risk within this of 0 or 1 is that number but for rounding.
const CERTAIN: f64 = 1e-12;

/// An observed risk, as the binomial count that has its value and its variance. The two numbers
/// need not be whole.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Count {
    pub events: f64,
    pub patients: f64,
}

/// An estimate with its confidence limits. Where the counts say nothing about a ratio, its estimate
/// is NaN and its limits are 0 and infinity.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Interval {
    pub estimate: f64,
    pub lower: f64,
    pub upper: f64,
}

impl Interval {
    /// The difference of two independent estimates, by the method of variance estimates recovery.
    pub fn minus(self, other: Self) -> Self {
        let estimate = self.estimate - other.estimate;
        Self {
            estimate,
            lower: estimate - (self.estimate - self.lower).hypot(other.upper - other.estimate),
            upper: estimate + (self.upper - self.estimate).hypot(other.estimate - other.lower),
        }
    }
}

impl Count {
    /// The count of an estimated `risk` that has this `variance`. A risk of 0 or 1 has no variance
    /// to go by, and counts the `complete` patients, whose outcome is known.
    pub fn with_variance(risk: f64, variance: f64, complete: f64) -> Self {
        let (risk, patients) = match risk * (1.0 - risk) {
            binomial if binomial > CERTAIN && variance > 0.0 => (risk, binomial / variance),
            _ => (risk.clamp(0.0, 1.0), complete.max(1.0)),
        };
        let events = risk * patients;
        Self { events, patients }
    }

    /// The share with the event. There must be at least one patient.
    pub fn risk(self) -> f64 {
        self.events / self.patients
    }

    /// The sampling variance of [`Self::risk`].
    pub fn variance(self) -> f64 {
        self.risk() * (1.0 - self.risk()) / self.patients
    }

    /// Wilson's score interval for the risk.
    pub fn wilson(self, critical: f64) -> Interval {
        let (rate, prior) = (self.risk(), critical * critical);
        let centre = (self.events + prior / 2.0) / (self.patients + prior);
        let half =
            critical * (self.events * (1.0 - rate) + prior / 4.0).sqrt() / (self.patients + prior);
        Interval {
            estimate: rate,
            lower: (centre - half).clamp(0.0, rate),
            upper: (centre + half).clamp(rate, 1.0),
        }
    }

    /// This arm's part of Pearson's chi-square, for the hypothesis that its true risk is `risk`.
    fn chi_square(self, risk: f64) -> f64 {
        // Where everyone had the event, rounding can put `risk` just above 1.
        let risk = risk.min(1.0);
        let variance = (risk * (1.0 - risk)).max(1e-20);
        self.patients * (self.risk() - risk).powi(2) / variance
    }
}

/// The control arm's risk minus the treated arm's, with Newcombe's hybrid score interval.
pub fn risk_difference(control: Count, treated: Count, critical: f64) -> Interval {
    control.wilson(critical).minus(treated.wilson(critical))
}

/// The treated arm's risk over the control arm's, with Koopman's score interval.
pub fn risk_ratio(control: Count, treated: Count, critical: f64) -> Interval {
    let events = control.events + treated.events;
    let patients = control.patients + treated.patients;
    score_interval(treated.risk() / control.risk(), critical, |ratio| {
        let b = ratio * (treated.patients + control.events) + control.patients + treated.events;
        let root = (b * b - 4.0 * patients * ratio * events).max(0.0).sqrt();
        let risk = 2.0 * events / (b + root);
        control.chi_square(risk) + treated.chi_square(ratio * risk)
    })
}

/// The treated arm's odds over the control arm's, with Cornfield's score interval. There is no
/// continuity correction.
pub fn odds_ratio(control: Count, treated: Count, critical: f64) -> Interval {
    let events = control.events + treated.events;
    let odds = |arm: Count| arm.events / (arm.patients - arm.events);
    score_interval(odds(treated) / odds(control), critical, |ratio| {
        let a = control.patients * (ratio - 1.0);
        let b = treated.patients * ratio + control.patients - events * (ratio - 1.0);
        let root = (b * b + 4.0 * a * events).max(0.0).sqrt();
        // Each formula for the root loses digits to cancellation for one sign of `b`.
        let risk = if b > 0.0 {
            2.0 * events / (b + root)
        } else {
            (root - b) / (2.0 * a)
        };
        control.chi_square(risk) + treated.chi_square(ratio * risk / (1.0 + risk * (ratio - 1.0)))
    })
}

/// The ratios that a score test does not reject, found by bisection on the log scale.
/// `chi_square(ratio)` is the statistic at the maximum-likelihood risks that have that ratio.
fn score_interval(estimate: f64, critical: f64, chi_square: impl Fn(f64) -> f64) -> Interval {
    // No trial has enough patients to put a finite limit beyond e^50.
    const FARTHEST: f64 = 50.0;
    let limit = |mut rejected: f64| {
        let mut kept = estimate.ln().clamp(-FARTHEST, FARTHEST);
        for _ in 0..60 {
            let middle = f64::midpoint(kept, rejected);
            if chi_square(middle.exp()) > critical * critical {
                rejected = middle;
            } else {
                kept = middle;
            }
        }
        kept.exp()
    };
    // An estimate of 0 or infinity is its own limit on that side, and NaN has no finite limit.
    let lower = (estimate > 0.0).then(|| limit(-FARTHEST));
    let upper = estimate.is_finite().then(|| limit(FARTHEST));
    Interval {
        estimate,
        lower: lower.unwrap_or(0.0),
        upper: upper.unwrap_or(f64::INFINITY),
    }
}

/// The upper tail probability of the chi-square distribution; `None` without a degree of freedom.
pub fn chi_square_p(statistic: f64, degrees: f64) -> Option<f64> {
    Some(ChiSquared::new(degrees).ok()?.sf(statistic.max(0.0)))
}
