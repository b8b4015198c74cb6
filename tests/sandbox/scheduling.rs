//! Forged ids, floods and false statements in what a scheduler plugin asks of its framework.

use kubetrial::sandbox::FailureKind::{self, Flood, Invalid, Memory, Timeout};
use kubetrial::scheduler::{Config, Report, Scheduler};
use kubetrial::testing::{FakePlugin, Reactor, pod};
use kubetrial::{Host, Point};
use serde_json::{Value, json};
use support::assert_says;

use crate::{
    DEADLINE, GUEST, amount, assert_blamed, host, host_limiting, limits, misdeed, objects,
    schedule, usage, with_text,
};

/// The same guest under a name that declares.
const WATCHER: &str = "Watcher";

fn log(report: &Report) -> Vec<&str> {
    usage(&report.plugins).logs.iter().map(|line| line.message.as_str()).collect()
}

/// A pod that fits only once `hog` has gone, with a plugin at some points.
fn preempt(host: &Host, plugin: &str, points: &[Point], args: Value) -> Report {
    let config = Config::default().at(plugin, points.iter().copied()).args(plugin, args);
    let config = if points.contains(&Point::PostFilter) {
        config.without_plugin("DefaultPreemption")
    } else {
        config
    };
    let large = |name| pod(name).requests("cpu", "3").node_selector("kubernetes.io/hostname", "a");
    let cluster = objects().with_all([large("hog").on("a"), large("vip").priority(1)]);
    Scheduler::new(host, &config).run(&cluster.build().unwrap()).unwrap()
}

fn preempting(mut args: Value) -> Report {
    args["preempts"] = json!(true);
    preempt(&host(), GUEST, &[Point::PostFilter], args)
}

fn kinds(report: &Report, plugin: &str) -> Vec<FailureKind> {
    report.failures.iter().filter(|it| it.plugin == plugin).map(|it| it.kind).collect()
}

#[test]
fn forged_ids_are_blamed_on_the_plugin() {
    for misdeed in ["activate-id", "nominated-id", "affinity-id", "event-id"] {
        let report = schedule(&host(), &[Point::Filter], amount(misdeed, 99));
        assert_blamed(&report.failures, Invalid, "id 99, which the host never gave out");
    }
    for misdeed in ["victim-id", "need-id"] {
        assert_blamed(&preempting(amount(misdeed, 99)).failures, Invalid, "the pod id 99");
    }
    let report = preempt(&host(), WATCHER, &[Point::Filter], amount("need-id", 99));
    assert_eq!((kinds(&report, WATCHER), report.node_of("default/vip")), (vec![Invalid], None));
}

#[test]
fn needs_are_bounded_and_checked() {
    assert_eq!(preempting(amount("many-needs", 300)).node_of("default/vip"), Some("a"));
    assert_blamed(
        &preempting(amount("many-needs", 301)).failures,
        Flood,
        "301 needs, and may state 300",
    );
    assert_blamed(
        &preempting(misdeed("need-shares")).failures,
        Invalid,
        "a list of 2 with one of 1",
    );
}

#[test]
fn extreme_needs_overflow_nothing_and_overfill_no_node() {
    for extreme in [i64::MIN, -1, 1, i64::MAX] {
        let args = json!({"misdeed": "extreme-needs", "amount": extreme, "text": "kubernetes.io/hostname"});
        for report in [preempting(args.clone()), preempt(&host(), WATCHER, &[Point::Filter], args)]
        {
            let preemption = report.placement("default/vip").unwrap().preemption.as_ref().unwrap();
            assert!(
                report.failures.is_empty() && preemption.victims.contains(&"default/hog".into()),
                "{report}"
            );
        }
    }
}

#[test]
fn preemption_is_not_blamed_for_a_filter_that_fails_in_its_search() {
    let report = preempt(&host(), WATCHER, &[Point::Filter], amount("many-needs", 301));
    assert_eq!(Vec::from_iter(report.failures.iter().map(|it| &it.plugin)), [WATCHER]);
    assert_says(&report.placement("default/vip").unwrap().message, "301 needs");
}

#[test]
fn only_post_filter_may_preempt() {
    let report = schedule(&host(), &[Point::Filter], misdeed("preempt-early"));
    assert_eq!(log(&report)[0], "only PostFilter may ask that");
}

#[test]
fn activating_for_ever_ends() {
    let refuses = FakePlugin::new("refuses").on(Point::Permit, Reactor::reject("no"));
    let config = Config::default()
        .filter(GUEST)
        .at(&refuses, [Point::Permit])
        .args(GUEST, misdeed("activate-all"));
    let cluster = objects().with(pod("pending-too")).build().unwrap();
    let report = Scheduler::new(host().register(&refuses).unwrap(), &config).run(&cluster).unwrap();
    assert_eq!(Vec::from_iter(report.placements.iter().map(|it| it.attempts)), [16, 16]);
}

#[test]
fn published_state_counts_as_memory_and_other_state_cannot_be_read() {
    let host = host_limiting(|it| it.memory_bytes = 8 << 20);
    let report = schedule(&host, &[Point::Filter], misdeed("hoard-published"));
    assert_eq!(kinds(&report, GUEST)[0], Memory);
    let report = schedule(&host, &[Point::Filter], with_text("read-published", "nobody"));
    assert_eq!(log(&report)[0], "None");
}

#[test]
fn a_kinds_revision_needs_its_grant_and_a_bad_quantity_is_an_answer() {
    let report = schedule(&host(), &[Point::Filter], with_text("objects-revision", "ConfigMap"));
    assert_blamed(&report.failures, FailureKind::Denied, "--allow read:ConfigMap");
    let report = schedule(&host(), &[Point::Filter], with_text("quantity", &"9".repeat(100_000)));
    assert!(report.failures.is_empty() && log(&report)[0].len() < 1100, "{report}");
}

#[test]
fn a_plugin_that_is_told_of_changes_has_its_deadline_and_no_right_to_write() {
    let mut host = host();
    host.set_limits_of(WATCHER, limits(|it| it.call_time = DEADLINE / 4))
        .allow("write:Event".parse().unwrap());
    let report =
        preempt(&host, WATCHER, &[Point::Reserve], json!({"misdeed": "loop", "told": true}));
    assert_eq!(kinds(&report, WATCHER)[0], Timeout);

    let args = json!({"misdeed": "events", "amount": 1, "told": true});
    let report =
        preempt(host.set_limits_of(WATCHER, limits(|_| ())), WATCHER, &[Point::Reserve], args);
    let watcher = report.plugins.iter().find(|it| it.plugin == WATCHER).unwrap();
    assert_says(&watcher.logs[0].message, "only a scheduler's extension point may write");
}
