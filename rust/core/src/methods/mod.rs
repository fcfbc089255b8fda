//! Ways to predict benefit.
