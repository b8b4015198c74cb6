//! Webhooks, proxies, a busy server and odd pods.

use serde_json::{Value, json};
use support::{assert_says, kubetrial};

use crate::harness::{
    Plane, Process, Relay, evicted, fetch, oversized, policy, refusal, text, wait_until,
};

const TAINTS: &str = "RemovePodsViolatingNodeTaints";

#[test]
fn a_webhooks_denial_or_failure_neither_ends_the_cycle_nor_uses_up_the_ceiling() {
    let plane = Plane::start();
    let account = plane.deploy();
    let hooked =
        ["shop/hook-0", "shop/hook-400", "shop/hook-404", "shop/hook-429", "shop/hook-500"];
    plane.add_drained_pods(&[&hooked[..], &["shop/web-0"]].concat());
    plane.add_webhook();

    let run = plane.run_once(&account, &policy(TAINTS), "--evict --max-evictions-per-hour 1");
    let report = run.exits(0).json();
    let causes = hooked.map(|pod| text(&refusal(&report, pod)["cause"]));
    assert_eq!(causes, ["error", "denied", "denied", "error", "denied"]);
    assert_eq!(evicted(&report), ["shop/web-0"]);
    assert_eq!(plane.survivors(), hooked);
}

#[test]
fn budgets_that_the_server_cannot_apply_are_still_budgets() {
    let plane = Plane::start();
    let relay = Relay::start(&plane, &plane.deploy());
    let pods = ["shop/a-0", "shop/b-0"];
    plane.add_drained_pods(&pods);
    let flags = "--evict --descheduling-interval 1h --listen 127.0.0.1:0";
    let mut run = Process::start(&mut plane.run(&relay.kubeconfig, &policy(TAINTS), flags));
    let first = relay.next_eviction();
    // They come after the cycle has read the cluster: two on one pod, and one that is overfull.
    let budgets = "/apis/policy/v1/namespaces/shop/poddisruptionbudgets";
    plane.add_budget("a", 1, 1);
    let spec = json!({"minAvailable": 0, "selector": {"matchLabels": {"app": "a"}}});
    plane.create(budgets, json!({"metadata": {"name": "again"}, "spec": spec}));
    plane.add_budget("b", 1, 1);
    let disrupted = Value::from_iter((0..2001).map(|n| (n.to_string(), "2026-01-01T00:00:00Z")));
    plane.patch(&format!("{budgets}/b/status"), json!({"status": {"disruptedPods": disrupted}}));
    first.pass();
    relay.next_eviction().pass();
    run.logs("cycle done");

    let report = run.terminate().exits(0).json();
    assert_eq!(pods.map(|pod| text(&refusal(&report, pod)["cause"])), ["budget", "budget"]);
    let statuses = plane.audited("eviction");
    assert_eq!([0, 1].map(|it| &statuses[it]["responseStatus"]["code"]), [500, 403]);
}

#[test]
fn a_proxys_answer_to_an_eviction_is_not_taken_for_the_servers() {
    let plane = Plane::start();
    let relay = Relay::start(&plane, &plane.deploy());
    plane.add_drained_pods(&["shop/web-0"]);
    for (status, body, message) in [
        (302, "Log in first", "Log in first (status 302)"),
        (200, "<html>Log in first</html>", "may have been evicted"),
        (504, r#"{"message": "Endpoint request timed out"}"#, "may have been evicted"),
    ] {
        relay.answer_once("/eviction", status, body);
        let report = plane.run_once(&relay.kubeconfig, &policy(TAINTS), "--evict").exits(0).json();
        assert_says(&refusal(&report, "shop/web-0")["message"], message);
    }
}

#[test]
fn a_busy_server_is_waited_for_and_an_expired_version_is_listed_again() {
    let plane = Plane::start();
    let relay = Relay::start(&plane, &plane.deploy());
    plane.add_drained_pods(&["shop/web-0"]);
    let (list, watch) = ("/api/v1/pods?limit=", "/api/v1/pods?watch=");
    let status = |code: u16| json!({"kind": "Status", "code": code, "message": "not now"});

    relay.answer_once(list, 429, status(429));
    relay.answer_once(watch, 429, status(429));
    let report = plane.run_once(&relay.kubeconfig, &policy(TAINTS), "").exits(0).json();
    assert_eq!(evicted(&report), ["shop/web-0"]);
    assert_eq!((relay.count(list), relay.count(watch)), (2, 2));

    relay.answer_once(watch, 200, json!({"type": "ERROR", "object": status(410)}));
    let flags = "--descheduling-interval 1h --listen 127.0.0.1:0";
    let mut run = Process::start(&mut plane.run(&relay.kubeconfig, &policy(TAINTS), flags));
    let url = run.url();
    wait_until("a second watch", || relay.count(watch) >= 4);
    assert_eq!(relay.count(list), 4);
    wait_until("readiness", || fetch(&format!("{url}/readyz")).0 == 200);
    run.terminate().exits(0);

    let page = json!({"metadata": {"continue": "old"}, "items": [{"metadata": {"name": "ghost"}}]});
    relay.answer_once(list, 200, page);
    relay.answer_once("continue=old", 410, status(410));
    let snapshot = kubetrial(["snapshot", "--kubeconfig", &relay.kubeconfig]).exits(0).stdout;
    assert_eq!(relay.count("continue=old"), 1);
    assert!(snapshot.contains("web-0") && !snapshot.contains("ghost"), "{snapshot}");
}

#[test]
fn a_pod_that_cannot_be_read_is_left_alone_and_stops_nothing() {
    let plane = Plane::start();
    plane.add_drained_pods(&["shop/web-0"]);
    plane.add_running(oversized("bank/odd-0", "old"));
    let run = plane.run_once(&plane.admin(), &policy(TAINTS), "--evict").exits(0);
    assert_says(&run.stderr, "leaving out Pod bank/odd-0");
    assert_eq!(plane.survivors(), ["bank/odd-0"]);
}
