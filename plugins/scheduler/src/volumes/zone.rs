//! VolumeZone.

use kubetrial_guest::prelude::*;

use super::Found;
use super::objects::{CLAIM, Claim, VOLUME, Volume, find};
use crate::common::{filter_as_batch, only, skip_if};

/// Each label, with the one that stands in for it on a node that lacks it.
const LABELS: [(&str, &str); 4] = [
    ("failure-domain.beta.kubernetes.io/zone", ZONE),
    ("failure-domain.beta.kubernetes.io/region", REGION),
    (ZONE, ZONE),
    (REGION, REGION),
];
const ZONE: &str = "topology.kubernetes.io/zone";
const REGION: &str = "topology.kubernetes.io/region";

pub struct VolumeZone(Found<Option<NodeSet>>);

impl Plugin for VolumeZone {
    const DESCRIPTION: &str =
        "Keeps pods in the zones and regions that their bound volumes are labelled with.";
    type Args = NoArgs;

    fn new(_: NoArgs, _: &Handle) -> Result<Self> {
        Ok(Self(Found::default()))
    }
}

/// None if the pod may go anywhere. What is missing or unbound is VolumeBinding's to speak of.
fn reach(handle: &Handle, pod: Pod) -> Option<NodeSet> {
    let mut reach = None::<NodeSet>;
    // kube-scheduler passes over ephemeral volumes here.
    for name in pod.claims().iter() {
        let claim = find::<Claim>(handle, CLAIM, &pod.namespace(), name).filter(|it| it.is_bound());
        let volume = claim.and_then(|it| find::<Volume>(handle, VOLUME, "", &it.spec.volume_name));
        for (key, stand_in) in LABELS {
            let Some(listed) = volume.as_ref().and_then(|it| it.metadata.labels.get(key)) else {
                continue;
            };
            let places: Vec<_> = listed.split("__").map(str::trim).collect();
            if places.contains(&"") {
                continue;
            }
            let by_stand_in = nodes_in(handle, stand_in, &places) - handle.topology(key).nodes();
            let labelled = nodes_in(handle, key, &places) | &by_stand_in;
            *reach.get_or_insert_with(|| handle.all_nodes()) &=
                &(labelled | &nodes_in_no_zone(handle));
        }
    }
    reach
}

fn nodes_in(handle: &Handle, key: &str, places: &[&str]) -> NodeSet {
    let topology = handle.topology(key);
    let domains = topology.domains().filter(|&domain| places.contains(&&*topology.value(domain)));
    domains.flat_map(|domain| topology.nodes_in(domain)).copied().collect()
}

/// Such a node is taken to be in a cluster of one zone.
fn nodes_in_no_zone(handle: &Handle) -> NodeSet {
    LABELS.iter().fold(handle.all_nodes(), |nodes, (key, _)| nodes - handle.topology(key).nodes())
}

impl PreFilter for VolumeZone {
    fn pre_filter(&mut self, handle: &Handle, pod: Pod) -> Result<PreFilterResult> {
        skip_if(self.0.anew(pod, reach(handle, pod)).is_none())
    }
}

impl Filter for VolumeZone {
    filter_as_batch!();

    fn filter_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Statuses> {
        Ok(match self.0.of(pod, || Ok(reach(handle, pod)))? {
            None => Statuses::all(Status::SUCCESS, nodes.len()),
            Some(allowed) => only(allowed, nodes, "node(s) had no available volume zone"),
        })
    }
}

impl WatchNodes for VolumeZone {
    fn on_nodes(&mut self, _: &Handle, _: &[Node]) -> Result<()> {
        self.0 = Found::default();
        Ok(())
    }
}
