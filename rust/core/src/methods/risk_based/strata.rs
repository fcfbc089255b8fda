//! Strata of equal size, each with both arms.

use crate::methods::stratum;
use crate::numeric::quantile::Distribution;

/// Patients and events in the control and the treated arm.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Counts {
    pub patients: [f64; 2],
    pub events: [f64; 2],
}

impl Counts {
    pub fn rate(&self, arm: usize) -> f64 {
        self.events[arm] / self.patients[arm]
    }

    fn lacks_an_arm(&self) -> bool {
        self.patients.contains(&0.0)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Strata {
    /// Each closes a stratum on the right; see `methods::stratum`.
    pub cuts: Vec<f64>,
    pub counts: Vec<Counts>,
}

impl Strata {
    /// Up to `count` strata of `u`, which `distribution` holds. A stratum that lacks an arm joins
    /// the next lower, and the lowest the next higher; so equal cuts merge too.
    pub fn new(
        distribution: &mut Distribution,
        count: usize,
        [u, y, z]: [&[f64]; 3],
        weights: Option<&[f64]>,
    ) -> Self {
        let places: Vec<f64> = (1..count).map(|k| k as f64 / count as f64).collect();
        let mut strata = Self {
            cuts: distribution.quantiles(&places),
            counts: vec![Counts::default(); count],
        };
        for (i, ((&u, &y), &z)) in u.iter().zip(y).zip(z).enumerate() {
            let (weight, arm) = (
                weights.map_or(1.0, |weights| weights[i]),
                usize::from(z != 0.0),
            );
            let counts = &mut strata.counts[stratum(&strata.cuts, u)];
            counts.patients[arm] += weight;
            counts.events[arm] += weight * y;
        }
        for upper in (1..count).rev() {
            if strata.counts[upper].lacks_an_arm() {
                strata.join_with_next(upper - 1);
            }
        }
        if strata.counts[0].lacks_an_arm() && !strata.cuts.is_empty() {
            strata.join_with_next(0);
        }
        strata
    }

    fn join_with_next(&mut self, lower: usize) {
        self.cuts.remove(lower);
        let upper = self.counts.remove(lower + 1);
        for arm in 0..2 {
            self.counts[lower].patients[arm] += upper.patients[arm];
            self.counts[lower].events[arm] += upper.events[arm];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quarters(u: &[f64], z: &[f64]) -> Strata {
        Strata::new(&mut Distribution::new(u, None), 4, [u, z, z], None)
    }

    #[test]
    fn a_stratum_without_an_arm_joins_its_neighbour() {
        let u = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0];
        let third_lacks = quarters(&u, &[0.0, 1.0, 0.0, 1.0, 1.0, 1.0, 0.0, 1.0]);
        assert_eq!(third_lacks.cuts, [2.75, 6.25]);
        assert_eq!(third_lacks.counts[1].patients, [1.0, 3.0]);
        let lowest_lacks = quarters(&u, &[0.0, 0.0, 0.0, 1.0, 0.0, 1.0, 0.0, 1.0]);
        assert_eq!(lowest_lacks.cuts, [4.5, 6.25]);
    }

    #[test]
    fn equal_cuts_merge() {
        let z = [0.0, 1.0].repeat(4);
        assert!(quarters(&[3.0; 8], &z).cuts.is_empty());
        let mostly_tied = quarters(&[0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 4.0, 4.0], &z);
        assert_eq!(mostly_tied.counts.len(), 2);
        assert_eq!(mostly_tied.counts[0].patients, [3.0, 3.0]);
    }
}
