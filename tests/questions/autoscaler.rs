//! The autoscaler.

use std::time::{Duration, UNIX_EPOCH};

use kubetrial::descheduler::Profile;
use kubetrial::testing::{node, pod};
use kubetrial::trial::{Autoscaler, EventKind, FindingKind, Report, Scenario, Trial, Verdict};
use serde_json::json;
use support::assert_says;

use crate::rig::*;

/// A file of version 1 with every key, which each later release has to read.
const VERSION_1: &str = "
apiVersion: kubetrial/v1
kind: Autoscaler
startupDelay: 9m
scaleDownUnneededTime: 1m
scaleDownDelayAfterAdd: 20m
scaleDownUtilizationThreshold: 0.3
pools:
  - {name: main, selector: {pool: main}, min: 1, max: 3, startupDelay: 1m}
";

fn scaled(dump: &Dump, pools: &str, trial: Trial) -> Report {
    trial.autoscaler(&Autoscaler::from_yaml(pools).unwrap()).run(&dump.cluster()).unwrap()
}

fn pool(min: usize, max: usize) -> String {
    format!("pools: [{{selector: pool=main, min: {min}, max: {max}}}]")
}

fn comings_and_goings(report: &Report) -> Vec<String> {
    let signs = report.events.iter().filter_map(|it| match it.kind {
        EventKind::NodeAdded => Some((it, '+')),
        EventKind::NodeRemoved => Some((it, '-')),
        _ => None,
    });
    signs.map(|(it, sign)| format!("{} {sign}{}", it.seconds, it.node.as_ref().unwrap())).collect()
}

#[test]
fn a_pool_grows_by_what_the_pods_need_beside_its_daemons_and_no_further_than_its_max() {
    let agent = pod("shop/agent").owned_by("DaemonSet", "agent").requests("cpu", "1").on("a");
    let dump = Dump::of(&["a"]).with(agent).app("web", "1500m", &["a", "a"]);
    let scenario = Scenario::new().scale("ReplicaSet shop/web", 7);
    let roomy = scaled(&dump, &pool(1, 9), trial().scenario(&scenario));
    assert_eq!(comings_and_goings(&roomy), ["180 +a-1", "180 +a-2", "180 +a-3"]);
    assert_eq!((roomy.verdict, roomy.steps[0].seconds), (Verdict::Pass, 190));

    let capped = scaled(&dump, &pool(1, 2), trial().scenario(&scenario));
    assert_eq!(comings_and_goings(&capped), ["180 +a-1"]);
    assert_eq!(capped.finding(FindingKind::LeftPending).unwrap().pods.len(), 3);
}

#[test]
fn no_node_comes_for_a_pod_that_it_would_not_take_or_that_is_expendable() {
    let dump = Dump::of(&["a"])
        .app("full", "4", &["a"])
        .app("huge", "5", &[""])
        .app_with("picky", "1", &[""], json!({"spec": {"nodeSelector": {"disk": "ssd"}}}))
        .app_with("filler", "1", &[""], json!({"spec": {"priority": -11}}));
    assert_eq!(comings_and_goings(&scaled(&dump, &pool(1, 9), trial())), [""; 0]);
}

#[test]
fn the_pool_and_the_zone_grow_that_suit_the_pod() {
    let dump = Dump::default()
        .with(pooled("a").zone("one"))
        .with(pooled("b").zone("two"))
        .with(node("large").label("pool", "large").allocatable("cpu", "16").zone("two"))
        .app("full", "4", &["a", "b", "large", "large", "large", "large"])
        .app_with(
            "zonal",
            "3",
            &[""],
            json!({"spec": {"nodeSelector": {"topology.kubernetes.io/zone": "two"}}}),
        );
    let pools = "pools: [{selector: pool=large, max: 9}, {selector: pool=main, max: 9}]";
    assert_eq!(comings_and_goings(&scaled(&dump, pools, trial())), ["180 +b-1"]);
}

#[test]
fn empty_nodes_go_together_and_others_one_by_one_down_to_the_min() {
    let dump = Dump::of(&["busy", "e1", "e2", "idle1", "idle2"])
        .app("big", "2", &["busy"])
        .app("one", "500m", &["idle1"])
        .app("two", "500m", &["idle2"]);
    let report = scaled(&dump, &pool(0, 9), trial());
    assert_eq!(comings_and_goings(&report)[..3], ["600 -e1", "600 -e2", "640 -idle1"]);
    assert_eq!((report.end.nodes_in_use, report.verdict), (1, Verdict::Pass), "{report}");
    assert_eq!(report.displaced[0].by, "the autoscaler");
    assert_eq!(comings_and_goings(&scaled(&dump, &pool(4, 9), trial())), ["600 -e1"]);
}

