//! `fit`.

use kubetrial::questions::fit::{Fit, Release, Report};
use kubetrial::trial::{FindingKind, Verdict};
use serde_json::{Value, json};
use support::assert_says;

use crate::rig::*;

fn fit(dump: &Dump, objects: &[Value]) -> Report {
    Fit::new(&trial().seeds(2), &Release::from_objects(objects).unwrap())
        .run(&dump.cluster())
        .unwrap()
}

/// Wanted, fits and most.
fn figures(report: &Report) -> Vec<[usize; 3]> {
    report.workloads.iter().map(|it| [it.wanted, it.fits, it.most]).collect()
}

fn with_spec(mut workload: Value, more: Value) -> Value {
    workload["spec"]["template"]["spec"]
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    workload
}

fn of_kind(kind: &str, name: &str, replicas: usize) -> Value {
    let mut workload = deployment(name, replicas, "1");
    workload["kind"] = json!(kind);
    workload
}

#[test]
fn it_counts_the_replicas_that_fit_and_those_that_would() {
    let dump = Dump::of(&["a", "b"]).app("other", "1500m", &["a"]);
    let few = fit(&dump, &[deployment("web", 2, "1")]);
    assert_eq!((few.summary.verdict, figures(&few)), (Verdict::Pass, vec![[2, 2, 6]]));
    assert_says(&few.workloads[0].limit, "2 Insufficient cpu");

    let file = format!("@release.yaml={}", deployment("web", 9, "1"));
    let many = dump.ask(&["fit", &file, "-o", "json"]).exits(1).json();
    let row = &many["workloads"][0];
    assert_eq!(
        json!([row["workload"], row["wanted"], row["fits"], row["most"]]),
        json!(["Deployment shop/web", 9, 6, 6])
    );
    assert_says(&row["limit"], "Insufficient cpu");
}

#[test]
fn the_limit_may_be_a_rule_a_quota_or_the_number_of_pods() {
    let dump = Dump::of(&["a", "b", "c"]);
    assert_eq!(
        figures(&fit(&dump, &[with_spec(deployment("web", 1, "1"), apart("web"))])),
        [[1, 1, 3]]
    );
    assert_eq!(figures(&fit(&dump, &[deployment("web", 1, "0")])), [[1, 1, 330]]);

    let quota = json!({"kind": "ResourceQuota", "metadata": {"name": "cap", "namespace": "shop"}, "spec": {"hard": {"requests.cpu": "5"}}});
    for (wanted, expected, verdict) in
        [(2, [2, 2, 5], Verdict::Pass), (7, [7, 5, 5], Verdict::Fail)]
    {
        let report = fit(&dump, &[deployment("web", wanted, "1"), quota.clone()]);
        assert_eq!((report.summary.verdict, figures(&report)), (verdict, vec![expected]));
        assert_says(&report.workloads[0].limit, "quota");
    }
}

#[test]
fn it_names_who_is_preempted_and_counts_on_more_of_that() {
    let low = json!({"spec": {"priority": -5}});
    let dump = Dump::of(&["a"]).with(pooled("small").allocatable("cpu", "1"));
    let dump = dump.app_with("batch", "1", &["a", "a", "a"], low);
    let gentle = fit(&dump, &[deployment("web", 0, "2")]);
    assert_eq!(
        (gentle.workloads[0].most, gentle.workloads[0].most_before_preempting),
        (2, Some(0))
    );

    let one = fit(&dump, &[deployment("web", 1, "2")]);
    assert_eq!((one.summary.verdict, figures(&one)), (Verdict::Pass, vec![[1, 1, 2]]));
    assert_eq!(
        (one.workloads[0].preempts.len(), one.preempted[0].to.as_deref()),
        (1, Some("small"))
    );

    let two = fit(&dump, &[deployment("web", 2, "2")]);
    assert_eq!((two.summary.verdict, figures(&two)), (Verdict::Fail, vec![[2, 2, 2]]));
    assert_says(two, "Do not apply the release yet: 2 pods are left pending");
}

/// A spread constraint that rules out no node makes the search place one pod after another.
#[test]
fn filling_node_by_node_gives_what_the_scheduler_does() {
    let low = json!({"spec": {"priority": -5}});
    let dump = Dump::of(&["a", "b", "c"]).app("peer", "1300m", &["a", "b", "b"]).app_with(
        "batch",
        "900m",
        &["a", "a", "c"],
        low,
    );
    let spread = json!({"maxSkew": 999, "topologyKey": "pool", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {}});
    let slow =
        with_spec(deployment("web", 1, "300m"), json!({"topologySpreadConstraints": [spread]}));
    for workload in [deployment("web", 1, "300m"), slow] {
        let row = fit(&dump, &[workload]).workloads.remove(0);
        assert_eq!(
            (row.most, row.most_before_preempting, row.most_is_exact),
            (9 + 4 + 13, Some(3 + 4 + 10), true)
        );
    }
}

