//! Write kubetrial plugins.
