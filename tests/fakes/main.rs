//! End-to-end tests: fakes.
