//! Huge lists, and floods of logs, output, evictions and handles.

use kubetrial::sandbox::FailureKind::{Flood, Trap};
use serde_json::json;

use crate::assembled::{Assembled, PLAIN, load, stopped};
use crate::{amount, assert_blamed, deschedule, host, host_limiting, limits, log, misdeed, usage};

#[test]
fn one_call_may_hand_over_only_so_much() {
    let host = host_limiting(|it| it.transfer_bytes = 5000);
    assert_eq!(deschedule(&host, amount("transfer", 5000)).failures, []);
    let report = deschedule(&host, amount("transfer", 5001));
    assert_blamed(&report.failures, Flood, "more than 5000 bytes at once (the limit transfer)");
}

#[test]
fn an_answer_may_hand_over_only_so_much() {
    let component = Assembled { description: &"x".repeat(5000), ..PLAIN }.bytes();
    load(&component, limits(|it| it.transfer_bytes = 6000)).unwrap();
    assert_eq!(stopped(&component, limits(|it| it.transfer_bytes = 5000)).kind, Flood);
}

#[test]
fn a_list_of_ids_must_be_in_proportion_to_the_cluster() {
    let longest = 2 * 4 + 4096;
    assert_eq!(deschedule(&host(), amount("long-list", longest)).failures, []);
    let report = deschedule(&host(), amount("long-list", longest + 1));
    assert_blamed(&report.failures, Flood, "a list of 4105 pods, in a cluster of 4");
}

#[test]
fn logs_and_output_past_the_budget_are_counted_and_dropped() {
    let host = host_limiting(|it| it.log_bytes = 100);
    for way in ["log", "print"] {
        // Each line has ten bytes.
        for (lines, dropped) in [(10, 0), (11, 10), (10_000, 99_900)] {
            let report = deschedule(&host, amount(way, lines));
            assert_eq!(log(&report), ["123456789"; 10]);
            assert_eq!(
                (usage(&report.plugins).dropped_log_bytes, report.failures.len()),
                (dropped, 0)
            );
        }
    }
}

#[test]
fn a_full_log_does_not_hide_a_panic() {
    let args = json!({"misdeed": "print-and-panic", "amount": 1000, "text": "last words"});
    let report = deschedule(&host_limiting(|it| it.log_bytes = 100), args);
    assert_blamed(&report.failures, Trap, "last words");
    assert!(report.failures[0].message.starts_with("panicked at "), "{report}");
}

#[test]
fn requests_for_evictions_are_limited_and_a_refusal_is_reported_once() {
    let host = host_limiting(|it| it.eviction_requests = 50);
    assert_eq!(deschedule(&host, amount("evict-again", 50)).failures, []);
    for args in [amount("evict-again", 51), misdeed("evict-again")] {
        let report = deschedule(&host, args);
        assert_blamed(
            &report.failures,
            Flood,
            "more than 50 evictions (the limit eviction-requests)",
        );
        assert_eq!(report.refused.len(), 1);
    }
}

#[test]
fn handles_are_limited() {
    let holding = |handles: usize| {
        let takes = "(drop (call $new (i32.const 0)))".repeat(handles);
        let items = format!(
            r#"(type $thing (resource (rep i32)))
            (core func $new (canon resource.new $thing))
            (core module $taker
              (import "" "new" (func $new (param i32) (result i32)))
              (func $take {takes})
              (start $take))
            (core instance (instantiate $taker (with "" (instance (export "new" (func $new))))))"#
        );
        Assembled { items: &items, ..PLAIN }.bytes()
    };
    let limits = limits(|it| it.handles = 20);
    load(&holding(20), limits).unwrap();
    let failure = stopped(&holding(21), limits);
    assert_eq!(
        (failure.kind, &*failure.message),
        (Flood, "held more than 20 handles (the limit handles)")
    );
}
