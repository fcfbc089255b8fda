//! Metrics on each patient's doubly robust score.
