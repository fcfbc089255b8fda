//! Cholesky factors.
