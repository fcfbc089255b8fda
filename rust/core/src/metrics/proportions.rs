//! Two arms' event rates compared, with intervals that hold for small counts and empty cells.

use statrs::distribution::{ChiSquared, ContinuousCDF};

/// Events among patients, of whom there is at least one.
#[derive(Debug, Clone, Copy)]
pub struct Count {
    pub events: f64,
    pub patients: f64,
}

/// A ratio's estimate is NaN where the counts say nothing of it; its limits are then 0 and infinity.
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
    fn rate(self) -> f64 {
        self.events / self.patients
    }

    /// Wilson's interval. Here and below, `critical` is the normal quantile, 1.96 for 95%.
    pub fn wilson(self, critical: f64) -> Interval {
        let (rate, prior) = (self.rate(), critical * critical);
        let centre = (self.events + prior / 2.0) / (self.patients + prior);
        let half =
            critical * (self.events * (1.0 - rate) + prior / 4.0).sqrt() / (self.patients + prior);
        Interval {
            estimate: rate,
            lower: (centre - half).clamp(0.0, rate),
            upper: (centre + half).clamp(rate, 1.0),
        }
    }

    /// This arm's part of Pearson's chi-square, had its risk been `risk`.
    fn misfit(self, risk: f64) -> f64 {
        // Where all had the event, the risk is 1 but for rounding, which must not count as misfit.
        let risk = risk.min(1.0);
        let variance = (risk * (1.0 - risk)).max(1e-20);
        self.patients * (self.rate() - risk).powi(2) / variance
    }
}

/// Control minus treated, with Newcombe's hybrid score interval.
pub fn risk_difference(control: Count, treated: Count, critical: f64) -> Interval {
    control.wilson(critical).minus(treated.wilson(critical))
}

/// Treated over control, with Koopman's score interval.
pub fn risk_ratio(control: Count, treated: Count, critical: f64) -> Interval {
    let events = control.events + treated.events;
    let patients = control.patients + treated.patients;
    score_interval(treated.rate() / control.rate(), critical, |ratio| {
        let b = ratio * (treated.patients + control.events) + control.patients + treated.events;
        let root = (b * b - 4.0 * patients * ratio * events).max(0.0).sqrt();
        let risk = 2.0 * events / (b + root);
        control.misfit(risk) + treated.misfit(ratio * risk)
    })
}

/// Treated over control, with Cornfield's score interval and no continuity correction.
pub fn odds_ratio(control: Count, treated: Count, critical: f64) -> Interval {
    let events = control.events + treated.events;
    let odds = |arm: Count| arm.events / (arm.patients - arm.events);
    score_interval(odds(treated) / odds(control), critical, |ratio| {
        let a = control.patients * (ratio - 1.0);
        let b = treated.patients * ratio + control.patients - events * (ratio - 1.0);
        let root = (b * b + 4.0 * a * events).max(0.0).sqrt();
        // Each form of the quadratic's root cancels for one sign of `b`.
        let risk = if b > 0.0 {
            2.0 * events / (b + root)
        } else {
            (root - b) / (2.0 * a)
        };
        control.misfit(risk) + treated.misfit(ratio * risk / (1.0 + risk * (ratio - 1.0)))
    })
}

/// The ratios that a score test keeps. `chi_square` is taken at the likeliest risks with that ratio.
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
    Interval {
        estimate,
        lower: if estimate > 0.0 {
            limit(-FARTHEST)
        } else {
            0.0
        },
        upper: if estimate.is_finite() {
            limit(FARTHEST)
        } else {
            f64::INFINITY
        },
    }
}

/// The chance of a chi-square at least as large. None without a degree of freedom.
pub fn chi_square_p(statistic: f64, degrees: f64) -> Option<f64> {
    Some(ChiSquared::new(degrees).ok()?.sf(statistic.max(0.0)))
}
