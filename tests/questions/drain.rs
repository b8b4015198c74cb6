//! `drain`.

use std::time::Duration;

use kubetrial::questions::drain::{Drain, Report};
use kubetrial::testing::node;
use kubetrial::trial::{EventKind, FindingKind, Nodes, Verdict};
use serde_json::json;
use support::{assert_says, guest};

use crate::rig::*;

fn drain(dump: &Dump, nodes: &[&str], set_up: impl Fn(Drain) -> Drain) -> Report {
    set_up(Drain::new(&trial().seeds(3), Nodes::named(nodes))).run(&dump.cluster()).unwrap()
}

fn node_events(report: &Report) -> Vec<String> {
    let of_nodes = report.trial.events.iter().filter(|it| it.pod.is_none() && it.node.is_some());
    of_nodes
        .map(|it| format!("{} {:?} {}", it.seconds, it.kind, it.node.as_ref().unwrap()))
        .collect()
}

/// The changes of the fix, whose scenario has been seen not to fail.
fn fix_of(dump: &Dump, report: &Report) -> Vec<String> {
    let fix = report.fix().unwrap_or_else(|| panic!("{report}"));
    assert_eq!(report.trial.verdict, Verdict::Fail);
    assert_ne!(dump.play(&fix.scenario, 3).verdict, Verdict::Fail);
    fix.changes.clone()
}

#[test]
fn it_says_who_is_down_and_how_long_it_takes() {
    let dump = Dump::of(&["a", "b"]).app("web", "1", &["a", "a"]).app("solo", "1", &["a"]);
    let dump = dump.budget("web", "web", json!({"maxUnavailable": 1}));
    let report = dump.ask(&["drain", "a", "-o", "json"]).exits(0).json();
    // The second web is evicted at the first retry after the first is ready, and takes 30 s.
    assert_eq!((&report["verdict"], &report["seconds"]), (&json!("pass"), &json!(45)));
    assert_eq!(column(&report["steps"], "status"), json!(["done"]));
    assert_eq!(column(&report["workloads"], "downSeconds"), json!([10, 0]));
    assert_eq!(
        column(&report["workloads"], "readyOverTime")[1],
        json!([[0, 1], [10, 2], [15, 1], [25, 2]])
    );
    assert!(
        dump.ask(&["drain", "node/a"])
            .stdout
            .starts_with("PASS  You can drain a, which takes 45s.\n")
    );
}

#[test]
fn every_blocker_is_named_and_one_fix_clears_them_all() {
    let dump = Dump::of(&["a", "b", "c", "spare"])
        .app("solo", "100m", &["a"])
        .budget("solo", "solo", json!({"minAvailable": 1}))
        .app("pair", "100m", &["a", "b"])
        .budget("pair", "pair", json!({"maxUnavailable": 0}))
        .app("twice", "100m", &["c", "spare"])
        .budget("first", "twice", json!({"maxUnavailable": 1}))
        .budget("second", "twice", json!({"maxUnavailable": 1}));
    let report = drain(&dump, &["a", "b", "c"], |it| it);
    let blockers: Vec<_> = report
        .blockers()
        .map(|it| format!("{} {} {}", it.node, it.pod, it.budgets.join("+")))
        .collect();
    assert_eq!(
        blockers,
        [
            "a shop/pair-0 shop/pair",
            "a shop/solo-0 shop/solo",
            "b shop/pair-1 shop/pair",
            "c shop/twice-0 shop/first+shop/second"
        ]
    );
    assert_eq!(
        fix_of(&dump, &report),
        [
            "scale ReplicaSet shop/solo to 2",
            "give the budget shop/pair minAvailable: 1",
            "delete the budget shop/second, whose pods have another"
        ]
    );
    assert_says(&report, "budget shop/pair (2 healthy, needs 2)");
    assert!(report.to_string().lines().count() < 30, "{report}");
}

#[test]
fn a_full_pool_needs_a_surge_which_keeps_its_size() {
    let dump = Dump::of(&["a", "b"]).app("web", "3", &["a", "b"]);
    let plain = drain(&dump, &["a", "b"], |it| it);
    assert_eq!(json!(plain.trial.end.missing_room), json!({"cpu": "6", "pods": "2"}));
    assert_eq!(fix_of(&dump, &plain), ["replace the nodes, with --surge 1"]);

    let surged = drain(&dump, &["a", "b"], |it| it.surge(1).node_startup(Duration::from_mins(2)));
    assert_eq!((surged.trial.verdict, surged.seconds, surged.fixes.len()), (Verdict::Pass, 300, 0));
    assert_eq!(
        node_events(&surged),
        [
            "120 NodeAdded a-1",
            "120 Cordoned a",
            "150 NodeRemoved a",
            "270 NodeAdded b-1",
            "270 Cordoned b",
            "300 NodeRemoved b"
        ]
    );
}

