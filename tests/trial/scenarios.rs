//! Steps, their times, and the findings that only a timeline can give.

use std::time::Duration;

use kubetrial::Host;
use kubetrial::testing::{ClusterBuilder, cluster, node, pod};
use kubetrial::trial::{EventKind, Nodes, Report, Scenario, StepStatus, Trial, Verdict};
use serde_json::{Value, json};
use support::assert_says;

use crate::rig::*;

/// Users keep such files, so this text must never change, and every release must read it.
const VERSION_1: &str = "
apiVersion: kubetrial/v1
kind: Scenario
steps:
  - add: {like: a, count: 2}
  - evict: {pods: [shop/web-0]}
  - cordon: {nodes: [a-1]}
  - uncordon: {selector: kubernetes.io/hostname=a-1}
  - taint: {nodes: [a-2], taints: ['spot=true:NoSchedule']}
  - taint: {nodes: [a-2], key: gpu, effect: PreferNoSchedule}
  - drain: {nodes: [a]}
  - remove: {nodes: [a]}
  - scale: {workload: Deployment shop/web, replicas: 3}
  - restart: {workload: Deployment shop/web}
  - apply: {objects: [{kind: Pod, metadata: {name: probe}, spec: {containers: [{name: main}]}}]}
  - delete: {objects: [Pod default/probe]}
  - wait: {for: 90s}
  - {at: 1h, fail: {nodes: [a-2]}}
  - {at: 1h 1m, recover: {nodes: [a-2]}}
";

fn on(name: &str) -> Nodes {
    Nodes::named([name])
}

fn template(app: &str, cpu: &str) -> Value {
    let container =
        json!({"name": "main", "image": "main:1", "resources": {"requests": {"cpu": cpu}}});
    json!({"metadata": {"labels": {"app": app}}, "spec": {"containers": [container]}})
}

fn controller(kind: &str, name: &str, mut spec: Value, cpu: &str) -> Value {
    spec["template"] = template(name, cpu);
    spec["selector"] = json!({"matchLabels": {"app": name}});
    json!({"kind": kind, "metadata": {"name": name, "namespace": "shop"}, "spec": spec})
}

/// The Deployment `shop/web`, with a replica on each of the nodes `a` and `b`.
fn shop(cpu: &str) -> ClusterBuilder {
    let mut set = controller("ReplicaSet", "web", json!({"replicas": 2}), cpu);
    set["metadata"]["ownerReferences"] =
        json!([{"kind": "Deployment", "name": "web", "controller": true}]);
    let pods = replicas("web", 2, "a")
        .zip(["a", "b"])
        .map(|(pod, node)| pod.on(node).requests("cpu", cpu));
    let deployment = controller("Deployment", "web", json!({"replicas": 2}), cpu);
    cluster().with_all(["a", "b"].map(node)).with(deployment).with(set).with_all(pods)
}

fn try_to_play(scenario: &Scenario, cluster: ClusterBuilder) -> kubetrial::Result<Report> {
    Trial::new(&Host::new()?).scenario(scenario).run(&cluster.build()?)
}

fn play(scenario: Scenario, cluster: ClusterBuilder) -> Report {
    try_to_play(&scenario, cluster).unwrap()
}

/// Ready, lowest ready, and seconds down.
fn row(report: &Report, workload: &str) -> (usize, usize, u64) {
    let row = report.workload(workload).unwrap_or_else(|| panic!("no {workload} in:\n{report}"));
    (row.ready, row.lowest_ready, row.down_seconds)
}

#[test]
fn version_1_is_read_whole_and_the_builder_has_the_same_steps() {
    let read = play(Scenario::from_yaml(VERSION_1).unwrap(), shop("1"));
    assert_eq!(
        read.steps.iter().filter(|step| step.status == StepStatus::Done).count(),
        15,
        "{read}"
    );
    assert_eq!((read.steps[12].seconds, read.steps[14].start_seconds), (90, 3660));
    assert_eq!(row(&read, "Deployment shop/web"), (3, 1, 0));

    let probe = json!({"kind": "Pod", "metadata": {"name": "probe"}, "spec": {"containers": [{"name": "main"}]}});
    let built = (Scenario::new().add("a", 2).evict(["shop/web-0"]).cordon(&on("a-1")))
        .uncordon(&Nodes::matching("kubernetes.io/hostname=a-1"))
        .taint(&on("a-2"), "spot=true:NoSchedule")
        .taint(&on("a-2"), "gpu:PreferNoSchedule")
        .drain(&on("a"))
        .remove(&on("a"))
        .scale("Deployment shop/web", 3)
        .restart("Deployment shop/web")
        .apply([probe])
        .delete(["Pod default/probe"])
        .wait(Duration::from_secs(90))
        .at(Duration::from_mins(60))
        .fail(&on("a-2"))
        .at(Duration::from_mins(61))
        .recover(&on("a-2"));
    let built = play(built, shop("1"));
    assert_eq!((built.steps, built.workloads), (read.steps, read.workloads));
}

