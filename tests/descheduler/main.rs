//! End-to-end tests: descheduler.
