//! Tells which pods agree in some of their fields.

use smallvec::SmallVec;

use super::PodRecord;
use super::pod::{Phase, Readiness};

/// Equal for pods that agree in the fields that it was made for.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct EquivalenceClass {
    classes: SmallVec<[u32; 16]>,
    priority: Option<i32>,
    standing: (Phase, Readiness, bool),
}

/// Some of the fields of a pod that waits for a node.
#[derive(Clone, Copy)]
pub(crate) struct PodFields {
    /// A bit for each shared entry of the record.
    parts: u64,
    /// These are named after their pod.
    has_own_claims: bool,
}

impl PodFields {
    /// None if any is unknown, or is a pod's very own, as its time of creation is.
    pub(crate) fn named<'a>(names: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        let mut fields = Self { parts: 0, has_own_claims: false };
        for name in names {
            let shared = match name {
                "priority" | "phase" | "ready" | "finished" | "terminating" | "node" => continue,
                "current-annotations" => "annotations",
                "ephemeral-claims" | "resource-claims" => {
                    fields.has_own_claims = true;
                    "claims"
                }
                name => name,
            };
            fields.parts |= 1 << PodRecord::part_behind(shared)?;
        }
        Some(fields)
    }

    /// None if the pod is like no other in them.
    pub(crate) fn class_of(self, pod: &PodRecord) -> Option<EquivalenceClass> {
        if self.has_own_claims && pod.claims.has_own() {
            return None;
        }
        let mut class = pod.equivalence_class();
        for (place, part) in class.classes.iter_mut().enumerate() {
            *part *= (self.parts >> place & 1) as u32;
        }
        Some(class)
    }
}

impl PodRecord {
    /// In all that a plugin can read, but for its name, UID, times, usage and whole manifest.
    pub(crate) fn equivalence_class(&self) -> EquivalenceClass {
        let standing = (self.status.phase, self.status.readiness, self.is_terminating());
        EquivalenceClass { classes: self.classes(), priority: self.priority, standing }
    }
}
