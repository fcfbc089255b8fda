//! A curve's benefit at sorted values of `u`, for a fraction of the cost of two exponentials each.
//!
//! Over a short block between two knots the curve is a polynomial to within rounding. The block is
//! interpolated where the polynomial's last term shows that, and evaluated in full elsewhere.

use std::f64::consts::PI;
use std::ops::Range;
use std::sync::LazyLock;

use fearless_simd::{prelude::*, u64x8};
use fearless_simd_macros::simd;

use super::pieces::{Piece, Pieces};
use crate::methods::Curve;
use crate::numeric::simd::{LANES, Lanes, load, polynomial, store, vectorized};

const NODES: usize = LANES;
/// The most that the last Chebyshev term may be; the error is the next term, which is far smaller.
const TOLERANCE: f64 = 1e-13;
/// The same as a share of the block's range, so that tiny benefits keep their order too.
const RELATIVE_TOLERANCE: f64 = 1e-9;
/// A logistic curve of ordinary slope meets the tolerance over this much of `u`.
const WIDTH: f64 = 0.08;
const FEWEST_ROWS: usize = 64;
const MOST_ROWS: usize = 1024;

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

#[derive(Debug, Default)]
pub struct Evaluator {
    blocks: Vec<Range<usize>>,
    nodes: Vec<f64>,
    at_nodes: Vec<f64>,
    pieces: Pieces,
}

impl Evaluator {
    /// Fills `benefit`, and returns the sum of squared errors against `truth`. Equal values of `u`
    /// get equal benefits, except that `TAGGED` copies the outcomes' tags from `truth`.
    pub fn run<const TAGGED: bool>(
        &mut self,
        curve: &Curve,
        u: &[f64],
        truth: &[f64],
        benefit: &mut Vec<f64>,
    ) -> f64 {
        self.plan(curve, u);
        benefit.resize(u.len(), 0.0);
        self.pieces.clear();
        let mut squares = 0.0;
        for (rows, at_nodes) in self.blocks.iter().zip(self.at_nodes.as_chunks().0) {
            let (u, truth, out) = (
                &u[rows.clone()],
                &truth[rows.clone()],
                &mut benefit[rows.clone()],
            );
            squares +=
                vectorized!(simd => block::<_, TAGGED>(simd, curve, at_nodes, u, truth, out));
            self.pieces.extend(out);
        }
        squares
    }

    /// The monotone pieces of the last benefits; `None` where they are too many to merge.
    pub fn pieces(&self) -> Option<&[Piece]> {
        self.pieces.few()
    }

    /// Cuts `u` into blocks that cross no knot and split no ties, and evaluates their nodes.
    fn plan(&mut self, curve: &Curve, u: &[f64]) {
        let (Curve::Smooth { knots: breaks, .. } | Curve::Stepped { cuts: breaks, .. }) = curve;
        self.blocks.clear();
        self.nodes.clear();
        let mut start = 0;
        for limit in breaks.iter().chain([&f64::INFINITY]) {
            let stop = u.partition_point(|u| u <= limit);
            while start < stop {
                let near = |&other: &f64| other <= u[start] + WIDTH;
                let mut end = stop.min(start + MOST_ROWS);
                if !near(&u[end - 1]) {
                    end = stop.min(
                        start
                            + u[start..end].partition_point(near).max(FEWEST_ROWS) / LANES * LANES,
                    );
                }
                while end < stop && u[end] == u[end - 1] {
                    end += 1;
                }
                let (centre, half_width) = span(&u[start..end]);
                self.nodes
                    .extend(CHEBYSHEV.nodes.map(|node| centre + half_width * node));
                self.blocks.push(start..end);
                start = end;
            }
        }
        self.at_nodes.resize(self.nodes.len(), 0.0);
        curve.benefit(&self.nodes, &mut self.at_nodes);
    }
}

