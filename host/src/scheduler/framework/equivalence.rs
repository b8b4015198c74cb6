//! Tells which pods the bundled plugins cannot tell apart.
//!
//! A pod that fits nowhere is the costliest kind, since every node is filtered and preemption is
//! weighed, and such pods come as whole workloads. While nothing changes, one answer serves all.

use super::Core;
use super::profile::Profile;
use crate::cluster::{EquivalenceClass, PodId};

impl Core {
    /// None if the pod has to be judged by itself. An extender, a fake or a plugin from a file may
    /// go by its name or age, or keep count.
    pub(super) fn equivalence_class(
        &self,
        profile: &Profile,
        pod: PodId,
    ) -> Option<EquivalenceClass> {
        let cluster = self.world.cluster();
        let record = cluster.pod_record(pod);
        let is_ordinary = profile.is_all_bundled
            && self.extenders.is_empty()
            && self.nominated_node(pod).is_none()
            // Their claims are named after the pod.
            && record.claims.ephemeral_volumes.is_empty();
        is_ordinary.then(|| record.equivalence_class())
    }
}
