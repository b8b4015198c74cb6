//! Whatever a guest answers or asks, the run ends in a report that blames no other plugin.

#![no_main]

use std::sync::LazyLock;

use kubetrial::descheduler::{Descheduler, Profile};
use kubetrial::sandbox::Failure;
use kubetrial::scheduler::{Config, Scheduler};
use kubetrial::testing::{cluster, node, pod};
use kubetrial::{Cluster, Host, Point};
use kubetrial_fuzz::now;
use serde_json::json;

const GUEST: &str = "Garbled";
const POINTS: [Point; 8] = [
    Point::QueueSort,
    Point::PreFilter,
    Point::Filter,
    Point::PostFilter,
    Point::Score,
    Point::Reserve,
    Point::Permit,
    Point::Bind,
];

static HOST: LazyLock<Host> = LazyLock::new(|| {
    let mut host = Host::new().unwrap();
    host.load(std::env::var("KUBETRIAL_FUZZ_GUEST").expect("`make fuzz` sets it")).unwrap();
    host
});

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let running = [("w", "a"), ("x", "a"), ("y", "b"), ("z", "c")];
    cluster()
        .with_all(["a", "b", "c"].map(node))
        .with_all(
            running.map(|(name, on)| pod(name).on(on).label("app", "web").requests("cpu", "2")),
        )
        .with_all(
            [("p", "3"), ("q", "1")].map(|(name, cpu)| pod(name).priority(9).requests("cpu", cpu)),
        )
        .build()
        .unwrap()
});

fn check(failures: &[Failure], report: impl ToString) {
    let report = report.to_string();
    assert!(!report.contains('\u{1b}'), "{report:?}");
    assert!(failures.iter().all(|it| it.plugin == GUEST), "{report}");
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [chosen, tape @ ..] = input else { return };
    let args = json!(tape);
    if *chosen == 0 {
        let points = [Point::Deschedule, Point::EvictorFilter];
        let policy =
            Profile::new("main").at(GUEST, points).args(GUEST, json!({"tape": args})).into();
        let report = Descheduler::new(&HOST, &policy).now(now()).run(&CLUSTER).unwrap();
        return check(&report.failures, &report);
    }
    let points = (0..8).filter(|bit| chosen >> bit & 1 == 1).map(|bit| POINTS[bit]);
    let mut config = Config::empty().at(GUEST, points).args(GUEST, json!({"tape": args}));
    if chosen & 1 == 0 {
        config = config.queue_sort("PrioritySort");
    }
    let config = config.multi_point("NodeResourcesFit", 1).multi_point("DefaultPreemption", 1);
    let config = config.bind("DefaultBinder");
    let report = Scheduler::new(&HOST, &config).now(now()).explain().run(&CLUSTER).unwrap();
    check(&report.failures, &report);
});
