//! An object as the cache keeps it: compact JSON, and the little that is read without parsing it.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Once, OnceLock};

use serde::Deserialize;
use serde::de::Error as _;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::events::PodRef;
use super::kinds::Kind;
use crate::cluster::StoredJson;
use crate::cluster::object::{ObjectError, Parsed};

pub(super) struct Object {
    /// `namespace/name`, or the name alone. The API server lists objects in this order.
    pub key: String,
    pub metadata: Metadata,
    pub json: StoredJson,
    warned: Once,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub creation_timestamp: Option<jiff::Timestamp>,
    pub deletion_timestamp: Option<jiff::Timestamp>,
    owner_references: Option<Vec<Owner>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Owner {
    uid: String,
    controller: Option<bool>,
}

type Fields<'a> = BTreeMap<String, &'a RawValue>;

impl Object {
    /// Adds the kind, which list items lack, and drops `managedFields`, often half of the bytes.
    pub fn parse(kind: &Kind, json: &str) -> serde_json::Result<Self> {
        let mut fields: Fields = serde_json::from_str(json)?;
        let whole = fields.get("metadata").ok_or(serde_json::Error::missing_field("metadata"))?;
        let mut trimmed: Fields = serde_json::from_str(whole.get())?;
        trimmed.remove("managedFields");
        let trimmed = to_raw_value(&trimmed)?;
        let metadata: Metadata = serde_json::from_str(trimmed.get())?;

        let (api_version, name) = (to_raw_value(&kind.api_version)?, to_raw_value(&kind.name)?);
        fields.insert("apiVersion".to_owned(), &api_version);
        fields.insert("kind".to_owned(), &name);
        fields.insert("metadata".to_owned(), &trimmed);
        let json = StoredJson::Plain(serde_json::to_vec(&fields)?.into_boxed_slice().into());
        let key = match &metadata {
            Metadata { namespace, name, .. } if namespace.is_empty() => name.clone(),
            Metadata { namespace, name, .. } => format!("{namespace}/{name}"),
        };
        Ok(Self { key, metadata, json, warned: Once::new() })
    }

    /// For an object that is kept for long. The first of a kind becomes the `sample` for the rest.
    pub fn compressed(self, sample: &OnceLock<Arc<[u8]>>) -> Self {
        let json = self.json.read();
        Self { json: StoredJson::like(sample.get_or_init(|| json[..].into()), &json), ..self }
    }

    /// For a cluster, which then shares the stored JSON.
    pub fn parsed(&self) -> Result<Parsed, ObjectError> {
        let mut parsed = Parsed::parse(self.json.read(), None)?;
        parsed.stored_json().into_iter().for_each(|json| json.clone_from(&self.json));
        Ok(parsed)
    }

    /// Says once that plugins will not see this object.
    pub fn warn_of_omission(&self, why: &ObjectError) {
        self.warned.call_once(|| tracing::warn!("leaving out {why}"));
    }

    /// The UID of the controller that would replace this pod.
    pub fn controller(&self) -> Option<&str> {
        let mut owners = self.metadata.owner_references.iter().flatten();
        owners.find(|owner| owner.controller == Some(true)).map(|owner| owner.uid.as_str())
    }

    pub fn reference(&self) -> PodRef {
        let Metadata { namespace, name, uid, .. } = &self.metadata;
        PodRef { namespace: namespace.clone(), name: name.clone(), uid: uid.clone() }
    }

    pub fn is_pending(&self) -> bool {
        self.metadata.deletion_timestamp.is_none() && self.value()["status"]["phase"] == "Pending"
    }

    /// Stays the same across a node's heartbeats, which no plugin should care about.
    pub fn fingerprint(&self) -> u64 {
        let mut value = self.value();
        if let Some(Value::Object(metadata)) = value.get_mut("metadata") {
            metadata.remove("resourceVersion");
        }
        if let Some(Value::Array(conditions)) = value.pointer_mut("/status/conditions") {
            for condition in conditions.iter_mut().filter_map(Value::as_object_mut) {
                condition.remove("lastHeartbeatTime");
            }
        }
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        hasher.finish()
    }

    pub fn value(&self) -> Value {
        serde_json::from_slice(&self.json.read()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::live::kinds::NODE;

    fn node(version: &str, heartbeat: &str, status: &str) -> Object {
        let node = json!({
            "metadata": {"name": "a", "resourceVersion": version, "managedFields": [{}]},
            "status": {"conditions": [{"status": status, "lastHeartbeatTime": heartbeat}]},
        });
        Object::parse(&NODE, &node.to_string()).unwrap()
    }

    #[test]
    fn an_object_gains_its_kind_and_loses_its_managed_fields() {
        let value = node("1", "noon", "True").value();
        assert_eq!((&value["apiVersion"], &value["kind"]), (&json!("v1"), &json!("Node")));
        assert_eq!(value["metadata"], json!({"name": "a", "resourceVersion": "1"}));
    }

    #[test]
    fn compressed_objects_read_as_before() {
        let sample = OnceLock::new();
        for status in ["True", "False", &"long".repeat(50_000), ""] {
            let object = node("1", "noon", status);
            assert_eq!(object.json.read(), object.compressed(&sample).json.read());
        }
    }

    #[test]
    fn a_heartbeat_is_no_change_but_a_new_status_is() {
        let before = node("1", "noon", "True").fingerprint();
        assert_eq!(node("2", "one", "True").fingerprint(), before);
        assert_ne!(node("2", "one", "False").fingerprint(), before);
    }
}
