//! What the framework itself knows to be unmodelled about a pod.

use super::{Core, Gap};
use crate::claims::is_backed_by_devices;
use crate::cluster::PodId;
use crate::sandbox::PodsWith;

impl Core {
    pub(super) fn own_gaps(&self, pod: PodId) -> Vec<Gap> {
        let cluster = self.world.cluster();
        let record = cluster.pod_record(pod);
        let Some(profile) = self.profile_for(pod) else {
            return vec![Gap::InChoice(format!(
                "the scheduler \"{}\"",
                record.traits.scheduler_name
            ))];
        };
        let mut gaps: Vec<String> =
            record.traits.unmodelled.iter().map(|it| (*it).into()).collect();
        let mut specialties = profile.members.iter().map(|it| it.runner.declarations().only_for);
        if !record.claims.resources.is_empty()
            && !specialties.any(|it| it == Some(PodsWith::ResourceClaims))
        {
            gaps.push("dynamic resource claims".into());
        }
        let backed = record.demands.iter().filter(|it| is_backed_by_devices(&cluster, it.0));
        gaps.extend(
            backed.map(|(resource, _)| {
                format!("the devices that a DeviceClass offers as {resource}")
            }),
        );
        gaps.into_iter().map(Gap::InChoice).collect()
    }
}
