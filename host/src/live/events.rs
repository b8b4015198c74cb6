//! The Events that tell a pod's owners what happened.

use serde_json::{Value, json};

use super::api::escape;
use crate::sandbox::EventType;
use crate::text::{Plain, shorten};

/// One pod, and no later one of its name.
#[derive(Clone, Debug)]
pub(super) struct PodRef {
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

pub(super) struct Event<'a> {
    pub kind: EventType,
    pub reason: &'a str,
    pub action: &'a str,
    pub note: &'a str,
    pub controller: &'a str,
}

impl PodRef {
    pub fn key(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    pub fn path(&self) -> String {
        format!("/api/v1/namespaces/{}/pods/{}", escape(&self.namespace), escape(&self.name))
    }
}

impl Event<'_> {
    /// The path to post it to, and the object.
    pub fn about(
        &self,
        PodRef { namespace, name, uid }: &PodRef,
        identity: &str,
    ) -> (String, Value) {
        let stem = name[..name.floor_char_boundary(200)].trim_end_matches(['-', '.']);
        let event = json!({
            "metadata": {"name": format!("{stem}.{:016x}", fastrand::u64(..))},
            "eventTime": format!("{:.6}", jiff::Timestamp::now()),
            "type": format!("{:?}", self.kind),
            "action": self.action,
            "reason": shorten(Plain(self.reason).to_string(), 128),
            "note": shorten(Plain(self.note).to_string(), 1024),
            "regarding": {"apiVersion": "v1", "kind": "Pod", "namespace": namespace, "name": name, "uid": uid},
            "reportingController": self.controller,
            "reportingInstance": identity,
        });
        (format!("/apis/events.k8s.io/v1/namespaces/{}/events", escape(namespace)), event)
    }
}
