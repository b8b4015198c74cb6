//! Says what long work is doing. The command line shows the latest step on a terminal.

use std::cell::Cell;
use std::fmt;

/// The `tracing` target of steps.
pub(crate) const TARGET: &str = "kubetrial::progress";

thread_local! {
    static IS_MUTED: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn step(doing: fmt::Arguments<'_>) {
    if !IS_MUTED.get() {
        tracing::trace!(target: TARGET, "{doing}");
    }
}

pub(crate) fn is_shown() -> bool {
    !IS_MUTED.get()
}

/// Does work whose own steps would only hide that it is one of many.
pub(crate) fn silently<T>(work: impl FnOnce() -> T) -> T {
    let was_muted = IS_MUTED.replace(true);
    let result = work();
    IS_MUTED.set(was_muted);
    result
}
