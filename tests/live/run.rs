use serde_json::{Value, json};
use support::assert_says;

use crate::harness::{
    Plane, Process, Relay, each, evicted, fetch, guest, metric, pod, policy, refusal, text,
    wait_until,
};

const TAINTS: &str = "RemovePodsViolatingNodeTaints";
const OFTEN: &str = "--evict --descheduling-interval 100ms --listen 127.0.0.1:0";
const CYCLES: &str = "descheduler_loop_duration_seconds_count";

#[test]
fn under_the_shipped_rbac_it_evicts_what_the_dry_run_named_and_a_budget_holds() {
    let plane = Plane::start();
    let account = plane.deploy();
    plane.add_drained_pods(&["bank/api-0", "shop/web-0", "shop/web-1", "shop/web-2"]);
    plane.add_running(pod("shop/web-3", "new"));
    plane.add_budget("web", 4, 2);
    let before = plane.get("/api/v1/pods");
    let mut policy = policy(TAINTS);
    policy["gracePeriodSeconds"] = json!(7);
    policy["evictionFailureEventNotification"] = json!(true);
    let events = || plane.get("/apis/events.k8s.io/v1/events?fieldSelector=regarding.kind=Pod");

    let dry = plane.run_once(&account, &policy, "").exits(0).json();
    assert_eq!(evicted(&dry), ["bank/api-0", "shop/web-0", "shop/web-1"]);
    assert_eq!(plane.get("/api/v1/pods")["items"], before["items"]);
    assert_eq!((plane.audited("eviction").len(), each(&events()["items"]).count()), (0, 0));

    let real = plane.run_once(&account, &policy, "--evict").exits(0).json();
    assert_eq!((&real["evictions"], &real["refused"]), (&dry["evictions"], &dry["refused"]));
    assert_eq!((&dry["dryRun"], &real["dryRun"]), (&json!(true), &json!(false)));
    assert_eq!(refusal(&real, "shop/web-2")["cause"], "budget");
    assert_eq!(plane.survivors(), ["shop/web-2", "shop/web-3"]);

    let requests = plane.audited("eviction");
    assert_eq!(requests.len(), 3);
    for (request, pod) in requests.iter().zip(each(&before["items"])) {
        let options = &request["requestObject"]["deleteOptions"];
        assert_eq!(options["preconditions"]["uid"], pod["metadata"]["uid"]);
    }
    let terminating = plane.get("/api/v1/namespaces/shop/pods/web-0");
    assert_eq!(terminating["metadata"]["deletionGracePeriodSeconds"], 7);
    let told: Vec<_> = each(&events()["items"])
        .map(|event| [&event["regarding"]["name"], &event["type"], &event["reason"]].map(text))
        .collect();
    let evicted = |name| [name, "Normal", TAINTS];
    let kept = ["web-2", "Warning", "EvictionFailed"];
    assert_eq!(told, [evicted("api-0"), evicted("web-0"), evicted("web-1"), kept]);
}

#[test]
fn the_server_has_the_last_word_when_the_cluster_changes_under_a_cycle() {
    let plane = Plane::start();
    let relay = Relay::start(&plane, &plane.deploy());
    let pods = ["shop/a-0", "shop/b-0", "shop/c-0", "shop/d-0", "shop/e-0", "shop/f-0"];
    plane.add_drained_pods(&pods);
    let flags = "--evict --descheduling-interval 1h --listen 127.0.0.1:0";
    let mut run = Process::start(&mut plane.run(&relay.kubeconfig, &policy(TAINTS), flags));

    let first = relay.next_eviction();
    plane.delete("/api/v1/namespaces/shop/pods/a-0");
    plane.delete("/api/v1/namespaces/shop/pods/b-0");
    plane.add_running(pod("shop/b-0", "new"));
    plane.add_budget("c", 1, 0);
    first.pass();
    for name in ["b-0", "c-0", "d-0"] {
        let held = relay.next_eviction();
        assert_eq!(held.pod, name, "no request is repeated");
        held.pass();
    }
    relay.next_eviction().pass_and_lose_answer();
    run.logs("cycle done");

    let report = run.terminate().exits(0).json();
    assert_eq!(evicted(&report), ["shop/d-0"]);
    let causes = [0, 1, 2, 4].map(|place| text(&refusal(&report, pods[place])["cause"]));
    assert_eq!(causes, ["gone", "gone", "budget", "error"]);
    assert_says(&refusal(&report, "shop/e-0")["message"], "may have been evicted");
    let statuses: Vec<_> =
        plane.audited("eviction").iter().map(|it| it["responseStatus"]["code"].clone()).collect();
    assert_eq!(statuses, [404, 409, 429, 201, 201]);
    assert_eq!(plane.survivors(), ["shop/b-0", "shop/c-0", "shop/f-0"]);
}

