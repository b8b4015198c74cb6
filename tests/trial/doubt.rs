//! What is unknown does not pass, and what cannot matter does not warn.

use std::time::{Duration, SystemTime};

use kubetrial::descheduler::Descheduler;
use kubetrial::scheduler::{Config, Scheduler, Workloads};
use kubetrial::testing::{ClusterBuilder, PodBuilder, cluster, node, pod};
use kubetrial::trial::{Outcome, Report, Trial, Verdict};
use kubetrial::{Cluster, Host};
use serde_json::json;
use support::{assert_says, kubetrial, repository};

use crate::rig::*;

/// One of two replicas is on the node that is emptied.
fn pair(change: impl Fn(PodBuilder) -> PodBuilder) -> ClusterBuilder {
    draining()
        .with_all(replicas("web", 2, "old").zip(["old", "new"]).map(|(pod, on)| change(pod.on(on))))
}

fn drained(cluster: ClusterBuilder) -> Report {
    run(&drain(), &cluster.build().unwrap())
}

#[track_caller]
fn warns(report: &Report, kind: &str, phrase: &str) {
    assert_eq!(report.verdict, Verdict::Warn, "{report}");
    assert_says(finding(report, kind).causes.join("\n"), phrase);
}

#[test]
fn a_pod_that_stands_in_for_its_template_is_only_a_note() {
    let report = drained(pair(|pod| pod));
    assert_eq!(report.verdict, Verdict::Pass);
    assert_says(&finding(&report, "not-modelled").causes[0], "the dump has no ReplicaSets");
}

#[test]
fn a_scheduler_that_has_no_profile_is_unknown() {
    let managed = pair(|pod| pod.merge(json!({"spec": {"schedulerName": "cloud"}})));
    warns(&drained(managed), "unknown-outcome", "give --config a profile");

    let second = "{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, profiles: [{schedulerName: packer}]}";
    let (host, policy, config) =
        (Host::new().unwrap(), drain(), Config::from_yaml(second).unwrap());
    let report =
        Trial::new(&host).policy(&policy).config(&config).run(&pair(|pod| pod).build().unwrap());
    warns(&report.unwrap(), "unknown-outcome", "default-scheduler");
}

#[test]
fn a_claim_that_the_dump_lacks_is_unknown_for_a_pod_that_moves() {
    let volumes = json!({"spec": {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "db"}}]}});
    warns(&drained(pair(|pod| pod.merge(&volumes))), "unknown-outcome", "PersistentVolumeClaim");
}

#[test]
fn a_replica_on_a_node_that_the_dump_lacks_cannot_be_counted_on() {
    let pods = replicas("web", 2, "old").zip(["old", "gone"]).map(|(pod, on)| pod.on(on));
    warns(&drained(draining().with_all(pods)), "unknown-outcome", "nodes that the dump lacks");
}

#[test]
fn a_pod_of_an_unknown_owner_that_runs_once_loses_its_work() {
    let step = pod("step")
        .on("old")
        .owned_by("Workflow", "build")
        .merge(json!({"spec": {"restartPolicy": "Never"}}));
    assert_eq!(charges(&drained(draining().with(step))), ["warn pod-lost", "warn unknown-outcome"]);
}

#[test]
fn a_pod_that_asks_to_stay_is_not_evicted_in_silence() {
    for (key, value) in [
        ("karpenter.sh/do-not-disrupt", "true"),
        ("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
        ("descheduler.alpha.kubernetes.io/evict", "false"),
    ] {
        warns(&drained(pair(|pod| pod.annotation(key, value))), "do-not-disrupt", key);
        assert_eq!(drained(pair(|pod| pod.annotation(key, "other"))).verdict, Verdict::Pass);
    }
}

#[test]
fn a_template_that_names_its_node_skips_the_scheduler() {
    let template = json!({"spec": {"nodeName": "old", "containers": [{"name": "main"}]}});
    let set = json!({"kind": "ReplicaSet", "metadata": {"name": "web", "namespace": "shop"}, "spec": {"template": template}});
    let report = drained(pair(|pod| pod).with(set));
    assert_eq!(outcomes(&report)[0], Outcome::SameNode);
    assert_says(&finding(&report, "same-node").causes[0], "its template names old");
}

#[test]
fn each_sort_of_budget_refusal_has_its_own_cause() {
    let (mut again, mut spent) = (budget("web"), budget("db"));
    (again["metadata"]["name"], spent["spec"]["maxUnavailable"]) = (json!("again"), json!(0));
    let cluster =
        pair(|pod| pod).with_all(replicas("db", 1, "old")).with_all([budget("web"), again, spent]);
    assert_eq!(finding(&drained(cluster), "refused").causes.len(), 2);
}

#[test]
fn an_idle_policy_says_what_node_fit_or_a_taint_found() {
    let cluster = pair(|pod| pod.requests("example.com/seat", "1")).build().unwrap();
    let report = run(&policy(TAINTS, json!({}), json!({"nodeFit": true})), &cluster);
    warns(&report, "not-exercised", "insufficient example.com/seat");

    let idle = node("b").taint("one", "", "NoSchedule").taint("two", "", "NoSchedule");
    let tolerant = |pod: PodBuilder| {
        pod.requests("cpu", "1").merge(json!({"spec": {"tolerations": [{"operator": "Exists"}]}}))
    };
    let cluster =
        self::cluster().with(node("a")).with(idle).with_all(replicas("web", 3, "a").map(tolerant));
    let low = policy(
        "LowNodeUtilization",
        json!({"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 50}}),
        json!({}),
    );
    warns(&run(&low, &cluster.build().unwrap()), "not-exercised", "a toleration for each taint");
}

#[test]
fn a_reason_names_the_resource_that_the_node_lacks() {
    let cluster = (cluster().with(node("a").allocatable("example.com/big", "5")).with(node("b")))
        .with(pod("train").on("a").requests("example.com/big", "4"))
        .with(pod("infer").on("b"));
    let high =
        policy("HighNodeUtilization", json!({"thresholds": {"example.com/big": 40}}), json!({}));
    let report =
        Descheduler::new(&Host::new().unwrap(), &high).run(&cluster.build().unwrap()).unwrap();
    assert_says(&report.evictions[0].reason, "no example.com/big");
}

#[test]
fn a_deployment_that_is_recreated_is_not_in_its_own_way() {
    let running = pod("shop/web-5d9-a")
        .on("a")
        .owned_by("ReplicaSet", "web-5d9")
        .label("pod-template-hash", "5d9");
    let cluster = cluster().with(node("a")).with(running.requests("cpu", "3")).build().unwrap();
    let placed = |strategy: &str| {
        let template = json!({"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": 3}}}]}});
        let spec = json!({"strategy": {"type": strategy}, "template": template});
        let deployment = json!({"kind": "Deployment", "metadata": {"name": "web", "namespace": "shop"}, "spec": spec});
        let (host, config, workloads) = (
            Host::new().unwrap(),
            Config::default(),
            Workloads::from_objects([deployment]).unwrap(),
        );
        let report = Scheduler::new(&host, &config).workloads(workloads).run(&cluster).unwrap();
        (report.placements[0].node.is_some(), report.warnings.len())
    };
    assert_eq!([placed("Recreate"), placed("RollingUpdate")], [(true, 0), (false, 1)]);
}

