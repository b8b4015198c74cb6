//! A pod that is read as a sibling is what parsing would have made of it.

use bytes::Bytes;
use serde_json::{Value, json};

use crate::cluster::object::Parsed;
use crate::cluster::pod_table::PodInterners;
use crate::cluster::siblings::Pattern;
use crate::cluster::{Cluster, PodRecord};

const THEN: &str = "2026-01-01T00:00:00Z";

/// It has every string in which siblings may differ.
fn pod() -> Value {
    let run = json!({"containerID": "c", "startedAt": THEN, "finishedAt": THEN, "reason": "Error"});
    let state = json!({"running": run, "terminated": run});
    let container = json!([{
        "name": "main", "image": "web:1", "containerID": "c", "imageID": "i",
        "resources": {"requests": {"cpu": "1"}}, "volumeMounts": [{"name": "token"}],
        "state": state, "lastState": state,
    }]);
    let condition = |kind| json!({"type": kind, "status": "True", "lastTransitionTime": THEN});
    json!({
        "kind": "Pod",
        "metadata": {
            "name": "web-1", "namespace": "shop", "uid": "u", "resourceVersion": "1",
            "creationTimestamp": THEN, "deletionTimestamp": THEN, "managedFields": [{"time": THEN}],
            "labels": {"name": "web"}, "annotations": {"uid": "a"},
            "ownerReferences": [{"kind": "ReplicaSet", "name": "web", "uid": "o"}],
        },
        "spec": {
            "nodeName": "a", "containers": container, "initContainers": container,
            "volumes": [
                {"name": "token", "projected": {}},
                {"name": "scratch", "ephemeral": {}},
                {"name": "data", "persistentVolumeClaim": {"claimName": "data"}},
            ],
        },
        "status": {
            "phase": "Running", "startTime": THEN, "hostIP": "h", "podIP": "p",
            "hostIPs": [{"ip": "h"}], "podIPs": [{"ip": "p"}],
            "conditions": [condition("Initialized"), condition("Ready"), condition("Ready")],
            "containerStatuses": container, "initContainerStatuses": container,
        },
    })
}

fn parsed(json: &Bytes, interners: &mut PodInterners) -> Option<(PodRecord, String)> {
    let Ok(Parsed::Pod(pod)) = Parsed::parse(json.clone(), None) else { return None };
    Some((pod.record.share(interners), pod.node_name))
}

/// The text with one string changed, in each way and at each place.
fn variants(text: &str) -> Vec<Bytes> {
    let others =
        ["other", "", "2027-02-03T04:05:06Z", "a\\\"b", "\\u0061", "\\", "é", "\t", "\"\""];
    let parts: Vec<_> = text.split('"').collect();
    let with = |place: usize, other| {
        let mut parts = parts.clone();
        parts[place] = other;
        Bytes::from(parts.join("\""))
    };
    (1..parts.len()).step_by(2).flat_map(|place| others.map(|it| with(place, it))).collect()
}

/// How many of the pod's variants are its siblings.
fn check(model: Bytes) -> usize {
    let mut interners = PodInterners::default();
    let (Some((record, _)), Some(pattern)) =
        (parsed(&model, &mut interners), Pattern::of(model.clone()))
    else {
        return 0;
    };
    let variants = variants(str::from_utf8(&model).unwrap());
    let siblings = variants.iter().filter_map(|json| Some((json, pattern.read(json.clone())?)));
    let checked = siblings.map(|(json, sibling)| {
        let expected = parsed(json, &mut interners);
        assert_eq!(format!("{:?}", Some(sibling.into_record(&record))), format!("{expected:?}"));
    });
    checked.count()
}

#[test]
fn whichever_string_differs() {
    assert!(check(pod().to_string().into()) > 150);
}

#[test]
fn whatever_the_model_leaves_out() {
    let (uid, node, start) = ("/metadata/uid", "/spec/nodeName", "/status/startTime");
    for (place, is_model) in [(uid, false), (node, true), (start, true), ("/status", true)] {
        for value in [Value::Null, json!("")] {
            let (mut pod, is_null) = (pod(), value.is_null());
            *pod.pointer_mut(place).unwrap() = value;
            let siblings = check(pod.to_string().into());
            assert!(!is_null || (siblings > 0) == is_model, "{place}");
        }
    }
}

#[test]
fn each_pod_of_a_dump_keeps_its_own_model_and_text() {
    let pods = (0..300).map(|n| {
        let mut pod = pod();
        pod["metadata"]["name"] = json!(format!("web-{n:03}"));
        pod["spec"]["nodeName"] = json!(["a", "b"][n % 2]);
        // Every tenth interrupts a run of siblings.
        let app = if n % 10 == 4 { "odd".repeat(30) } else { (n / 7).to_string() };
        pod["metadata"]["labels"]["name"] = json!(app);
        pod
    });
    let pods: Vec<_> = pods.collect();
    let nodes = ["a", "b"].map(|name| json!({"kind": "Node", "metadata": {"name": name}}));
    let cluster = Cluster::from_objects([json!([nodes, pods])]).unwrap();
    assert_eq!(cluster.present_pod_count(), pods.len());
    for (id, pod) in cluster.pod_ids().zip(&pods) {
        let (record, node) = (cluster.pod_record(id), cluster.node_of(id).unwrap());
        assert_eq!(pod["metadata"]["name"], *record.name);
        assert_eq!(pod["metadata"]["labels"]["name"].as_str(), record.labels().get("name"));
        assert_eq!(pod["spec"]["nodeName"], cluster.node_record(node).name);
        assert_eq!(cluster.pod_json(id), pod.to_string());
    }
}
