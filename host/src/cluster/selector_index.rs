//! Finds the selectors that might match a pod, without looking at the others.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::Labels;
use super::selector::LabelSelector;

/// Stands for a namespace, or all, and a label, or none. Whatever is found by it is tested in full,
/// so a collision does no harm.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key(u64);

impl Key {
    fn of(namespace: Option<&str>, label: Option<(&str, &str)>) -> Self {
        Self(FxBuildHasher.hash_one((namespace, label)))
    }
}

/// `T` stands for a selector.
#[derive(Clone)]
pub(super) struct SelectorIndex<T> {
    by_label: FxHashMap<Key, Vec<T>>,
    spans_namespaces: bool,
}

impl<T> Default for SelectorIndex<T> {
    fn default() -> Self {
        Self { by_label: FxHashMap::default(), spans_namespaces: false }
    }
}

impl<T: Copy + Ord> SelectorIndex<T> {
    /// Of the labels that a match must have, it goes under the one that has the fewest selectors so
    /// far. So a label that all of a chart's selectors share stays nearly empty.
    pub(super) fn insert(&mut self, namespace: Option<&str>, selector: &LabelSelector, entry: T) {
        let keys_of = |(key, values): (&str, Vec<&str>)| -> SmallVec<[Key; 2]> {
            values.into_iter().map(|value| Key::of(namespace, Some((key, value)))).collect()
        };
        let crowd = |keys: &SmallVec<[Key; 2]>| -> usize {
            keys.iter().filter_map(|key| self.by_label.get(key)).map(Vec::len).sum()
        };
        let rarest = selector.anchors().map(keys_of).min_by_key(crowd);
        for key in rarest.unwrap_or_else(|| [Key::of(namespace, None)][..].into()) {
            self.by_label.entry(key).or_default().push(entry);
        }
        self.spans_namespaces |= namespace.is_none();
    }

    /// In order, each selector that matches and a few that do not.
    pub(super) fn near(&self, namespace: &str, labels: &Labels) -> SmallVec<[T; 8]> {
        let mut found = SmallVec::new();
        if self.by_label.is_empty() {
            return found;
        }
        for namespace in [Some(namespace)].into_iter().chain(self.spans_namespaces.then_some(None))
        {
            let keys = labels.iter().map(Some).chain([None]).map(|label| Key::of(namespace, label));
            keys.filter_map(|key| self.by_label.get(&key))
                .for_each(|it| found.extend_from_slice(it));
        }
        found.sort_unstable();
        found.dedup();
        found
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_label_that_all_selectors_share_brings_up_few_of_them() {
        let labels = |app: usize| json!({"component": "server", "instance": app.to_string()});
        let mut index = SelectorIndex::default();
        for app in 0..1000 {
            index.insert(
                Some("shop"),
                &from_value(json!({"matchLabels": labels(app)})).unwrap(),
                app,
            );
        }
        index.insert(None, &LabelSelector::default(), 1000);
        let near = |namespace| index.near(namespace, &from_value(labels(700)).unwrap()).to_vec();
        assert_eq!((near("shop"), near("bank")), (vec![0, 700, 1000], vec![1000]));
    }
}
