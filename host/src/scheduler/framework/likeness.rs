//! Tells which pods the bundled plugins cannot tell apart.
//!
//! A pod that fits nowhere is the dearest kind, since every node is filtered and preemption is
//! weighed, and such pods come as whole workloads. While nothing changes, one answer serves all.

use super::Core;
use super::profile::Profile;
use crate::cluster::{Likeness, PodId};

impl Core {
    /// None if the pod has to be judged by itself. An extender, a fake or a plugin from a file may
    /// go by its name or age, or keep count.
    pub(super) fn likeness(&self, profile: &Profile, pod: PodId) -> Option<Likeness> {
        let cluster = self.world.cluster();
        let record = cluster.pod_record(pod);
        let is_ordinary = profile.is_all_bundled
            && self.extenders.is_empty()
            && !self.nominations.contains_key(&pod)
            // Their claims are named after the pod.
            && record.claims.ephemeral_volumes.is_empty();
        is_ordinary.then(|| record.likeness())
    }
}
