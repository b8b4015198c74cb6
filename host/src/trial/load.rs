//! How full nodes and zones are, before and after.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Load, NodeLoad, ZoneLoad};
use crate::cluster::{Cluster, NodeId, Resource};

fn zone_of(cluster: &Cluster, node: NodeId) -> &str {
    cluster.node_record(node).labels.get("topology.kubernetes.io/zone").unwrap_or_default()
}

/// The share of the nodes' allocatable amount that `taken` adds up to, over the nodes that have it.
fn percent(
    cluster: &Cluster,
    nodes: &[NodeId],
    resource: &Resource,
    taken: impl Fn(NodeId, &Resource) -> Option<i64>,
) -> Option<f64> {
    let amounts = nodes.iter().filter_map(|node| {
        let allocatable = *cluster.node_record(*node).allocatable.get(resource)?;
        Some((taken(*node, resource)? as f64, allocatable as f64))
    });
    let (taken, all) = amounts.reduce(|sum, node| (sum.0 + node.0, sum.1 + node.1))?;
    (all > 0.0).then(|| (taken * 1000.0 / all).round() / 10.0)
}

fn load(cluster: &Cluster, nodes: &[NodeId]) -> Load {
    let requested = |resource| {
        percent(cluster, nodes, resource, |node, resource| Some(cluster.requested(node, resource)))
    };
    let used = |resource| {
        percent(cluster, nodes, resource, |node, resource| cluster.usage(node, resource))
    };
    Load {
        pod_count: nodes
            .iter()
            .map(|node| cluster.requested(*node, &Resource::Pods) as usize)
            .sum(),
        cpu_percent: requested(&Resource::Cpu).unwrap_or_default(),
        memory_percent: requested(&Resource::Memory).unwrap_or_default(),
        used_cpu_percent: used(&Resource::Cpu),
        used_memory_percent: used(&Resource::Memory),
    }
}

/// A node that a cluster does not have counts as empty.
fn load_of_present(cluster: &Cluster, nodes: &[NodeId]) -> Load {
    let is_present = |node: &NodeId| node.index() < cluster.node_count() && cluster.has_node(*node);
    load(cluster, &nodes.iter().copied().filter(is_present).collect_vec())
}

/// Those that came or went too, in the order of their names.
fn all_nodes(after: &Cluster) -> impl Iterator<Item = NodeId> {
    after.all_node_ids().sorted_by_key(|node| &after.node_record(*node).name)
}

pub(super) fn nodes(before: &Cluster, after: &Cluster) -> Vec<NodeLoad> {
    let of_node = |node| NodeLoad {
        name: after.node_record(node).name.clone(),
        zone: zone_of(after, node).into(),
        before: load_of_present(before, &[node]),
        after: load_of_present(after, &[node]),
        is_gone: !after.has_node(node),
    };
    all_nodes(after).map(of_node).collect()
}

pub(super) fn zones(before: &Cluster, after: &Cluster) -> Vec<ZoneLoad> {
    let mut zones = BTreeMap::<_, Vec<_>>::new();
    all_nodes(after).for_each(|node| zones.entry(zone_of(after, node)).or_default().push(node));
    let of_zone = |(name, nodes): (&str, Vec<_>)| ZoneLoad {
        name: name.into(),
        node_count: nodes.len(),
        before: load_of_present(before, &nodes),
        after: load_of_present(after, &nodes),
    };
    zones.into_iter().map(of_zone).collect()
}
