//! Labels and annotations.

use itertools::Itertools;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::manifest::{Text, sorted_entries};

/// Holds the whole object, environment values included, so reading it would bypass the grants.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const FEW: usize = 32;

/// A small map of strings, ordered by key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Labels {
    /// Each key and then its value, with nothing between.
    text: Box<str>,
    /// Where each key begins, where its value begins, and where that ends.
    bounds: Box<[[u32; 3]]>,
}

impl Labels {
    fn of_sorted<'a>(entries: impl Iterator<Item = (&'a str, &'a str)> + Clone) -> Self {
        let length = entries.clone().map(|(key, value)| key.len() + value.len()).sum();
        let mut text = String::with_capacity(length);
        let bounds = entries.map(|(key, value)| {
            ["", key, value].map(|part| {
                text.push_str(part);
                text.len() as u32
            })
        });
        Self { bounds: bounds.collect(), text: text.into() }
    }

    pub(crate) fn single(key: &str, value: &str) -> Self {
        Self::of_sorted([(key, value)].into_iter())
    }

    fn entry(&self, bounds: &[u32; 3]) -> (&str, &str) {
        let [key, value, end] = bounds.map(|it| it as usize);
        (&self.text[key..value], &self.text[value..end])
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        // Among a few keys, most differ in length, which is quicker to see than their order.
        let bounds = if self.bounds.len() <= FEW {
            let has_length = |it: &&[u32; 3]| (it[1] - it[0]) as usize == key.len();
            self.bounds.iter().filter(has_length).find(|it| self.entry(it).0 == key)?
        } else {
            &self.bounds[self.bounds.binary_search_by(|it| self.entry(it).0.cmp(key)).ok()?]
        };
        Some(self.entry(bounds).1)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        self.bounds.iter().map(|bounds| self.entry(bounds))
    }

    pub(super) fn with_default(self, key: &str, value: &str) -> Self {
        if self.get(key).is_some() { self } else { self.with(key, value) }
    }

    /// A copy in which the key has this value.
    pub(crate) fn with(&self, key: &str, value: &str) -> Self {
        Self::of_sorted(self.iter().filter(|(known, _)| *known != key).merge([(key, value)]))
    }

    pub(super) fn without_last_applied(self) -> Self {
        match self.get(LAST_APPLIED) {
            Some(_) => Self::of_sorted(self.iter().filter(|(key, _)| *key != LAST_APPLIED)),
            None => self,
        }
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let entries = sorted_entries::<_, Text, Text>(deserializer)?;
        Ok(Self::of_sorted(entries.iter().map(|(key, value)| (&*key.0, &*value.0))))
    }
}

impl Serialize for Labels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

/// Whether Kubernetes takes this as a label's key: a name, after an optional DNS name and slash.
pub(crate) fn is_key(key: &str) -> bool {
    let is_dns_label = |label: &str| {
        !label.is_empty()
            && !label.starts_with('-')
            && !label.ends_with('-')
            && label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    let name = match key.split_once('/') {
        Some((prefix, name)) if prefix.len() <= 253 && prefix.split('.').all(is_dns_label) => name,
        Some(_) => return false,
        None => key,
    };
    !name.is_empty() && is_value(name)
}

/// Whether Kubernetes takes this as a label's value.
pub(super) fn is_value(value: &str) -> bool {
    const INNER: [char; 3] = ['-', '_', '.'];
    value.len() <= 63
        && !value.starts_with(INNER)
        && !value.ends_with(INNER)
        && value.chars().all(|c| c.is_ascii_alphanumeric() || INNER.contains(&c))
}
