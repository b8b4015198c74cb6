//! Small plugins for what WIT 1.1 added. `tests/extensions` has their clusters.

pub mod claims;
pub mod preemption;
pub mod speed;
pub mod watching;
pub mod writes;

use kubetrial_guest::prelude::*;

fn say(handle: &Handle, line: impl AsRef<str>) {
    handle.log(LogLevel::Info, line.as_ref());
}
