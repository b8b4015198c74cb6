//! Files, the network, the environment, the clock, randomness and grants.

use std::fs;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::path::Path;

use kubetrial::sandbox::FailureKind::Denied;
use kubetrial::{Host, Point};
use serde_json::{Value, json};
use support::Scratch;

use crate::assembled::PLAIN;
use crate::{
    assert_blamed, at, deschedule, guest_file, host, log, misdeed, run, schedule, usage, with_text,
};

#[test]
fn a_file_cannot_be_read_or_written() {
    let scratch = Scratch::default();
    let (present, absent) = (scratch.write("present", "private"), scratch.path("absent"));
    for (way, path) in [("read-file", &present), ("write-file", &present), ("write-file", &absent)]
    {
        let report = deschedule(&host(), with_text(way, path));
        assert_blamed(&report.failures, Denied, "tried to open a file");
        assert_eq!(log(&report), ["None"]);
    }
    assert_eq!(fs::read_to_string(present).unwrap(), "private");
    assert!(!Path::new(&absent).exists());
}

#[test]
fn a_socket_cannot_be_opened() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let report = deschedule(&host(), with_text("connect", &address));
    assert_blamed(&report.failures, Denied, "tried to use the network");
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock, "nothing arrived");
}

#[test]
fn there_is_no_environment_and_the_clock_is_the_runs() {
    assert!(std::env::vars().count() > 0);
    let report = deschedule(&host(), misdeed("look-around"));
    assert_eq!(log(&report)[..2], ["0 variables, 0 arguments", "1000s"]);
}

fn without_timings(value: Value) -> Value {
    match value {
        Value::Object(members) => (members.into_iter())
            .filter(|(key, _)| key != "timings")
            .map(|(key, value)| (key, without_timings(value)))
            .collect(),
        Value::Array(items) => items.into_iter().map(without_timings).collect(),
        other => other,
    }
}

#[test]
fn the_same_seed_gives_the_same_report() {
    for way in ["look-around", "evict-at-random"] {
        let report =
            |seed| without_timings(json!(run(&host(), at(Point::Deschedule, misdeed(way)), seed)));
        assert!((1..6).all(|seed| report(seed) == report(seed)));
        assert!((2..6).any(|seed| report(seed) != report(1)));
    }
}

#[test]
fn only_a_strategy_may_evict() {
    let phrase = "tried to evict a pod, which only Deschedule and Balance may do";
    let report = run(&host(), at(Point::EvictorFilter, misdeed("evict-all")), 0);
    assert_blamed(&report.failures, Denied, phrase);
    assert!(report.evictions.iter().all(|eviction| eviction.plugin == "bystander"));
    assert_blamed(
        &schedule(&host(), &[Point::Filter], misdeed("evict-all")).failures,
        Denied,
        phrase,
    );
    let early = json!({"misdeed": "evict-all", "early": true});
    assert_eq!(run(&host(), at(Point::EvictorFilter, early), 0).evicted(), ["default/last"]);
}

#[test]
fn a_kind_needs_a_grant_and_the_refusal_names_the_flag() -> kubetrial::Result<()> {
    // The answer is the same whether or not the dump has the kind.
    for kind in ["ConfigMap", "Secret", "Pod"] {
        let report = deschedule(&host(), with_text("read-kind", kind));
        assert_blamed(&report.failures, Denied, &format!("give it with --allow read:{kind}"));
        assert_eq!(log(&report), ["denied"]);
    }
    for grant in ["read:ConfigMap", "read:*"] {
        let report = deschedule(host().allow(grant.parse()?), with_text("read-kind", "ConfigMap"));
        assert_eq!((log(&report), report.failures.len()), (vec!["read 1"], 0));
    }
    let report = deschedule(host().allow("read:Secret".parse()?), with_text("read-kind", "Secret"));
    assert_eq!(log(&report), ["not-in-dump"]);
    Ok(())
}

#[test]
fn wanted_reads_are_given_and_listed_unless_grants_must_be_explicit() {
    let report = deschedule(&host(), with_text("read-kind", "Node"));
    assert_eq!(log(&report), ["read 2"]);
    assert_eq!(json!(usage(&report.plugins).grants), json!(["read:Node"]));

    let report = deschedule(host().require_explicit_grants(), with_text("read-kind", "Node"));
    assert_blamed(&report.failures, Denied, "--allow read:Node");
    assert_blamed(
        &deschedule(&host(), misdeed("prometheus")).failures,
        Denied,
        "--allow prometheus",
    );
}

#[test]
fn a_grant_to_one_component_is_not_anothers() -> kubetrial::Result<()> {
    let (guest, mut host) = (Host::new()?.load(guest_file())?, host());
    let other = host.load_bytes("other.wasm", &PLAIN.bytes())?;
    let read = |host: &Host| log(&deschedule(host, with_text("read-kind", "ConfigMap"))).concat();
    assert_eq!(read(host.allow_component(&other, "read:*".parse()?)), "denied");
    assert_eq!(read(host.allow_component(&guest, "read:*".parse()?)), "read 1");
    Ok(())
}
