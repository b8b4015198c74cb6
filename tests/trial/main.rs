//! End-to-end tests: trial.
