//! `kubectl drain` on a pool, with the real controllers and scheduler, against what was foretold.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use support::kubetrial;

use crate::harness::{Plane, each, node, pod, text, wait_for, wait_until};

const APPS: [&str; 3] = ["huge", "locked", "web"];

fn add_deployment(plane: &Plane, app: &str, replicas: u32, cpu: &str) {
    let mut spec = pod("shop/any", "")["spec"].take();
    spec["containers"][0]["resources"]["requests"] = json!({"cpu": cpu});
    spec["terminationGracePeriodSeconds"] = json!(0);
    let labels = json!({"app": app});
    let template = json!({"metadata": {"labels": labels}, "spec": spec});
    let spec =
        json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": template});
    plane.create(
        "/apis/apps/v1/namespaces/shop/deployments",
        json!({"metadata": {"name": app}, "spec": spec}),
    );
}

/// Makes each bound pod ready, as a kubelet would, and gives the ready and pending pods of each app.
fn tend(plane: &Plane) -> Value {
    let pods = plane.get("/api/v1/namespaces/shop/pods");
    let is_running = |pod: &&Value| pod["status"]["phase"] == "Running";
    let is_bound = |pod: &&Value| pod["spec"]["nodeName"].is_string();
    each(&pods["items"])
        .filter(|pod| is_bound(pod) && !is_running(pod))
        .for_each(|pod| drop(plane.mark_running(pod)));
    let counts = APPS.map(|app| {
        let own =
            || each(&pods["items"]).filter(move |pod| pod["metadata"]["labels"]["app"] == app);
        json!([own().filter(is_running).count(), own().filter(|pod| !is_bound(pod)).count()])
    });
    json!(counts)
}

#[test]
fn a_pool_drains_as_it_was_foretold() {
    let plane = Plane::start();
    let own = ["--kubeconfig", &plane.admin(), "--leader-elect=false"];
    let controllers = [&own[..], &["--controllers=deployment,replicaset,disruption"]].concat();
    let _running = [
        plane.component("kube-controller-manager", &controllers),
        plane.component("kube-scheduler", &own),
    ];
    for name in ["old-1", "old-2"] {
        let mut node = node(name);
        node["metadata"]["labels"]["pool"] = json!("old");
        plane.add_node(node);
    }
    add_deployment(&plane, "huge", 1, "5");
    add_deployment(&plane, "locked", 1, "100m");
    add_deployment(&plane, "web", 3, "1");
    let budgets = "/apis/policy/v1/namespaces/shop/poddisruptionbudgets";
    for (app, least) in [("locked", 1), ("web", 2)] {
        let spec = json!({"minAvailable": least, "selector": {"matchLabels": {"app": app}}});
        plane.create(budgets, json!({"metadata": {"name": app}, "spec": spec}));
    }
    wait_until("the pods", || tend(&plane) == json!([[1, 0], [1, 0], [3, 0]]));
    let healthy =
        |app: &str| plane.get(&format!("{budgets}/{app}"))["status"]["currentHealthy"].take();
    wait_until("the budgets", || healthy("locked") == 1 && healthy("web") == 3);
    let mut spare = node("spare");
    spare["status"]["allocatable"]["cpu"] = json!("4");
    plane.add_node(spare);

    let snapshot = plane.files.path("snapshot.json");
    kubetrial(["snapshot", "--kubeconfig", &plane.admin(), "--out", &snapshot]).exits(0);
    let report =
        kubetrial(["drain", "--selector", "pool=old", "--cluster", &snapshot, "-o", "json"])
            .exits(1)
            .json();
    let foretold: Value =
        each(&report["workloads"]).map(|row| json!([row["ready"], row["pending"]])).collect();
    assert_eq!(foretold, json!([[0, 1], [1, 0], [3, 0]]));

    let mut blocked = BTreeSet::new();
    for name in each(&report["drainedNodes"]).map(text) {
        let mut kubectl = Command::new("kubectl");
        kubectl.args(["--kubeconfig", &plane.admin(), "--cache-dir", &plane.file("kubectl")]);
        kubectl.args(["drain", &name, "--timeout=25s"]).stdout(Stdio::null()).stderr(Stdio::null());
        let mut kubectl = kubectl.spawn().unwrap();
        let status = wait_for("kubectl drain", || {
            let ready = tend(&plane)[2][0].as_u64();
            assert!(ready >= report["workloads"][2]["lowestReady"].as_u64());
            kubectl.try_wait().unwrap()
        });
        blocked.extend((!status.success()).then_some(name));
    }
    wait_until("what was foretold", || tend(&plane) == foretold);
    let blockers = || each(&report["steps"][0]["blockers"]);
    assert_eq!(blocked, blockers().map(|it| text(&it["node"])).collect());
    let pods = plane.get("/api/v1/namespaces/shop/pods");
    let stayed = each(&pods["items"])
        .filter(|pod| pod["spec"]["nodeName"].as_str().is_some_and(|it| it != "spare"));
    let stayed: Vec<_> =
        stayed.map(|pod| format!("shop/{}", text(&pod["metadata"]["name"]))).collect();
    assert_eq!(stayed, blockers().map(|it| text(&it["pod"])).collect::<Vec<_>>());
}
