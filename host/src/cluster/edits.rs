//! Reads and changes whole objects that are neither pods nor nodes.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value;

use super::journal::ObjectKey;
use super::object::Parsed;
use super::others::Others;
use super::{Cluster, Kind};

/// The objects as they were at some moment.
pub(crate) struct Checkpoint {
    others: Arc<Others>,
    changes: usize,
}

fn read(kind: &Kind, json: &[u8]) -> Option<Value> {
    let mut object: serde_json::Map<_, _> = serde_json::from_slice(json).ok()?;
    // The items of a typed list do not say what they are.
    object.entry("apiVersion").or_insert_with(|| kind.api_version().into());
    object.entry("kind").or_insert_with(|| kind.name().into());
    Some(object.into())
}

impl Cluster {
    pub(crate) fn object(&self, kind: &str, namespace: &str, name: &str) -> Option<Value> {
        let kind = Kind::from(kind);
        read(&kind, &self.find_object(&kind, namespace, name)?)
    }

    pub(crate) fn objects(&self, kind: &str) -> impl Iterator<Item = Value> + use<'_> {
        let kind = Kind::from(kind);
        self.others_of(&kind).filter_map(move |(_, _, json)| read(&kind, &json.read()))
    }

    pub(crate) fn has_any(&self, kind: &str) -> bool {
        self.others_of(&kind.into()).next().is_some()
    }

    /// Adds an object in place of its namesake, and gives its JSON.
    pub(crate) fn store(&mut self, object: &Value) -> Result<Bytes, String> {
        let json = Bytes::from(object.to_string());
        if let Parsed::Other(other) =
            Parsed::parse(json.clone(), None).map_err(|it| it.to_string())?
        {
            self.add_other(*other);
        }
        Ok(json)
    }

    /// Does nothing if there is no such object.
    pub(crate) fn edit(
        &mut self,
        kind: &str,
        namespace: &str,
        name: &str,
        edit: impl FnOnce(&mut Value),
    ) {
        if let Some(mut object) = self.object(kind, namespace, name) {
            edit(&mut object);
            _ = self.store(&object);
        }
    }

    pub(crate) fn checkpoint(&self) -> Checkpoint {
        Checkpoint { others: Arc::clone(&self.others), changes: self.changed_objects().len() }
    }

    /// For changes that were not to budgets. Plugins are told of it as of any other change.
    pub(crate) fn roll_back(&mut self, Checkpoint { others, changes }: Checkpoint) {
        self.others = others;
        for place in changes..self.changed_objects().len() {
            self.journal.record_object(ObjectKey::clone(&self.changed_objects()[place]));
        }
    }
}
