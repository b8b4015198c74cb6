//! The schedule report.
