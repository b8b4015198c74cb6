//! What the host itself needs of a PersistentVolume.

use super::manifest::{Metadata, Text, manifest};
use super::{Quantity, ResourceList};

/// It says more than `storageClassName`, on a claim too.
pub(crate) const CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";

manifest! {
    pub(super) struct VolumeManifest<'a> {
        metadata: Metadata,
        spec: Volume,
        #[serde(borrow)]
        status: Status<'a>,
    }

    struct Status<'a> {
        #[serde(borrow)]
        phase: Text<'a>,
    }

    pub(crate) struct Volume {
        #[serde(rename = "storageClassName")]
        pub class: String,
        pub access_modes: Vec<String>,
        pub volume_mode: Option<String>,
        pub claim_ref: Option<ClaimRef>,
        capacity: ResourceList,
        node_affinity: Affinity,
        #[serde(skip)]
        is_available: bool,
    }

    pub(crate) struct ClaimRef {
        namespace: String,
        name: String,
    }

    struct Affinity {
        required: Terms,
    }

    struct Terms {
        node_selector_terms: Vec<Term>,
    }

    struct Term {
        match_expressions: Vec<Expression>,
    }

    struct Expression {
        key: String,
    }
}

impl VolumeManifest<'_> {
    pub(super) fn narrow(self) -> Volume {
        let Self { metadata, spec, status } = self;
        Volume {
            class: metadata.annotations.get(CLASS_ANNOTATION).unwrap_or(&spec.class).into(),
            is_available: matches!(&*status.phase.0, "" | "Available")
                && metadata.deletion_timestamp.is_none(),
            ..spec
        }
    }
}

impl Volume {
    pub(crate) fn size(&self) -> Quantity {
        self.capacity.get(&"storage".into()).copied().unwrap_or_default()
    }

    /// Whether no other claim has it, or has been promised it.
    pub(crate) fn is_free_for(&self, namespace: &str, claim: &str) -> bool {
        let is_meant = |it: &ClaimRef| it.namespace == namespace && it.name == claim;
        self.is_available && self.claim_ref.as_ref().is_none_or(is_meant)
    }

    /// The labels by which it is tied to nodes.
    pub(crate) fn topology_keys(&self) -> impl Iterator<Item = &str> {
        let terms = self.node_affinity.required.node_selector_terms.iter().take(1);
        terms.flat_map(|term| &term.match_expressions).map(|expression| &*expression.key)
    }
}
