//! NumPy arrays to and from the core's matrices.

use htekit_core::numeric::Matrix;
use numpy::ndarray::{Array2, ShapeBuilder};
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

pub fn to_array(py: Python<'_>, matrix: Matrix) -> Bound<'_, PyArray2<f64>> {
    Array2::from_shape_vec(
        (matrix.rows(), matrix.cols()).f(),
        matrix.into_column_major(),
    )
    .expect("a matrix has rows times columns values")
    .into_pyarray(py)
}
