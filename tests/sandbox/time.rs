//! Loops and sleep.

use std::time::Duration;

use kubetrial::Point;
use kubetrial::sandbox::FailureKind::Timeout;
use serde_json::json;
use support::assert_says;

use crate::assembled::{stopped, with_module};
use crate::{
    ACCOMPLICE, DEADLINE, amount, assert_blamed, at, deschedule, host, host_limiting, limits, log,
    misdeed, run, schedule, usage,
};

#[test]
fn an_endless_loop_is_stopped() {
    let report = deschedule(&host_limiting(|it| it.call_time = DEADLINE), misdeed("loop"));
    assert_blamed(&report.failures, Timeout, "deadline of 1s for one call (the limit call-time)");
    assert_eq!(report.failures[0].point, Some(Point::Deschedule));
}

#[test]
fn a_loop_of_host_calls_is_stopped() {
    let report = deschedule(&host_limiting(|it| it.call_time = DEADLINE), misdeed("call-host"));
    assert_blamed(&report.failures, Timeout, "call-time");
}

#[test]
fn a_loop_while_being_built_is_stopped() {
    let early = json!({"misdeed": "loop", "early": true});
    let report = deschedule(&host_limiting(|it| it.call_time = DEADLINE), early);
    assert_blamed(&report.failures, Timeout, "call-time");
    assert_eq!(report.failures[0].point, None);
}

#[test]
fn a_loop_while_instantiating_is_stopped() {
    let component = with_module("(func $spin (loop br 0)) (start $spin)");
    assert_eq!(stopped(&component, limits(|it| it.call_time = DEADLINE / 10)).kind, Timeout);
}

#[test]
fn long_work_without_a_loop_is_stopped() {
    let fill = "(memory.fill (i32.const 0) (i32.const 1) (i32.const 0x4000000))".repeat(2000);
    let component = with_module(&format!("(memory 1024) (func $fill {fill}) (start $fill)"));
    assert_eq!(stopped(&component, limits(|it| it.call_time = DEADLINE / 10)).kind, Timeout);
}

#[test]
fn time_is_summed_over_a_plugins_calls() {
    let host = host_limiting(|it| it.total_time = DEADLINE);
    let asks_for_ever = at(Point::EvictorFilter, amount("loop", 1_000_000))
        .at(ACCOMPLICE, [Point::Deschedule])
        .args(ACCOMPLICE, amount("ask-filters", 20_000))
        .without_default_evictor();
    let report = run(&host, asks_for_ever, 0);
    assert_blamed(&report.failures, Timeout, "in all (the limit total-time)");
    assert!(usage(&report.plugins).calls > 2);
}

#[test]
fn time_in_a_nested_plugin_is_charged_to_that_plugin() {
    let mut host = host_limiting(|it| it.call_time = DEADLINE * 3 / 2);
    host.set_limits_of(ACCOMPLICE, limits(|it| it.call_time = DEADLINE));
    let profile = at(Point::EvictorFilter, misdeed("loop"))
        .at(ACCOMPLICE, [Point::Deschedule])
        .args(ACCOMPLICE, misdeed("evict-all"));
    assert_blamed(&run(&host, profile, 0).failures, Timeout, "call-time");
}

#[test]
fn a_slow_filter_never_gets_a_trusted_plugin_blamed() {
    let mut host = host_limiting(|it| it.call_time = DEADLINE * 3);
    host.set_limits_of("bystander", limits(|it| it.call_time = DEADLINE / 2));
    let report = run(&host, at(Point::EvictorFilter, misdeed("loop")), 0);
    assert_blamed(&report.failures, Timeout, "call-time");
}

#[test]
fn a_plugin_cannot_hang_the_host_through_others() {
    let mut host = host_limiting(|it| it.call_time = DEADLINE / 2);
    host.set_limits_of(ACCOMPLICE, limits(|it| it.total_time = Duration::MAX));
    let profile = at(Point::Deschedule, misdeed("ask-filters"))
        .at(ACCOMPLICE, [Point::EvictorFilter])
        .args(ACCOMPLICE, amount("loop", 10_000_000))
        .without_default_evictor();
    assert_blamed(&run(&host, profile, 0).failures, Timeout, "kept other plugins busy");
}

#[test]
fn a_scheduler_plugin_that_loops_fails_its_pods_and_the_run_ends() {
    let host = host_limiting(|it| (it.call_time, it.total_time) = (DEADLINE, DEADLINE * 60));
    let report = schedule(&host, &[Point::Filter], misdeed("loop"));
    assert_blamed(&report.failures, Timeout, "call-time");
    assert_eq!(report.placements.len(), 2);
    report
        .placements
        .iter()
        .for_each(|it| assert_says(&it.message, "Misbehaving failed at Filter"));
}

#[test]
fn sleeping_moves_a_virtual_clock() {
    let report = deschedule(&host(), amount("sleep", 365 * 86_400));
    assert_eq!((log(&report), report.failures.len()), (vec!["slept 365 days"], 0));
}
