//! What selects a pod, as the cluster changes.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::cluster::object::Parsed;
use crate::cluster::{Cluster, NodeId, PodId, Targets, TermPods};
use crate::testing::{cluster, node, pod};

#[test]
fn kept_counts_of_a_preference_are_those_of_a_new_search() {
    let term = json!({"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "zone"});
    let preferred = json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term}]});
    // Two in three are selected, and every other one has the term.
    let member = |n: usize| {
        let pod = pod(&format!("p{n}"))
            .on(&format!("n{}", n % 5))
            .label("app", ["web", "web", "db"][n % 3]);
        pod.merge(json!({"spec": {"affinity": {"podAntiAffinity": n.is_multiple_of(2).then_some(&preferred)}}}))
    };
    let nodes = (0..4).map(|n| node(&format!("n{n}")).label("zone", ["a", "b"][n % 2]));
    let mut cluster =
        cluster().with_all(nodes).with(node("n4")).with_all((0..700).map(member)).build().unwrap();
    let (mut memo, mut rng) = (Targets::default(), fastrand::Rng::with_seed(1));
    let subject = cluster.find_pod("default", "p0").unwrap();
    for round in 0..40 {
        let by_domain = |term: &TermPods| {
            term.pods
                .iter()
                .filter_map(|(_, node)| cluster.topology("zone").domain_of(*node))
                .counts()
        };
        let searched = [
            by_domain(&cluster.affinity_targets(subject, &mut Targets::default())[0]),
            by_domain(&cluster.affinity_holders(subject, &mut Targets::default())[0]),
        ];
        let kept = cluster.affinity_summary(subject, &mut memo).1.into_iter().map(|it| {
            it.counts
                .into_iter()
                .map(|(domain, count)| (domain, count as usize))
                .into_grouping_map()
                .sum()
        });
        assert_eq!(kept.collect_vec(), searched, "round {round}");
        // Now and then so much changes that counting anew is quicker.
        for _ in 0..if round % 10 == 9 { 900 } else { 5 } {
            let other = PodId(rng.u32(..cluster.pod_count() as u32));
            match rng.u32(..6) {
                5 => cluster.remove_pod(other),
                node => cluster.bind(other, NodeId(node)),
            }
        }
        let Ok(Parsed::Pod(new)) =
            Parsed::parse(json!(member(700 + round)).to_string().into(), None)
        else {
            panic!("a pod")
        };
        let new = cluster.draft(*new);
        let new = cluster.add_pod(new);
        cluster.bind(new, NodeId(0));
    }
}

#[test]
fn a_pods_services_follow_changes() {
    let service = |namespace: &str, name: &str, selector: Value| json!({"kind": "Service", "metadata": {"namespace": namespace, "name": name}, "spec": {"selector": selector}});
    let mut cluster = cluster()
        .with(pod("shop/web").label("app", "web").label("tier", "front"))
        .with(service("shop", "web", json!({"app": "web"})))
        .with(service("shop", "back", json!({"app": "web", "tier": "back"})))
        .with(service("shop", "external", Value::Null))
        .with(service("bank", "web", json!({"app": "web"})))
        .with(node("a"))
        .build()
        .unwrap();
    let names = |cluster: &Cluster| {
        let services = cluster
            .services_of(PodId(0))
            .map(|json| serde_json::from_slice::<Value>(json).unwrap());
        services.map(|it| it["metadata"]["name"].as_str().unwrap().to_owned()).join(" ")
    };
    assert_eq!(names(&cluster), "web");
    let (before, front) = (cluster.clone(), service("shop", "front", json!({"tier": "front"})));
    let Ok(Parsed::Other(front)) = Parsed::parse(front.to_string().into(), None) else {
        panic!("a Service")
    };
    cluster.add_other(*front);
    assert_eq!(names(&cluster), "front web");
    cluster.remove_other(&"Service".into(), "shop", "web");
    assert_eq!((names(&cluster), names(&before)), ("front".into(), "web".into()));
}
