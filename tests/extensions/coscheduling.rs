//! Gangs, alone and competing.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use kubetrial::scheduler::Config;
use kubetrial::testing::{ClusterBuilder, PodBuilder, cluster};
use kubetrial::trial::{EventKind, Nodes, Scenario, Verdict};
use serde_json::{Value, json};
use support::assert_says;

use crate::rig::*;

const LABEL: &str = "scheduling.x-k8s.io/pod-group";

/// As the plugin's own manual has it, with these args.
fn config(args: &str) -> Config {
    profile(&format!(
        "
plugins:
  multiPoint: {{enabled: [{{name: Coscheduling}}]}}
  queueSort: {{enabled: [{{name: Coscheduling}}], disabled: [{{name: '*'}}]}}
pluginConfig: [{{name: Coscheduling, args: {{{args}}}}}]"
    ))
}

fn group(name: &str, min_member: usize, minute: usize) -> Value {
    json!({
        "apiVersion": "scheduling.x-k8s.io/v1alpha1",
        "kind": "PodGroup",
        "metadata": {"name": name, "namespace": "default", "creationTimestamp": format!("2025-12-31T23:{minute:02}:00Z")},
        "spec": {"minMember": min_member},
    })
}

/// Named so that the members of several gangs take turns in the order of names.
fn members(gang: &str, count: usize, cpus: u32) -> impl Iterator<Item = PodBuilder> {
    (0..count).map(move |n| task(&format!("{n}-{gang}"), cpus).label(LABEL, gang).bare())
}

fn gang(cluster: ClusterBuilder, name: &str, size: usize, minute: usize) -> ClusterBuilder {
    cluster.with(group(name, size, minute)).with_all(members(name, size, 1))
}

fn job(name: &str, size: usize) -> [Value; 2] {
    [group(name, size, 0), deployment(name, size, 1, json!({"labels": {LABEL: name}}))]
}

#[test]
fn of_two_gangs_that_do_not_both_fit_the_older_is_bound_whole() {
    let cluster = gang(gang(cluster().with(machine("a", 4)), "young", 3, 2), "old", 3, 1);
    let report = schedule(&config(""), &cluster);
    assert_eq!(placed(&report), ["0-old", "1-old", "2-old"]);
    assert_eq!(report.warnings, [""; 0]);
    assert_eq!(placed(&schedule(&with(&[]), &cluster)).len(), 4);

    let tried = try_plugin("Coscheduling", &cluster);
    assert_eq!(
        (tried.verdict, charges(&tried)),
        (Verdict::Warn, vec!["warn held-back".into()]),
        "{tried}"
    );
}

#[test]
fn a_gang_that_is_too_large_does_not_block_the_next() {
    let cluster = gang(gang(cluster().with(machine("a", 4)), "huge", 9, 1), "small", 4, 2);
    let report = schedule(&config(""), &cluster);
    assert_eq!(placed(&report), ["0-small", "1-small", "2-small", "3-small"]);
    assert_says(&report.placement("default/8-huge").unwrap().message, "Insufficient cpu");
}

#[test]
fn no_gang_is_ever_left_partly_bound() {
    let (mut whole, mut waiting) = (0, 0);
    for seed in 0..24 {
        let (mut random, mut cluster, mut sizes) =
            (Rng::with_seed(seed), cluster(), BTreeMap::new());
        for node in 0..random.usize(1..4) {
            cluster = cluster.with(machine(&format!("node-{node}"), random.u32(2..8)));
        }
        for name in ["a", "b", "c", "d"] {
            let size = random.usize(2..6);
            sizes.insert(name, size);
            let pods = members(name, size - usize::from(random.u8(..8) == 0), random.u32(1..3));
            cluster = cluster.with(group(name, size, random.usize(..3))).with_all(pods);
        }
        let args = format!("podGroupRejectPercentage: {}", [0, 10, 50, 100][seed as usize % 4]);
        let scheduled = schedule(&config(&args), &cluster);
        let tried = play(&host(), &config(&args), &cluster, &Scenario::new());
        assert_ne!(tried.verdict, Verdict::Fail, "seed {seed}: {tried}");
        let bound = tried.events.iter().filter(|it| it.kind == EventKind::Bound);
        for names in [placed(&scheduled), bound.map(|it| it.pod.as_deref().unwrap()).collect()] {
            for (name, size) in &sizes {
                let count = names.iter().filter(|it| it.ends_with(name)).count();
                assert!(count == 0 || count == *size, "seed {seed}: {count} of {size} of {name}");
                (whole, waiting) =
                    (whole + usize::from(count > 0), waiting + usize::from(count == 0));
            }
        }
    }
    assert!(whole > 40 && waiting > 40, "{whole} were bound and {waiting} were not");
}

