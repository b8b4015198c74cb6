//! `outage`.

use kubetrial::testing::pod;
use serde_json::json;
use support::assert_says;

use crate::rig::*;

/// Without `one`, 3 CPUs have nowhere to go. Without `two`, a workload is down for a while.
fn zoned() -> Dump {
    let nodes = [("a", "one"), ("b", "two"), ("c", "two"), ("d", "three")];
    let dump = nodes
        .into_iter()
        .fold(Dump::default(), |dump, (name, zone)| dump.with(pooled(name).zone(zone)));
    let dump = ["a", "b", "c", "d"].into_iter().fold(dump, |dump, node| {
        dump.with(pod(&format!("shop/agent-{node}")).owned_by("DaemonSet", "agent").on(node))
    });
    dump.app("big", "3", &["a"]).app("pair", "100m", &["b", "c"]).app(
        "spread",
        "1200m",
        &["b", "c", "d"],
    )
}

#[test]
fn cases_are_ranked_with_what_they_hurt_and_the_room_that_is_missing() {
    let report = zoned().ask(&["outage", "--each", "zone", "-o", "json"]).exits(1).json();
    let cases = &report["cases"];
    assert_eq!(column(cases, "name"), json!(["one", "two", "three"]));
    assert_eq!(column(cases, "verdict"), json!(["fail", "fail", "pass"]));
    assert_eq!(column(cases, "missingRoom"), json!([{"cpu": "3", "pods": "1"}, {}, {}]));
    assert_eq!(
        column(&cases[1]["workloads"], "workload"),
        json!(["ReplicaSet shop/pair", "ReplicaSet shop/spread"])
    );
    assert_eq!(column(&cases[1]["workloads"], "downSeconds"), json!([310, 0]));
    assert_eq!(cases[1]["findings"][0]["kind"], "workload-down");
    let text = zoned().ask(&["outage"]).stdout;
    assert!(
        text.starts_with(
            "FAIL  The cluster does not survive the loss of zone one: 1 pod is left pending.\n"
        ),
        "{text}"
    );
}

#[test]
fn a_case_is_a_node_or_a_value_of_any_label() {
    let by_node = zoned().ask(&["outage", "--each", "node", "-o", "json"]).exits(1).json();
    assert_eq!(column(&by_node["cases"], "verdict"), json!(["fail", "pass", "pass", "pass"]));
    zoned().ask(&["outage", "--each", "node", "-l", "topology.kubernetes.io/zone!=one"]).exits(0);

    let run = zoned()
        .with(kubetrial::testing::node("odd"))
        .ask(&["outage", "--each", "pool", "-o", "json"])
        .exits(1);
    assert_eq!(column(&run.json()["cases"], "nodeCount"), json!([4]));
    assert_says(run.stderr, "no case has the 1 node without the label pool");
}

#[test]
fn a_label_that_no_node_has_is_an_error_and_no_pass() {
    assert_says(zoned().ask(&["outage", "--each", "poool"]).exits(2).stderr, "did you mean pool?");
    assert_says(zoned().ask(&["outage", "--each", "zones"]).exits(2).stderr, "did you mean zone?");
    assert_says(
        Dump::of(&["a"]).ask(&["outage", "--each", "zone"]).exits(2).stderr,
        "topology.kubernetes.io/zone",
    );
}
