//! The patients on whom predictions are scored.
