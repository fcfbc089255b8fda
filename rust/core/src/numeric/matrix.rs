//! A dense matrix, stored column by column, and small helpers for columns.

use std::ops::Range;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Matrix {
    rows: usize,
    cols: usize,
    values: Vec<f64>,
}

impl Matrix {
    pub fn zeros(rows: usize, cols: usize) -> Self {
        Self::from_column_major(rows, cols, vec![0.0; rows * cols])
    }

    pub fn from_column_major(rows: usize, cols: usize, values: Vec<f64>) -> Self {
        assert_eq!(values.len(), rows * cols);
        Self { rows, cols, values }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn cols(&self) -> usize {
        self.cols
    }

    #[inline]
    pub fn column(&self, j: usize) -> &[f64] {
        &self.values[j * self.rows..][..self.rows]
    }

    #[inline]
    pub fn column_mut(&mut self, j: usize) -> &mut [f64] {
        &mut self.values[j * self.rows..][..self.rows]
    }

    pub fn columns(&self) -> Vec<&[f64]> {
        (0..self.cols).map(|j| self.column(j)).collect()
    }

    pub fn into_column_major(self) -> Vec<f64> {
        self.values
    }

    /// A copy of these rows, in this order. A row may be listed more than once.
    pub fn select_rows(&self, rows: &[usize]) -> Self {
        let mut values = Vec::with_capacity(rows.len() * self.cols);
        for column in self.columns() {
            values.extend(rows.iter().map(|&i| column[i]));
        }
        Self::from_column_major(rows.len(), self.cols, values)
    }

    /// `self += factor * other`, for a matrix of the same shape.
    pub fn add_scaled(&mut self, factor: f64, other: &Self) {
        super::cholesky::add_scaled(&mut self.values, factor, &other.values);
    }
}

/// Cuts `rows` into consecutive ranges of `size` rows. The last may be shorter.
pub fn ranges(rows: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let end = rows.end;
    (rows.step_by(size)).map(move |first| first..end.min(first + size))
}

/// Whether every value is 0 or 1.
pub fn is_binary(column: &[f64]) -> bool {
    // Within a chunk there is no branch, so that the loop is vectorised.
    let both = |all, &value| all & ((value == 0.0) | (value == 1.0));
    (column.chunks(256)).all(|chunk| chunk.iter().fold(true, both))
}

/// The values at these indices, in this order.
pub fn gather<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&i| values[i]).collect()
}

/// The rows that are wanted. The loop has no branch, because one on a randomised arm or on a
/// resample's count would often be mispredicted.
#[inline]
pub fn rows_where(
    rows: impl ExactSizeIterator<Item = usize>,
    is_wanted: impl Fn(usize) -> bool,
) -> Vec<usize> {
    let (mut kept, mut count) = (vec![0; rows.len() + 1], 0);
    for row in rows {
        kept[count] = row;
        count += usize::from(is_wanted(row));
    }
    kept.truncate(count);
    kept
}
