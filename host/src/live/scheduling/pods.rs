//! What a scheduler reads of a change to a pod, without parsing all of it.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::cluster::Phase;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Outline<'a> {
    #[serde(borrow)]
    metadata: Metadata<'a>,
    #[serde(borrow)]
    spec: Option<&'a RawValue>,
    #[serde(borrow)]
    status: Status<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata<'a> {
    #[serde(borrow)]
    uid: Option<&'a RawValue>,
    labels: Option<&'a RawValue>,
    annotations: Option<&'a RawValue>,
    deletion_timestamp: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status<'a> {
    phase: Option<Phase>,
    #[serde(borrow)]
    resource_claim_statuses: Option<&'a RawValue>,
    conditions: Option<Vec<Condition>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    reason: String,
}

impl<'a> Outline<'a> {
    pub fn of(json: &'a [u8]) -> Self {
        serde_json::from_slice(json).unwrap_or_default()
    }

    /// None if it has none yet.
    pub fn node(&self) -> Option<String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Spec {
            node_name: String,
        }
        let spec: Spec = serde_json::from_str(self.spec?.get()).ok()?;
        Some(spec.node_name).filter(|name| !name.is_empty())
    }

    /// Whether a scheduler has said that it fits nowhere.
    pub fn is_unschedulable(&self) -> bool {
        let mut conditions = self.status.conditions.iter().flatten();
        conditions.any(|it| it.r#type == "PodScheduled" && it.reason == "Unschedulable")
    }

    /// Whether the two differ in nothing that bears on where any pod fits.
    pub fn is_like(&self, other: &Outline) -> bool {
        self.gist() == other.gist()
    }

    fn gist(&self) -> ([Option<&str>; 6], bool) {
        let Self { metadata, spec, status } = self;
        let Metadata { uid, labels, annotations, deletion_timestamp } = metadata;
        let parts =
            [uid, labels, annotations, deletion_timestamp, spec, &status.resource_claim_statuses];
        (
            parts.map(|part| part.map(RawValue::get)),
            matches!(status.phase, Some(Phase::Succeeded | Phase::Failed)),
        )
    }
}