#[test]
fn a_rollout_that_has_no_room_to_surge_does_not_fit() {
    let hash = json!({"metadata": {"labels": {"pod-template-hash": "1"}, "ownerReferences": [{"kind": "ReplicaSet", "name": "web-1", "controller": true}]}});
    let dump = Dump::of(&["a"]).app_with("web", "2", &["a", "a"], hash);
    let mut release = deployment("web", 2, "2");
    let stalled = fit(&dump, std::slice::from_ref(&release));
    assert_eq!((stalled.summary.verdict, figures(&stalled)), (Verdict::Fail, vec![[2, 0, 0]]));
    release["spec"]["strategy"] = json!({"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}});
    assert_eq!(figures(&fit(&dump, &[release])), [[2, 2, 2]]);
}

#[test]
fn every_kind_of_workload_is_tried() {
    let template = deployment("x", 1, "1")["spec"]["template"].take();
    let named = |name: &str| json!({"name": name, "namespace": "shop"});
    let mut held = of_kind("StatefulSet", "db", 2);
    held["spec"]["updateStrategy"] = json!({"rollingUpdate": {"partition": 2}});
    let release = [
        of_kind("DaemonSet", "agent", 0),
        held,
        of_kind("ReplicaSet", "set", 1),
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": named("migrate"), "spec": {"parallelism": 2, "template": template}}),
        json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": named("nightly"), "spec": {"jobTemplate": {"spec": {"template": template}}}}),
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": named("shell"), "spec": template["spec"]}),
    ];
    // They take 10 of 12 CPUs.
    let report = fit(&Dump::of(&["a", "b", "c"]), &release);
    assert_eq!(
        figures(&report),
        [[3, 3, 3], [2, 2, 4], [1, 1, 3], [2, 2, 4], [1, 1, 3], [1, 1, 3]]
    );
    assert_eq!(report.workloads[4].workload, "CronJob shop/nightly");
    assert_says(report.summary.warnings.concat(), "is played out whole");

    let crowded = fit(&Dump::of(&["a", "b"]).app("full", "3500m", &["b"]), &release[..1]);
    assert_eq!((crowded.summary.verdict, figures(&crowded)), (Verdict::Fail, vec![[2, 1, 1]]));
}

const CHART: &str = "@chart.yaml=---
# Source: chart/templates/empty.yaml
---
apiVersion: v1
kind: Secret
metadata: {name: web}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: high}
value: 10
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {scaleTargetRef: {kind: Deployment, name: web}, minReplicas: 3, maxReplicas: 9}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    metadata: {labels: {app: web}, annotations: null}
    spec:
      priorityClassName: high
      nodeselector: {}
      containers: [{name: main, resources: {limits: {cpu: 1}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: check, annotations: {helm.sh/hook: test}}
spec: {containers: [{name: main, resources: {limits: {cpu: 99}}}]}
";

#[test]
fn a_chart_is_taken_as_it_is_rendered() {
    let run = Dump::of(&["a"]).ask(&["fit", CHART, "-n", "shop", "-o", "json"]).exits(0);
    let rows = &run.json()["workloads"];
    assert_eq!(
        [column(rows, "workload"), column(rows, "wanted"), column(rows, "most")],
        [json!(["Deployment shop/web"]), json!([3]), json!([4])]
    );
    assert_says(&run.stderr, "may be scaled to 9, but 4 would fit");
    assert_says(&run.stderr, "did you mean `nodeSelector`?");
}

#[test]
fn what_was_not_tried_is_no_pass() {
    let mut rollout = deployment("web", 99, "1");
    (rollout["apiVersion"], rollout["kind"]) = (json!("argoproj.io/v1alpha1"), json!("Rollout"));
    let nowhere =
        with_spec(of_kind("DaemonSet", "agent", 0), json!({"nodeSelector": {"no": "such"}}));
    for (object, kind) in
        [(rollout, FindingKind::UnknownOutcome), (nowhere, FindingKind::NotExercised)]
    {
        let summary = fit(&Dump::of(&["a"]), &[object]).summary;
        assert_eq!((summary.verdict, summary.findings[0].kind), (Verdict::Warn, kind));
    }
}

#[test]
fn a_faulty_manifest_is_an_error_with_its_place() {
    let mut empty = deployment("web", 1, "1");
    empty["spec"]["template"]["spec"] = json!({});
    for (object, hint) in [
        (empty, "spec.template.spec.containers: a pod needs at least one container"),
        (deployment("web", 1, "lots"), "\"lots\" is not a quantity"),
        (deployment("web", 9_999_999, "1"), "spec.replicas: expected a whole number"),
        (
            json!({"kind": "Service", "metadata": {"name": "web"}}),
            "there is no pod or workload here",
        ),
        (json!({"replicaCount": 3}), "render the chart"),
    ] {
        assert_says(Release::from_objects([object]).unwrap_err(), hint);
    }
}
