//! Pods of one workload are alike, so their parts are stored once and numbered.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashSet;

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

impl<T: Hash + Eq> Interner<T> {
    pub(super) fn intern(&mut self, value: T) -> Part<T> {
        if let Some(part) = self.0.get(&value) {
            return part.clone();
        }
        let part = Part(Arc::new((self.0.len() as u32, value)));
        self.0.insert(part.clone());
        part
    }
}

/// Something worked out from a part and the cluster's nodes, which never change. It has no say in
/// whether two parts are equal.
#[derive(Debug, Default)]
pub(super) struct Memo<T>(OnceLock<T>);

impl<T> Memo<T> {
    pub(super) fn get_or_init(&self, work_out: impl FnOnce() -> T) -> &T {
        self.0.get_or_init(work_out)
    }
}

impl<T> PartialEq for Memo<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<T> Eq for Memo<T> {}

impl<T> Hash for Memo<T> {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}