/// Likewise, with the other keys of version 1.
const VERSION_1_UPGRADE: &str = "
steps:
  - drain: {nodes: [a, b], parallel: 1, then: uncordon, startup: 2m, onBlocked: continue}
  - drain: {nodes: [a], surge: 1}
  - patch: {workload: Deployment shop/web, spec: {containers: [{name: main, resources: {requests: {cpu: 500m}}}]}}
";

#[test]
fn a_drain_can_upgrade_in_place_or_replace_and_a_patch_rolls_out() {
    let scenario = Scenario::from_yaml(VERSION_1_UPGRADE).unwrap();
    let report = play(scenario.clone(), shop("1"));
    // Each node takes its pods' 30 s to empty, and two minutes to come back.
    assert_eq!(report.steps[0].seconds, 300, "{report}");
    let left = report.nodes.iter().filter(|it| it.after.pod_count > 0);
    let left: Vec<_> = left.map(|it| (it.name.as_str(), it.after.cpu_percent)).collect();
    assert_eq!(left, [("a-1", 12.5), ("b", 12.5)]);

    let written = Scenario::from_yaml(&json!(scenario).to_string()).unwrap();
    assert_eq!(play(written, shop("1")).steps, report.steps);
}

#[test]
fn no_pod_goes_to_an_unready_node_that_the_dump_shows_without_its_taint() {
    let down = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    let cluster = cluster().with(node("a")).with(node("down").merge(&down));
    let report = play(Scenario::new().drain(&on("a")), cluster.with(pod("shop/web").on("a")));
    assert_eq!((report.verdict, report.end.pending), (Verdict::Fail, 1), "{report}");
}

#[test]
fn a_bad_step_gets_an_error_that_names_it() {
    for (step, phrase) in [
        ("drian: {nodes: [a]}", "did you mean drain?"),
        ("{drain: {nodes: [a]}, fail: {nodes: [b]}}", "exactly one thing"),
        ("drain: {node: [a]}", "did you mean nodes?"),
        ("drain: {nodes: []}", "one or more"),
        ("drain: {nodes: [a], selector: x=y}", "either `nodes` or `selector`"),
        ("drain: {nodes: [nowhere]}", "there is no node nowhere"),
        ("fail: {selector: zone=x}", "no node matches"),
        ("evict: {pods: [shop/web-9]}", "there is no pod shop/web-9"),
        ("taint: {nodes: [a], taint: spot}", "has no effect"),
        ("scale: {workload: web, replicas: 1}", "Kind namespace/name"),
        (
            "scale: {workload: Deployment shop/wbe, replicas: 1}",
            "did you mean Deployment shop/web?",
        ),
        ("scale: {workload: ReplicaSet shop/web, replicas: 1}", "name Deployment shop/web"),
        ("scale: {workload: Deployment shop/web, replicas: -1}", "a whole number"),
        ("add: {like: a, count: 1000000}", "from 0 to 10,000"),
        ("apply: {files: [missing.yaml]}", "there is no file"),
        ("apply: {objects: [{kind: Pod}]}", "the object's name"),
        ("delete: {objects: [Service shop/web]}", "there is no Service shop/web"),
        ("drain: {nodes: [a], parallel: 0}", "1 or more"),
        ("drain: {nodes: [a], surge: 1, then: uncordon}", "a surge removes"),
        ("drain: {nodes: [a], onBlocked: skip}", "continue"),
        ("patch: {workload: Deployment shop/web, spec: 3}", "a part of a pod's spec"),
        ("patch: {workload: Deployment shop/web, spec: {nodeSelectr: {}}}", "nodeSelector"),
        ("wait: {for: soon}", "a time such as"),
        ("{at: 1s, wait: {for: 1s}}", "earlier than a step before"),
    ] {
        let scenario =
            Scenario::from_yaml(&format!("steps:\n- {{at: 5s, wait: {{for: 1s}}}}\n- {step}"));
        let error =
            scenario.and_then(|it| try_to_play(&it, shop("1"))).expect_err(step).to_string();
        ["line 3", "steps[1]", phrase].into_iter().for_each(|it| assert_says(&error, it));
    }
    let later = Scenario::from_yaml("{apiVersion: kubetrial/v2, steps: []}").unwrap_err();
    assert_says(later, "expected kubetrial/v1");
}

