//! The trial report.
