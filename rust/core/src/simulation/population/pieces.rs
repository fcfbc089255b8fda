//! The rising and falling pieces of a sequence.

use std::ops::Range;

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

    /// `monotone` values are known to rise throughout, or to fall, and need no search for turns.
    pub fn extend(&mut self, mut values: &[f64], monotone: bool) {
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
            let turn = if monotone && (values[values.len() - 1] < values[0]) == piece.falling {
                None
            } else if piece.falling {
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
