//! R's loess.
