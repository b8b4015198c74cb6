//! Writes the JSON of a pod that differs from its manifest. Few runs want it, so none is kept.

use bytes::Bytes;
use serde_json::{Map, Value, json};

use super::fields::to_json;
use super::manifest::{self, Condition, Text};
use super::pod::{Origin, PodStatus, Readiness};
use super::{Cluster, Phase, PodId, PodRecord};

type Object = Map<String, Value>;

fn member<'a>(object: &'a mut Object, key: &str) -> Option<&'a mut Object> {
    let value = object.entry(key).or_insert(Value::Null);
    if value.is_null() {
        *value = json!({});
    }
    value.as_object_mut()
}

impl PodRecord {
    /// As it was read or made.
    pub(super) fn json(&self) -> Bytes {
        match self.origin {
            Origin::Read => self.manifest.read(),
            Origin::Deleted | Origin::Copied => self.serialized(self.as_made()),
        }
    }

    fn serialized(&self, pod: Option<Object>) -> Bytes {
        let json = pod.and_then(|pod| serde_json::to_vec(&pod).ok());
        json.map_or_else(|| self.manifest.read(), Bytes::from)
    }

    fn as_made(&self) -> Option<Object> {
        let mut pod: Object = serde_json::from_slice(&self.manifest.read()).ok()?;
        let metadata = member(&mut pod, "metadata")?;
        if self.origin == Origin::Copied {
            metadata.retain(|key, _| !key.starts_with("deletion") && key != "resourceVersion");
            metadata.insert("name".into(), json!(self.name));
            metadata.insert("uid".into(), json!(self.uid));
            let created = self.created.map(|at| at.to_string());
            metadata.insert("creationTimestamp".into(), json!(created));
        }
        if let Some(deletion) = self.deletion {
            metadata.insert("deletionTimestamp".into(), json!(deletion.to_string()));
        }
        if self.origin == Origin::Copied {
            member(&mut pod, "spec")?.remove("nodeName");
            let status = json!({"phase": Phase::Pending, "qosClass": self.traits.qos});
            pod.insert("status".into(), status);
        }
        Some(pod)
    }

    pub(super) fn conditions_json(&self) -> String {
        match *self.changed_status {
            Some(status) => to_json(status.conditions()),
            None => to_json(manifest::conditions(&self.manifest.read())),
        }
    }
}

impl PodStatus {
    fn conditions(self) -> Vec<Condition<'static>> {
        let condition = |kind: &'static str, holds: bool, since| Condition {
            kind: Text(kind.into()),
            status: Text(if holds { "True" } else { "False" }.into()),
            reason: Text::default(),
            last_transition_time: since,
        };
        if self.phase == Phase::Pending {
            return Vec::new();
        }
        let (ready, since) = (self.readiness == Readiness::Ready, self.ready_since);
        vec![
            condition("PodScheduled", true, self.started),
            condition("Initialized", true, self.started),
            condition("ContainersReady", ready, since),
            condition("Ready", ready, since),
        ]
    }
}

impl Cluster {
    /// The whole pod, with the node and the status that it has now.
    pub(crate) fn pod_as_it_stands(&self, pod: PodId) -> Bytes {
        let record = self.pod_record(pod);
        if record.changed_status.is_none() && record.status.phase != Phase::Pending {
            return record.json();
        }
        let write = |mut object: Object| {
            if let Some(node) = self.node_of(pod) {
                let name = &self.node_record(node).name;
                member(&mut object, "spec")?.insert("nodeName".into(), json!(name));
            }
            if let Some(annotated) = &*record.annotated {
                let written = annotated.iter().map(|(key, value)| (key.into(), json!(value)));
                member(member(&mut object, "metadata")?, "annotations")?.extend(written);
            }
            let Some(changed) = *record.changed_status else { return Some(object) };
            let conditions = changed.conditions().into_iter().map(|it| {
                let since = it.last_transition_time.map(|at| at.to_string());
                json!({"type": it.kind, "status": it.status, "lastTransitionTime": since})
            });
            let status = member(&mut object, "status")?;
            status.remove("nominatedNodeName");
            status.insert("phase".into(), json!(changed.phase));
            status.insert("conditions".into(), conditions.collect());
            status.extend(changed.started.map(|at| ("startTime".into(), json!(at.to_string()))));
            Some(object)
        };
        record.serialized(record.as_made().and_then(write))
    }
}
