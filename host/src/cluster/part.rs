//! Pods of one workload are alike, so their parts are stored once and numbered.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::{FxHashMap, FxHashSet};

/// A shared value with its class: a number from 0 that only equal values have.
#[derive(Debug)]
pub(crate) struct Part<T>(Arc<(u32, T)>);

impl<T> Part<T> {
    pub(crate) fn class(&self) -> u32 {
        self.0.0
    }
}

impl<T> Clone for Part<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> Deref for Part<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.1
    }
}

impl<T> Borrow<T> for Part<T> {
    fn borrow(&self) -> &T {
        self
    }
}

impl<T: PartialEq> PartialEq for Part<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: Eq> Eq for Part<T> {}

impl<T: Hash> Hash for Part<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

pub(super) struct Interner<T>(FxHashSet<Part<T>>);

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self(FxHashSet::default())
    }
}

impl<T> Clone for Interner<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Hash + Eq + Clone> Interner<T> {
    pub(super) fn intern(&mut self, value: T) -> Part<T> {
        if let Some(part) = self.0.get(&value) {
            return part.clone();
        }
        // A copy has none of the spare room that its lists got while they were read.
        let part = Part(Arc::new((self.0.len() as u32, value.clone())));
        self.0.insert(part.clone());
        part
    }
}

/// What has been worked out from parts and one state of the nodes. A clone starts empty.
///
/// Copies of a cluster share it but number their new parts independently, so it goes by a part's
/// address, and keeps the part alive.
pub(super) struct Memo<P, T>(RwLock<FxHashMap<usize, Known<P, T>>>);

type Known<P, T> = (Part<P>, Arc<T>);

impl<P, T> Memo<P, T> {
    pub(super) fn get(&self, part: &Part<P>, work_out: impl FnOnce() -> T) -> Arc<T> {
        let address = Arc::as_ptr(&part.0).addr();
        let known = self.0.read().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, answer)) = known.get(&address) {
            return Arc::clone(answer);
        }
        drop(known);
        let answer = Arc::new(work_out());
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        known.insert(address, (part.clone(), Arc::clone(&answer)));
        answer
    }
}

impl<P, T> Default for Memo<P, T> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<P, T> Clone for Memo<P, T> {
    fn clone(&self) -> Self {
        Self::default()
    }
}
