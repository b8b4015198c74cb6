//! Loads and confines plugins.
