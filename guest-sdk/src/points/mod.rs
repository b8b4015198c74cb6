//! The extension points, and what they answer.

pub(crate) mod descheduler;
pub(crate) mod outcomes;
pub(crate) mod preemption;
pub(crate) mod scheduler;
pub(crate) mod status;
pub(crate) mod verdict;
pub(crate) mod watch;

/// How many of a table's latest entries are searched for an equal one. A repeat in the table is
/// harmless, while searching all of it would be quadratic for reasons that never repeat.
const RECENT: usize = 32;

/// Adds an entry to a batch's table unless it was there lately, and gives its code, from 1.
fn intern<T>(table: &mut Vec<T>, entry: T, same: impl Fn(&T, &T) -> bool) -> u32 {
    let back = table.iter().rev().take(RECENT).position(|known| same(known, &entry));
    if back.is_none() {
        table.push(entry);
    }
    (table.len() - back.unwrap_or(0)) as u32
}

/// Most reasons are literals, whose addresses settle it.
#[inline]
fn same_text(left: &str, right: &str) -> bool {
    std::ptr::eq(left, right) || left == right
}
