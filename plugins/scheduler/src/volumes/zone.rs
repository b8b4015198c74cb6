//! VolumeZone.

use kubetrial_guest::prelude::*;

use super::{Reach, VolumeFilter, claims, volume};
use crate::common::filter_as_batch;

/// Each label, with the one that stands in for it on a node that lacks it.
const LABELS: [(&str, &str); 4] = [
    ("failure-domain.beta.kubernetes.io/zone", ZONE),
    ("failure-domain.beta.kubernetes.io/region", REGION),
    (ZONE, ZONE),
    (REGION, REGION),
];
const ZONE: &str = "topology.kubernetes.io/zone";
const REGION: &str = "topology.kubernetes.io/region";

pub struct VolumeZone(VolumeFilter);

impl Plugin for VolumeZone {
    const DESCRIPTION: &str =
        "Keeps pods in the zones and regions that their bound volumes are labelled with.";
    type Args = NoArgs;

    fn new(_: NoArgs, _: &Handle) -> Result<Self> {
        Ok(Self(VolumeFilter::new(reach, "node(s) had no available volume zone")))
    }
}

fn reach(handle: &Handle, pod: Pod) -> Result<Reach> {
    let mut reach = Reach::Anywhere;
    // kube-scheduler passes over ephemeral volumes here.
    let named = claims(handle, pod, &pod.claims());
    for volume in named.iter().filter_map(|claim| volume(handle, pod, claim)) {
        for (key, stand_in) in LABELS {
            let Some(listed) = volume.metadata.labels.get(key) else { continue };
            let places: Vec<_> = listed.split("__").map(str::trim).collect();
            if places.contains(&"") {
                continue;
            }
            let by_stand_in = nodes_in(handle, stand_in, &places) - handle.topology(key).nodes();
            let labelled = nodes_in(handle, key, &places) | &by_stand_in;
            reach.narrow(labelled | &nodes_in_no_zone(handle));
        }
    }
    Ok(reach)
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
        self.0.pre_filter(handle, pod)
    }
}

impl Filter for VolumeZone {
    filter_as_batch!();

    fn filter_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Statuses> {
        self.0.filter(handle, pod, nodes)
    }
}
