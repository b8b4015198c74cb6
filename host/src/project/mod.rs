//! A plugin author's project: making one, and building it.

pub(crate) mod build;
pub(crate) mod new;
