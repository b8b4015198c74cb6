//! Reads one object of any kind. This needs no cluster, so it can run on many threads.

use std::fmt;

use bytes::Bytes;
use serde::de::{Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::Kind;
use super::manifest::{Text, manifest};
use super::node::{NodeManifest, ParsedNode};
use super::others::ParsedOther;
use super::pod_manifest::{ParsedPod, PodManifest};
use super::stored_json::StoredJson;
use crate::input::without_position;

/// An object that has been read, but not yet joined to a cluster.
pub(crate) enum Parsed {
    Pod(Box<ParsedPod>),
    Node(Box<ParsedNode>),
    Other(Box<ParsedOther>),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ObjectError {
    /// The item of a typed list, whose kind the caller has to supply.
    #[error("the object has no kind")]
    NoKind,
    /// Names the object and the key, and says what is wrong there.
    #[error("{0}")]
    Malformed(String),
}

manifest! {
    /// What an API server sends in place of the objects that were asked for.
    struct Status {
        message: String,
    }
}

impl Parsed {
    /// `listed_as` is the kind of a typed list's items, for an object that names none itself.
    pub(crate) fn parse(json: Bytes, listed_as: Option<&Kind>) -> Result<Self, ObjectError> {
        let own = kind_of(&json).map_err(ObjectError::Malformed)?;
        let kind = own.as_ref().or(listed_as).ok_or(ObjectError::NoKind)?;
        let parsed = match (kind.group(), kind.name()) {
            ("", "Pod") => decode::<PodManifest>(&json)
                .and_then(|pod| pod.narrow(json.clone()))
                .map(|pod| Self::Pod(Box::new(pod))),
            ("", "Node") => decode::<NodeManifest>(&json)
                .and_then(|node| node.narrow(json.clone()))
                .map(|node| Self::Node(Box::new(node))),
            ("", "Status") => decode::<Status>(&json)
                .and_then(|status| Err(format!("the API server answered {:?}", status.message))),
            ("" | "policy", name) if let Some(meant) = misspelt_kind(name) => {
                Err(format!("there is no such kind; did you mean {meant}?"))
            }
            (_, name) if name.contains(|c: char| !c.is_ascii_alphanumeric() && c != '-') => {
                Err("a kind has only ASCII letters, digits and '-', as in `kind: Pod`".into())
            }
            _ => ParsedOther::parse(kind, &json).map(|other| Self::Other(Box::new(other))),
        };
        let unnamed = match &parsed {
            Ok(Self::Pod(pod)) => pod.name().is_empty(),
            Ok(Self::Node(node)) => node.name().is_empty(),
            _ => false,
        };
        let parsed = if unnamed { Err("metadata.name is missing".into()) } else { parsed };
        parsed.map_err(|why| ObjectError::Malformed(format!("{}: {why}", title(kind, &json))))
    }

    /// The JSON that may be compressed. A node's goes to extenders for each pod.
    pub(crate) fn stored_json(&mut self) -> Option<&mut StoredJson> {
        match self {
            Self::Pod(pod) => Some(&mut pod.record.manifest),
            Self::Other(other) => Some(other.json_mut()),
            Self::Node(_) => None,
        }
    }
}

/// kubectl's commands take `pods` for `Pod`. In a file, that would pass for an unknown kind.
fn misspelt_kind(name: &str) -> Option<&'static str> {
    let singular = name.trim().trim_end_matches('s');
    let kinds = ["Node", "Pod", "Namespace", "PodDisruptionBudget"];
    kinds.into_iter().find(|kind| *kind != name && kind.eq_ignore_ascii_case(singular))
}

/// Decodes a manifest. A failure names the key.
pub(crate) fn decode<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, String> {
    let text = str::from_utf8(json).map_err(|_| "the text is not UTF-8")?;
    serde_json::from_str(text).map_err(|error| {
        // Tracking the path is slow, so only a second pass over a bad object does it.
        let mut again = serde_json::Deserializer::from_str(text);
        let mut why = without_position(&error);
        if why.ends_with("expected a string") {
            why.push_str("; put it in quotes");
        }
        match serde_path_to_error::deserialize::<_, T>(&mut again) {
            Err(tracked) => format!("{}: {why}", tracked.path()),
            Ok(_) => why,
        }
    })
}

fn title(kind: &Kind, json: &[u8]) -> String {
    manifest! {
        struct Named {
            metadata: Name,
        }

        struct Name {
            name: String,
            namespace: String,
        }
    }
    let Name { name, namespace } =
        serde_json::from_slice::<Named>(json).unwrap_or_default().metadata;
    let slash = if namespace.is_empty() { "" } else { "/" };
    format!("{} {namespace}{slash}{name}", kind.name()).trim_end().into()
}

/// Reads only as far as `apiVersion` and `kind`, which nearly always come first.
fn kind_of(json: &[u8]) -> Result<Option<Kind>, String> {
    #[derive(Default)]
    struct Found<'a> {
        api_version: Option<Text<'a>>,
        kind: Option<Text<'a>>,
    }

    impl<'de> Visitor<'de> for &mut Found<'de> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a Kubernetes object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
            while let Some(key) = map.next_key::<Text>()? {
                match &*key.0 {
                    "apiVersion" => self.api_version = map.next_value()?,
                    "kind" => self.kind = map.next_value()?,
                    _ => _ = map.next_value::<IgnoredAny>()?,
                }
                if self.api_version.is_some() && self.kind.is_some() {
                    // An error is serde's only way to stop early.
                    return Err(A::Error::custom(""));
                }
            }
            Ok(())
        }
    }

    let mut found = Found::default();
    let outcome = serde_json::Deserializer::from_slice(json).deserialize_map(&mut found);
    if let (Err(error), None) = (outcome, found.api_version.as_ref().and(found.kind.as_ref())) {
        return Err(without_position(&error));
    }
    let kind = found.kind.filter(|kind| !kind.0.is_empty());
    Ok(kind.map(|kind| Kind::new(&found.api_version.unwrap_or_default().0, &kind.0)))
}
