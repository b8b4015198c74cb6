//! Says what long work is doing. The command line shows the latest step on a terminal.

use std::fmt;

/// The `tracing` target of steps.
pub(crate) const TARGET: &str = "kubetrial::progress";

pub(crate) fn step(doing: fmt::Arguments<'_>) {
    tracing::trace!(target: TARGET, "{doing}");
}