#[test]
fn a_node_stays_for_what_keeps_one_under_cluster_autoscaler() {
    let unsafe_mark = json!({"metadata": {"annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}}});
    let dump = Dump::of(&["bare", "budget", "mark", "pinned", "system"])
        .with(node("outside"))
        .with(pod("shop/bare").bare().on("bare"))
        .with(pod("kube-system/dns").on("system"))
        .app("locked", "1", &["budget"])
        .budget("locked", "locked", json!({"minAvailable": 1}))
        .app_with("mark", "1", &["mark"], unsafe_mark)
        .app_with(
            "pinned",
            "1",
            &["pinned"],
            json!({"spec": {"nodeSelector": {"kubernetes.io/hostname": "pinned"}}}),
        );
    let report = scaled(&dump, &pool(0, 9), trial());
    assert!(report.events.is_empty(), "{report}");
}

#[test]
fn version_1_sets_each_time_and_the_threshold() {
    let dump = Dump::of(&["a"]).app("web", "3", &["a"]);
    let scenario = Scenario::new()
        .scale("ReplicaSet shop/web", 2)
        .wait(Duration::from_mins(1))
        .scale("ReplicaSet shop/web", 1);
    assert_eq!(
        comings_and_goings(&scaled(&dump, VERSION_1, trial().scenario(&scenario))),
        ["60 +a-1", "1200 -a"]
    );
    let uneven = Dump::of(&["a", "b", "c"]).app("third", "1300m", &["a", "b"]);
    assert_eq!(comings_and_goings(&scaled(&uneven, VERSION_1, trial())), ["60 -c"]);
}

#[test]
fn a_drain_waits_for_the_node_that_a_replacement_needs() {
    let dump = Dump::of(&["a", "b"]).app("web", "3", &["a", "b"]).budget(
        "web",
        "web",
        json!({"maxUnavailable": 1}),
    );
    let pools = format!("@pools.yaml={}", pool(2, 4));
    dump.ask(&["drain", "a", "b"]).exits(1);
    let report =
        dump.ask(&["drain", "a", "b", "--autoscaler", &pools, "-o", "json"]).exits(0).json();
    assert_eq!(column(&report["workloads"], "ready"), json!([2]));
}

#[test]
fn a_pool_that_grows_for_each_eviction_and_shrinks_again_is_a_loop() {
    // The replacement finds no room while the pod terminates, and has it before the new node comes.
    let old = json!({"metadata": {"creationTimestamp": "1970-01-01T01:00:00Z"}});
    let dump = Dump::of(&["a"]).with(node("small").allocatable("cpu", "1")).app_with(
        "web",
        "3",
        &["a"],
        old,
    );
    let policy = Profile::new("main")
        .plugin("PodLifeTime")
        .args("PodLifeTime", json!({"maxPodLifeTimeSeconds": 1800}))
        .into();
    let trial = trial().now(UNIX_EPOCH + Duration::from_hours(24)).policy(&policy);
    let report = scaled(&dump, &pool(1, 3), trial.clone());
    assert_eq!(report.verdict, Verdict::Fail);
    assert_says(
        &report.finding(FindingKind::AutoscalerLoop).unwrap().causes[0],
        "PodLifeTime's eviction",
    );

    let once = scaled(&dump, &pool(1, 3), trial.rounds(1));
    assert_eq!(
        (comings_and_goings(&once).len(), once.finding(FindingKind::AutoscalerLoop)),
        (2, None)
    );
}

#[test]
fn growing_and_shrinking_with_the_load_is_no_loop() {
    let swing = |it: Scenario, _| {
        it.scale("ReplicaSet shop/web", 2)
            .scale("ReplicaSet shop/web", 1)
            .wait(Duration::from_hours(1))
    };
    let scenario = (0..4).fold(Scenario::new(), swing);
    let report =
        scaled(&Dump::of(&["a"]).app("web", "3", &["a"]), &pool(1, 3), trial().scenario(&scenario));
    assert_eq!((comings_and_goings(&report).len(), report.verdict), (8, Verdict::Pass), "{report}");
}

#[test]
fn a_faulty_file_is_an_error_with_its_place() {
    for (pools, hint) in [
        ("pools: [{selector: pool=mian, max: 3}]", "did you mean pool=main?"),
        (
            "pools: [{selector: pool=main, max: 3}, {selector: pool, max: 3}]",
            "a is in the pool pool=main too",
        ),
        ("pools: [{selector: pool=main, min: 4, max: 3}]", "pools[0].min: this is more than max"),
        ("pools: [{selector: pool=main, maxx: 3}]", "did you mean max?"),
        ("pools: [{selector: pool=main}]", "pools[0].max: expected a whole number"),
        ("pools: []", "one or more pools"),
    ] {
        let file = format!("@pools.yaml={pools}");
        assert_says(Dump::of(&["a"]).ask(&["trial", "--autoscaler", &file]).exits(2).stderr, hint);
    }
}
