//! A large arm in rising order of `u`, summed up in strides.
//!
//! Scoring such an arm waits for memory rather than for arithmetic. So a curve reads one value for
//! each patient, `u` tagged with the outcome, and takes its errors from the strides' sums.

use std::ops::Range;

use fearless_simd::{f64x4, prelude::*, u64x8};
use fearless_simd_macros::simd;

use super::by_risk::RankedArm;
use super::pieces::Pieces;
use super::polynomial::{NODES, Polynomial, Span};
use super::smooth::breaks;
use crate::methods::Curve;
use crate::metrics::error::{squared_error, squared_error_of_level};
use crate::metrics::pairs::untied::{event, tag};
use crate::numeric::simd::{LANES, Lanes, load, store, vectorized};
use crate::numeric::sort::Sorter;

/// Events are totalled once for so many rows, and a stride is a multiple of it.
const WORD: usize = 64;
const LONGEST: usize = 1024;

#[derive(Debug)]
struct Stride {
    span: Span,
    /// The least step from one `u` to the next, less what tags may take from it.
    gap: f64,
    /// The mean true benefit, and the sum of squares about it.
    mean: f64,
    spread: f64,
    /// Sums of `(truth - mean) (u - centre)^k`.
    moments: [f64; NODES],
}

#[derive(Debug, Default)]
pub struct Arm {
    /// Tagged only in the strides whose gap is positive, so that ties stay ties.
    u: Vec<f64>,
    /// True benefit, tagged with the outcome.
    truth: Vec<f64>,
    events_before_word: Vec<u32>,
    /// They leave out the last few rows.
    strides: Vec<Stride>,
    length: usize,
}

#[inline(always)]
fn events(tagged: &[f64]) -> u32 {
    tagged
        .iter()
        .map(|&tagged| u64::from(event(tagged)))
        .sum::<u64>() as u32
}

impl RankedArm for &Arm {
    fn u(&self) -> &[f64] {
        &self.u
    }

    fn before(&self, row: usize) -> (u64, f64) {
        let rest = events(&self.truth[row - row % WORD..row]);
        (
            row as u64,
            (self.events_before_word[row / WORD] + rest).into(),
        )
    }

    fn row_of(&self, rank: u64) -> usize {
        rank as usize
    }
}

impl Arm {
    pub fn rank(&mut self, u: &[f64], truth: &[f64], sorter: &mut Sorter<f64>) {
        self.u.resize(u.len(), 0.0);
        self.truth.resize(u.len(), 0.0);
        sorter.sort(u, |row| truth[row], &mut self.u, &mut self.truth);
        self.length = (u.len() / 128).clamp(1, LONGEST).next_multiple_of(WORD);
        vectorized!(simd => summarise(simd, self));
    }

    /// The sum of squared errors of one prediction for these rows.
    pub fn squared_error_of_level(&self, level: f64, rows: Range<usize>) -> f64 {
        let (first, last) = (rows.start.div_ceil(self.length), rows.end / self.length);
        let Some(strides) = self.strides.get(first..last) else {
            return squared_error_of_level(level, &self.truth[rows]);
        };
        let ends = [
            rows.start..first * self.length,
            last * self.length..rows.end,
        ];
        let whole = (strides.iter())
            .map(|stride| stride.spread + self.length as f64 * (stride.mean - level).powi(2));
        whole
            .chain(ends.map(|rows| squared_error_of_level(level, &self.truth[rows])))
            .sum()
    }

    /// Fills `benefit`, tagged, and its `pieces`. Returns the sum of squared errors, or `None` if
    /// `u` has ties.
    pub fn evaluate(
        &self,
        curve: &Curve,
        benefit: &mut Vec<f64>,
        pieces: &mut Pieces,
    ) -> Option<f64> {
        self.strides
            .iter()
            .all(|stride| stride.gap > 0.0)
            .then_some(())?;
        let nodes: Vec<_> = self
            .strides
            .iter()
            .map(|stride| stride.span.nodes())
            .collect();
        let mut at_nodes = nodes.clone();
        curve.benefit(nodes.as_flattened(), at_nodes.as_flattened_mut());
        benefit.resize(self.u.len(), 0.0);
        pieces.clear();
        let mut squares = 0.0;
        let rows = self
            .u
            .chunks(self.length)
            .zip(self.truth.chunks(self.length));
        for (k, ((u, truth), out)) in rows.zip(benefit.chunks_mut(self.length)).enumerate() {
            let unbroken = |Stride { span, .. }: &&Stride| {
                breaks(curve)
                    .iter()
                    .all(|knot| (knot - span.centre).abs() >= span.half_width)
            };
            let stride = self.strides.get(k).filter(unbroken);
            let interpolated = stride.and_then(
                |stride| vectorized!(simd => interpolate(simd, stride, &at_nodes[k], u, out)),
            );
            let (sum, monotone) = interpolated.unwrap_or_else(|| {
                curve.benefit(u, out);
                let sum = squared_error(out, truth);
                for (out, &truth) in out.iter_mut().zip(truth) {
                    *out = tag(*out, event(truth) == 1);
                }
                (sum, false)
            });
            squares += sum;
            pieces.extend(out, monotone);
        }
        Some(squares)
    }
}

