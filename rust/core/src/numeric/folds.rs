//! Cross-validation folds.
