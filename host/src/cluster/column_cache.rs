//! Whole columns of pods' unchanging fields. Every plugin instance wants the same few, and
//! building one visits every pod.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{MANY_PODS, Narrow, PodId};

/// Guests choose the fields, some of which take any key.
const COLUMNS: usize = 48;
const NAME_BYTES: usize = 400;

/// All copies of a cluster share this, so it covers only the pods that they all have.
#[derive(Default)]
pub(super) struct ColumnCache {
    shared_pods: usize,
    columns: Mutex<FxHashMap<String, Narrow>>,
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
        entry: impl Fn(PodId) -> i64 + Sync,
    ) -> Narrow {
        let mut columns = self.columns.lock().unwrap_or_else(PoisonError::into_inner);
        let shared = columns.get(field).cloned().unwrap_or_else(|| {
            let shared = Narrow::of(entries(self.shared_pods, &entry));
            if columns.len() < COLUMNS && field.len() <= NAME_BYTES {
                columns.insert(field.into(), shared.clone());
            }
            shared
        });
        drop(columns);
        if count == self.shared_pods {
            return shared;
        }
        let mut values = shared.to_wide();
        values.extend((self.shared_pods as u32..count as u32).map(PodId).map(entry));
        Narrow::of(values)
    }
}

fn entries(count: usize, entry: &(impl Fn(PodId) -> i64 + Sync)) -> Vec<i64> {
    let pods = 0..count as u32;
    if count < MANY_PODS {
        return pods.map(PodId).map(entry).collect();
    }
    pods.into_par_iter().map(PodId).map(entry).collect()
}
