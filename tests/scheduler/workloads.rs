//! Manifests as people write them, turned into pods as a cluster would turn them.

use std::sync::{Arc, Mutex};

use kubetrial::scheduler::extender::FakeExtender;
use kubetrial::scheduler::{Config, Report, Scheduler, Workloads};
use serde_json::{Value, json};
use support::assert_says;
use support::proptest::prelude::*;
use support::proptest::test_runner::TestRunner;

use crate::fixtures::{HOST, With, cluster, landings, node, pod, running, seeded};

/// The report, and each pod as the scheduler saw it.
fn submit(
    yaml: &str,
    objects: impl IntoIterator<Item = Value>,
) -> kubetrial::Result<(Report, Vec<Value>)> {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let recorder = Arc::clone(&seen);
    let spy = FakeExtender::new("spy").binder(move |pod, _| {
        recorder.lock().unwrap().push(pod.object().unwrap());
        Ok(())
    });
    let config = Config::default();
    let scheduler =
        Scheduler::new(&HOST, &config).extender(spy).workloads(Workloads::from_yaml(yaml)?);
    let report =
        scheduler.run(&cluster([node("a", 64), node("b", 64)].into_iter().chain(objects)))?;
    Ok((report, seen.lock().unwrap().clone()))
}

fn workload(kind: &str, spec: &str) -> String {
    let selector = "selector: {matchLabels: {app: web}}";
    let template = "template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web}]}}";
    format!("kind: {kind}\nmetadata: {{name: web}}\nspec: {{{selector}, {template}, {spec}}}")
}

#[test]
fn each_kind_stands_for_its_replicas_and_the_dumps_pending_pods_are_left_alone() {
    let cases = [
        ("Deployment", "replicas: 3", 3),
        ("Deployment", "", 1),
        ("Deployment", "replicas: 0", 0),
        ("ReplicaSet", "replicas: 2", 2),
        ("StatefulSet", "replicas: 2", 2),
        ("Job", "parallelism: 4", 4),
        ("Job", "parallelism: 4, completions: 2", 2),
        ("Job", "completions: 9", 1),
        (
            "CronJob",
            "jobTemplate: {spec: {parallelism: 2, template: {spec: {containers: [{name: a}]}}}}",
            2,
        ),
    ];
    for (kind, spec, replicas) in cases {
        let (report, bound) = submit(&workload(kind, spec), [pod("waiting", 1)]).unwrap();
        assert_eq!(
            (report.placements.len(), bound.len()),
            (replicas, replicas),
            "{kind} with {spec}"
        );
    }
}

#[test]
fn a_deployments_pods_are_spread_by_default_through_its_replica_set() {
    let yaml = workload("Deployment", "replicas: 2");
    let config = Config::default();
    let scheduler =
        Scheduler::new(&HOST, &config).explain().workloads(Workloads::from_yaml(&yaml).unwrap());
    let report = scheduler.run(&cluster([node("a", 64), node("b", 64)])).unwrap();
    let [first, second] = [0, 1].map(|index| report.placements[index].node.as_deref().unwrap());
    let spread = |node| {
        report.placements[1].explanation.as_ref().unwrap().score(node, "PodTopologySpread").unwrap()
    };
    assert!(spread(second) > spread(first), "{report}");
}

#[test]
fn a_stateful_sets_pods_have_its_names_and_claims_and_replace_their_namesakes() {
    let spec =
        "replicas: 2, ordinals: {start: 5}, volumeClaimTemplates: [{metadata: {name: data}}]";
    let (report, pods) =
        submit(&workload("StatefulSet", spec), [running("web-5", 1, "a")]).unwrap();
    assert_eq!([&pods[0]["metadata"]["name"], &pods[1]["metadata"]["name"]], ["web-5", "web-6"]);
    assert_eq!(
        pods[1]["spec"]["volumes"],
        json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data-web-6"}}])
    );
    assert_eq!(report.warnings, ["1 pod gave way to a new one of the same name"]);

    let (report, pods) = submit(&workload("Job", ""), [running("web-0", 1, "a")]).unwrap();
    assert_eq!((&pods[0]["metadata"]["name"], report.warnings.len()), (&json!("web-1"), 0));
}

