//! A curve's benefit over a short block of `u`, at a fraction of the cost of its exponentials.
//!
//! Between two knots and over a short way, the curve is a polynomial to within rounding. A block is
//! interpolated where the polynomial's last term shows that, and evaluated in full elsewhere.

use std::f64::consts::PI;
use std::sync::LazyLock;

use fearless_simd::prelude::*;

use crate::numeric::simd::{LANES, Lanes, load, polynomial};

pub const NODES: usize = LANES;
/// The most that the last Chebyshev term may be; the error is the next term, which is far smaller.
const TOLERANCE: f64 = 1e-13;
/// The same as a share of the block's range, so that tiny benefits keep their order too.
const RELATIVE_TOLERANCE: f64 = 1e-9;

struct Interpolation {
    nodes: [f64; NODES],
    /// Each node's Lagrange polynomial, from the highest power down.
    basis: [[f64; NODES]; NODES],
}

static CHEBYSHEV: LazyLock<Interpolation> = LazyLock::new(|| {
    let nodes: [f64; NODES] = std::array::from_fn(|k| -(PI * k as f64 / (NODES - 1) as f64).cos());
    let basis = nodes.map(|node| {
        let mut terms = [0.0; NODES];
        terms[NODES - 1] = 1.0;
        for other in nodes.into_iter().filter(|&other| other != node) {
            terms = std::array::from_fn(|k| {
                (terms.get(k + 1).unwrap_or(&0.0) - other * terms[k]) / (node - other)
            });
        }
        terms
    });
    Interpolation { nodes, basis }
});

/// The range of a block.
#[derive(Debug, Clone, Copy)]
pub struct Span {
    pub centre: f64,
    pub half_width: f64,
}

impl Span {
    pub fn of(sorted: &[f64]) -> Self {
        let (low, high) = (sorted[0], sorted[sorted.len() - 1]);
        Self {
            centre: 0.5 * (low + high),
            half_width: 0.5 * (high - low),
        }
    }

    /// Where the curve is to be evaluated.
    pub fn nodes(&self) -> [f64; NODES] {
        CHEBYSHEV
            .nodes
            .map(|node| self.centre + self.half_width * node)
    }
}

pub struct Polynomial {
    centre: f64,
    /// Of the powers of `u - centre`, from the highest down.
    pub terms: [f64; NODES],
    /// Whether the powers above the fourth are lost in the rounding.
    quartic: bool,
    /// Values of `u` this far apart keep their order whatever the rounding; infinite near a turn.
    pub resolution: f64,
}

impl Polynomial {
    /// `None` where it would not be exact to rounding.
    #[inline(always)]
    pub fn through<S: Simd>(simd: S, at_nodes: &[f64; NODES], span: Span) -> Option<Self> {
        let mut terms = Lanes::splat(simd, 0.0);
        for (value, basis) in at_nodes.iter().zip(&CHEBYSHEV.basis) {
            terms = load(simd, basis).mul_add(value - at_nodes[0], terms);
        }
        let mut terms = terms.to_array();
        let size = |terms: &[f64]| terms.iter().map(|term| term.abs()).sum::<f64>();
        let last_term = terms[0].abs() / f64::from(1 << (NODES - 2));
        let range = (at_nodes[NODES - 1] - at_nodes[0]).abs();
        let rounding = f64::EPSILON * (at_nodes[0].abs() + range);
        let quartic = size(&terms[..NODES - 5]) < (0.2 * TOLERANCE).min(RELATIVE_TOLERANCE * range);
        let least_slope = terms[NODES - 2].abs() - NODES as f64 * size(&terms[..NODES - 2]);
        let resolution = 16.0 * rounding * span.half_width / least_slope.max(0.0);
        terms[NODES - 1] += at_nodes[0];
        let (scale, mut power) = (span.half_width.recip(), 1.0);
        for term in terms.iter_mut().rev() {
            *term *= power;
            power *= scale;
        }
        let exact = last_term < TOLERANCE && last_term.max(rounding) < RELATIVE_TOLERANCE * range;
        (exact && power.is_normal()).then_some(Self {
            centre: span.centre,
            terms,
            quartic,
            resolution,
        })
    }

    /// Odd and even powers apart, which halves the chain of operations that wait for each other.
    #[inline(always)]
    pub fn at<S: Simd>(&self, u: Lanes<S>) -> Lanes<S> {
        let s = u - self.centre;
        if self.quartic {
            return polynomial(s, &self.terms[NODES - 5..]);
        }
        let [mut odd, mut even] = [
            Lanes::splat(u.simd, self.terms[0]),
            Lanes::splat(u.simd, self.terms[1]),
        ];
        for &[next_odd, next_even] in &self.terms.as_chunks().0[1..] {
            (odd, even) = (odd.mul_add(s * s, next_odd), even.mul_add(s * s, next_even));
        }
        odd.mul_add(s, even)
    }
}
