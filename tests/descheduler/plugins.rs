//! Rules of the bundled plugins that the recorded cases do not reach.

use serde_json::{Value, json};
use support::{assert_says, guest};

use crate::plugins_rig::{Case, node, pod, pods};

fn any_old_pod(objects: Vec<Value>) -> Case {
    Case::new("PodLifeTime", json!({"maxPodLifeTimeSeconds": 60}), objects)
}

fn usage(kind: &str, name: &str, cpu: &str) -> Value {
    let usage = json!({"cpu": cpu, "memory": "1Mi"});
    let mut metrics =
        json!({"apiVersion": "metrics.k8s.io/v1beta1", "kind": kind, "metadata": {"name": name}});
    if kind == "PodMetrics" {
        metrics["metadata"]["namespace"] = json!("shop");
        metrics["containers"] = json!([{"name": "c", "usage": usage}]);
    } else {
        metrics["usage"] = usage;
    }
    metrics
}

/// Four pods on `a` that request next to nothing, and whatever metrics are given.
fn measured(source: Value, metrics: Vec<Value>) -> Case {
    let args = json!({
        "thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 50}, "metricsUtilization": source,
    });
    let idle = json!({"spec": {"containers": [{"name": "c", "image": "web"}]}});
    Case::new("LowNodeUtilization", args, [pods(4, "a", idle), metrics].concat())
        .policy("metricsProviders", json!([{"source": "KubernetesMetrics"}]))
}

#[test]
fn measured_use_decides_and_a_pod_without_metrics_is_skipped() {
    let metrics = vec![
        usage("NodeMetrics", "a", "3600m"),
        usage("NodeMetrics", "b", "100000000n"),
        usage("PodMetrics", "web-1", "900m"),
        usage("PodMetrics", "web-2", "900m"),
        usage("PodMetrics", "web-3", "900m"),
    ];
    for source in [json!({"source": "KubernetesMetrics"}), json!({"metricsServer": true})] {
        let case = measured(source, metrics.clone());
        assert_eq!(case.evicted(), ["web-1", "web-2"]);
        assert_says(case.explain("web-0"), "has no metrics");
    }
    assert!(measured(Value::Null, metrics).evicted().is_empty(), "by requests no node is busy");
}

#[test]
fn missing_metrics_are_never_read_as_zero() {
    let source = || json!({"source": "KubernetesMetrics"});
    assert_says(measured(source(), vec![]).refusal(), "nodes.metrics.k8s.io");
    let partial = measured(source(), vec![usage("NodeMetrics", "a", "3")]);
    assert_says(partial.run(&["-o", "json"]).exits(1).stdout, "node b has no metric for cpu");
    assert_says(partial.policy("metricsProviders", json!(null)).refusal(), "metricsProviders");
}

#[test]
fn prometheus_is_refused_on_a_dump() {
    let args = json!({
        "thresholds": {"MetricResource": 20}, "targetThresholds": {"MetricResource": 50},
        "metricsUtilization": {"source": "Prometheus", "prometheus": {"query": "load"}},
    });
    let provider =
        json!({"source": "Prometheus", "prometheus": {"url": "https://prometheus.invalid"}});
    let case = Case::new("LowNodeUtilization", args, pods(1, "a", json!({})))
        .policy("metricsProviders", json!([provider]));
    let refusal = case.refusal();
    assert_says(&refusal, "Prometheus");
    assert_says(&refusal, "dump");
}

#[test]
fn numeric_tolerations_compare_with_the_taints_value() {
    let taint =
        json!({"spec": {"taints": [{"key": "sla", "value": "900", "effect": "NoSchedule"}]}});
    let tolerating = |operator: &str, value: &str| {
        let toleration = json!({"key": "sla", "operator": operator, "value": value});
        let name = format!("{}-{value}", operator.to_lowercase());
        pod(&name, "a", json!({"spec": {"tolerations": [toleration]}}))
    };
    let objects = vec![
        node("a", taint),
        tolerating("Gt", "899"),
        tolerating("Gt", "900"),
        tolerating("Lt", "900"),
        tolerating("Lt", "1000"),
        tolerating("Lt", "many"),
    ];
    let mut evicted = Case::new("RemovePodsViolatingNodeTaints", json!({}), objects).evicted();
    evicted.sort();
    assert_eq!(evicted, ["gt-900", "lt-900", "lt-many"]);
}

