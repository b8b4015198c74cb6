//! PrioritySort.

use std::cmp::Ordering;

use kubetrial_guest::prelude::*;

/// Tries pods of higher priority first, and equal ones in the order of their arrival.
#[derive(Deserialize, JsonSchema)]
pub struct PrioritySort;

impl QueueSort for PrioritySort {
    fn compare(&mut self, _: &Handle, first: Pod, second: Pod) -> Ordering {
        second.priority().unwrap_or(0).cmp(&first.priority().unwrap_or(0))
    }
}
