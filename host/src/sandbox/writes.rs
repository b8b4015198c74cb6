//! What a plugin has written, for the report and for a live cluster.

use indexmap::IndexMap;
use serde::Serialize;

use super::state::bounded;
use crate::cluster::{Cluster, Kind, PodId};

/// A change that a plugin made under a `write:` grant.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Write {
    /// What sort of change it is.
    pub kind: WriteKind,
    /// What it is about, such as `Pod shop/web-0`.
    pub object: String,
    /// `key=value`, the status as JSON, or an event's type, reason and message.
    pub content: String,
}

/// The sorts of [`Write`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum WriteKind {
    /// An annotation on a pod that was being placed.
    Annotation,
    /// The status of a custom resource.
    Status,
    /// An Event.
    Event,
}

/// Whether an Event tells of success or of failure.
#[derive(Clone, Copy, Debug)]
pub(crate) enum EventType {
    Normal,
    Warning,
}

/// A write that does not wait for a pod's binding.
pub(crate) enum Outgoing {
    Status { kind: Kind, namespace: String, name: String, status: serde_json::Value },
    Event { pod: PodId, kind: EventType, reason: String, message: String },
    Deallocation { pod: PodId, claim: String },
}

/// A later write to the same place takes the place of the earlier.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Place {
    Annotation(PodId, String),
    Status(String),
    /// With its content, as the API server counts repeats in one Event.
    Event(PodId, String),
}

#[derive(Default)]
pub(super) struct Writes {
    latest: IndexMap<Place, String>,
    pub dropped: u64,
    /// What the cluster has grown by.
    pub bytes: usize,
}

impl Writes {
    const KEPT: usize = 10_000;

    pub(super) fn record(&mut self, place: Place, content: String) {
        if self.latest.len() < Self::KEPT || self.latest.contains_key(&place) {
            self.latest.insert(place, bounded(content));
        } else {
            self.dropped += 1;
        }
    }

    /// Without the annotations of pods that were unreserved.
    pub(super) fn list(&self, cluster: &Cluster) -> Vec<Write> {
        let about = |pod: &PodId| format!("Pod {}", cluster.pod_key(*pod));
        let writes = self.latest.iter().filter_map(|(place, content)| {
            let (kind, object) = match place {
                Place::Annotation(pod, key) => {
                    cluster.pod_record(*pod).annotated.as_ref()?.get(key)?;
                    (WriteKind::Annotation, about(pod))
                }
                Place::Status(object) => (WriteKind::Status, object.clone()),
                Place::Event(pod, _) => (WriteKind::Event, about(pod)),
            };
            Some(Write { kind, object, content: content.clone() })
        });
        writes.collect()
    }
}
