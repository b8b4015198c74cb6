//! Labels and annotations.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::manifest::sorted_entries;

/// Holds the whole object, environment values included, so reading it would bypass the grants.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const FEW: usize = 32;

/// A small map of strings, ordered by key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Labels(Vec<(Box<str>, Box<str>)>);

impl Labels {
    pub(crate) fn single(key: &str, value: &str) -> Self {
        Self(vec![(key.into(), value.into())])
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        // Among a few keys, most differ in length, which is quicker to see than their order.
        if self.0.len() <= FEW {
            return self.iter().find(|(known, _)| *known == key).map(|(_, value)| value);
        }
        let place = self.0.binary_search_by(|(known, _)| (**known).cmp(key)).ok()?;
        Some(&self.0[place].1)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

    pub(super) fn with_default(mut self, key: &str, value: &str) -> Self {
        if let Err(place) = self.0.binary_search_by(|(known, _)| (**known).cmp(key)) {
            self.0.insert(place, (key.into(), value.into()));
        }
        self
    }

    /// A copy in which the key has this value.
    pub(crate) fn with(&self, key: &str, value: &str) -> Self {
        let others = self.0.iter().filter(|(known, _)| &**known != key);
        Self(others.cloned().collect()).with_default(key, value)
    }

    pub(super) fn without_last_applied(mut self) -> Self {
        self.0.retain(|(key, _)| &**key != LAST_APPLIED);
        self
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        sorted_entries(deserializer).map(Self)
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
