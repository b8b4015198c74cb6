//! Rules that no conformance case shows, and plugins enabled at only some of their points.

use kubetrial::scheduler::{Config, Scheduler};
use serde_json::{Value, json};
use support::assert_says;

use super::{
    ZONE, avoiding, feasible, labelled, node_in, place, profile, score, spreading, with_args,
};
use crate::fixtures::{HOST, With, cluster, node, pod, running};

const HOSTNAME: &str = "kubernetes.io/hostname";

fn web(name: &str, node: &str) -> Value {
    labelled(running(name, 1, node), "app", "web")
}

/// Each filter turns down one node, and the last two pass.
fn obstacle_course() -> Vec<Value> {
    let containers = json!([{"ports": [{"hostPort": 80}], "resources": {"requests": {"cpu": 1}}}]);
    let ssd = |zone, name| labelled(node_in(zone, name), "disk", "ssd");
    let constraints =
        [spreading("web", ZONE, "DoNotSchedule"), spreading("web", HOSTNAME, "ScheduleAnyway")];
    vec![
        ssd("east", "cordoned").with("spec/unschedulable", true),
        ssd("east", "tainted").with("spec/taints", json!([{"key": "k", "effect": "NoSchedule"}])),
        node_in("east", "slow"),
        ssd("east", "listening"),
        running("server", 1, "listening").with("spec/containers", containers.clone()),
        ssd("east", "full"),
        running("hog", 8, "full"),
        ssd("west", "crowded"),
        web("web-1", "crowded"),
        web("web-2", "crowded"),
        ssd("east", "hostile"),
        running("rival", 1, "hostile"),
        ssd("east", "fine"),
        web("web-3", "fine"),
        ssd("east", "finer"),
        avoiding(pod("web", 1), "rival")
            .with("spec/containers", containers)
            .with("spec/nodeSelector/disk", "ssd")
            .with("spec/topologySpreadConstraints", json!(constraints)),
    ]
}

#[test]
fn filters_and_scores_need_no_earlier_point() {
    let none = json!({"disabled": [{"name": "*"}]});
    let bare = profile(json!({"plugins": {"preFilter": none, "preScore": none}}));
    let usual = place(&Config::default(), obstacle_course());
    let without = place(&bare, obstacle_course());
    assert_eq!(feasible(&usual), ["fine", "finer"]);
    let [usually, now] = [&usual, &without].map(|it| it.explanation.as_ref().unwrap());
    assert_eq!(usually.rejected.len(), 7);
    assert_eq!(now.rejected, usually.rejected);
    for scorer in &usually.scorers {
        for node in ["fine", "finer"] {
            assert_eq!(now.score(node, scorer), usually.score(node, scorer), "{scorer} on {node}");
        }
    }
}

#[test]
fn a_hostname_that_two_nodes_share_counts_each_nodes_own_pods() {
    let namesake = |name| labelled(node(name, 8), HOSTNAME, "namesake");
    let constraints = json!([spreading("web", HOSTNAME, "ScheduleAnyway")]);
    let pending = pod("web", 1).with("spec/topologySpreadConstraints", constraints);
    let placement =
        place(&Config::default(), [namesake("a"), namesake("b"), web("web-1", "a"), pending]);
    assert_eq!(score(&placement, "a", "PodTopologySpread"), Some(0));
    assert_eq!(score(&placement, "b", "PodTopologySpread"), Some(200));
}

fn web_service() -> Value {
    json!({"kind": "Service", "metadata": {"name": "web"}, "spec": {"selector": {"app": "web"}}})
}

#[test]
fn under_the_systems_defaults_a_node_without_a_zone_counts_towards_the_empty_one() {
    let nodes = [node_in("", "blank"), node("none", 8), node_in("east", "east")];
    let others = [web("web-1", "none"), web("web-2", "none"), web_service(), pod("web", 1)];
    let placement = place(&Config::default(), nodes.into_iter().chain(others));
    // With two zones, the raw scores are 2 + 4 + 2 ln 4, 2 + 2 ln 5 and 2 + 4: 9, 5 and 6.
    let scores = ["blank", "none", "east"].map(|it| score(&placement, it, "PodTopologySpread"));
    assert_eq!(scores, [Some(2 * 55), Some(2 * 100), Some(2 * 88)]);
}

#[test]
fn a_soft_constraint_without_a_max_skew_counts_as_having_1() {
    let loose = |key| spreading("web", key, "ScheduleAnyway").with("maxSkew", 0);
    let constraints = json!([loose(HOSTNAME), loose(ZONE)]);
    let pending = pod("web", 1).with("spec/topologySpreadConstraints", constraints);
    let objects = [node_in("east", "a"), node_in("east", "b"), web("web-1", "a"), pending];
    let placement = place(&Config::default(), objects);
    let scores = ["a", "b"].map(|node| score(&placement, node, "PodTopologySpread"));
    assert_eq!(scores, [Some(2 * 50), Some(2 * 100)]);
}

