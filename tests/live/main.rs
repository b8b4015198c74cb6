//! End-to-end tests: live.