#[test]
fn a_harmless_drain_passes_and_takes_the_grace_period() {
    let report = play(Scenario::new().drain(&on("a")), shop("1"));
    assert_eq!((report.verdict, &report.findings), (Verdict::Pass, &vec![]), "{report}");
    let course: Vec<_> = report.events.iter().map(|it| (it.seconds, it.kind)).collect();
    use EventKind::*;
    assert_eq!(
        course,
        [(0, Cordoned), (0, Evicted), (0, Created), (0, Bound), (10, Ready), (30, Gone)]
    );
    assert!(report.events.iter().all(|it| it.cause == "step 1 (drain a)"));
}

#[test]
fn a_drain_is_blocked_by_a_budget_that_cannot_recover_unless_a_timed_step_makes_room() {
    let cluster = || shop("3").with(budget("web"));
    let both = Scenario::new().drain(&Nodes::named(["a", "b"]));
    let report = play(both.clone(), cluster());
    assert_eq!(charges(&report), ["fail left-pending", "fail blocked-step"]);
    assert_says(report.steps[0].why.as_ref().unwrap(), "shop/web-1 cannot be evicted from b");

    let report = play(both.at(Duration::from_mins(10)).add("a", 2), cluster());
    assert_eq!(
        (report.verdict, report.steps[0].status),
        (Verdict::Pass, StepStatus::Done),
        "{report}"
    );
    assert_eq!(row(&report, "Deployment shop/web"), (2, 1, 0));
}

#[test]
fn a_failed_node_keeps_its_pods_for_five_minutes() {
    let lone = || shop("1").with(pod("shop/cache").on("a"));
    let report = play(Scenario::new().fail(&on("a")), lone());
    assert_eq!(row(&report, "ReplicaSet shop/cache"), (1, 0, 310));
    assert_eq!(charges(&report), ["warn single-replica"]);

    let blip = Scenario::new().fail(&on("a")).at(Duration::from_mins(1)).recover(&on("a"));
    let report = play(blip, lone());
    assert_eq!(
        (row(&report, "ReplicaSet shop/cache"), report.verdict),
        ((1, 0, 70), Verdict::Pass)
    );
    assert!(report.events.iter().all(|it| it.kind != EventKind::Evicted));
}

#[test]
fn a_stateful_pod_on_a_failed_node_returns_only_once_the_node_is_deleted() {
    let db = || shop("1").with(pod("shop/db-0").on("a").owned_by("StatefulSet", "db"));
    let report = play(Scenario::new().fail(&on("a")), db());
    assert_eq!(charges(&report), ["fail not-recovered"]);
    assert_says(&finding(&report, "not-recovered").causes[0], "step 1 (fail a)");
    let report = play(Scenario::new().fail(&on("a")).remove(&on("a")), db());
    assert_eq!(row(&report, "StatefulSet shop/db"), (1, 0, 310 + 60 + 10));
}

#[test]
fn a_rollout_without_room_for_its_surge_stalls() {
    let report = play(Scenario::new().restart("Deployment shop/web"), shop("3"));
    assert_eq!(
        charges(&report),
        ["fail left-pending", "fail blocked-step", "warn stalled-rollout"]
    );
    assert_eq!(row(&report, "Deployment shop/web"), (2, 2, 0));
}

#[test]
fn a_job_fails_when_it_loses_one_pod_too_many() {
    let job = |limit: u32| {
        let job = controller("Job", "etl", json!({"backoffLimit": limit}), "1");
        shop("1").with(job).with(pod("shop/etl-0").on("a").owned_by("Job", "etl"))
    };
    let evict = || Scenario::new().evict(["shop/etl-0"]);
    assert_eq!(charges(&play(evict(), job(0))), ["fail job-failed", "warn pod-lost"]);
    assert_eq!(charges(&play(evict(), job(1))), ["warn pod-lost"]);
}

#[test]
fn admission_refusing_a_replacement_fails_and_refusing_growth_warns() {
    let quota = |pods: &str| {
        let metadata = json!({"name": "small", "namespace": "shop"});
        shop("1").with(json!({"kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": {"pods": pods}}}))
    };
    let evict = || Scenario::new().evict(["shop/web-0"]);
    let report = play(evict(), quota("1"));
    assert_eq!(charges(&report), ["fail admission-refused"]);
    assert_says(&finding(&report, "admission-refused").causes[0], "small");
    assert_eq!(play(evict(), quota("2")).verdict, Verdict::Pass, "it only waits for the old pod");
    let growth = Scenario::new().scale("Deployment shop/web", 3);
    assert_eq!(charges(&play(growth, quota("2"))), ["warn admission-refused"]);
}