#[test]
fn a_default_constraint_can_be_hard() {
    let constraint =
        json!({"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"});
    let args = json!({"defaultingType": "List", "defaultConstraints": [constraint]});
    let config = with_args("PodTopologySpread", args);
    let objects = [node_in("east", "a"), node_in("west", "b"), web("web-1", "a"), pod("web", 1)];
    assert_eq!(feasible(&place(&config, objects.clone())), ["a", "b"]);
    assert_eq!(feasible(&place(&config, objects.into_iter().chain([web_service()]))), ["b"]);
}

#[test]
fn pod_affinity_divides_before_it_scales() {
    let near = |app, weight| {
        let selector = json!({"matchLabels": {"app": app}});
        let term = json!({"topologyKey": HOSTNAME, "labelSelector": selector});
        json!({"weight": weight, "podAffinityTerm": term})
    };
    let pending = pod("web", 1).with(
        "spec/affinity/podAffinity/preferredDuringSchedulingIgnoredDuringExecution",
        json!([near("cache", 29), near("db", 100)]),
    );
    let nodes = ["a", "b", "c"].map(|name| node(name, 8));
    let pods = [running("cache", 1, "a"), running("db", 1, "b"), pending];
    let placement = place(&Config::default(), nodes.into_iter().chain(pods));
    assert_eq!(score(&placement, "a", "InterPodAffinity"), Some(2 * 28));
}

#[test]
fn a_namespace_selector_that_accepts_no_labels_covers_all_in_the_incoming_pod_alone() {
    let elsewhere =
        json!([{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["default"]}]);
    let avoiding_elsewhere = |pod, app| {
        let mut pod = avoiding(pod, app);
        let terms = &mut pod["spec"]["affinity"]["podAntiAffinity"];
        terms["requiredDuringSchedulingIgnoredDuringExecution"][0]["namespaceSelector"] =
            json!({"matchExpressions": elsewhere});
        pod
    };
    let objects = [
        node("a", 8),
        running("rival", 1, "a"),
        node("b", 8),
        avoiding_elsewhere(running("hermit", 1, "b"), "web"),
        avoiding_elsewhere(pod("web", 1), "rival"),
    ];
    assert_eq!(feasible(&place(&Config::default(), objects)), ["b"]);
}

#[test]
fn huge_amounts_still_score_in_range() {
    let vast = |name| node(name, 8).with("status/allocatable/memory", "4Ei");
    let containers = json!([{"resources": {"requests": {"cpu": 4, "memory": "1Ei"}}}]);
    let pending = pod("web", 0).with("spec/containers", containers);
    let placement = place(&Config::default(), [vast("a"), vast("b"), pending]);
    assert_eq!(score(&placement, "a", "NodeResourcesFit"), Some((50 + 75) / 2));
    assert_eq!(score(&placement, "a", "NodeResourcesBalancedAllocation"), Some(87));
}

#[test]
fn a_gated_pod_names_its_gates() {
    let gated = pod("web", 1).with("spec/schedulingGates", json!([{"name": "a"}, {"name": "b"}]));
    let placement = place(&Config::default(), [node("a", 8), gated]);
    assert_eq!(placement.status, kubetrial::scheduler::PlacementStatus::Gated);
    assert_says(placement.message, "waiting for scheduling gates: [a b]");
}

#[test]
fn hard_rules_hold_pod_after_pod_on_many_nodes() {
    let nodes = (0..150).map(|n| node_in(&format!("zone-{}", n % 3), &format!("{}-{n}", n % 3)));
    let constraints = json!([spreading("web", ZONE, "DoNotSchedule")]);
    let pods = (0..151).map(|n| {
        let replica = labelled(pod(&format!("web-{n}"), 1), "app", "web");
        avoiding(replica, "web").with("spec/topologySpreadConstraints", constraints.clone())
    });
    let report =
        Scheduler::new(&HOST, &Config::default()).run(&cluster(nodes.chain(pods))).unwrap();
    let (mut taken, mut by_zone) = (Vec::new(), [0; 3]);
    for node in report.placements.iter().filter_map(|placement| placement.node.as_deref()) {
        assert!(!taken.contains(&node), "{node} has two");
        taken.push(node);
        by_zone[node[..1].parse::<usize>().unwrap()] += 1;
        assert!(by_zone.iter().max().unwrap() - by_zone.iter().min().unwrap() <= 1, "{by_zone:?}");
    }
    assert_eq!(taken.len(), 150);
    assert_says(&report.placements[150].message, "150 node(s) didn't match pod anti-affinity");
}

#[test]
fn more_kinds_of_pod_than_are_remembered_get_their_own_answers() {
    let name = |n: usize| format!("node-{}", n % 7);
    let nodes = (0..7).map(|n| node(&name(n), 8).with("status/allocatable/pods", 1000));
    let pods = (0..1500).map(|n| {
        let wanted = json!({"key": HOSTNAME, "operator": "In", "values": [name(n), n.to_string()]});
        pod(&format!("pod-{n}"), 0).with(
            "spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution",
            json!({"nodeSelectorTerms": [{"matchExpressions": [wanted]}]}),
        )
    });
    let report =
        Scheduler::new(&HOST, &Config::default()).run(&cluster(nodes.chain(pods))).unwrap();
    for n in 0..1500 {
        assert_eq!(report.node_of(&format!("default/pod-{n}")), Some(&*name(n)));
    }
}
