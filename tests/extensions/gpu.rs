//! GPUs that are shared, and freed.

use std::time::Duration;

use fastrand::Rng;
use kubetrial::scheduler::{self, Config};
use kubetrial::testing::{NodeBuilder, PodBuilder, cluster};
use kubetrial::trial::{EventKind, Nodes, Scenario};
use serde_json::{Value, json};
use support::assert_says;

use crate::rig::*;

const SHARE: &str = "Open-Gpu-Share";

/// As the authors' simulator has it.
fn config(method: &str) -> Config {
    profile(&format!(
        "
plugins:
  filter: {{enabled: [{{name: Open-Gpu-Share}}]}}
  score: {{disabled: [{{name: '*'}}], enabled: [{{name: FGDScore, weight: 1000}}]}}
  reserve: {{enabled: [{{name: Open-Gpu-Share}}]}}
pluginConfig:
  - {{name: FGDScore, args: {{dimExtMethod: share, normMethod: max}}}}
  - {{name: Open-Gpu-Share, args: {{dimExtMethod: share, normMethod: max, gpuSelMethod: {method}}}}}"
    ))
}

fn server(name: &str, gpus: u32) -> NodeBuilder {
    let node = machine(name, 64).label("alibabacloud.com/gpu-card-model", "T4");
    node.allocatable("alibabacloud.com/gpu-count", &gpus.to_string())
}

fn asking(milli: u32, count: u32) -> Value {
    let annotations = json!({"alibabacloud.com/gpu-milli": milli.to_string(), "alibabacloud.com/gpu-count": count.to_string()});
    json!({"annotations": annotations})
}

fn job(name: &str, milli: u32, count: u32) -> PodBuilder {
    task(name, 1).merge(json!({"metadata": asking(milli, count)}))
}

fn running(name: &str, milli: u32, node: &str, device: &str) -> PodBuilder {
    job(name, milli, 1).on(node).annotation("alibabacloud.com/gpu-index", device)
}

fn with_grant(method: &str, cluster: &kubetrial::testing::ClusterBuilder) -> scheduler::Report {
    schedule_on(&host_allowing(&["write:Pod"]), &config(method), cluster)
}

/// Each pod with its devices.
fn devices(report: &scheduler::Report) -> Vec<(&str, &str)> {
    let writes = usage(&report.plugins, SHARE).writes.iter();
    writes
        .map(|it| {
            (it.object.trim_start_matches("Pod default/"), it.content.split_once('=').unwrap().1)
        })
        .collect()
}

#[test]
fn a_share_needs_room_on_one_device_with_or_without_the_grant() {
    let cluster =
        cluster().with(server("a", 2)).with_all(["p", "q", "r"].map(|name| job(name, 600, 1)));
    let report = with_grant("best", &cluster);
    assert_eq!((devices(&report), &*report.warnings), (vec![("p", "0"), ("q", "1")], &[][..]));
    assert_says(&report.placements[2].message, "1 node(s) had no GPU with enough room");

    let report = schedule(&config("best"), &cluster);
    assert_eq!((placed(&report), devices(&report)), (vec!["p", "q"], vec![]));
    assert_says(log(&report.plugins, SHARE)[0], "--allow write:Pod");
}

#[test]
fn whole_gpus_models_and_odd_annotations_are_heeded() {
    let model =
        |name, models| job(name, 100, 1).annotation("alibabacloud.com/gpu-card-model", models);
    let cluster = cluster().with_all([server("a", 3), machine("plain", 64)]).with_all([
        running("there", 100, "a", "1"),
        job("p-three", 1000, 3),
        job("q-two", 1000, 2),
        model("r-either", "V100|T4"),
        model("s-other", "V100"),
        job("t-odd", 1, 1).annotation("alibabacloud.com/gpu-milli", "half"),
    ]);
    assert_eq!(devices(&with_grant("best", &cluster)), [("q-two", "0-2"), ("r-either", "1")]);
}

