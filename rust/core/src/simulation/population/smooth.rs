//! A curve's benefit at sorted values of `u`, for a fraction of the cost of two exponentials each.
//!
//! Over a short block between two knots the curve is a polynomial to within rounding. The block is
//! interpolated where the polynomial's last term shows that, and evaluated in full elsewhere.

use std::f64::consts::PI;
use std::ops::Range;
use std::sync::LazyLock;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::keys::{self, Key};
use super::merge::Pieces;
use crate::methods::Curve;
use crate::numeric::simd::{LANES, Lanes, load, polynomial, store, vectorized};

const NODES: usize = LANES;
/// The most that the last Chebyshev term may be: in itself, and as a share of the block's range,
/// so that tiny benefits keep their order too.
const TOLERANCE: (f64, f64) = (1e-15, 1e-10);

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
    benefit: Vec<f64>,
}

impl Evaluator {
    /// Fills `keys` and their monotone `pieces`, and returns the sum of squared errors against
    /// `truth`, whose lowest bits go into the keys. Equal values of `u` get equal benefits.
    pub fn run(
        &mut self,
        curve: &Curve,
        u: &[f64],
        truth: &[f64],
        keys: &mut Vec<Key>,
        pieces: &mut Pieces,
    ) -> f64 {
        self.plan(curve, u);
        keys.resize(u.len(), 0);
        pieces.clear();
        let mut squares = 0.0;
        for (rows, at_nodes) in self.blocks.iter().zip(self.at_nodes.as_chunks().0) {
            let (u, truth) = (&u[rows.clone()], &truth[rows.clone()]);
            if self.benefit.len() < u.len() {
                self.benefit.resize(u.len(), 0.0);
            }
            let benefit = &mut self.benefit[..u.len()];
            if !vectorized!(simd => interpolate(simd, at_nodes, u, benefit)) {
                curve.benefit(u, benefit);
            }
            pieces.extend(benefit);
            squares += vectorized!(simd => pack(simd, benefit, truth, &mut keys[rows.clone()]));
        }
        squares
    }

    /// Cuts `u` into blocks that cross no knot and split no ties, and evaluates their nodes.
    fn plan(&mut self, curve: &Curve, u: &[f64]) {
        let (Curve::Smooth { knots: breaks, .. } | Curve::Stepped { cuts: breaks, .. }) = curve;
        let length = (u.len() / 64).clamp(64, 1024);
        self.blocks.clear();
        self.nodes.clear();
        let mut start = 0;
        for limit in breaks.iter().chain([&f64::INFINITY]) {
            let stop = u.partition_point(|u| u <= limit);
            while start < stop {
                let mut end = stop.min(start + length);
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

/// False, and nothing is written, where the polynomial would not be exact to rounding.
#[simd]
fn interpolate<S: Simd>(simd: S, at_nodes: &[f64; NODES], u: &[f64], out: &mut [f64]) -> bool {
    let mut terms = Lanes::splat(simd, 0.0);
    for (value, basis) in at_nodes.iter().zip(&CHEBYSHEV.basis) {
        terms = load(simd, basis).mul_add(value - at_nodes[0], terms);
    }
    let mut terms = terms.to_array();
    terms[NODES - 1] += at_nodes[0];
    let last_term = terms[0].abs() / f64::from(1 << (NODES - 2));
    let range = (at_nodes[NODES - 1] - at_nodes[0]).abs();
    // The second bound keeps the rounding of a single value far below the steps between values.
    let noise = last_term.max(f64::EPSILON * at_nodes[0].abs());
    if !(last_term < TOLERANCE.0 && noise < TOLERANCE.1 * range) {
        return false;
    }
    let (centre, half_width) = span(u);
    let scale = half_width.recip();
    let (whole, rest) = u.as_chunks::<LANES>();
    let (whole_out, rest_out) = out.as_chunks_mut::<LANES>();
    for (u, out) in whole.iter().zip(whole_out) {
        store(polynomial((load(simd, u) - centre) * scale, &terms), out);
    }
    if !rest.is_empty() {
        store(
            polynomial((load(simd, rest) - centre) * scale, &terms),
            rest_out,
        );
    }
    true
}

#[simd]
fn pack<S: Simd>(simd: S, benefit: &[f64], truth: &[f64], out: &mut [Key]) -> f64 {
    let mut squares = Lanes::splat(simd, 0.0);
    let (whole, rest) = benefit.as_chunks::<LANES>();
    let (whole_truth, rest_truth) = truth.as_chunks::<LANES>();
    let (whole_out, rest_out) = out.as_chunks_mut::<LANES>();
    for ((benefit, truth), out) in whole.iter().zip(whole_truth).zip(whole_out) {
        let (benefit, truth) = (load(simd, benefit), load(simd, truth));
        squares += (benefit - truth) * (benefit - truth);
        keys::pack(benefit, truth).store_array(out);
    }
    if !rest.is_empty() {
        let (benefit, truth) = (load(simd, rest), load(simd, rest_truth));
        squares += (benefit - truth) * (benefit - truth);
        rest_out.copy_from_slice(&keys::pack(benefit, truth).to_array()[..rest.len()]);
    }
    squares.reduce_sum()
}
