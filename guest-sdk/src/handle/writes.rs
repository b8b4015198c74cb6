//! What a scheduler plugin may change.

use serde::Serialize;

use crate::bindings::writes;
use crate::cluster::cache;
use crate::{Error, Handle, Pod, Result};

/// An Event's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventType {
    /// All is well.
    Normal,
    /// Something may be wrong.
    Warning,
}

pub(super) fn written(answer: Result<(), String>) -> Result<()> {
    cache::invalidate();
    answer.map_err(Error::msg)
}

/// Writes, for scheduler plugins. Each needs the grant `write:KIND`, which only the operator gives.
/// On a dump they change the simulated cluster, and the report lists them.
impl Handle {
    /// Whether it has the grant for a kind, for a plugin that can do without.
    pub fn may_write(&self, kind: &str) -> bool {
        writes::may_write(kind)
    }

    /// From Reserve to Bind: annotates the pod being placed, until that is unreserved. The
    /// annotation shows in [`Pod::current_annotations`]. Needs `write:Pod`.
    pub fn annotate(&self, key: &str, value: &str) -> Result<()> {
        written(writes::annotate(key, value))
    }

    /// Replaces the `status` of a custom resource.
    pub fn set_status(
        &self,
        kind: &str,
        namespace: &str,
        name: &str,
        status: &impl Serialize,
    ) -> Result<()> {
        written(writes::set_status(kind, namespace, name, &serde_json::to_string(status)?))
    }

    /// Records an Event about a pod. The reason is one word, such as `GangAdmitted`. Needs
    /// `write:Event`.
    pub fn record_event(
        &self,
        pod: Pod,
        kind: EventType,
        reason: &str,
        message: &str,
    ) -> Result<()> {
        let kind = match kind {
            EventType::Normal => writes::EventType::Normal,
            EventType::Warning => writes::EventType::Warning,
        };
        written(writes::record_event(pod.id(), kind, reason, message))
    }
}