#[test]
fn a_waiting_gang_starts_together_when_another_ends_or_a_node_comes() {
    let scenario = Scenario::new()
        .apply(job("first", 3))
        .at(Duration::from_mins(1))
        .apply(job("second", 3))
        .at(Duration::from_hours(3))
        .delete(["Deployment default/first"])
        .at(Duration::from_hours(4))
        .apply(job("third", 3))
        .at(Duration::from_hours(7))
        .add("a", 1);
    let report = play(&host(), &config(""), &cluster().with(machine("a", 4)), &scenario);
    let bound = |gang| times(&report, EventKind::Bound, &format!("default/{gang}"));
    assert_eq!(
        [bound("first"), bound("second"), bound("third")],
        [[0; 3], [3 * 3600 + 30; 3], [7 * 3600; 3]]
    );
}

#[test]
fn a_gang_that_loses_its_room_fails_the_trial() {
    let scenario = Scenario::new().apply(job("train", 4)).drain(&Nodes::named(["b"]));
    let report = play(
        &host(),
        &config(""),
        &cluster().with_all([machine("a", 2), machine("b", 2)]),
        &scenario,
    );
    assert!(charges(&report).contains(&"fail left-pending".into()), "{report}");
}

#[test]
fn a_gang_that_keeps_its_places_gets_the_room_for_which_it_preempts() {
    let config = profile(
        "
plugins:
  multiPoint: {enabled: [{name: Coscheduling}], disabled: [{name: PrioritySort}]}
  postFilter: {enabled: [{name: Coscheduling}, {name: DefaultPreemption}], disabled: [{name: '*'}]}
pluginConfig: [{name: Coscheduling, args: {podGroupRejectPercentage: 100}}]",
    );
    let low = |n| task(&format!("low-{n}"), 1).bare();
    let cluster = cluster()
        .with(machine("a", 6))
        .with_all((0..5).map(|n| low(n).merge(json!({"spec": {"nodeName": "a"}}))))
        .with_all((5..30).map(low))
        .with(group("g", 4, 0))
        .with_all(members("g", 4, 1).map(|it| it.merge(json!({"spec": {"priority": 100}}))));
    assert_eq!(placed(&schedule(&config, &cluster)), ["0-g", "1-g", "2-g", "3-g"]);
    let report = play(&host(), &config, &cluster, &Scenario::new());
    let bound = ["0-g", "1-g", "2-g", "3-g", "low"]
        .map(|pod| times(&report, EventKind::Bound, &format!("default/{pod}")).len());
    assert_eq!(bound, [1, 1, 1, 1, 0], "{report}");
}

#[test]
fn what_rules_a_gang_out_at_once_is_said() {
    let message = |group: Value, pods: Vec<PodBuilder>| {
        let report =
            schedule(&config(""), &cluster().with(machine("a", 4)).with(group).with_all(pods));
        assert_eq!(placed(&report), [""; 0]);
        report.placement("default/0-g").unwrap().message.clone()
    };
    let two = || Vec::from_iter(members("g", 2, 1));
    assert_says(message(group("g", 3, 0), two()), "current pods number: 2, minMember of group: 3");
    assert_says(message(group("other", 2, 0), two()), "PodGroup not found");
    let mut greedy = group("g", 2, 0);
    greedy["spec"]["minResources"] = json!({"cpu": "4500m"});
    assert_says(message(greedy, two()), "resource gap: cpu 500m");
    let mut gated = two();
    gated[1] = gated[1].clone().merge(json!({"spec": {"schedulingGates": [{"name": "wait"}]}}));
    assert_says(message(group("g", 2, 0), gated), "due to gated pods");
}

#[test]
fn members_beyond_the_minimum_are_placed_one_by_one() {
    let cluster =
        cluster().with(machine("a", 3)).with(group("g", 2, 0)).with_all(members("g", 5, 1));
    assert_eq!(placed(&schedule(&config(""), &cluster)).len(), 3);
}

#[test]
fn a_gang_backs_off_for_as_long_as_the_args_say() {
    let cluster = gang(cluster().with(machine("a", 2)), "g", 3, 0);
    let scenario = Scenario::new().at(Duration::from_mins(1)).add("a", 1);
    let bound = |args| {
        times(&play(&host(), &config(args), &cluster, &scenario), EventKind::Bound, "default/")
    };
    assert_eq!(bound(""), [60; 3]);
    // Nothing then wakes it but the queue's five minutes.
    assert_eq!(bound("podGroupBackoffSeconds: 120"), [360; 3]);
}

#[test]
fn a_malformed_group_is_named_and_the_plugin_is_not_blamed() {
    let mut odd = group("odd", 1, 0);
    odd["spec"]["minMember"] = json!("many");
    let dump = cluster().with(machine("a", 4)).with(odd).with_all(members("odd", 1, 1));
    let report = schedule(&config(""), &dump);
    assert_eq!(report.failures, []);
    assert_says(&report.placements[0].message, "default/odd: spec.minMember");
}
