//! Holds the indexed queries equal to plain versions of the same rules, on random clusters.

mod plain;
mod selecting;
mod siblings;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use self::plain::{KEYS, Model, NAMESPACES, PlainSelector};
use super::{Cluster, Draft, NodeField, NodeId, NodeSet, PodField, PodId, Selector};

/// Removes a pod, or moves it to a node.
type Change = (prop::sample::Index, Option<prop::sample::Index>);

fn apply((pod, node): Change, model: &mut Model, cluster: &mut Cluster) {
    let pod = pod.index(model.pods.len());
    match node.map(|node| node.index(model.nodes.len())) {
        Some(node) => {
            (model.pods[pod].node, model.pods[pod].removed) = (Some(node), false);
            cluster.bind(PodId(pod as u32), NodeId(node as u32));
        }
        None => {
            model.pods[pod].removed = true;
            cluster.remove_pod(PodId(pod as u32));
        }
    }
}

/// A cluster after some changes, so that the running totals are tested too.
fn changed() -> impl Strategy<Value = (Model, Cluster)> {
    (plain::model(), prop::collection::vec(any::<Change>(), 0..6)).prop_map(
        |(mut model, changes)| {
            let mut cluster = model.cluster();
            changes.into_iter().for_each(|change| apply(change, &mut model, &mut cluster));
            (model, cluster)
        },
    )
}

fn parsed(selector: &PlainSelector) -> Selector {
    selector.json().to_string().parse().unwrap()
}

fn places(pods: impl IntoIterator<Item = PodId>) -> Vec<usize> {
    let mut places: Vec<_> = pods.into_iter().map(PodId::index).collect();
    places.sort_unstable();
    places
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::with_cases(200)
    })]

    #[test]
    fn node_fit_is_the_plain_rule((model, cluster) in changed(), chosen: u8) {
        let among = || cluster.node_ids().filter(|node| chosen >> node.0 & 1 == 1);
        for pod in cluster.pod_ids() {
            let plain = |node: NodeId| model.misfit(pod.index(), node.index());
            for node in cluster.node_ids() {
                prop_assert_eq!(cluster.misfit(pod, node), plain(node));
            }
            let fitting = || among().filter(|node| plain(*node).is_none());
            prop_assert_eq!(cluster.fits_any_node(pod, among().collect()), fitting().count() > 0);
            prop_assert_eq!(
                cluster.fits_any_other_node(pod, among().collect()),
                fitting().any(|node| Some(node.index()) != model.pods[pod.index()].node)
            );
        }
    }

    #[test]
    fn selectors_find_what_a_scan_finds((model, cluster) in changed(), selector in plain::selector()) {
        let nodes: Vec<_> = cluster.select_nodes(&parsed(&selector)).iter().map(NodeId::index).collect();
        let scanned = (0..model.nodes.len()).filter(|node| selector.matches(&model.nodes[*node].labels));
        prop_assert_eq!(nodes, scanned.collect::<Vec<_>>());

        for namespace in NAMESPACES.map(Some).into_iter().chain([None]) {
            let scanned = model.pods_where(|pod| {
                namespace.is_none_or(|it| it == pod.namespace) && selector.matches(&pod.labels)
            });
            prop_assert_eq!(places(cluster.select_pods(&parsed(&selector), namespace)), scanned);
        }

        let (everywhere, key) = (NodeSet::all(model.nodes.len()), KEYS[0]);
        let counts = cluster.count_by_domain(&parsed(&selector), NAMESPACES[0], key, &everywhere);
        for node in cluster.node_ids() {
            let domain = cluster.topology(key).domain_of(node);
            let counted = counts.iter().find(|(it, _)| Some(*it) == domain).map_or(0, |(_, pods)| *pods);
            let scanned = model.pods_where(|pod| {
                pod.namespace == NAMESPACES[0]
                    && selector.matches(&pod.labels)
                    && pod.active_node().is_some_and(|own| model.share_domain(own, node.index(), key))
            });
            prop_assert_eq!(counted as usize, scanned.len());
        }
    }

    #[test]
    fn affinity_queries_find_what_a_scan_finds((model, cluster) in changed()) {
        for id in cluster.pod_ids() {
            let pod = &model.pods[id.index()];
            let others = |test: &dyn Fn(&plain::Pod) -> bool| {
                model.pods_where(|other| !std::ptr::eq(pod, other) && other.active_node().is_some() && test(other))
            };
            let targets = cluster.affinity_targets(id, &mut Default::default()).into_iter().flat_map(|term| term.pods).map(|(pod, _)| pod);
            prop_assert_eq!(places(targets), others(&|other| pod.scheduler_avoids(other)));
            let holders = cluster.affinity_holders(id, &mut Default::default()).into_iter().flat_map(|term| term.pods).map(|(pod, _)| pod);
            prop_assert_eq!(places(holders), others(&|other| other.scheduler_avoids(pod)));
            let is_near = |other: &plain::Pod| {
                let (Some(a), Some(b), Some(term)) = (pod.node, other.node, &pod.avoids) else { return false };
                a == b || model.share_domain(a, b, term.key)
            };
            prop_assert_eq!(
                places(cluster.anti_affinity_rivals(id)),
                others(&|other| pod.descheduler_avoids(other) && is_near(other))
            );
        }
    }

    #[test]
    fn a_column_that_caught_up_is_the_whole_column(
        mut model in plain::model(),
        changes in prop::collection::vec(any::<Change>(), 1..6),
    ) {
        let read = |cluster: &Cluster, since| {
            let of_pods = ["node", "removed", "request:cpu"].map(|it| PodField::named(cluster, it).unwrap().column(since));
            let of_nodes = ["requested:cpu", "held:pods"].map(|it| NodeField::named(cluster, it).unwrap().column(since));
            of_pods.into_iter().chain(of_nodes).collect::<Vec<_>>()
        };
        let mut cluster = model.cluster();
        let (copies, since) = (read(&cluster, 0), cluster.revision());
        changes.into_iter().for_each(|change| apply(change, &mut model, &mut cluster));
        let record = cluster.copy_of(cluster.pod_record(PodId(0)).clone(), "new", Default::default());
        cluster.add_pod(Draft { record, node_name: String::new() });

        for ((mut copy, update), whole) in copies.into_iter().zip(read(&cluster, since)).zip(read(&cluster, 0)) {
            copy.values.resize(whole.values.len(), -1);
            for (id, value) in update.ids.unwrap().into_iter().zip(update.values) {
                copy.values[id as usize] = value;
            }
            prop_assert_eq!(copy.values, whole.values);
        }
    }
}