const HAND_WRITTEN: &str = "
kind: Pod
metadata: {name: web, labels: {app: web, revision: '7'}}
spec:
  hostNetwork: true
  priorityClassName: gold
  runtimeClassName: kata
  containers:
  - name: web
    ports: [{containerPort: 80}]
    resources: {limits: {cpu: 2, memory: 1Gi}, requests: {memory: 0}}
  initContainers: [{name: first}]
  topologySpreadConstraints:
  - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway,
     labelSelector: {}, matchLabelKeys: [revision, absent]}
  affinity:
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 1,
         podAffinityTerm: {topologyKey: zone, labelSelector: {}, mismatchLabelKeys: [app]}}
---
{kind: PriorityClass, metadata: {name: gold}, value: 1000, preemptionPolicy: Never}
---
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: kata},
 overhead: {podFixed: {cpu: 250m}}}
---
{kind: LimitRange, metadata: {name: floor},
 spec: {limits: [{type: Container, defaultRequest: {cpu: 100m}}]}}
";

#[test]
fn a_hand_written_pod_gets_what_the_api_server_would_give_it_and_only_once() {
    let pod = submit(HAND_WRITTEN, []).unwrap().1.remove(0);
    let only = |key: &str, operator: &str, value: &str| {
        let requirement = json!({"key": key, "operator": operator, "values": [value]});
        json!([requirement])
    };
    let preferred = "/spec/affinity/podAntiAffinity/\
        preferredDuringSchedulingIgnoredDuringExecution/0/podAffinityTerm";
    let expected = [
        ("/metadata/namespace", json!("default")),
        ("/spec/priority", json!(1000)),
        ("/spec/preemptionPolicy", json!("Never")),
        ("/spec/overhead", json!({"cpu": "250m"})),
        ("/spec/containers/0/resources/requests", json!({"cpu": 2, "memory": 0})),
        ("/spec/initContainers/0/resources/requests", json!({"cpu": "100m"})),
        ("/spec/containers/0/ports/0/hostPort", json!(80)),
        ("/spec/tolerations/1/key", json!("node.kubernetes.io/unreachable")),
        (
            "/spec/topologySpreadConstraints/0/labelSelector/matchExpressions",
            only("revision", "In", "7"),
        ),
        (&format!("{preferred}/labelSelector/matchExpressions"), only("app", "NotIn", "web")),
    ];
    for (pointer, value) in expected {
        assert_eq!(pod.pointer(pointer), Some(&value), "{pointer}");
    }
    assert_eq!(submit(&pod.to_string(), []).unwrap().1, [pod]);
}

#[test]
fn a_pod_level_limit_becomes_a_request_before_a_limit_range_applies() {
    let range = json!({
        "kind": "LimitRange",
        "metadata": {"name": "small"},
        "spec": {"limits": [{"type": "Container", "defaultRequest": {"cpu": "100m"}}]},
    });
    let asked = json!({"memory": "1Gi", "hugepages-2Mi": "10Mi"});
    let limited = pod("web", 0)
        .with("spec/containers", json!([{"name": "main", "resources": {"limits": asked}}]))
        .with("spec/resources/limits", json!({"cpu": 2, "memory": "4Gi", "hugepages-2Mi": "1Gi"}));
    let roomy = node("c", 8).with("status/allocatable/hugepages-2Mi", "1Gi");
    let seen = submit(&limited.to_string(), [range, roomy]).unwrap().1;
    assert_eq!(seen[0]["spec"]["resources"]["requests"], json!({"cpu": 2, "hugepages-2Mi": "1Gi"}));
}

#[test]
fn a_pod_without_a_class_gets_the_global_default() {
    let class = json!({
        "kind": "PriorityClass",
        "metadata": {"name": "usual"},
        "value": 5,
        "globalDefault": true,
    });
    assert_eq!(submit(&pod("web", 1).to_string(), [class]).unwrap().1[0]["spec"]["priority"], 5);
}

#[test]
fn a_running_pod_is_lifted_off_its_node_and_placed_anew() {
    let web = running("web", 40, "a");
    let (report, _) = submit(&web.to_string(), [web, running("other", 40, "b")]).unwrap();
    assert_eq!(landings(&report), ["web a"]);
    assert_says(report.warnings.concat(), "nodeName is left out");
}

