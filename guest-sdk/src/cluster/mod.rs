//! Pods, nodes and what can be read of them.

pub(crate) mod cache;
pub(crate) mod column;
pub(crate) mod labels;
pub(crate) mod node;
mod node_memo;
pub(crate) mod node_set;
pub(crate) mod pod;
pub(crate) mod quantity;
pub(crate) mod resource;
pub(crate) mod resource_list;
pub(crate) mod selector;
mod shortcut;
pub(crate) mod slot;
mod store;
pub(crate) mod topology;
pub mod values;

use std::time::{Duration, SystemTime};

/// The contract's milliseconds as a time. WASI cannot hold one before 1970, so that is the floor.
pub(crate) fn time(millis: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(millis.max(0).unsigned_abs())
}
