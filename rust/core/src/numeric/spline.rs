//! Restricted cubic splines.
