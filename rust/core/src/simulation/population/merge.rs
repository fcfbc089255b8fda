//! Sorting values that come as a few rising and falling pieces.

use fearless_simd::{f64x4, prelude::*};
use fearless_simd_macros::simd;

use super::pieces::Piece;
use crate::numeric::simd::vectorized;

/// A merge takes this many values at a time.
const STEP: usize = 8;
/// Each step waits for the one before it, so several parts of the output are merged at once.
const PARTS: usize = 4;

/// Two neighbours, wherever they lie, are merged into a buffer that holds neither.
#[derive(Debug, Default)]
pub struct Merger([Vec<f64>; 3]);

impl Merger {
    /// Leaves the values in rising order in `sorted`. The shortest neighbours are merged first.
    pub fn sort(&mut self, values: &[f64], pieces: &[Piece], sorted: &mut Vec<f64>) {
        sorted.resize(values.len(), 0.0);
        let mut pieces: Vec<_> = pieces.iter().map(|piece| (piece.clone(), None)).collect();
        while pieces.len() > 2 {
            let span = |k: usize| pieces[k - 1].0.rows.start..pieces[k].0.rows.end;
            let k = (1..pieces.len())
                .min_by_key(|&k| span(k).len())
                .unwrap_or(1);
            let (rows, homes) = (span(k), [pieces[k - 1].1, pieces[k].1]);
            let free = (0..2)
                .find(|&home| !homes.contains(&Some(home)))
                .unwrap_or(2);
            let mut out = std::mem::take(&mut self.0[free]);
            out.resize(values.len().max(out.len()), 0.0);
            let [left, right] = [k - 1, k].map(|k| self.side(values, &pieces[k]));
            vectorized!(simd => merge(simd, left, right, &mut out[rows.clone()]));
            self.0[free] = out;
            pieces[k - 1] = (
                Piece {
                    rows,
                    falling: false,
                },
                Some(free),
            );
            pieces.remove(k);
        }
        let left = self.side(values, &pieces[0]);
        match pieces.get(1).map(|piece| self.side(values, piece)) {
            Some(right) => vectorized!(simd => merge(simd, left, right, sorted)),
            None => vectorized!(simd => copy(simd, left, 0, sorted)),
        }
    }

    fn side<'a>(&'a self, values: &'a [f64], (piece, home): &(Piece, Option<usize>)) -> Side<'a> {
        Side::new(home.map_or(values, |home| &self.0[home]), piece)
    }
}

/// A piece, read from its lowest value up.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    values: &'a [f64],
    falling: bool,
}

impl<'a> Side<'a> {
    pub fn new(values: &'a [f64], piece: &Piece) -> Self {
        Self {
            values: &values[piece.rows.clone()],
            falling: piece.falling,
        }
    }

    #[inline(always)]
    pub fn at(&self, rank: usize) -> f64 {
        self.values[if self.falling {
            self.values.len() - 1 - rank
        } else {
            rank
        }]
    }

    /// The values of `count` ranks from `first` on, in the order in which they are stored.
    #[inline(always)]
    pub fn ranks(&self, first: usize, count: usize) -> &'a [f64] {
        let start = if self.falling {
            self.values.len() - first - count
        } else {
            first
        };
        &self.values[start..][..count]
    }

    /// How many of the lowest `count` values are below `limit`.
    fn below(&self, limit: f64, count: usize) -> usize {
        match self.falling {
            true => {
                count
                    - self
                        .ranks(0, count)
                        .partition_point(|&value| value >= limit)
            }
            false => self.ranks(0, count).partition_point(|&value| value < limit),
        }
    }
}

#[simd]
fn copy<S: Simd>(_simd: S, side: Side, first: usize, out: &mut [f64]) {
    let values = side.ranks(first, out.len());
    if side.falling {
        for (out, value) in out.iter_mut().zip(values.iter().rev()) {
            *out = *value;
        }
    } else {
        out.copy_from_slice(values);
    }
}

#[simd]
fn merge<S: Simd>(simd: S, left: Side, right: Side, out: &mut [f64]) {
    let sides = [left, right];
    // The top is placed by search, until both sides have a step's values beyond what is left. No
    // load below can then pass the end of a side.
    let mut ends = sides.map(|side| side.values.len());
    while ends[0] > 0 && ends[1] > 0 && (0..2).any(|k| ends[k] + STEP > sides[k].values.len()) {
        let higher = usize::from(right.at(ends[1] - 1) >= left.at(ends[0] - 1));
        let other = ends[1 - higher];
        let limit = sides[1 - higher].at(other - 1);
        // Of equal values, those on the left count as the lower.
        let start = sides[higher].below([limit.next_up(), limit][higher], ends[higher]);
        copy(
            simd,
            sides[higher],
            start,
            &mut out[start + other..ends[higher] + other],
        );
        ends[higher] = start;
    }
    // So is the bottom, up to where the sides overlap.
    let lower = usize::from(ends[0] == 0 || (ends[1] > 0 && right.at(0) < left.at(0)));
    let start = match ends[1 - lower] {
        0 => ends[lower],
        _ => sides[lower].below(sides[1 - lower].at(0), ends[lower]),
    };
    copy(simd, sides[lower], 0, &mut out[..start]);

    let end = ends[0] + ends[1];
    let length = (end - start) / (PARTS * STEP) * STEP;
    let mut from_left = [0; PARTS];
    for (part, from_left) in from_left.iter_mut().enumerate() {
        *from_left = taken_from_left(left, right, start + part * length);
    }
    let (parts, next) = (&mut out[start..][..PARTS * length], &mut from_left);
    match (left.falling, right.falling) {
        (false, false) => interleave::<S, false, false>(simd, sides, next, start, parts),
        (false, true) => interleave::<S, false, true>(simd, sides, next, start, parts),
        (true, false) => interleave::<S, true, false>(simd, sides, next, start, parts),
        (true, true) => interleave::<S, true, true>(simd, sides, next, start, parts),
    }
    let mut from_left = from_left[PARTS - 1];
    for (at, out) in out[..end]
        .iter_mut()
        .enumerate()
        .skip(start + PARTS * length)
    {
        let (this, that) = (left.at(from_left), right.at(at - from_left));
        from_left += usize::from(this <= that);
        *out = this.min(that);
    }
}

