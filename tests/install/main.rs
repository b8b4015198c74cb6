//! End-to-end tests: install.
