//! Bootstrap and cross-validation of a whole method.
