use std::collections::BTreeMap;

use serde_json::{Value, json};
use support::kubetrial;

use crate::harness::{Plane, drained, each, node, pod, policy, text, wait_for};

fn add_deployment(plane: &Plane, app: &str, cpu: &str, affinity: Value) {
    let mut spec = pod("shop/any", "")["spec"].take();
    spec["containers"][0]["resources"]["requests"] = json!({"cpu": cpu, "memory": "1Gi"});
    spec["terminationGracePeriodSeconds"] = json!(0);
    spec["affinity"] = affinity;
    let labels = json!({"app": app});
    let template = json!({"metadata": {"labels": labels}, "spec": spec});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    let path = "/apis/apps/v1/namespaces/shop/deployments";
    plane.create(path, json!({"metadata": {"name": app}, "spec": spec}));
}

fn add_sized_node(plane: &Plane, mut node: Value, cpus: u32, zone: &str) {
    let room = json!({"cpu": cpus.to_string(), "memory": format!("{}Gi", cpus * 4), "pods": "110"});
    node["status"]["capacity"] = room.clone();
    node["status"]["allocatable"] = room;
    node["metadata"]["labels"]["zone"] = json!(zone);
    plane.add_node(node);
}

/// The Deployments' pods, once the scheduler has bound or turned down five that are not on `except`.
fn settled(plane: &Plane, except: &str) -> Vec<Value> {
    wait_for("the scheduler", || {
        let pods = plane.get("/api/v1/namespaces/shop/pods");
        let judged = |pod: &&Value| {
            pod["spec"]["nodeName"] != except
                && each(&pod["status"]["conditions"]).any(|it| it["type"] == "PodScheduled")
        };
        let pods: Vec<_> = each(&pods["items"]).filter(judged).cloned().collect();
        (pods.len() == 5).then_some(pods)
    })
}

fn app_of(pod_name: &Value) -> String {
    text(pod_name).trim_start_matches("shop/").split('-').next().unwrap().to_owned()
}

#[test]
fn replacements_land_where_the_trial_said() {
    let plane = Plane::start();
    let account = plane.deploy();
    let own = ["--kubeconfig", &plane.admin(), "--leader-elect=false"];
    let controllers = [&own[..], &["--controllers=deployment,replicaset"]].concat();
    let _manager = plane.component("kube-controller-manager", &controllers);
    let _scheduler = plane.component("kube-scheduler", &own);

    // Each has one best node, whatever the order of the others, and by a different rule.
    let in_zone = |zone| json!({"matchExpressions": [{"key": "zone", "operator": "In", "values": ["old", zone]}]});
    let preferred = |term| json!({"preferredDuringSchedulingIgnoredDuringExecution": [term]});
    let near_ledger = json!({
        "topologyKey": "zone", "namespaces": ["bank"], "labelSelector": {"matchLabels": {"app": "ledger"}},
    });
    let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [in_zone("b")]}});
    add_sized_node(&plane, node("old"), 128, "old");
    add_deployment(&plane, "roomy", "1", Value::Null);
    add_deployment(&plane, "zonal", "500m", json!({"nodeAffinity": required}));
    let choosy = preferred(json!({"weight": 100, "preference": in_zone("c")}));
    add_deployment(&plane, "choosy", "500m", json!({"nodeAffinity": choosy}));
    let social = preferred(json!({"weight": 100, "podAffinityTerm": near_ledger}));
    add_deployment(&plane, "social", "500m", json!({"podAffinity": social}));
    add_deployment(&plane, "huge", "100", Value::Null);
    for pod in settled(&plane, "") {
        assert_eq!(plane.mark_running(&pod)["spec"]["nodeName"], "old");
    }
    for (name, cpus, zone) in [("large", 64, "a"), ("b", 4, "b"), ("c", 4, "c"), ("d", 4, "d")] {
        add_sized_node(&plane, node(name), cpus, zone);
    }
    plane.add_running(pod("bank/ledger-0", "d"));
    plane.patch("/api/v1/nodes/old", json!({"spec": drained("old")["spec"]}));

    let policy = policy("RemovePodsViolatingNodeTaints");
    let [snapshot, policy_file] =
        [plane.files.path("snapshot.json"), plane.files.write("policy.json", policy.to_string())];
    kubetrial(["snapshot", "--kubeconfig", &plane.admin(), "--out", &snapshot]).exits(0);
    // It fails, for leaving a pod pending.
    let trial =
        kubetrial(["trial", "-o", "json", "--cluster", &snapshot, "--policy", &policy_file]);
    let foretold: BTreeMap<_, _> = each(&trial.exits(1).json()["rounds"][0]["evictions"])
        .map(|eviction| (app_of(&eviction["pod"]), eviction["to"].clone()))
        .collect();

    let guarded = plane.run_once(&account, &policy, "--evict --guard").exits(0).json();
    assert_eq!(each(&guarded["evictions"]).count(), 4, "{guarded:#}");
    let kept = &guarded["refused"][0];
    assert_eq!((app_of(&kept["pod"]), &kept["cause"]), ("huge".to_owned(), &json!("guard")));
    plane.run_once(&account, &policy, "--evict").exits(0);

    let landed: BTreeMap<_, _> = (settled(&plane, "old").iter())
        .map(|pod| (app_of(&pod["metadata"]["name"]), pod["spec"]["nodeName"].clone()))
        .collect();
    assert_eq!(landed, foretold);
    let expected =
        json!({"roomy": "large", "zonal": "b", "choosy": "c", "social": "d", "huge": null});
    assert_eq!(json!(landed), expected);
}
