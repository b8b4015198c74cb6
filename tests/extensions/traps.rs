//! What would take an author by surprise.

use std::time::Duration;

use kubetrial::scheduler::Scheduler;
use kubetrial::testing::{ClusterBuilder, cluster};
use kubetrial::trial::{Scenario, Trial};
use serde_json::json;
use support::assert_says;

use crate::rig::*;

const NODES: u64 = 90;
const PODS: u64 = 60;

fn wide() -> ClusterBuilder {
    cluster()
        .with_all((0..NODES).map(|n| machine(&format!("node-{n}"), 8)))
        .with_all((0..PODS).map(|n| task(&format!("pod-{n}"), 1)))
        .with(
            json!({"kind": "ConfigMap", "metadata": {"name": "settings", "namespace": "default"}}),
        )
}

#[test]
fn a_plain_plugin_does_not_call_the_host_for_each_node() {
    let report = schedule(&with(&["Plain"]), &wide());
    let plain = usage(&report.plugins, "Plain");
    assert!(plain.handle_calls < 3 * NODES + 6 * PODS, "{}", plain.handle_calls);
    assert_eq!((&plain.advice, placed(&report).len() as u64), (&None, PODS));
}

#[test]
fn one_that_does_is_pointed_out_with_the_faster_accessor() {
    let report = schedule(&with(&["Plain"]).args("Plain", json!({"asks_the_host": true})), &wide());
    assert_says(&report, "Plain could be faster");
    assert_says(&report, "the pods on a node 5,400 times; `node.pods()` keeps its answer");
}

#[test]
fn a_plugin_that_is_enabled_at_only_some_points_gets_a_warning() {
    let warnings = |plugins: &str| {
        schedule(&profile(&format!("\nplugins: {{{plugins}}}")), &cluster()).warnings
    };
    let partly = "permit: {enabled: [{name: Coscheduling}]}";
    let [warning] = &warnings(partly)[..] else { panic!("one warning") };
    assert_says(
        warning,
        "Coscheduling also serves queueSort, preFilter, postFilter, reserve, where",
    );
    assert_says(
        &warnings("reserve: {enabled: [{name: Writer}]}")[0],
        "Writer also serves postBind",
    );
    for meant in [
        "multiPoint: {enabled: [{name: Writer}]}",
        "reserve: {enabled: [{name: Writer}]}, postBind: {disabled: [{name: Writer}]}",
        "preScore: {disabled: [{name: '*'}]}",
    ] {
        assert_eq!(warnings(meant), [""; 0], "{meant}");
    }
}

#[test]
fn neither_clock_nor_id_nor_uid_shows_that_it_is_a_trial() {
    let (host, config) = (
        host(),
        profile(
            "\nschedulerName: default-scheduler\nplugins: {filter: {enabled: [{name: Observer}]}}",
        ),
    );
    let cluster = cluster()
        .with(machine("a", 4))
        .with_all([task("web", 1).on("a"), task("new", 1)])
        .build()
        .unwrap();
    let (now, scenario) =
        (new_year() + Duration::from_millis(250), Scenario::new().evict(["default/web"]));
    let scheduled = Scheduler::new(&host, &config).now(now).run(&cluster).unwrap();
    let tried =
        Trial::new(&host).plugin("Observer").scenario(&scenario).now(now).run(&cluster).unwrap();
    let told = log(&tried.plugins, "Observer");
    assert_eq!(
        [told[0], log(&scheduled.plugins, "Observer")[0]],
        ["id scheduler-0-Observer, fraction 0"; 2]
    );
    let uid = told.iter().rev().find_map(|line| line.strip_prefix("uid ")).unwrap();
    let groups: Vec<_> = uid.split('-').collect();
    assert_eq!(Vec::from_iter(groups.iter().map(|it| it.len())), [8, 4, 4, 4, 12]);
    assert!(groups[2].starts_with('4') && groups[3].starts_with(['8', '9', 'a', 'b']), "{uid}");
    assert!(!uid.contains("00000"), "{uid}");
}
