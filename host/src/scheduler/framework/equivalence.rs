//! Tells which pods a profile's plugins have declared that they cannot tell apart.
//!
//! A pod that fits nowhere is the costliest kind, since every node is filtered and preemption is
//! weighed, and such pods come as whole workloads. While nothing changes, one answer serves all.

use super::Core;
use super::profile::Profile;
use crate::cluster::{EquivalenceClass, PodFields, PodId};
use crate::sandbox::Point;

/// What the framework itself goes by.
const OWN_FIELDS: [&str; 3] = ["scheduler-name", "priority", "preemption-policy"];

impl Profile {
    /// What decides that a pod fits nowhere. None if any plugin has not said.
    pub(super) fn declared_fields(&self) -> Option<PodFields> {
        let points = [Point::PreFilter, Point::Filter, Point::PostFilter];
        let members = points.into_iter().flat_map(|point| self.at(point));
        let lists: Option<Vec<_>> =
            members.map(|it| it.runner.declarations().reads.as_ref()).collect();
        let telling =
            self.members.iter().filter_map(|it| it.runner.declarations().only_for?.field());
        PodFields::named(
            lists?
                .into_iter()
                .flatten()
                .map(String::as_str)
                .chain(OWN_FIELDS)
                .chain(telling.map(|it| -> &str { it })),
        )
    }
}

impl Core {
    /// None if the pod has to be judged by itself. An extender may go by its name or age, or keep
    /// count.
    pub(super) fn equivalence_class(
        &self,
        profile: &Profile,
        pod: PodId,
    ) -> Option<EquivalenceClass> {
        let is_ordinary = self.extenders.is_empty() && self.nominated_node(pod).is_none();
        profile.fields.filter(|_| is_ordinary)?.class_of(self.world.cluster().pod_record(pod))
    }
}
