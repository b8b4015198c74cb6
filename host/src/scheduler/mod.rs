//! The scheduler framework.
