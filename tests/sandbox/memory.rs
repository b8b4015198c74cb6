//! Memory and the stack.

use std::thread;

use kubetrial::Point;
use kubetrial::sandbox::FailureKind::{Memory, Stack, Trap};
use kubetrial::sandbox::Limits;
use support::assert_says;

use crate::assembled::{OWN_MEMORY, load, stopped, with_module};
use crate::{
    ACCOMPLICE, amount, assert_blamed, at, deschedule, host, host_limiting, limits, misdeed, run,
    schedule, usage,
};

const PAGE: usize = 1 << 16;

#[test]
fn endless_allocation_is_stopped_at_the_limit() {
    let limit = 16 << 20;
    let report = deschedule(&host_limiting(|it| it.memory_bytes = limit), misdeed("hoard"));
    assert_blamed(&report.failures, Memory, "may have 16777216 (the limit memory)");
    assert!((limit - (2 << 20)..=limit).contains(&usage(&report.plugins).memory_bytes));
}

#[test]
fn memory_may_reach_the_limit_exactly() {
    let hoard =
        |limit| deschedule(&host_limiting(|it| it.memory_bytes = limit), amount("hoard", 4));
    let needed = usage(&hoard(usize::MAX).plugins).memory_bytes;
    assert!(needed > 4 << 20);
    assert_eq!(hoard(needed).failures, []);
    assert_blamed(&hoard(needed - 1).failures, Memory, "the limit memory");
}

#[test]
fn memories_and_tables_are_summed() {
    let component = with_module("(memory 10) (memory 10) (memory 10) (table 1000 funcref)");
    let needed = OWN_MEMORY + 30 * PAGE + 1000 * size_of::<usize>();
    load(&component, limits(|it| it.memory_bytes = needed)).unwrap();
    assert_eq!(stopped(&component, limits(|it| it.memory_bytes = needed - 1)).kind, Memory);
}

#[test]
fn a_table_or_a_64_bit_memory_cannot_grow_past_the_limit() {
    let growths = [
        "(table 0 funcref) (func $grow (drop (table.grow (ref.null func) (i32.const 0x10000000))))",
        "(memory i64 0) (func $grow (drop (memory.grow (i64.const 0x100000))))",
    ];
    for growth in growths {
        let component = with_module(&format!("{growth} (start $grow)"));
        assert_eq!(stopped(&component, Limits::default()).kind, Memory);
    }
}

#[test]
fn empty_memories_cannot_use_up_the_address_space() {
    load(&with_module(&"(memory 0)".repeat(15)), Limits::default()).unwrap();
    let failure = stopped(&with_module(&"(memory 0)".repeat(16)), Limits::default());
    assert_says(failure, "memory count too high");
}

#[test]
fn scheduling_state_counts_as_memory() {
    let limit = 8 << 20;
    let host = host_limiting(|it| it.memory_bytes = limit);
    assert_eq!(schedule(&host, &[Point::Filter], amount("hoard-state", 64)).failures, []);
    let report = schedule(&host, &[Point::Filter], misdeed("hoard-state"));
    assert_blamed(&report.failures, Memory, "the limit memory");
    assert!((limit / 2..=limit).contains(&usage(&report.plugins).memory_bytes));
}

#[test]
fn deep_recursion_is_stopped() {
    let report = deschedule(&host(), misdeed("recurse"));
    assert_blamed(&report.failures, Stack, "overflowed its stack");
    assert_says(&report.failures[0].backtrace[0], "recurse");
    assert_blamed(
        &deschedule(&host(), misdeed("recurse-with-buffers")).failures,
        Trap,
        "overflow their own stack",
    );
}

#[test]
fn two_full_stacks_nest_even_when_the_callers_stack_is_small() {
    let host = host();
    let fits = |depth: u32| deschedule(&host, amount("recurse", depth)).failures.is_empty();
    let (mut deepest, mut too_deep) = (1, 1 << 20);
    while too_deep - deepest > 1 {
        let middle = u32::midpoint(deepest, too_deep);
        *(if fits(middle) { &mut deepest } else { &mut too_deep }) = middle;
    }
    assert!((5_000..1 << 19).contains(&deepest), "{deepest}");

    // From the very bottom of its stack, the accomplice asks a filter that overflows its own.
    let profile = at(Point::EvictorFilter, misdeed("recurse"))
        .at(ACCOMPLICE, [Point::Deschedule])
        .args(ACCOMPLICE, amount("recurse", deepest))
        .without_default_evictor();
    let caller = thread::Builder::new().stack_size(256 << 10).spawn(move || run(&host, profile, 0));
    assert_blamed(&caller.unwrap().join().unwrap().failures, Stack, "overflowed its stack");
}
