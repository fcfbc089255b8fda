//! What is true in a simulated trial.
