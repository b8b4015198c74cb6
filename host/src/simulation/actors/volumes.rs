//! Notices a placement that a rule on volumes might forbid, of those that no bundled plugin checks.

use itertools::Itertools;

use crate::cluster::{NodeId, PodId};
use crate::simulation::api::Api;
use crate::simulation::log::Assumption;

pub(super) fn doubt(api: &Api, pod: PodId, node: NodeId) -> Option<Assumption> {
    let cluster = api.cluster();
    let record = cluster.pod_record(pod);
    if record.claims.named.is_empty() && record.claims.ephemeral_volumes.is_empty() {
        return None;
    }
    let is_taken = |claim: &String| {
        let modes =
            &api.object("PersistentVolumeClaim", &record.namespace, claim)["spec"]["accessModes"];
        let uses = |other: PodId| {
            let other_record = cluster.pod_record(other);
            other != pod
                && cluster.active_node_of(other).is_some()
                && other_record.namespace.class() == record.namespace.class()
                && other_record.claims.named.contains(claim)
        };
        modes[0] == "ReadWriteOncePod" && cluster.pod_ids().any(uses)
    };
    if record.claims.named.iter().any(is_taken) {
        return Some(Assumption::SharesSinglePodClaim);
    }
    let limits = api.object("CSINode", "", &cluster.node_record(node).name);
    let lowest = limits["spec"]["drivers"]
        .as_array()?
        .iter()
        .filter_map(|it| it["allocatable"]["count"].as_u64())
        .min()?;
    let pods = cluster
        .pods_on(node)
        .iter()
        .map(|pod| cluster.pod_record(*pod))
        .filter(|it| !it.is_finished());
    let named = pods
        .clone()
        .flat_map(|it| it.claims.named.iter().map(|claim| (it.namespace.class(), claim)));
    let claims =
        named.unique().count() + pods.map(|it| it.claims.ephemeral_volumes.len()).sum::<usize>();
    (claims as u64 > lowest).then_some(Assumption::PassesAttachLimit)
}
