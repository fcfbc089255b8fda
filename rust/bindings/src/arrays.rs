//! NumPy arrays to and from the core's matrices.

use std::borrow::Cow;

use htekit_core::numeric::Matrix;
use numpy::ndarray::{Array2, ArrayView2, ShapeBuilder};
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;

/// Copies an array in any memory order.
pub fn to_matrix(array: &PyReadonlyArray2<'_, f64>) -> Matrix {
    let view = array.as_array();
    let by_column = view.t().as_standard_layout().into_owned();
    Matrix::from_column_major(
        view.nrows(),
        view.ncols(),
        by_column.into_raw_vec_and_offset().0,
    )
}

/// The columns of an array, which are copied unless it is stored by column.
pub fn to_columns<'a>(view: ArrayView2<'a, f64>) -> Vec<Cow<'a, [f64]>> {
    let (rows, cols) = view.dim();
    if let Some(values) = view.reversed_axes().to_slice() {
        return (0..cols)
            .map(|j| Cow::Borrowed(&values[j * rows..][..rows]))
            .collect();
    }
    let by_row = view.as_standard_layout();
    let values = by_row
        .as_slice()
        .expect("the standard layout is contiguous");
    let mut columns: Vec<_> = (0..cols).map(|_| Vec::with_capacity(rows)).collect();
    // A block of rows stays in the cache while each column takes its share.
    for block in values.chunks(128 * cols) {
        for (j, column) in columns.iter_mut().enumerate() {
            column.extend(block.chunks_exact(cols).map(|row| row[j]));
        }
    }
    columns.into_iter().map(Cow::Owned).collect()
}

pub fn to_array(py: Python<'_>, matrix: Matrix) -> Bound<'_, PyArray2<f64>> {
    Array2::from_shape_vec(
        (matrix.rows(), matrix.cols()).f(),
        matrix.into_column_major(),
    )
    .expect("a matrix has rows times columns values")
    .into_pyarray(py)
}