#[inline(always)]
fn with_tags<S: Simd>(values: Lanes<S>, tagged: Lanes<S>) -> Lanes<S> {
    ((values.bitcast::<u64x8<S>>() & !1) | (tagged.bitcast::<u64x8<S>>() & 1)).bitcast()
}

#[simd]
fn summarise<S: Simd>(simd: S, arm: &mut Arm) {
    arm.strides.clear();
    arm.events_before_word.clear();
    arm.events_before_word.push(0);
    let (mut total, mut last) = (0, f64::NEG_INFINITY);
    for (k, truth) in arm.truth.chunks(arm.length).enumerate() {
        for word in truth.as_chunks::<WORD>().0 {
            total += events(word);
            arm.events_before_word.push(total);
        }
        if truth.len() < arm.length {
            break;
        }
        let (u, later) = arm.u[k * arm.length..].split_at_mut(arm.length);
        let stride = stride(
            simd,
            u,
            truth,
            [last, later.first().copied().unwrap_or(f64::INFINITY)],
        );
        last = u[u.len() - 1];
        if stride.gap > 0.0 {
            for (u, truth) in u
                .as_chunks_mut::<LANES>()
                .0
                .iter_mut()
                .zip(truth.as_chunks::<LANES>().0)
            {
                store(with_tags(load(simd, u), load(simd, truth)), u);
            }
        }
        arm.strides.push(stride);
    }
}

/// `neighbours` are the values of `u` just before and after the stride.
#[inline(always)]
fn stride<S: Simd>(simd: S, u: &[f64], truth: &[f64], neighbours: [f64; 2]) -> Stride {
    let (span, count) = (Span::of(u), u.len());
    let outer = (u[0] - neighbours[0]).min(neighbours[1] - u[count - 1]);
    let mut gap =
        (load(simd, &u[count - LANES..]) - load(simd, &u[count - LANES - 1..])).min(outer);
    for (u, next) in u
        .as_chunks::<LANES>()
        .0
        .iter()
        .zip(u[1..].as_chunks::<LANES>().0)
    {
        gap = gap.min(load(simd, next) - load(simd, u));
    }
    let gap = gap.reduce_min() - 4.0 * f64::EPSILON * (span.centre.abs() + span.half_width);

    let mut sum = Lanes::splat(simd, 0.0);
    for truth in truth.as_chunks::<LANES>().0 {
        sum += load(simd, truth);
    }
    let mean = sum.reduce_sum() / count as f64;
    let mut spread = f64x4::splat(simd, 0.0);
    let mut sums = [spread; NODES];
    for (u, truth) in u.as_chunks().0.iter().zip(truth.as_chunks().0) {
        let s = f64x4::load_array_ref(simd, u) - span.centre;
        let mut term = f64x4::load_array_ref(simd, truth) - mean;
        spread += term * term;
        for [even, odd] in sums.as_chunks_mut().0 {
            (*even, *odd) = (*even + term, term.mul_add(s, *odd));
            term *= s * s;
        }
    }
    let mut moments = [0.0; NODES];
    for (moment, sum) in moments.iter_mut().zip(sums) {
        *moment = sum.reduce_sum();
    }
    Stride {
        span,
        gap,
        mean,
        spread: spread.reduce_sum(),
        moments,
    }
}

/// The sum of squared errors, and whether the benefits are certain to be monotone.
#[simd]
fn interpolate<S: Simd>(
    simd: S,
    stride: &Stride,
    at_nodes: &[f64; NODES],
    u: &[f64],
    out: &mut [f64],
) -> Option<(f64, bool)> {
    let polynomial = Polynomial::through(simd, at_nodes, stride.span)?;
    let mut squares = Lanes::splat(simd, 0.0);
    for (u, out) in u
        .as_chunks::<LANES>()
        .0
        .iter()
        .zip(out.as_chunks_mut::<LANES>().0)
    {
        let benefit = polynomial.at(load(simd, u));
        let excess = benefit - stride.mean;
        squares = excess.mul_add(excess, squares);
        store(with_tags(benefit, load(simd, u)), out);
    }
    let mut terms = polynomial.terms;
    terms[NODES - 1] -= stride.mean;
    let shared: f64 = terms
        .iter()
        .rev()
        .zip(stride.moments)
        .map(|(term, moment)| term * moment)
        .sum();
    let sum = squares.reduce_sum() - 2.0 * shared + stride.spread;
    Some((sum.max(0.0), polynomial.resolution < stride.gap))
}