#[test]
fn each_method_picks_its_device() {
    // Most tasks need 400, so FGD leaves 400 and 800 rather than 100 and 1000, or 700 and 500.
    let others = (0..5).map(|n| job(&format!("other-{n}"), 400, 1).on("far"));
    let held =
        [running("x", 600, "a", "0"), running("y", 200, "a", "1"), running("z", 300, "a", "2")];
    let cluster =
        cluster().with_all([server("a", 3), server("far", 8).cordoned()]).with_all(others);
    let cluster = cluster.with_all(held).with(job("new", 300, 1));
    for (method, device) in [("best", "0"), ("worst", "1"), ("FGDScore", "2")] {
        assert_eq!(devices(&with_grant(method, &cluster)), [("new", device)], "{method}");
    }
}

#[test]
fn the_score_is_the_sigmoid_of_the_fall_in_fragmentation() {
    let cluster = cluster()
        .with_all([server("half", 1), server("empty", 1), server("far", 1).cordoned()])
        .with_all([
            running("x", 500, "half", "0"),
            running("whole", 1000, "far", "0"),
            job("new", 500, 1),
        ]);
    // A third of the tasks need a whole GPU. To them, 500 are lost on `half` before and on `empty` after.
    let report = with_grant("FGDScore", &cluster);
    let scores = ["half", "empty"].map(|node| score(&report, "default/new", node, "FGDScore"));
    assert_eq!(scores, [Some(54_000), Some(45_000)]);
}

#[test]
fn preemption_frees_the_cheapest_device() {
    let held = [("x", 500, "0", 1), ("y", 400, "0", 1), ("z", 900, "1", 2)];
    let held = held.map(|(name, milli, device, priority)| {
        running(name, milli, "a", device).priority(priority)
    });
    let report = with_grant(
        "best",
        &cluster().with(server("a", 2)).with_all(held).with(job("vip", 800, 1).priority(9)),
    );
    assert_eq!(victims(&report, "default/vip"), ["default/x", "default/y"]);
    assert_eq!(devices(&report), [("vip", "0")]);
}

#[test]
fn a_device_is_free_once_its_pod_has_gone_and_the_books_outlive_a_cordon() {
    let scenario = Scenario::new()
        .apply([deployment("first", 2, 1, asking(700, 1))])
        .cordon(&Nodes::named(["plain"]))
        .at(Duration::from_mins(1))
        .apply([deployment("second", 1, 1, asking(700, 1))])
        .at(Duration::from_hours(1))
        .scale("Deployment default/first", 1);
    for host in [host(), host_allowing(&["write:Pod"])] {
        let report = play(
            &host,
            &config("FGDScore"),
            &cluster().with_all([server("a", 2), machine("plain", 64)]),
            &scenario,
        );
        assert_eq!(times(&report, EventKind::Bound, ""), [0, 0, 3630]);
    }
}

#[test]
fn no_device_is_overfilled_and_fgd_wastes_less_than_spreading() {
    let (mut random, mut tasks) = (Rng::with_seed(1), Vec::new());
    for n in 0..120 {
        let (milli, count) =
            [(200, 1), (300, 1), (500, 1), (700, 1), (1000, 1), (1000, 2)][random.usize(..6)];
        tasks.push((format!("job-{n:03}"), milli, count));
    }
    let servers = (0..12).map(|n| server(&format!("node-{n}"), 4));
    let cluster =
        cluster().with_all(servers).with_all(tasks.iter().map(|it| job(&it.0, it.1, it.2)));
    let allocated = |report: scheduler::Report| {
        let mut held = std::collections::BTreeMap::<_, u32>::new();
        for (pod, devices) in devices(&report) {
            let (_, milli, _) = tasks.iter().find(|it| it.0 == pod).unwrap();
            let node = report.node_of(&format!("default/{pod}")).unwrap();
            devices.split('-').for_each(|device| *held.entry((node, device)).or_default() += milli);
        }
        assert!(held.values().all(|milli| *milli <= 1000), "{held:?}");
        held.values().sum::<u32>()
    };
    let spreading = with(&[SHARE]).args(SHARE, json!({"gpuSelMethod": "random"}));
    let spread = allocated(schedule_on(&host_allowing(&["write:Pod"]), &spreading, &cluster));
    let descended = allocated(with_grant("FGDScore", &cluster));
    assert!(descended > spread && descended > 46_000, "{descended} against {spread}, of 48,000");
}
