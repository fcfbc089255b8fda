//! Weighted cross products.
