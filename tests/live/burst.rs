//! Gangs, quotas and shared GPUs in a burst of 2,000 pods, through every fault.

use std::collections::BTreeMap;
use std::net::TcpStream;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{
    PROFILE, Plane, Process, each, metric, node, our_pod, text, wait_for, wait_until,
};

const GROUP: &str = "scheduling.x-k8s.io";
const PODS: usize = 2_000;
const GANGS: usize = 60;
const MEMBERS: usize = 10;
/// Every pod asks for a quarter of a CPU, and a node has eight.
const PODS_PER_NODE: usize = 32;
/// The 30 main nodes hold the gangs and 360 others, 60 GPUs hold three pods each, and the quota 200.
const BOUND_IN_THE_END: [(&str, usize); 4] =
    [("filler", 360), ("gang", GANGS * MEMBERS), ("gpu", 180), ("quota", 200)];

fn config() -> Value {
    let named = |names: &[&str]| Vec::from_iter(names.iter().map(|name| json!({"name": name})));
    let plugins = json!({
        "multiPoint": {
            "enabled": named(&["Coscheduling", "CapacityScheduling", "Open-Gpu-Share"]),
            "disabled": named(&["PrioritySort", "DefaultPreemption"]),
        },
    });
    let args = json!([{"name": "Coscheduling", "args": {"permitWaitingTimeSeconds": 5}}]);
    json!({
        // So slow that each fault comes in the middle of the burst.
        "clientConnection": {"qps": 120, "burst": 20},
        "profiles": [{"schedulerName": PROFILE, "plugins": plugins, "pluginConfig": args}],
    })
}

fn add_nodes(plane: &Plane) {
    for (pool, nodes) in [("main", 30), ("gpu", 10), ("quota", 10)] {
        for number in 0..nodes {
            let mut node = node(&format!("{pool}-{number}"));
            node["metadata"]["labels"]["pool"] = json!(pool);
            if pool == "gpu" {
                node["status"]["allocatable"]["alibabacloud.com/gpu-count"] = json!("6");
            }
            plane.add_node(node);
        }
    }
}

fn add_replica_set(plane: &Plane, key: &str, replicas: usize, pool: &str, mut template: Value) {
    let (namespace, name) = key.split_once('/').unwrap();
    let class = template["spec"]["priorityClassName"].take();
    template["spec"] = our_pod(key, "250m")["spec"].take();
    template["spec"]["priorityClassName"] = class;
    template["spec"]["nodeSelector"] = json!({"pool": pool});
    template["metadata"]["labels"]["app"] = json!(name);
    let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template});
    let path = format!("/apis/apps/v1/namespaces/{namespace}/replicasets");
    plane.create(&path, json!({"metadata": {"name": name}, "spec": spec}));
}

fn add_workloads(plane: &Plane, api: &str) {
    let add = |kind: &str, path: &str, name: &str, spec: Value| {
        let object = json!({"apiVersion": format!("{GROUP}/v1alpha1"), "kind": kind, "metadata": {"name": name}, "spec": spec});
        plane.create(&format!("{api}/namespaces/{path}"), object);
    };
    add(
        "ElasticQuota",
        "bank/elasticquotas",
        "quota",
        json!({"min": {"cpu": 50}, "max": {"cpu": 50}}),
    );
    add_replica_set(plane, "bank/quota", 400, "quota", json!({}));
    let share = json!({"alibabacloud.com/gpu-count": "1", "alibabacloud.com/gpu-milli": "300"});
    add_replica_set(plane, "shop/gpu", 400, "gpu", json!({"metadata": {"annotations": share}}));
    add_replica_set(plane, "shop/filler", 600, "main", json!({}));
    plane.kubectl("create priorityclass high --value 100");
    for name in (0..GANGS).map(|number| format!("gang-{number}")) {
        add("PodGroup", "shop/podgroups", &name, json!({"minMember": MEMBERS}));
        let labels = json!({format!("{GROUP}/pod-group"): name});
        let template =
            json!({"metadata": {"labels": labels}, "spec": {"priorityClassName": "high"}});
        add_replica_set(plane, &format!("shop/{name}"), MEMBERS, "main", template);
    }
}

