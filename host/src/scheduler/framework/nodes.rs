//! Which nodes a search visits, in what order, and when it stops.

use indexmap::IndexMap;

use crate::cluster::{Cluster, NodeId};

/// A search in a smaller cluster visits every node, and one in a larger finds at least this many.
const FEWEST_TO_FIND: usize = 100;

/// kube-scheduler's order: a node from each zone in turn, so that a search that stops early has
/// seen every zone.
pub(super) fn across_zones(cluster: &Cluster) -> Vec<NodeId> {
    let mut zones: IndexMap<(&str, &str), usize> = IndexMap::new();
    let mut turns: Vec<_> = (cluster.nodes())
        .map(|node| {
            let label = |old, new| node.label(old).or(node.label(new)).unwrap_or_default();
            let zone = zones.entry((
                label("failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"),
                label("failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"),
            ));
            let place = zone.index();
            let turn = zone.and_modify(|turn| *turn += 1).or_default();
            (*turn, place, node.id)
        })
        .collect();
    turns.sort_unstable();
    turns.into_iter().map(|(_, _, node)| node).collect()
}

/// How many feasible nodes are enough. A percentage of 0 falls from 50 to 5 as the cluster grows.
pub(super) fn enough(percentage: usize, nodes: usize) -> usize {
    let percentage =
        if percentage == 0 { 50_usize.saturating_sub(nodes / 125).max(5) } else { percentage };
    (nodes * percentage / 100).max(FEWEST_TO_FIND).min(nodes)
}

/// How many nodes to filter next, to find `missing` more at the rate seen so far. Each batch costs
/// a call per plugin, so it is better to overshoot a little.
pub(super) fn next_batch(missing: usize, visited: usize, found: usize) -> usize {
    match visited {
        0 => missing,
        _ => (missing + missing / 8 + 4).saturating_mul(visited) / found.max(1),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_share_of_nodes_shrinks_as_the_cluster_grows() {
        let cases = [
            (0, 10, 10),
            (40, 10, 10),
            (0, 101, 100),
            (0, 1000, 420),
            (40, 1000, 400),
            (0, 5000, 500),
        ];
        for (percentage, nodes, expected) in
            cases.into_iter().chain([(0, 6000, 300), (100, 6000, 6000)])
        {
            assert_eq!(enough(percentage, nodes), expected, "{percentage}% of {nodes}");
        }
    }

    #[test]
    fn zones_take_turns() {
        let nodes = ["a1", "a2", "a3", "b1", "c1", "c2"].map(|name| {
            json!({
                "kind": "Node",
                "metadata": {"name": name, "labels": {"topology.kubernetes.io/zone": name[..1]}},
            })
        });
        let cluster = Cluster::from_objects(nodes).unwrap();
        let names: Vec<_> = across_zones(&cluster)
            .into_iter()
            .map(|id| cluster.node_record(id).name.to_string())
            .collect();
        assert_eq!(names, ["a1", "b1", "c1", "a2", "c2", "a3"]);
    }
}