/// Fills the parts of `out`, whose first value has the rank `start`. The directions are constants.
#[inline(always)]
fn interleave<S: Simd, const LEFT_FALLS: bool, const RIGHT_FALLS: bool>(
    simd: S,
    [left, right]: [Side; 2],
    from_left: &mut [usize; PARTS],
    start: usize,
    out: &mut [f64],
) {
    let (left, right) = (
        Side {
            falling: LEFT_FALLS,
            ..left
        },
        Side {
            falling: RIGHT_FALLS,
            ..right
        },
    );
    let out = out.as_chunks_mut::<STEP>().0;
    let steps = out.len() / PARTS;
    for step in 0..steps {
        for (part, from_left) in from_left.iter_mut().enumerate() {
            let at = part * steps + step;
            let these = halves(simd, left.ranks(*from_left, STEP));
            let mut those = halves(simd, right.ranks(start + at * STEP - *from_left, STEP));
            if LEFT_FALLS == RIGHT_FALLS {
                those = [those[1].reverse(), those[0].reverse()];
            }
            *from_left += lowest(these, those, &mut out[at]);
        }
    }
}

#[inline(always)]
fn halves<S: Simd>(simd: S, values: &[f64]) -> [f64x4<S>; 2] {
    let (low, high) = values.split_at(STEP / 2);
    [f64x4::from_slice(simd, low), f64x4::from_slice(simd, high)]
}

/// Writes in order the lower half of two sets that run in opposite directions, and counts those
/// from the first set.
#[inline(always)]
fn lowest<S: Simd>(these: [f64x4<S>; 2], those: [f64x4<S>; 2], out: &mut [f64; STEP]) -> usize {
    let taken =
        these[0].simd_le(those[0]).to_bitmask() << 4 | these[1].simd_le(those[1]).to_bitmask();
    // The minima rise and then fall; a bitonic network sorts them in three rounds.
    let fours = exchange([these[0].min(those[0]), these[1].min(those[1])]);
    let twos = exchange(shuffle(fours, [[0, 1, 4, 5], [2, 3, 6, 7]]));
    let ones = exchange(shuffle(twos, [[0, 4, 2, 6], [1, 5, 3, 7]]));
    let [first, second] = shuffle(ones, [[0, 4, 2, 6], [1, 5, 3, 7]]);
    let ((a, c), (b, d)) = (first.split(), second.split());
    for (two, out) in [a, b, c, d].into_iter().zip(out.as_chunks_mut().0) {
        two.store_array(out);
    }
    taken.count_ones() as usize
}

#[inline(always)]
fn exchange<S: Simd>([a, b]: [f64x4<S>; 2]) -> [f64x4<S>; 2] {
    [a.min(b), a.max(b)]
}

#[inline(always)]
fn shuffle<S: Simd>([a, b]: [f64x4<S>; 2], [low, high]: [[usize; 4]; 2]) -> [f64x4<S>; 2] {
    let lanes = [a[0], a[1], a[2], a[3], b[0], b[1], b[2], b[3]];
    [
        f64x4::load_array(
            a.simd,
            [lanes[low[0]], lanes[low[1]], lanes[low[2]], lanes[low[3]]],
        ),
        f64x4::load_array(
            a.simd,
            [
                lanes[high[0]],
                lanes[high[1]],
                lanes[high[2]],
                lanes[high[3]],
            ],
        ),
    ]
}

/// How many of the `count` lowest values come from `left`, which wins ties.
fn taken_from_left(left: Side, right: Side, count: usize) -> usize {
    let (mut low, mut high) = (
        count.saturating_sub(right.values.len()),
        count.min(left.values.len()),
    );
    while low < high {
        let middle = (low + high) / 2;
        let taken = left.at(middle) <= right.at(count - middle - 1);
        (low, high) = std::hint::select_unpredictable(taken, (middle + 1, high), (low, middle));
    }
    low
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::simulation::population::pieces::Pieces;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(400))]

        #[test]
        fn merging_the_pieces_sorts_the_values(
            stretches in vec((vec(0..1000i32, 1..150), 1..400i32, -500..500i32, any::<bool>()), 1..7),
            block in 1..200usize,
        ) {
            let mut values = Vec::new();
            for (mut stretch, coarseness, shift, falling) in stretches {
                stretch.sort_by_key(|&value| if falling { -value } else { value });
                values.extend(stretch.iter().map(|value| f64::from(value / coarseness * coarseness + shift)));
            }
            let (mut pieces, mut sorted) = (Pieces::default(), Vec::new());
            values.chunks(block).for_each(|block| pieces.extend(block, false));
            Merger::default().sort(&values, pieces.few().unwrap(), &mut sorted);
            values.sort_by(f64::total_cmp);
            prop_assert_eq!(sorted, values);
        }
    }
}
