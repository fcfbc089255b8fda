use pyo3::prelude::*;

#[pymodule]
pub mod elastic_net {}