#[test]
fn a_quiet_round_does_not_hide_a_loop_that_time_wakes() {
    let long_ago = json!({"status": {"startTime": "2020-01-01T00:00:00Z"}});
    let cluster = (cluster()
        .with_all(["a", "b"].map(|name| node(name).allocatable("memory", "10Gi"))))
    .with(pod("big").on("a").requests("memory", "8Gi").merge(long_ago))
    .build()
    .unwrap();
    for (age, seconds) in [("30m", 1800), ("48h", 172_800)] {
        let args = json!({"thresholds": {"memory": 25}, "targetThresholds": {"memory": 70}});
        let report = run(&policy("LowNodeUtilization", args, json!({"minPodAge": age})), &cluster);
        assert_eq!(
            (charges(&report), report.rounds[1].seconds),
            (vec!["fail eviction-loop".into()], seconds)
        );
    }
}

#[test]
fn restarting_a_fresh_pod_warns_and_restarting_an_old_one_does_not() {
    let born = SystemTime::now() - Duration::from_hours(24 * 30);
    let cluster = draining().with(pod("web").on("new").created(born)).build().unwrap();
    let after = |seconds: u32| {
        run(&policy("PodLifeTime", json!({"maxPodLifeTimeSeconds": seconds}), json!({})), &cluster)
    };
    assert_eq!(charges(&after(600)), ["warn restart-loop"]);
    assert_eq!(
        (after(604_800).verdict, evictions_by_round(&after(604_800))),
        (Verdict::Pass, vec![1, 0])
    );
}

#[test]
fn a_snapshot_is_read_at_its_own_time() {
    let web = pod("web")
        .on("a")
        .merge(json!({"metadata": {"creationTimestamp": "2020-01-01T00:00:00Z"}}));
    let metadata = json!({"creationTimestamp": "2020-01-02T00:00:00Z", "snapshotVersion": 1});
    let snapshot =
        json!({"kind": "List", "metadata": metadata, "items": [node("a"), node("b"), web]});
    let cluster = Cluster::from_yaml(&snapshot.to_string()).unwrap();
    let week = policy("PodLifeTime", json!({"maxPodLifeTimeSeconds": 604_800}), json!({}));
    assert_eq!(run(&week, &cluster).scope.now, "2020-01-02T00:00:00Z");
    let host = Host::new().unwrap();
    let evicted = |descheduler: Descheduler| descheduler.run(&cluster).unwrap().evictions.len();
    let descheduler = Descheduler::new(&host, &week);
    assert_eq!([evicted(descheduler.clone()), evicted(descheduler.now(SystemTime::now()))], [0, 1]);
}

#[test]
fn the_verdict_is_that_of_the_worst_seed_which_repeats_alone() {
    let [cluster, policy] = ["production.json.gz", "hygiene.yaml"]
        .map(|it| repository(&format!("tests/fixtures/{it}")));
    let trial = |more: &[&str]| {
        let args = [
            "trial",
            "-o",
            "json",
            "--now",
            "2026-12-01T00:00:00Z",
            "--cluster",
            cluster.to_str().unwrap(),
            "--policy",
            policy.to_str().unwrap(),
        ];
        kubetrial(args.iter().chain(more)).json()
    };
    let all = trial(&[]);
    assert_eq!((&all["verdict"], &all["seeds"]["tried"]), (&json!("fail"), &json!(20)));
    assert!((1..20).contains(&all["seeds"]["failed"].as_u64().unwrap()), "{}", all["seeds"]);
    let one = trial(&["--seed", &all["seeds"]["shown"].to_string()]);
    assert_eq!((&one["seeds"]["tried"], &one["events"]), (&json!(1), &all["events"]));
}

#[test]
fn other_seeds_are_skipped_when_nothing_was_left_to_chance() {
    let report = run_with(&drain(), &pair(|pod| pod).build().unwrap(), |trial| trial.seeds(20));
    assert_eq!(report.seeds.tried, 1);
    let tie = pair(|pod| pod).with_all(["x", "y"].map(node)).build().unwrap();
    assert_says(run_with(&drain(), &tie, |trial| trial.seeds(4)), "4 of 4 seeds passed");
}
