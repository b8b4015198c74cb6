//! `consolidate`.

use kubetrial::questions::consolidate::{Consolidate, Prices, Report};
use kubetrial::testing::{node, pod};
use kubetrial::trial::Verdict;
use serde_json::json;
use support::assert_says;

use crate::rig::*;

const TYPE: &str = "node.kubernetes.io/instance-type";

fn plan(dump: &Dump) -> Report {
    let report = Consolidate::new(&trial().seeds(3)).run(&dump.cluster()).unwrap();
    assert_ne!(dump.play(&report.scenario, 3).verdict, Verdict::Fail);
    report
}

#[test]
fn as_many_nodes_go_as_the_sum_of_the_requests_allows() {
    let nodes = ["a", "b", "c", "d", "e"];
    let dump = nodes.iter().fold(Dump::default(), |dump, name| {
        let agent =
            pod(&format!("shop/agent-{name}")).owned_by("DaemonSet", "agent").requests("cpu", "1");
        dump.with(node(name).label(TYPE, "m")).with(agent.on(name)).app(name, "1", &[name])
    });
    let run =
        dump.ask(&["consolidate", "--prices", "@prices.yaml=m: 0.096", "-o", "json"]).exits(0);
    let report = run.json();
    assert_eq!(
        (&report["removable"], &report["savedPerMonth"]),
        (&json!(["a", "b", "c"]), &json!(210.24))
    );
    assert_eq!(column(&report["kept"], "node"), json!(["d", "e"]));
    assert_says(&report["kept"][0]["why"], "Insufficient cpu");
    assert!(dump.ask(&["consolidate"]).stdout.starts_with("PASS  3 of 5 nodes can go.\n"));
}

#[test]
fn each_node_that_stays_has_its_reason() {
    let marked = |key: &str, value: &str| json!({"metadata": {"annotations": {key: value}}});
    let scratch = json!({"spec": {"volumes": [{"name": "scratch", "emptyDir": {}}]}});
    let in_memory =
        json!({"spec": {"volumes": [{"name": "scratch", "emptyDir": {"medium": "Memory"}}]}});
    let dump =
        Dump::of(&["bare", "budget", "disk", "job", "mark", "memory", "pair", "safe", "unsafe"])
            .with(
                node("pinned")
                    .annotation("cluster-autoscaler.kubernetes.io/scale-down-disabled", "true"),
            )
            .with(node("master").label("node-role.kubernetes.io/control-plane", ""))
            .with(pod("shop/bare").bare().on("bare"))
            .with(
                pod("shop/safe")
                    .bare()
                    .on("safe")
                    .merge(marked("cluster-autoscaler.kubernetes.io/safe-to-evict", "true")),
            )
            .with(pod("shop/job").owned_by("Job", "job").on("job"))
            .app("locked", "1", &["budget"])
            .budget("locked", "locked", json!({"minAvailable": 1}))
            .app_with("disk", "1", &["disk"], scratch)
            .app_with("memory", "1", &["memory"], in_memory)
            .app_with("mark", "1", &["mark"], marked("karpenter.sh/do-not-disrupt", "true"))
            .app_with(
                "unsafe",
                "1",
                &["unsafe"],
                marked("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
            )
            .app("pair", "1", &["pair", "pair"]);
    let report = plan(&dump);
    assert_eq!(report.removable, ["safe", "memory"]);
    let reasons = [
        ("bare", "is a bare pod"),
        ("budget", "disruption budget shop/locked"),
        ("disk", "has local storage"),
        ("job", "would lose its work"),
        ("mark", "karpenter.sh/do-not-disrupt"),
        ("master", "control plane"),
        ("pair", "none of its 2 replicas"),
        ("pinned", "scale-down-disabled"),
        ("unsafe", "safe-to-evict"),
    ];
    assert_eq!(report.kept.len(), reasons.len());
    for (kept, (node, reason)) in report.kept.iter().zip(reasons) {
        assert_eq!(kept.node, node);
        assert_says(&kept.why, reason);
    }
}

#[test]
fn rules_keep_nodes_that_room_alone_would_not() {
    let dump = Dump::of(&["a", "b", "c", "d"]).app_with(
        "web",
        "100m",
        &["a", "b", "c"],
        json!({"spec": apart("web")}),
    );
    assert_eq!(plan(&dump).removable, ["d"]);
}

#[test]
fn a_plan_preempts_nothing() {
    let dump = Dump::of(&["a", "b"]).with(pooled("c").allocatable("cpu", "2"));
    let dump = dump.app_with("vital", "3", &["a"], json!({"spec": {"priority": 9}})).app(
        "low",
        "2",
        &["b"],
    );
    let report =
        plan(&dump.with(pod("shop/anchor").bare().on("b")).with(pod("shop/other").bare().on("c")));
    assert_eq!((report.removable.len(), report.summary.verdict), (0, Verdict::Pass));
    assert_says(&report.kept[0].why, "shop/vital-0 would preempt shop/low-0");
}

#[test]
fn prices_decide_between_nodes_of_which_one_can_go() {
    let dump = Dump::default()
        .with(node("cheap").label(TYPE, "spot"))
        .with(node("costly").label(TYPE, "reserved"));
    let cluster = dump.app("small", "100m", &["cheap"]).app("large", "3", &["costly"]).cluster();
    let with = |prices| {
        Consolidate::new(&trial())
            .prices(&Prices::from_yaml(prices).unwrap())
            .run(&cluster)
            .unwrap()
    };
    let report = with("{spot: 0.1, reserved: 0.3}");
    assert_eq!((report.removable, report.saved_per_month), (vec!["costly".into()], Some(219.0)));
    let misspelt = with("{spott: 0.1}");
    assert_eq!(misspelt.saved_per_month, Some(0.0));
    assert_says(
        &misspelt.summary.warnings[0],
        "for lack of a price for spot; is spott meant for it?",
    );
    for faulty in ["spot: cheap", "spot: -1", "[1]", ""] {
        assert_says(Prices::from_yaml(faulty).unwrap_err(), "such as `m6i.xlarge: 0.192`");
    }
}

#[test]
fn the_last_node_stays_and_a_daemon_set_may_lose_all_of_its_own() {
    let gpu = |name: &str| node(name).label("gpu", "yes");
    let driver = |node: &str| {
        pod(&format!("shop/driver-{node}"))
            .owned_by("DaemonSet", "driver")
            .node_selector("gpu", "yes")
            .on(node)
    };
    let dump = Dump::default()
        .with(gpu("a"))
        .with(gpu("b"))
        .with(node("z"))
        .with(driver("a"))
        .with(driver("b"));
    let report = plan(&dump);
    assert_eq!(
        (report.removable, report.summary.verdict),
        (vec!["a".into(), "b".into()], Verdict::Pass)
    );
    assert_eq!(report.kept[0].why, "it is the last node");
}