fn span(sorted: &[f64]) -> (f64, f64) {
    let (low, high) = (sorted[0], sorted[sorted.len() - 1]);
    (0.5 * (low + high), 0.5 * (high - low))
}

/// The polynomial through a block's nodes, in `u - centre` and from the highest power down.
struct Polynomial {
    centre: f64,
    terms: [f64; NODES],
    /// Whether the powers above the fourth are lost in the rounding.
    quartic: bool,
}

impl Polynomial {
    /// `None` where it would not be exact to rounding.
    #[inline(always)]
    fn through<S: Simd>(simd: S, at_nodes: &[f64; NODES], u: &[f64]) -> Option<Self> {
        let mut terms = Lanes::splat(simd, 0.0);
        for (value, basis) in at_nodes.iter().zip(&CHEBYSHEV.basis) {
            terms = load(simd, basis).mul_add(value - at_nodes[0], terms);
        }
        let mut terms = terms.to_array();
        let last_term = terms[0].abs() / f64::from(1 << (NODES - 2));
        let noise = last_term.max(f64::EPSILON * at_nodes[0].abs());
        let range = (at_nodes[NODES - 1] - at_nodes[0]).abs();
        let beyond: f64 = terms[..NODES - 5].iter().map(|term| term.abs()).sum();
        let quartic = beyond < (0.1 * TOLERANCE).min(RELATIVE_TOLERANCE * range);
        terms[NODES - 1] += at_nodes[0];
        let (centre, half_width) = span(u);
        let (scale, mut power) = (half_width.recip(), 1.0);
        for term in terms.iter_mut().rev() {
            *term *= power;
            power *= scale;
        }
        let exact = last_term < TOLERANCE && noise < RELATIVE_TOLERANCE * range;
        (exact && power.is_normal()).then_some(Self {
            centre,
            terms,
            quartic,
        })
    }

    /// Odd and even powers apart, which halves the chain of operations that wait for each other.
    #[inline(always)]
    fn at<S: Simd>(&self, u: Lanes<S>) -> Lanes<S> {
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

#[simd]
fn block<S: Simd, const TAGGED: bool>(
    simd: S,
    curve: &Curve,
    at_nodes: &[f64; NODES],
    u: &[f64],
    truth: &[f64],
    out: &mut [f64],
) -> f64 {
    let mut squares = Lanes::splat(simd, 0.0);
    let whole = u.len() / LANES * LANES;
    let rows = u
        .as_chunks::<LANES>()
        .0
        .iter()
        .zip(truth.as_chunks::<LANES>().0);
    if let Some(polynomial) = Polynomial::through(simd, at_nodes, u) {
        for ((u, truth), out) in rows.zip(out.as_chunks_mut::<LANES>().0) {
            finish::<S, TAGGED>(polynomial.at(load(simd, u)), truth, out, &mut squares);
        }
        if whole < u.len() {
            store(polynomial.at(load(simd, &u[whole..])), &mut out[whole..]);
        }
    } else {
        curve.benefit(u, out);
        for ((_, truth), out) in rows.zip(out.as_chunks_mut::<LANES>().0) {
            finish::<S, TAGGED>(load(simd, out), truth, out, &mut squares);
        }
    }
    if whole < u.len() {
        finish::<S, TAGGED>(
            load(simd, &out[whole..]),
            &truth[whole..],
            &mut out[whole..],
            &mut squares,
        );
    }
    squares.reduce_sum()
}

#[inline(always)]
fn finish<S: Simd, const TAGGED: bool>(
    benefit: Lanes<S>,
    truth: &[f64],
    out: &mut [f64],
    squares: &mut Lanes<S>,
) {
    let truth = load(benefit.simd, truth);
    *squares = (benefit - truth).mul_add(benefit - truth, *squares);
    let tagged = (benefit.bitcast::<u64x8<S>>() & !1) | (truth.bitcast::<u64x8<S>>() & 1);
    store(if TAGGED { tagged.bitcast() } else { benefit }, out);
}