#[test]
fn nodes_drained_at_once_take_a_workload_down_unless_it_has_a_budget() {
    let dump = Dump::of(&["a", "b"]).with(node("spare")).app("web", "1", &["a", "b"]);
    let one_by_one = drain(&dump, &["a", "b"], |it| it.cordon_first());
    assert_eq!((one_by_one.trial.verdict, one_by_one.seconds), (Verdict::Pass, 60));
    let at_once = drain(&dump, &["a", "b"], |it| it.parallel(2).cordon_first());
    assert_eq!(at_once.seconds, 30);
    assert!(at_once.trial.finding(FindingKind::WorkloadDown).is_some(), "{at_once}");
    assert_eq!(
        fix_of(&dump, &at_once),
        ["give ReplicaSet shop/web a budget with maxUnavailable: 1"]
    );
}

#[test]
fn more_nodes_may_be_drained_at_once_than_may_be_added() {
    let dump = Dump::of(&["a", "b", "c"]).app("x", "1", &["a"]).app("y", "1", &["b"]).app(
        "z",
        "1",
        &["c"],
    );
    let report = drain(&dump, &["a", "b", "c"], |it| it.surge(1).parallel(2));
    let (mut size, mut sizes) = (3, Vec::new());
    for event in &report.trial.events {
        size += i32::from(event.kind == EventKind::NodeAdded)
            - i32::from(event.kind == EventKind::NodeRemoved);
        sizes.push(size);
    }
    assert_eq!((sizes.iter().max(), size, report.seconds), (Some(&4), 3, 60));
}

#[test]
fn an_upgrade_in_place_gives_each_node_back_before_it_takes_the_next() {
    let dump = Dump::of(&["a", "b"]).app("web", "3", &["a", "b"]).budget(
        "web",
        "web",
        json!({"maxUnavailable": 1}),
    );
    let report = drain(&dump, &["a", "b"], |it| it.uncordon().node_startup(Duration::from_mins(1)));
    assert_eq!(report.trial.verdict, Verdict::Pass, "{report}");
    assert_eq!(
        node_events(&report),
        ["0 Cordoned a", "90 Uncordoned a", "90 Cordoned b", "195 Uncordoned b"]
    );
}

#[test]
fn a_node_whose_pod_can_run_nowhere_else_is_left_out_and_one_that_is_down_is_deleted() {
    let pinned = json!({"spec": {"nodeSelector": {"kubernetes.io/hostname": "a"}}});
    let dump = Dump::of(&["a", "b", "spare"]).with(pooled("dead").not_ready());
    let dump = dump.app_with("pet", "1", &["a"], pinned).app("web", "1", &["b", "dead", "spare"]);
    let changes = fix_of(&dump, &drain(&dump, &["a", "b", "dead"], |it| it));
    assert_eq!(changes[1..], ["leave out a", "delete, without a drain, the unready dead"]);

    let hopeless = drain(&dump, &["a"], |it| it);
    assert!(hopeless.fix().is_none());
    assert_says(hopeless, "No fix was found");
}

#[test]
fn a_fix_that_was_not_tried_is_not_said_to_work() {
    let report = drain(&Dump::of(&["a"]).app("web", "1", &["a"]), &["a"], |it| it.fixes(0));
    assert!(report.fixes.is_empty());
    assert_says(report, "This may work, and --fixes 4 tries it: replace the nodes");
}

#[test]
fn the_users_own_plugin_has_its_say() {
    let dump = Dump::of(&["a", "b"]).app("web", "1500m", &["a", "b"]).app("other", "500m", &["b"]);
    dump.ask(&["drain", "a"]).exits(0);
    let own = [
        "drain",
        "a",
        "--plugin",
        &guest("cool-nodes"),
        "--config",
        "examples/plugins/cool-nodes/scheduler.yaml",
    ];
    assert_says(dump.ask(&own).exits(1).stdout.replace("\n           ", ""), "would run too hot");
}

#[test]
fn what_matches_nothing_is_an_error_with_a_near_name() {
    let dump = Dump::of(&["worker-1", "gpu-1"]);
    for (args, hint) in [
        (&["worker1"][..], "did you mean worker-1?"),
        (&["--selector", "pool=mian"], "did you mean pool=main?"),
        (&["--selector", "poool=main"], "did you mean the label pool?"),
        (&["--selector", "pool=xyz"], "pool has values such as main"),
        (&["gpu-1", "--parallel", "0"], "--parallel"),
        (&[], "<NODE|--selector <SELECTOR>>"),
    ] {
        assert_says(dump.ask(&[&["drain"], args].concat()).exits(2).stderr, hint);
    }
}
