//! The elastic-net path.