#[test]
fn a_run_that_would_never_end_is_stopped_and_says_so() {
    let years = Scenario::new().wait(Duration::from_hours(20_000)).drain(&on("a"));
    let report = play(years, shop("1"));
    assert_eq!(charges(&report), ["warn blocked-step", "warn bound-reached"]);

    // Each replacement names the node that drives it away.
    let mut set = controller("ReplicaSet", "pinned", json!({"replicas": 1}), "0");
    set["spec"]["template"]["spec"]["nodeName"] = json!("a");
    let taint = Scenario::new().taint(&on("a"), "out:NoExecute");
    let report =
        play(taint, cluster().with(node("a")).with(set).with_all(replicas("pinned", 1, "a")));
    assert_says(&finding(&report, "bound-reached").message, "with no end in sight");
}

#[test]
fn a_pod_that_keeps_returning_under_a_taint_does_not_keep_the_run_going() {
    let patient = json!({"spec": {"tolerations": [{"key": "spot", "effect": "NoExecute", "tolerationSeconds": 60}]}});
    let cluster = cluster().with(node("a")).with(pod("web").on("a").merge(patient));
    let report = play(Scenario::new().taint(&on("a"), "spot:NoExecute"), cluster);
    assert_eq!(
        (charges(&report), report.scope.seconds),
        (vec!["warn unknown-outcome".into()], 150)
    );
}

#[test]
fn the_descheduler_reacts_to_a_later_step() {
    let scenario = Scenario::new().at(Duration::from_mins(62)).taint(&on("a"), "old:NoSchedule");
    let (host, policy) = (Host::new().unwrap(), drain());
    let trial = Trial::new(&host).policy(&policy).scenario(&scenario);
    let report = trial.run(&shop("1").build().unwrap()).unwrap();
    assert_eq!((evictions_by_round(&report), report.rounds[0].seconds), (vec![1, 0], 65 * 60));
    assert_eq!(report.verdict, Verdict::Pass, "{report}");
}

#[test]
fn the_cluster_that_a_scenario_leaves_can_be_tried_again() {
    let files = support::Scratch::default();
    let after = files.path("after.json.gz");
    files.write(
        "db.yaml",
        controller("StatefulSet", "db", json!({"replicas": 2}), "100m").to_string(),
    );
    let steps = "steps: [{drain: {nodes: [node-b2]}}, {remove: {nodes: [node-b2]}}, {apply: {files: [db.yaml]}}]";
    let sample = support::repository("examples/cluster.yaml");
    let trial = |cluster: &str, steps: &str, more: &[&str]| {
        let scenario = files.write("scenario.yaml", steps);
        let args =
            ["trial", "-o", "json", "--seed", "1", "--cluster", cluster, "--scenario", &scenario];
        support::kubetrial(args.iter().chain(more)).json()
    };
    let first = trial(
        sample.to_str().unwrap(),
        steps,
        &["--now", "2026-03-02T09:00:00Z", "--write-cluster", &after],
    );
    let second = trial(&after, "steps: [{wait: {for: 1m}}]", &[]);
    assert_eq!((&second["scope"]["nodeCount"], &second["events"]), (&json!(5), &json!([])));
    assert_says(&second["scope"]["now"], "2026-03-02T09:0");
    let ready = |report: &Value| -> Vec<_> {
        let rows = report["workloads"].as_array().unwrap().iter().filter(|row| row["wanted"] != 0);
        rows.map(|row| (row["workload"].clone(), row["ready"].clone())).collect()
    };
    assert_eq!(ready(&first), ready(&second));
}

#[test]
fn a_budget_expects_the_pods_of_a_workload_that_was_scaled() {
    let all = Scenario::new().scale("Deployment shop/web", 0).scale("Deployment shop/web", 4);
    for scaling in [Scenario::new().scale("Deployment shop/web", 4), all] {
        // Were two pods still expected, both of a node's could go at once.
        let report = play(scaling.drain(&on("a")), shop("100m").with(budget("web")));
        let evicted = report.events.iter().filter(|it| it.kind == EventKind::Evicted);
        let times: Vec<_> = evicted.map(|it| it.seconds).collect();
        assert!(times.len() == 2 && times[0] < times[1], "{times:?}");
    }
}
