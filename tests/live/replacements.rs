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

/// The Deployments' pods, once the scheduler has bound or turned down so many that are not on `except`.
fn settled(plane: &Plane, count: usize, except: &str) -> Vec<Value> {
    wait_for("the scheduler", || {
        let pods = plane.get("/api/v1/namespaces/shop/pods");
        let judged = |pod: &&Value| {
            pod["spec"]["nodeName"] != except
                && each(&pod["status"]["conditions"]).any(|it| it["type"] == "PodScheduled")
        };
        let pods: Vec<_> = each(&pods["items"]).filter(judged).cloned().collect();
        (pods.len() == count).then_some(pods)
    })
}

fn app_of(pod_name: &Value) -> String {
    text(pod_name).trim_start_matches("shop/").split('-').next().unwrap().to_owned()
}

/// Each app's node after the first round of a trial on a snapshot.
fn foretold(plane: &Plane, policy: &Value) -> BTreeMap<String, Value> {
    let [snapshot, policy] =
        [plane.files.path("snapshot.json"), plane.files.write("policy.json", policy.to_string())];
    kubetrial(["snapshot", "--kubeconfig", &plane.admin(), "--out", &snapshot]).exits(0);
    let trial = kubetrial([
        "trial",
        "-o",
        "json",
        "--rounds",
        "1",
        "--cluster",
        &snapshot,
        "--policy",
        &policy,
    ]);
    each(&trial.json()["rounds"][0]["evictions"])
        .map(|eviction| (app_of(&eviction["pod"]), eviction["to"].clone()))
        .collect()
}

fn landed(plane: &Plane, count: usize) -> BTreeMap<String, Value> {
    (settled(plane, count, "old").iter())
        .map(|pod| (app_of(&pod["metadata"]["name"]), pod["spec"]["nodeName"].clone()))
        .collect()
}

/// The real controllers and scheduler, which run for as long as they are held.
fn start_control_plane(plane: &Plane) -> [impl Sized; 2] {
    let own = ["--kubeconfig", &plane.admin(), "--leader-elect=false"];
    let controllers = [&own[..], &["--controllers=deployment,replicaset"]].concat();
    [
        plane.component("kube-controller-manager", &controllers),
        plane.component("kube-scheduler", &own),
    ]
}

#[test]
fn replacements_land_where_the_trial_said() {
    let plane = Plane::start();
    let (account, _running) = (plane.deploy(), start_control_plane(&plane));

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
    for pod in settled(&plane, 5, "") {
        assert_eq!(plane.mark_running(&pod)["spec"]["nodeName"], "old");
    }
    for (name, cpus, zone) in [("large", 64, "a"), ("b", 4, "b"), ("c", 4, "c"), ("d", 4, "d")] {
        add_sized_node(&plane, node(name), cpus, zone);
    }
    plane.add_running(pod("bank/ledger-0", "d"));
    plane.patch("/api/v1/nodes/old", json!({"spec": drained("old")["spec"]}));

    let policy = policy("RemovePodsViolatingNodeTaints");
    let foretold = foretold(&plane, &policy);

    let guarded = plane.run_once(&account, &policy, "--evict --guard").exits(0).json();
    assert_eq!(each(&guarded["evictions"]).count(), 4, "{guarded:#}");
    let kept = &guarded["refused"][0];
    assert_eq!((app_of(&kept["pod"]), &kept["cause"]), ("huge".to_owned(), &json!("guard")));
    plane.run_once(&account, &policy, "--evict").exits(0);

    let landed = landed(&plane, 5);
    assert_eq!(landed, foretold);
    let expected =
        json!({"roomy": "large", "zonal": "b", "choosy": "c", "social": "d", "huge": null});
    assert_eq!(json!(landed), expected);
}

#[test]
fn replacements_that_differ_from_their_pods_land_where_the_trial_said() {
    let plane = Plane::start();
    let (account, _running) = (plane.deploy(), start_control_plane(&plane));
    let sets = "/apis/apps/v1/namespaces/shop/replicasets";
    let add_set = |app: &str, spec: Value| {
        let labels = json!({"app": app});
        let template = json!({"metadata": {"labels": labels}, "spec": spec});
        let spec = json!({"selector": {"matchLabels": labels}, "template": template});
        plane.create(sets, json!({"metadata": {"name": app}, "spec": spec}));
    };
    let plain = json!({"name": "main", "image": "main:1"});
    let mut small = plain.clone();
    small["resources"] = json!({"requests": {"cpu": "100m"}});
    let mut listening = small.clone();
    listening["ports"] = json!([{"containerPort": 80, "hostPort": 80}]);
    add_sized_node(&plane, node("old"), 8, "a");
    add_set("changed", json!({"containers": [small]}));
    add_set("limited", json!({"containers": [plain]}));
    // Its own node would be the best, but for the port that it holds there while it terminates.
    let at_home = json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["old"]}]});
    let preferred = json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": at_home}]});
    add_set(
        "lingering",
        json!({"containers": [listening], "nodeSelector": {"zone": "a"}, "affinity": {"nodeAffinity": preferred}}),
    );
    settled(&plane, 3, "").iter().for_each(|pod| drop(plane.mark_running(pod)));

    for (name, cpus, zone) in [("next", 4, "a"), ("b", 4, "b"), ("large", 64, "c")] {
        add_sized_node(&plane, node(name), cpus, zone);
    }
    plane.patch(
        &format!("{sets}/changed"),
        json!({"spec": {"template": {"spec": {"nodeSelector": {"zone": "b"}}}}}),
    );
    let limits = json!({"limits": [{"type": "Container", "defaultRequest": {"cpu": "30"}}]});
    plane.create(
        "/api/v1/namespaces/shop/limitranges",
        json!({"metadata": {"name": "large"}, "spec": limits}),
    );

    let mut policy = policy("PodLifeTime");
    policy["profiles"][0]["pluginConfig"] =
        json!([{"name": "PodLifeTime", "args": {"states": ["Running"]}}]);
    let foretold = foretold(&plane, &policy);
    let guarded = plane.run_once(&account, &policy, "--evict --guard").exits(0).json();
    assert_eq!(each(&guarded["evictions"]).count(), 3, "{guarded:#}");
    let landed = landed(&plane, 3);
    assert_eq!(landed, foretold);
    assert_eq!(json!(landed), json!({"changed": "b", "limited": "large", "lingering": "next"}));
}
