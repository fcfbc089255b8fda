//! Metrics on ranked and matched patients.
