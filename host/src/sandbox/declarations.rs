//! What a plugin lets the host assume of it. The WIT's `declarations` defines each key.

use serde::{Deserialize, Serialize};

use crate::cluster::PodRecord;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Declarations {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reads: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queueing_hints: Option<Vec<QueueingHint>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub only_for: Option<PodsWith>,
    pub ignores_other_pods: bool,
    pub states_needs: bool,
    pub ignores_priority: bool,
    pub holds_back: bool,
    pub watches: Vec<Watched>,
}

/// The pods that a plugin is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum PodsWith {
    Volumes,
    ResourceClaims,
    HostPorts,
    #[serde(other)]
    Anything,
}

impl PodsWith {
    /// The field that tells.
    pub(crate) fn field(self) -> Option<&'static str> {
        match self {
            Self::Volumes | Self::ResourceClaims => Some("claims"),
            Self::HostPorts => Some("host-ports"),
            Self::Anything => None,
        }
    }
}

/// What, beside a change to a node or another object, could turn a plugin's no into a yes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum QueueingHint {
    /// A pod's leaving the very node.
    PodLeftNode,
    PodLeft,
    PodPlaced,
    /// The coming or going of a pod that the rejected one is spread with.
    SpreadChanged,
    /// The coming or going of a pod that it must be near, or the going of one that it must not.
    AffinityChanged,
    #[serde(other)]
    Anything,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Watched {
    Pods,
    Nodes,
    Objects,
    #[serde(other)]
    Unknown,
}

impl Default for Declarations {
    fn default() -> Self {
        Self {
            reads: None,
            queueing_hints: None,
            only_for: None,
            ignores_other_pods: false,
            states_needs: false,
            ignores_priority: false,
            holds_back: true,
            watches: Vec::new(),
        }
    }
}

impl Declarations {
    /// They are read for every pod that is turned down.
    const MOST_BYTES: usize = 4096;

    pub(super) fn parse(json: &str) -> Result<Self, String> {
        if json.len() > Self::MOST_BYTES {
            return Err(format!("they may have at most {} bytes", Self::MOST_BYTES));
        }
        crate::cluster::object::decode(json.as_bytes())
    }

    pub(crate) fn is_about(&self, pod: &PodRecord) -> bool {
        match self.only_for {
            Some(PodsWith::Volumes) => pod.claims.volume_count() > 0,
            Some(PodsWith::ResourceClaims) => !pod.claims.resources.is_empty(),
            Some(PodsWith::HostPorts) => !pod.traits.host_ports.is_empty(),
            Some(PodsWith::Anything) | None => true,
        }
    }

    pub(crate) fn hints(&self) -> &[QueueingHint] {
        self.queueing_hints.as_deref().unwrap_or(&[QueueingHint::Anything])
    }
}