#[test]
fn a_pod_is_not_evicted_again_while_the_cache_still_shows_it() {
    let plane = Plane::start();
    let relay = Relay::start(&plane, &plane.deploy());
    plane.add_drained_pods(&["shop/web-0"]);
    let mut run = Process::start(&mut plane.run(&relay.kubeconfig, &policy(TAINTS), OFTEN));
    relay.next_eviction().pass();
    let url = run.url();
    wait_until("more cycles", || {
        assert!(!relay.has_eviction());
        metric(&url, CYCLES) >= 5.0
    });
    let reports = run.terminate().exits(0).stdout;
    let reports = serde_json::Deserializer::from_str(&reports).into_iter::<Value>();
    assert_eq!(reports.flat_map(|report| evicted(&report.unwrap())).count(), 1);
}

#[test]
fn sigterm_lets_the_eviction_in_flight_finish_and_refuses_the_rest() {
    let plane = Plane::start();
    let relay = Relay::start(&plane, &plane.deploy());
    plane.add_drained_pods(&["shop/web-0", "shop/web-1"]);
    let mut run = Process::start(&mut plane.run(&relay.kubeconfig, &policy(TAINTS), OFTEN));
    let held = relay.next_eviction();
    run.signal("TERM");
    run.logs("stopping");
    held.pass();
    let report = run.finish().exits(0).json();
    assert_eq!(evicted(&report), ["shop/web-0"]);
    assert_says(&refusal(&report, "shop/web-1")["message"], "stopping");
    assert_eq!(plane.survivors(), ["shop/web-1"]);
}

#[test]
fn it_never_acts_on_a_stale_cache_and_reports_its_health() {
    let plane = Plane::start();
    let account = plane.deploy();
    plane.add_drained_pods(&["shop/web-0"]);
    let bindings = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings";
    let revoke = |name: &str| {
        let mut binding = plane.get(&format!("{bindings}/{name}"));
        plane.delete(&format!("{bindings}/{name}"));
        binding["metadata"] = json!({"name": name});
        binding
    };

    // The cache learns of the pod, but may not evict it yet.
    let may_evict = revoke("kubetrial-evict");
    let flags = format!("{OFTEN} --stale-after 3s");
    let mut run = Process::start(&mut plane.run(&account, &policy(TAINTS), &flags));
    let url = run.url();
    let ready = || fetch(&format!("{url}/readyz"));
    wait_until("a refusal", || {
        metric(&url, r#"descheduler_pods_evicted_total{result="error""#) > 0.0
    });

    // Now it may evict, but can no longer watch.
    let may_read = revoke("kubetrial-read");
    assert_says(run.logs("waiting for the cache"), "forbidden");
    assert_eq!((ready().0, fetch(&format!("{url}/healthz")).0), (503, 200));
    plane.create(bindings, may_evict);
    let cycles = metric(&url, CYCLES);
    // One that starts like this gives up, and says why.
    assert_says(plane.run_once(&account, &policy(TAINTS), "--evict").exits(2).stderr, "RBAC");
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!((metric(&url, CYCLES), plane.survivors().len()), (cycles, 1));

    plane.create(bindings, may_read);
    let success = format!(
        r#"descheduler_pods_evicted_total{{result="success",strategy="{TAINTS}",profile="main",namespace="shop",node="old"}}"#
    );
    wait_until("the eviction", || metric(&url, &success) == 1.0);
    assert!(metric(&url, "descheduler_strategy_duration_seconds_count") > 0.0);
    assert_eq!(metric(&url, "descheduler_build_info"), 1.0);
    let denied = format!(
        r#"kubetrial_evictions_refused_total{{cause="denied",plugin="{TAINTS}",profile="main"}}"#
    );
    assert!(metric(&url, &denied) > 0.0);

    // A server that hangs closes no connection, so only the silence shows it.
    plane.signal_api_server("STOP");
    wait_until("the silence to be noticed", || ready().0 == 503);
    plane.signal_api_server("CONT");
    wait_until("recovery", || ready().0 == 200);
    run.terminate().exits(0);
}

#[test]
fn a_plugin_reads_another_kind_only_with_a_grant() {
    let plane = Plane::start();
    plane.add_drained_pods(&["shop/web-0", "shop/web-1"]);
    let widgets = plane.define("example.com", "v1", ["Widget", "widgets"], "Cluster") + "/widgets";
    let widget = json!({
        "apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}, "pod": "web-1",
    });
    plane.create(&widgets, widget);
    let run = |grant: &str| {
        plane.run_once(&plane.admin(), &policy("Widgets"), &format!("--plugin {} {grant}", guest()))
    };

    assert_says(run("").exits(1).stdout, "--allow");
    let granted = run("--allow read:Widget.example.com").exits(0).json();
    assert_eq!(evicted(&granted), ["shop/web-1"]);
    assert_says(run("--allow read:Secret").exits(2).stderr, "never lists Secrets");
}
