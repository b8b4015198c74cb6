//! Writes under their grants, and state that one plugin publishes for another.

use kubetrial::sandbox::FailureKind;
use kubetrial::scheduler::Scheduler;
use kubetrial::testing::{ClusterBuilder, cluster};
use serde_json::{Value, json};
use support::{Scratch, assert_says, kubetrial};

use crate::rig::*;

const GRANTS: [&str; 3] = ["write:Pod", "write:Door.example.com", "write:Event"];

fn objects() -> Vec<Value> {
    let door = json!({"apiVersion": "example.com/v1", "kind": "Door", "metadata": {"name": "front", "namespace": "default"}});
    let pods = ["guest", "opener", "refused"].map(|name| json!(task(name, 1)));
    [json!(machine("a", 4)), door].into_iter().chain(pods).collect()
}

fn party() -> ClusterBuilder {
    cluster().with_all(objects())
}

#[test]
fn writes_change_the_simulated_cluster_and_are_in_the_report() {
    let report = schedule_on(&host_allowing(&GRANTS), &with(&["Writer", "Gatekeeper"]), &party());
    // Gatekeeper declares that no pod's coming changes its no, so the write itself woke the guest.
    assert_eq!(placed(&report), ["guest", "opener"]);
    let write = |kind, object, content| json!({"kind": kind, "object": object, "content": content});
    let expected = [
        write("annotation", "Pod default/opener", "example.com/seat=a"),
        write("status", "Door default/front", r#"{"open":true}"#),
        write("event", "Pod default/opener", "Normal Opened: the front door"),
        write("annotation", "Pod default/guest", "example.com/seat=a"),
    ];
    assert_eq!(json!(usage(&report.plugins, "Writer").writes), json!(expected));
    assert_says(&report, "Written by Writer");
}

#[test]
fn no_write_grant_is_implied() {
    let (host, config) = (host(), with(&["Writer", "Gatekeeper"]));
    let report = Scheduler::new(&host, &config).run(&party().build().unwrap()).unwrap();
    assert_eq!(placed(&report), ["opener"]);
    assert_eq!(usage(&report.plugins, "Writer").writes, []);
    let denied = report.failures.iter().filter(|it| it.kind == FailureKind::Denied);
    let flags = denied.map(|it| it.message.rsplit_once(' ').unwrap().1);
    assert_eq!(Vec::from_iter(flags), GRANTS[1..]);
}

#[test]
fn only_published_state_reaches_another_plugin() {
    let report = schedule_on(&host_allowing(&GRANTS), &with(&["Writer", "Gatekeeper"]), &party());
    assert_eq!(log(&report.plugins, "Gatekeeper")[0], r#"seat Some("a"), secret None"#);
}

#[test]
fn the_cluster_that_a_trial_leaves_has_the_writes() {
    let scratch = Scratch::default();
    let dump = scratch.write("dump.json", json!({"kind": "List", "items": objects()}).to_string());
    let (file, after) = (support::guest("contract"), scratch.path("after.json"));
    let flags =
        ["trial", "Writer", "--plugin", &file, "--cluster", &dump, "--write-cluster", &after];
    kubetrial(flags.into_iter().chain(GRANTS.into_iter().flat_map(|it| ["--allow", it]))).exits(0);
    let after = std::fs::read_to_string(after).unwrap();
    assert_eq!(after.matches(r#""example.com/seat":"a""#).count(), 3, "{after}");
    assert_says(&after, r#""status":{"open":true}"#);
}

#[test]
fn an_extender_is_given_no_write_grant() {
    let file = support::guest("contract");
    let flags = ["serve", "--plugin", &file, "--enable", "Watcher", "--allow", "write:Event"];
    assert_says(kubetrial(flags).exits(2).stderr, "an extender writes nothing");
}
