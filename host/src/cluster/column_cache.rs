//! Whole columns of pods' unchanging fields. Every plugin instance wants the same few, and
//! building one visits every pod.

use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::PodId;

/// Guests choose the fields, some of which take any key.
const COLUMNS: usize = 48;
const NAME_BYTES: usize = 400;

/// All copies of a cluster share this, so it covers only the pods that they all have.
#[derive(Default)]
pub(super) struct ColumnCache {
    shared_pods: usize,
    columns: Mutex<FxHashMap<String, Vec<i64>>>,
}

impl ColumnCache {
    pub(super) fn new(shared_pods: usize) -> Self {
        Self { shared_pods, columns: Mutex::default() }
    }

    /// The field of the first `count` pods.
    pub(super) fn whole(
        &self,
        field: &str,
        count: usize,
        entry: impl Fn(PodId) -> i64,
    ) -> Vec<i64> {
        let mut columns = self.columns.lock().unwrap_or_else(PoisonError::into_inner);
        let mut values = Vec::with_capacity(count);
        values.extend_from_slice(columns.get(field).map_or(&[], Vec::as_slice));
        values.extend((values.len() as u32..count as u32).map(PodId).map(entry));
        if columns.len() < COLUMNS && field.len() <= NAME_BYTES {
            columns.entry(field.into()).or_insert_with(|| values[..self.shared_pods].to_vec());
        }
        values
    }
}
