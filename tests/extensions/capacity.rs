//! Quotas that are borrowed and reclaimed.

use std::time::Duration;

use kubetrial::scheduler::Config;
use kubetrial::testing::{ClusterBuilder, PodBuilder, cluster};
use kubetrial::trial::{EventKind, Scenario, Verdict};
use serde_json::{Value, json};
use support::assert_says;

use crate::rig::*;

/// As the plugin's own manual has it.
fn config() -> Config {
    profile(
        "
plugins:
  multiPoint: {enabled: [{name: CapacityScheduling}]}
  postFilter: {enabled: [{name: CapacityScheduling}], disabled: [{name: '*'}]}",
    )
}

fn quota(namespace: &str, min: u32, max: u32) -> Value {
    json!({
        "apiVersion": "scheduling.x-k8s.io/v1alpha1",
        "kind": "ElasticQuota",
        "metadata": {"name": "quota", "namespace": namespace},
        "spec": {"min": {"cpu": min}, "max": {"cpu": max}},
    })
}

/// Each team is promised 4 cpus, and may have 6.
fn teams(cpus: u32) -> ClusterBuilder {
    cluster().with(machine("a", cpus)).with_all([quota("red", 4, 6), quota("blue", 4, 6)])
}

fn pods(team: &str, count: usize) -> impl Iterator<Item = PodBuilder> {
    (0..count).map(move |n| task(&format!("{team}/{team}-{n}"), 2).priority(n as i32))
}

#[test]
fn a_team_borrows_up_to_its_max_and_all_together_up_to_the_sum_of_min() {
    let report = schedule(&config(), &teams(64).with_all(pods("red", 4)));
    assert_eq!(placed(&report), ["red-1", "red-2", "red-3"]);
    let message = &report.placement("red/red-0").unwrap().message;
    assert_says(
        message,
        "Pod red/red-0 is rejected in PreFilter because ElasticQuota red is more than Max",
    );

    let running = pods("blue", 2).map(|pod| pod.on("a"));
    let report = schedule(&config(), &teams(64).with_all(running).with_all(pods("red", 3)));
    assert_eq!(placed(&report), ["red-1", "red-2"]);
    assert_says(
        &report.placement("red/red-0").unwrap().message,
        "total ElasticQuota used is more than min",
    );
}

#[test]
fn what_is_borrowed_is_taken_back_whatever_its_priority_and_no_more() {
    // With 8 cpus the node is in the way, and with 64 only the quotas are.
    for cpus in [8, 64] {
        let borrowers = pods("red", 3).map(|pod| pod.on("a"));
        let owners = pods("blue", 3).map(|pod| pod.priority(-1));
        let report = schedule(&config(), &teams(cpus).with_all(borrowers).with_all(owners));
        assert_eq!(placed(&report), ["blue-0", "blue-1"]);
        let all = ["blue/blue-0", "blue/blue-1", "blue/blue-2"].map(|pod| victims(&report, pod));
        assert_eq!(all.concat(), ["red/red-0"]);
    }
}

#[test]
fn beyond_its_min_a_pod_preempts_only_its_own_teams_lower_pods() {
    let running =
        pods("red", 2).chain(pods("blue", 2).map(|pod| pod.priority(-9))).map(|pod| pod.on("a"));
    let report =
        schedule(&config(), &teams(8).with_all(running).with(task("red/urgent", 2).priority(9)));
    assert_eq!(victims(&report, "red/urgent"), ["red/red-0"]);
}

#[test]
fn a_pod_without_a_quota_preempts_only_others_without() {
    let running = [task("red/kept", 2).priority(-9), task("free/low", 2)].map(|pod| pod.on("a"));
    let pending = ["free/vip-0", "free/vip-1"].map(|key| task(key, 2).priority(9));
    let report = schedule(&config(), &teams(4).with_all(running).with_all(pending));
    assert_eq!(
        (placed(&report), victims(&report, "free/vip-0")),
        (vec!["vip-0"], &["free/low".to_owned()][..])
    );
}

#[test]
fn over_time_a_quota_is_borrowed_reclaimed_and_borrowed_again() {
    let scenario = Scenario::new()
        .apply([deployment("red/train", 3, 2, json!({}))])
        .at(Duration::from_hours(1))
        .apply([deployment("blue/serve", 2, 2, json!({}))])
        .at(Duration::from_hours(2))
        .scale("Deployment blue/serve", 1);
    let report = play(&host(), &config(), &teams(8), &scenario);
    assert_eq!(times(&report, EventKind::Preempted, ""), [3600]);
    assert_eq!(times(&report, EventKind::Bound, "blue/"), [3600, 3630]);
    assert_eq!(times(&report, EventKind::Bound, "red/"), [0, 0, 0, 7230]);
    assert_eq!(
        (report.verdict, charges(&report)),
        (Verdict::Warn, vec!["warn priority-inversion".into()]),
        "{report}"
    );
}

#[test]
fn a_pod_that_its_quota_holds_back_is_a_warning() {
    let report = try_plugin("CapacityScheduling", &teams(64).with_all(pods("red", 4)));
    assert_eq!(charges(&report), ["warn held-back"], "{report}");
}

#[test]
fn a_malformed_quota_is_named_and_the_plugin_is_not_blamed() {
    let mut odd = quota("red", 4, 6);
    odd["spec"]["max"]["cpu"] = json!("6 cores");
    let report = schedule(&config(), &teams(8).with(odd).with_all(pods("red", 1)));
    assert_eq!(report.failures, []);
    assert_says(&report.placements[0].message, "red/quota: spec.max");
}
