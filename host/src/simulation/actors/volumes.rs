//! Notices a pod that the scheduler has placed, and whose disk may not follow it.

use crate::claims::neighbours;
use crate::cluster::{NodeId, PodId, VOLUME_CLAIM};
use crate::simulation::api::Api;
use crate::simulation::controllers::ControllerKind;
use crate::simulation::log::Assumption;

pub(super) fn doubt(api: &Api, pod: PodId, node: NodeId) -> Option<Assumption> {
    let cluster = api.cluster();
    let record = cluster.pod_record(pod);
    let is_of_set = api.controllers[api.pod(pod).controller].kind == ControllerKind::StatefulSet;
    let is_held_elsewhere = |claim: &String| {
        // A pod that is stopping on a sound node soon lets go.
        let holds = |other: PodId| {
            let (theirs, place) = (cluster.pod_record(other), cluster.node_of(other));
            theirs.claims.named.contains(claim)
                && place.is_some_and(|it| {
                    it != node && !(theirs.is_terminating() && api.is_node_up(it))
                })
        };
        let object = cluster.object(VOLUME_CLAIM, &record.namespace, claim).unwrap_or_default();
        object["spec"]["accessModes"] == serde_json::json!(["ReadWriteOnce"])
            && neighbours(&cluster, pod).any(holds)
    };
    let mut shared =
        record.claims.named.iter().filter(|it| !(is_of_set && it.ends_with(&*record.name)));
    shared.any(is_held_elsewhere).then_some(Assumption::DiskIsElsewhere)
}