#[test]
fn a_pod_without_a_priority_is_below_every_priority() {
    let with = |name, priority: Value| pod(name, "a", json!({"spec": {"priority": priority}}));
    let objects = vec![with("low", json!(-5)), with("none", Value::Null), with("zero", json!(0))];
    let case = any_old_pod(objects.clone()).evictor(json!({"priorityThreshold": {"value": -5}}));
    assert_eq!(case.evicted(), ["none"]);

    let args = json!({"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 30}});
    assert_eq!(Case::new("LowNodeUtilization", args, objects).evicted(), ["none", "low"]);
}

#[test]
fn min_pod_age_is_a_go_duration() {
    let case = |age: &str| any_old_pod(pods(1, "a", json!({}))).evictor(json!({"minPodAge": age}));
    for reached in ["24h", "23h59m60s", "1440m", "23.5h", ".5s", "0", "-30h", "86400000ms"] {
        assert_eq!(case(reached).evicted(), ["web-0"], "{reached}");
    }
    for not_reached in ["24h1s", "24.01h", "+25h"] {
        assert!(case(not_reached).evicted().is_empty(), "{not_reached}");
    }
    for invalid in ["", "1d", "30", "h", "1h30", "1..5h", "9999999999h"] {
        assert_says(case(invalid).refusal(), "is not a duration");
    }
}

#[test]
fn overhead_is_not_a_request_for_a_thresholding_resource() {
    let sandboxed = json!({"spec": {"overhead": {"cpu": "100m"}, "containers": [{"name": "c", "image": "web"}]}});
    let objects =
        [pods(2, "b", json!({})), vec![pod("asks", "a", json!({})), pod("free", "a", sandboxed)]];
    let args = json!({"thresholds": {"cpu": 30}, "evictionModes": ["OnlyThresholdingResources"]});
    assert_eq!(Case::new("HighNodeUtilization", args, objects.concat()).evicted(), ["asks"]);
}

#[test]
fn duplicates_go_by_owner_name_and_by_images_in_any_order() {
    let with = |name, uid: &str, images: [&str; 2]| {
        let containers = images.map(|image| json!({"name": image, "image": image}));
        let owner = json!({"kind": "ReplicaSet", "name": "web", "uid": uid});
        pod(
            name,
            "a",
            json!({"metadata": {"ownerReferences": [owner]}, "spec": {"containers": containers}}),
        )
    };
    let objects = vec![
        with("p", "old", ["x", "y"]),
        with("q", "new", ["y", "x"]),
        with("r", "new", ["x", "z"]),
    ];
    assert_eq!(Case::new("RemoveDuplicates", json!({}), objects).evicted(), ["q"]);
}

#[test]
fn a_label_with_nothing_after_it_must_be_empty() {
    let tier = |name, tier: &str| pod(name, "a", json!({"metadata": {"labels": {"tier": tier}}}));
    let objects = vec![tier("blank", ""), tier("front", "front"), pod("none", "a", json!({}))];
    let selector = json!({"matchLabels": {"tier": null}});
    let args = json!({"maxPodLifeTimeSeconds": 60, "labelSelector": selector});
    assert_eq!(Case::new("PodLifeTime", args, objects.clone()).evicted(), ["blank"]);
    let by_namespace = any_old_pod(objects).evictor(json!({"namespaceLabelSelector": selector}));
    assert_eq!(by_namespace.evicted(), [""; 0]);
}

#[test]
fn a_threshold_with_nothing_after_it_is_zero() {
    let evicted = |thresholds: Value| {
        let objects = [pods(2, "b", json!({})), vec![pod("lone", "a", json!({}))]].concat();
        Case::new("HighNodeUtilization", json!({"thresholds": thresholds}), objects).evicted()
    };
    assert_eq!(evicted(json!({"cpu": 30})), ["lone"]);
    assert_eq!(evicted(json!({"cpu": 30, "pods": null})), [""; 0]);
}

#[test]
fn node_fit_with_an_unreadable_node_selector_keeps_every_pod() {
    for (selector, evicted) in [("zone=b", 1), ("a=b=c", 0), ("{}", 0)] {
        let case = any_old_pod(pods(1, "a", json!({})))
            .evictor(json!({"nodeFit": true, "nodeSelector": selector}));
        assert_eq!(case.evicted().len(), evicted, "{selector}");
    }
}

#[test]
fn spreading_spares_a_pod_with_a_node_selector_or_any_node_affinity() {
    for (mut spec, evicted) in [
        (json!({"nodeSelector": {"zone": "b"}}), "low"),
        (json!({"nodeSelector": {}}), "high"),
        (json!({"affinity": {"nodeAffinity": {}}}), "low"),
        (json!({"affinity": {}}), "high"),
    ] {
        spec["priority"] = json!(1);
        let spread = json!([{
            "maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {},
        }]);
        let objects = vec![
            pod("high", "a", json!({"spec": spec})),
            pod("low", "a", json!({"spec": {"topologySpreadConstraints": spread}})),
        ];
        let case = Case::new("RemovePodsViolatingTopologySpreadConstraint", json!({}), objects);
        assert_eq!(case.evicted(), [evicted], "{spec}");
    }
}

#[test]
fn a_plugin_from_a_file_gets_its_args() {
    let restarted = |name, count: u32| {
        pod(
            name,
            "a",
            json!({"status": {"containerStatuses": [{"name": "c", "restartCount": count}]}}),
        )
    };
    let objects = vec![restarted("calm", 2), restarted("flapping", 3)];
    let case = Case::new("Restarts", json!({"maxRestarts": 2}), objects);
    let report = case.run(&["--plugin", &guest("restarts"), "-o", "json"]).exits(0).json();
    assert_eq!(report["evictions"].as_array().map(Vec::len), Some(1));
    assert_eq!(report["evictions"][0]["pod"], "shop/flapping");
    assert_eq!(report["evictions"][0]["reason"], "restarted 3 times");
}

#[test]
fn a_pod_whose_owners_share_a_kind_and_a_name_is_no_duplicate_of_itself() {
    let owner =
        |group| json!({"apiVersion": group, "kind": "StatefulSet", "name": "db", "uid": group});
    let owners =
        json!({"metadata": {"ownerReferences": [owner("apps/v1"), owner("example.com/v1")]}});
    let evicted = |count| {
        Case::new("RemoveDuplicates", json!({}), pods(count, "a", owners.clone())).evicted()
    };
    assert_eq!([evicted(1), evicted(2)], [vec![], vec!["web-1"]]);
}

#[test]
fn a_namespace_that_the_dump_lacks_keeps_its_pods_if_its_labels_matter() {
    let case = |key: &str, namespaces: &[&str]| {
        let named =
            namespaces.iter().map(|name| json!({"kind": "Namespace", "metadata": {"name": name}}));
        let objects = named.chain(pods(1, "a", json!({}))).collect();
        let selector =
            json!({"matchExpressions": [{"key": key, "operator": "NotIn", "values": ["live"]}]});
        Case::new("PodLifeTime", json!({"maxPodLifeTimeSeconds": 1}), objects)
            .evictor(json!({"namespaceLabelSelector": selector}))
    };
    for lacking in [case("stage", &[]), case("stage", &["other"])] {
        assert_eq!(lacking.evicted(), [""; 0]);
        assert_says(lacking.report(), "needs each pod's Namespace");
    }
    assert_eq!(case("stage", &["shop"]).evicted(), ["web-0"]);
    assert_eq!(case("kubernetes.io/metadata.name", &[]).evicted(), ["web-0"]);
}

#[test]
fn a_prometheus_address_that_is_no_url_is_refused() {
    let run = |url| {
        let provider = json!({"source": "Prometheus", "prometheus": {"url": url}});
        Case::new("RemoveDuplicates", json!({}), vec![])
            .policy("metricsProviders", json!([provider]))
            .run(&[])
    };
    for url in ["http://127.0.0.1:-9", "http://[::1]:ninety", "http://127.0.0.1/100%"] {
        assert_says(run(url).exits(2).stderr, "this is not a URL");
    }
    for url in ["http://127.0.0.1:9090/a%20b", "http://user:secret@[::1]"] {
        run(url).exits(0);
    }
}
