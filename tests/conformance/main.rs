//! End-to-end tests: conformance.
