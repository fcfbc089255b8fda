//! How well predictions put first those who benefit most: the TOC curve, and its two areas.

use super::{Estimate, Scored, mean, runs};

impl Scored {
    /// The mean score of the top `share` (above 0, up to 1), less that of everyone. A run of ties
    /// that the boundary cuts counts in part.
    pub fn toc(&self, share: f64) -> Estimate {
        let size = self.benefit.len();
        let top = share * size as f64;
        let boundary = self.benefit[(top.ceil() as usize).clamp(1, size) - 1];
        let above = self.benefit.partition_point(|&benefit| benefit > boundary);
        let tied = self.benefit.partition_point(|&benefit| benefit >= boundary) - above;
        let part = (top - above as f64) / tied as f64;
        self.each(|benefit, score| {
            let inside = if benefit == boundary {
                part
            } else {
                f64::from(benefit > boundary)
            };
            (inside / share - 1.0) * (score - self.mean_score)
        })
    }

    /// The mean of TOC(q) over q = 1/n, ..., 1.
    pub fn autoc(&self) -> Estimate {
        self.area(|_| 1.0, |q| -q.ln() - 1.0)
    }

    /// The mean of q·TOC(q).
    pub fn qini(&self) -> Estimate {
        self.area(|q| q, |q| 0.5 - q)
    }

    /// An area is a weighted mean of the scores, and `limit` is the weight at the share `q` as the
    /// trial grows. The standard error is from the influence function, in which a patient also
    /// moves those behind them down the ranking.
    fn area(&self, emphasis: impl Fn(f64) -> f64, limit: impl Fn(f64) -> f64) -> Estimate {
        let size = self.scores.len();
        let share = |patients: usize| patients as f64 / size as f64;
        let overall = mean((0..size).map(|k| emphasis(share(k + 1))));
        let mut weights = vec![0.0; size];
        let mut sum = 0.0;
        for k in (0..size).rev() {
            sum += emphasis(share(k + 1)) / (k + 1) as f64;
            weights[k] = sum - overall;
        }

        let mut influence = vec![0.0; size];
        let (mut value, mut pushed) = (0.0, 0.0);
        for run in runs(&self.benefit).collect::<Vec<_>>().into_iter().rev() {
            let weight = mean(weights[run.clone()].iter().copied());
            let score = mean(self.scores[run.clone()].iter().copied());
            let excess = score - self.mean_score;
            value += weight * excess * share(run.len());
            let at_end = excess * limit(share(run.end));
            for i in run.clone() {
                influence[i] = weight * (self.scores[i] - score) + at_end + pushed;
            }
            if run.start > 0 {
                pushed += at_end - excess * limit(share(run.start));
            }
        }
        Estimate {
            value,
            ..Estimate::mean_of(influence.into_iter())
        }
    }
}
