//! The component report.