#[test]
fn what_would_be_passed_over_in_silence_gets_a_warning() {
    let misspelt =
        HAND_WRITTEN.replace("hostNetwork", "hostnetwork").replace("requests:", "request:");
    let (report, _) = submit(&format!("{misspelt}---\n{}", workload("DaemonSet", "")), []).unwrap();
    let [daemons, network, requests] = report.warnings.try_into().unwrap();
    assert_says(daemons, "the pods of a DaemonSet are not placed");
    assert_says(network, "line 5, spec.hostnetwork: this key is unknown");
    assert_says(requests, "did you mean `requests`?");
    assert_eq!(submit(HAND_WRITTEN, []).unwrap().0.warnings, [""; 0]);
}

#[test]
fn a_faulty_manifest_is_refused_with_its_place() {
    let gold = json!({"kind": "PriorityClass", "metadata": {"name": "gold"}, "value": 1});
    let cases = [
        (String::new(), "there is no pod or workload here"),
        (workload("DaemonSet", ""), "expected one of Pod, Deployment"),
        ("metadata: {name: web}".into(), "the object has no kind"),
        ("kind: Pod\nspec: {}".into(), "metadata.name: the object needs a name"),
        (
            "kind: Pod\nmetadata: {name: web}\nspec: {}".into(),
            "line 3, spec.containers: a pod needs at least one",
        ),
        ("kind: Deployment\nmetadata: {name: web}".into(), "spec.template"),
        (workload("Deployment", "replicas: -1"), "line 3, spec.replicas: -1 is not a count"),
        (workload("Deployment", "replicas: 2000000000"), "more than 150,000 pods"),
        (pod("web", 1).with("spec/priorityClassName", "gld").to_string(), "did you mean gold?"),
        (pod("web", 1).with("spec/tolerations", "all").to_string(), "spec.tolerations"),
        (format!("{}\n---\n{}", workload("Job", ""), node("c", 1)), "a Node is no workload"),
    ];
    for (yaml, phrase) in cases {
        assert_says(submit(&yaml, [gold.clone()]).expect_err(&yaml), phrase);
    }
}

/// The JSON pointer of every value inside this one.
fn pointers(value: &Value, here: &str) -> Vec<String> {
    let fields =
        value.as_object().into_iter().flatten().map(|(key, inner)| (key.replace('/', "~1"), inner));
    let items = value
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
        .map(|(index, inner)| (index.to_string(), inner));
    let inner = fields.chain(items).map(|(step, inner)| (format!("{here}/{step}"), inner));
    inner.flat_map(|(there, inner)| [pointers(inner, &there), vec![there]].concat()).collect()
}

#[test]
fn a_value_of_the_wrong_type_anywhere_is_placed_or_refused() {
    let kinds = prop::sample::select(vec!["Pod", "Deployment", "StatefulSet", "Job"]);
    let values = vec![json!(null), json!(-3), json!("x"), json!([1]), json!({"a": []})];
    let inputs = (kinds, any::<prop::sample::Index>(), prop::sample::select(values));
    let outcome = TestRunner::new(seeded(300)).run(&inputs, |(kind, place, wrong)| {
        let pod: Value = serde_saphyr::from_str(HAND_WRITTEN.split("---").next().unwrap()).unwrap();
        let pod = pod.with("spec/priority", 1);
        let spec = json!({
            "replicas": 1,
            "template": pod,
            "volumeClaimTemplates": [{"metadata": {"name": "data"}}],
        });
        let mut object = if kind == "Pod" {
            pod
        } else {
            json!({"kind": kind, "metadata": {"name": "web"}, "spec": spec})
        };
        let pointer = place.get(&pointers(&object, "")).clone();
        *object.pointer_mut(&pointer).unwrap() = wrong;

        let config = Config::default();
        let run = Workloads::from_objects([object])
            .and_then(|it| Scheduler::new(&HOST, &config).workloads(it).run(&cluster([])));
        match run {
            Ok(report) => assert_eq!(report.placements.len(), 1),
            Err(error) => assert!(error.to_string().starts_with("the workloads: "), "{error}"),
        }
        Ok(())
    });
    outcome.unwrap();
}