fn count(keys: impl Iterator<Item = String>) -> BTreeMap<String, usize> {
    keys.fold(BTreeMap::new(), |mut counts, key| {
        *counts.entry(key).or_default() += 1;
        counts
    })
}

/// How many pods of each kind are bound. None of them may be where it does not fit.
fn bound(plane: &Plane) -> BTreeMap<String, usize> {
    let pods = plane.get("/api/v1/pods?fieldSelector=spec.nodeName!%3D");
    let (pods, node) = (|| each(&pods["items"]), |pod: &Value| text(&pod["spec"]["nodeName"]));
    let kind = |pod: &Value| text(&pod["metadata"]["name"]).split('-').next().unwrap().to_owned();
    let on_nodes = count(pods().map(node));
    assert!(on_nodes.values().all(|pods| *pods <= PODS_PER_NODE), "{on_nodes:?}");
    let device = |pod: &Value| text(&pod["metadata"]["annotations"]["alibabacloud.com/gpu-index"]);
    let sharers = pods().filter(|pod| kind(pod) == "gpu");
    let on_devices = count(sharers.map(|pod| format!("{} {}", node(pod), device(pod))));
    assert!(on_devices.values().all(|pods| *pods <= 3), "{on_devices:?}");
    let kinds = count(pods().map(kind));
    assert!(kinds.get("quota").is_none_or(|pods| *pods <= 200), "{kinds:?}");
    kinds
}

/// Says which of the processes has bound so many more pods. Any of them may win the Lease.
fn wait_for_bindings<const N: usize>(processes: [&mut Process; N], pods: f64) -> usize {
    let urls = processes.map(Process::url);
    let bindings = |url: &String| {
        metric(url, r#"scheduler_schedule_attempts_total{profile="kubetrial",result="scheduled"}"#)
    };
    let before = urls.each_ref().map(bindings);
    wait_for("more bindings", || (0..N).find(|it| bindings(&urls[*it]) >= before[*it] + pods))
}

#[test]
fn a_burst_survives_a_kill_a_restart_and_a_new_leader_with_nothing_overfull_and_every_gang_whole() {
    let plane = Plane::start();
    plane.define(GROUP, "v1alpha1", ["PodGroup", "podgroups"], "Namespaced");
    let api = plane.define(GROUP, "v1alpha1", ["ElasticQuota", "elasticquotas"], "Namespaced");
    add_nodes(&plane);
    let account = plane.install_scheduler(json!({"config": config()}));
    let flags = "--bind --allow write:Pod --leader-elect-resource-name own-scheduler --leader-elect-lease-duration 4s";
    let start = || plane.run_scheduler(&plane.account(account), &config(), flags);
    let own = ["--kubeconfig", &plane.admin(), "--leader-elect=false", "--controllers=replicaset"];
    let _controller =
        plane.component("kube-controller-manager", &[&own[..], &["--kube-api-qps=500"]].concat());
    add_workloads(&plane, &api);
    // Or a slow machine would bind most of the burst before the first fault.
    wait_until("all pods", || each(&plane.get("/api/v1/pods")["items"]).count() == PODS);
    let mut first = start();
    first.logs("following ");
    let mut second = start();
    let end = BTreeMap::from(BOUND_IN_THE_END.map(|(kind, pods)| (kind.to_owned(), pods)));

    wait_for_bindings([&mut first], 150.0);
    drop(first);
    let mut third = start();
    wait_for_bindings([&mut second, &mut third], 150.0);

    plane.signal_api_server("KILL");
    wait_until("its port", || TcpStream::connect(("127.0.0.1", plane.port)).is_err());
    plane.down();
    plane.up();
    assert_ne!(bound(&plane), end, "the burst was over before the restart");
    let leader = wait_for_bindings([&mut second, &mut third], 150.0);
    let mut pair = [&mut second, &mut third];
    pair.swap(0, leader);
    let [frozen, heir] = pair;

    // A leader that hangs, and wakes up with bindings to send after it was replaced.
    frozen.signal("STOP");
    assert_ne!(bound(&plane), end, "the burst was over before the freeze");
    wait_for_bindings([heir], 50.0);
    frozen.signal("CONT");

    let mut last = BTreeMap::new();
    for _ in 0..90 {
        last = bound(&plane);
        if last == end {
            break;
        }
        sleep(Duration::from_secs(2));
    }
    assert_eq!(last, end);
}
