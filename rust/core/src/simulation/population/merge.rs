//! Sorting values that come as a few rising and falling pieces.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::keys::{Key, at_most};
use crate::numeric::sort::{first_fall, first_rise};

/// Beyond this many pieces, as where rounding ruffles a flat curve, a full sort is faster.
const MOST_PIECES: usize = 32;

#[derive(Debug, Clone)]
pub struct Piece {
    pub rows: Range<usize>,
    pub falling: bool,
}

/// The monotone pieces of values that arrive block by block.
#[derive(Debug, Default)]
pub struct Pieces {
    pieces: Vec<Piece>,
    last: f64,
}

impl Pieces {
    pub fn clear(&mut self) {
        self.pieces.clear();
    }

    pub fn extend(&mut self, mut values: &[f64]) {
        while !values.is_empty() && self.pieces.len() <= MOST_PIECES {
            let goes_on =
                |piece: &Piece| values[0] == self.last || (values[0] < self.last) == piece.falling;
            if !self.pieces.last().is_some_and(goes_on) {
                let start = self.pieces.last().map_or(0, |piece| piece.rows.end);
                let falling = values.iter().find(|&&value| value != values[0]) < Some(&values[0]);
                self.pieces.push(Piece {
                    rows: start..start,
                    falling,
                });
            }
            let current = self.pieces.len() - 1;
            let piece = &mut self.pieces[current];
            let turn = if piece.falling {
                first_rise(values)
            } else {
                first_fall(values)
            };
            let length = turn.map_or(values.len(), |turn| turn + 1);
            piece.rows.end += length;
            (self.last, values) = (values[length - 1], &values[length..]);
        }
    }

    /// `None` where they are too many to merge.
    pub fn few(&self) -> Option<&[Piece]> {
        (self.pieces.len() <= MOST_PIECES).then_some(&self.pieces)
    }
}

/// Turns the falling pieces round, so that all rise.
pub fn straighten(keys: &mut [Key], pieces: &[Piece]) {
    for piece in pieces.iter().filter(|piece| piece.falling) {
        keys[piece.rows.clone()].reverse();
    }
}

/// Sorts keys whose pieces all rise. The shortest neighbours are merged first.
pub fn merge_pieces(keys: &mut [Key], pieces: &[Piece], scratch: &mut Vec<Key>) {
    scratch.resize(keys.len().max(scratch.len()), 0);
    let mut edges: Vec<usize> = pieces.iter().map(|piece| piece.rows.start).collect();
    edges.push(keys.len());
    while let Some(k) = (2..edges.len()).min_by_key(|&k| edges[k] - edges[k - 2]) {
        let (start, middle, end) = (edges[k - 2], edges[k - 1], edges[k]);
        merge_halves(&mut keys[start..end], middle - start, scratch);
        edges.remove(k - 1);
    }
}

/// Only where the halves overlap is anything compared.
fn merge_halves(keys: &mut [Key], middle: usize, scratch: &mut [Key]) {
    let (left, right) = keys.split_at(middle);
    let start = left.partition_point(|&key| at_most(key, right[0]));
    let end = middle + right.partition_point(|&key| !at_most(left[middle - 1], key));
    if start == middle {
        return;
    }
    let (left, right, out) = (
        &keys[start..middle],
        &keys[middle..end],
        &mut scratch[..end - start],
    );
    let lowest = right.partition_point(|&key| !at_most(left[0], key));
    let shared = left.partition_point(|&key| at_most(key, right[right.len() - 1]));
    let (head, out) = out.split_at_mut(lowest);
    let (body, tail) = out.split_at_mut(shared + right.len() - lowest);
    head.copy_from_slice(&right[..lowest]);
    tail.copy_from_slice(&left[shared..]);
    let (few, many) = (&left[..shared], &right[lowest..]);
    let (few, many) = if few.len() < many.len() {
        (few, many)
    } else {
        (many, few)
    };
    if few.len() * 24 <= many.len() {
        insert(few, many, body);
    } else {
        interleave(left, &right[lowest..], body);
    }
    keys[start..end].copy_from_slice(&scratch[..end - start]);
}

/// Merges a few keys into many, which are copied in stretches.
fn insert(few: &[Key], mut many: &[Key], mut out: &mut [Key]) {
    const STRIDE: usize = 8;
    for &key in few {
        // A whole stride is copied, and what follows overwrites the part that lies above the key.
        let mut below = STRIDE;
        while below == STRIDE {
            let length = STRIDE.min(many.len());
            if let (Some(from), Some(to)) = (many.first_chunk::<STRIDE>(), out.first_chunk_mut()) {
                *to = *from;
                if at_most(from[STRIDE - 1], key) {
                    (many, out) = (&many[STRIDE..], &mut out[STRIDE..]);
                    continue;
                }
                below = from.iter().filter(|&&other| at_most(other, key)).count();
            } else {
                out[..length].copy_from_slice(many);
                below = many.partition_point(|&other| at_most(other, key));
            }
            (many, out) = (&many[below..], &mut out[below..]);
        }
        out[0] = key;
        out = &mut out[1..];
    }
    out.copy_from_slice(many);
}

/// Fills `out` with the lowest keys of both. The last of them is the last of `right`, and `left`
/// has a higher one, so neither runs out before the end.
fn interleave(left: &[Key], right: &[Key], out: &mut [Key]) {
    // Each step waits for the one before it, so several parts of the output are merged at once.
    const PARTS: usize = 4;
    let length = (out.len() - 1) / PARTS;
    let mut from_left: [usize; PARTS] =
        std::array::from_fn(|part| taken_from_left(left, right, part * length));
    let step = |from_left: &mut usize, at: usize| {
        let (this, that) = (left[*from_left], right[at - *from_left]);
        let lower = at_most(this, that);
        *from_left += usize::from(lower);
        select_unpredictable(lower, this, that)
    };
    for at in 0..length {
        for (part, from_left) in from_left.iter_mut().enumerate() {
            out[part * length + at] = step(from_left, part * length + at);
        }
    }
    for (at, out) in out.iter_mut().enumerate().skip(PARTS * length) {
        *out = step(&mut from_left[PARTS - 1], at);
    }
}

/// How many of the `count` lowest keys come from `left`, which wins ties.
fn taken_from_left(left: &[Key], right: &[Key], count: usize) -> usize {
    let (mut low, mut high) = (count.saturating_sub(right.len()), count.min(left.len()));
    while low < high {
        let middle = (low + high) / 2;
        if at_most(left[middle], right[count - middle - 1]) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    low
}
