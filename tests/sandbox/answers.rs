//! Crashes, forged ids and answers that break the contract.

use kubetrial::Point;
use kubetrial::descheduler::Cause;
use kubetrial::sandbox::FailureKind::{Invalid, Trap};
use kubetrial::scheduler::{Config, Scheduler};
use kubetrial::testing::{FakePlugin, Reactor};
use support::assert_says;

use crate::{
    GUEST, amount, assert_blamed, at, deschedule, host, log, misdeed, objects, run, schedule,
    usage, with_text,
};

#[test]
fn a_panic_is_reported_with_its_point_message_and_backtrace() {
    let report = deschedule(&host(), with_text("panic", "out of ideas"));
    assert_blamed(&report.failures, Trap, "out of ideas");
    let failure = &report.failures[0];
    assert_says(
        failure,
        "Misbehaving failed at Deschedule: panicked at tests/guests/misbehaving/src/misdeeds.rs:",
    );
    assert_says(failure.backtrace.join("\n"), "misbehaving_guest::misdeeds::commit");
}

#[test]
fn an_exit_ends_only_the_plugin() {
    assert_blamed(&deschedule(&host(), misdeed("exit")).failures, Trap, "exited");
}

#[test]
fn a_filter_that_crashed_keeps_every_pod_and_is_not_called_again() {
    let host = host()
        .register(&FakePlugin::deschedule("greedy").on_any(Reactor::evict_matching("").unwrap()))
        .unwrap()
        .clone();
    let report = run(&host, at(Point::EvictorFilter, misdeed("panic")).plugin("greedy"), 0);
    assert_blamed(&report.failures, Trap, "panicked");
    assert_eq!(report.evictions, []);
    assert_eq!(usage(&report.plugins).calls, 2, "once to build it, and once to filter");
}

#[test]
fn forged_ids_are_blamed_on_the_plugin() {
    for (way, noun, count) in [
        ("pod-id", "pod", 4),
        ("pod-id-in-list", "pod", 4),
        ("node-id", "node", 2),
        ("node-id-in-set", "node", 2),
    ] {
        assert_eq!(deschedule(&host(), amount(way, count - 1)).failures, []);
        let phrase = format!("used the {noun} id {count}, which the host never gave out");
        assert_blamed(&deschedule(&host(), amount(way, count)).failures, Invalid, &phrase);
    }
    assert_blamed(&deschedule(&host(), amount("pod-id", u32::MAX)).failures, Invalid, "4294967295");
}

#[test]
fn scores_must_be_in_range() {
    let score = |score: i64| schedule(&host(), &[Point::Score], amount("score", score)).failures;
    assert_eq!([score(0), score(100)], [[], []]);
    for wrong in [-1, 101, i64::MAX, i64::MIN] {
        assert_blamed(&score(wrong), Invalid, &format!("a score of {wrong}, outside 0 to 100"));
    }
}

#[test]
fn an_answer_must_be_as_long_as_the_question() {
    for point in [Point::Filter, Point::Score] {
        let report = schedule(&host(), &[point], misdeed("short-answer"));
        assert_blamed(&report.failures, Invalid, "answered a list of 2 with one of 1");
    }
    let report = run(&host(), at(Point::EvictorFilter, misdeed("short-answer")), 0);
    assert_blamed(&report.failures, Invalid, "answered a list of 1 with one of 0");
    assert_eq!(report.evictions, []);
}

#[test]
fn a_code_must_point_into_its_table() {
    let as_filter =
        |code: u32| run(&host(), at(Point::EvictorFilter, amount("code", code)), 0).failures;
    let for_nodes = |code: u32| schedule(&host(), &[Point::Filter], amount("code", code)).failures;
    assert_eq!([as_filter(1), for_nodes(1)], [[], []]);
    for failures in [as_filter(2), for_nodes(2)] {
        assert_blamed(&failures, Invalid, "pointed at entry 2 of a table of 1");
    }
}

#[test]
fn a_sort_must_return_the_pods_that_it_was_given() {
    let report = schedule(&host(), &[Point::QueueSort], misdeed("repeat-pod"));
    assert_blamed(&report.failures, Invalid, "returned other pods than it was given");
}

#[test]
fn a_victim_must_be_on_the_nominated_node() -> kubetrial::Result<()> {
    let full = FakePlugin::new("full").on_any(Reactor::reject("is full"));
    let config = Config::empty().queue_sort("PrioritySort").filter(&full).bind("DefaultBinder");
    let config = config.at(GUEST, [Point::PostFilter]).args(GUEST, amount("victim", 1));
    let report = Scheduler::new(host().register(&full)?, &config).run(&objects().build()?)?;
    assert_blamed(&report.failures, Invalid, "named default/last, which is not on that node");
    assert_eq!(report.placements[0].preemption, None);
    Ok(())
}

#[test]
fn a_plugin_that_skips_the_filters_cannot_evict_a_protected_pod() {
    let report = deschedule(&host(), misdeed("evict-all"));
    assert_eq!(report.evicted(), ["default/last", "default/owned"]);
    let refused = Vec::from_iter(report.refused.iter().map(|it| (&*it.pod, &*it.plugin, it.cause)));
    assert_eq!(
        refused,
        [("default/bare", GUEST, Cause::Protected), ("default/pending", GUEST, Cause::Gone)]
    );
    assert_eq!(log(&report), ["protected", "gone"]);
}

#[test]
fn nor_one_that_only_the_last_filter_point_keeps() {
    let keeper = FakePlugin::new("keeper").on(Point::PreEvictionFilter, Reactor::reject("stays"));
    let profile =
        at(Point::Deschedule, misdeed("evict-all")).at(&keeper, [Point::PreEvictionFilter]);
    let report = run(host().register(&keeper).unwrap(), profile, 0);
    assert_eq!(report.evictions, []);
    assert_says(&report, "keeper keeps it, because it stays");
}
