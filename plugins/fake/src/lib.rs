//! The scriptable fake plugin.
