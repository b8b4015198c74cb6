//! Writes without their grant, out of their place, and without end.

use kubetrial::sandbox::FailureKind::{Denied, Flood, Memory};
use kubetrial::sandbox::Grant;
use kubetrial::scheduler::{Config, Report, Scheduler};
use kubetrial::{Host, Point};
use serde_json::{Value, json};
use support::assert_says;

use crate::{
    GUEST, amount, assert_blamed, deschedule, host, host_limiting, objects, usage, with_text,
};

fn allowing(mut host: Host, grants: &[&str]) -> Host {
    grants.iter().for_each(|grant| _ = host.allow(grant.parse().unwrap()));
    host
}

fn run(host: &Host, point: Point, args: Value) -> Report {
    let named = |version, kind| json!({"apiVersion": version, "kind": kind, "metadata": {"name": "settings", "namespace": "default"}});
    let cluster = objects()
        .with_all([named("example.com/v1", "Widget"), named("policy/v1", "PodDisruptionBudget")]);
    let config = Config::default().at(GUEST, [point]).args(GUEST, args);
    Scheduler::new(host, &config).run(&cluster.build().unwrap()).unwrap()
}

/// Why the one write was refused, or None if it was made.
fn refusal(grant: &str, point: Point, args: Value) -> Option<String> {
    let report = run(&allowing(host(), &[grant]), point, args);
    let usage = usage(&report.plugins);
    assert!(report.failures.is_empty() && usage.writes.len() + usage.logs.len() == 1, "{report}");
    usage.logs.first().map(|line| line.message.clone())
}

fn annotation(key: &str, bytes: usize) -> Value {
    json!({"misdeed": "annotate", "text": key, "amount": bytes})
}

#[test]
fn a_write_needs_its_own_grant_which_is_never_implied() {
    let host = allowing(host(), &["read:*", "write:Other"]);
    for (args, grant) in [
        (annotation("key", 1), "write:Pod"),
        (amount("events", 1), "write:Event"),
        (with_text("set-status", "Widget"), "write:Widget"),
    ] {
        let report = run(&host, Point::Reserve, args);
        assert_blamed(&report.failures, Denied, &format!("give it with --allow {grant}"));
        assert_eq!(usage(&report.plugins).writes, []);
    }
    let report = run(&host, Point::Reserve, with_text("may-write", "Pod"));
    assert_eq!((&*usage(&report.plugins).logs[0].message, report.failures.len()), ("false", 0));
    assert!("write:*".parse::<Grant>().is_err());
}

#[test]
fn only_the_pod_being_placed_is_annotated_and_within_the_api_servers_bounds() {
    let most = (256 << 10) - "key".len();
    assert_eq!(refusal("write:Pod", Point::Reserve, annotation("key", most)), None);
    for (point, args, why) in [
        (Point::Reserve, annotation("key", most + 1), "at most 262144 bytes"),
        (Point::Reserve, annotation("no key", 1), "is not a key"),
        (Point::Filter, annotation("key", 1), "only from Reserve to Bind"),
    ] {
        assert_says(refusal("write:Pod", point, args).unwrap(), why);
    }
}

#[test]
fn only_a_custom_resources_status_can_be_set() {
    let set = |kind: &str, status: &str| {
        let args = json!({"misdeed": "set-status", "text": kind, "status": status});
        refusal(&format!("write:{kind}"), Point::Reserve, args)
    };
    assert_eq!(set("Widget", "{}"), None);
    assert_says(
        set("PodDisruptionBudget", r#"{"disruptionsAllowed": 9}"#).unwrap(),
        "only a custom",
    );
    assert_says(set("Widget", "[").unwrap(), "not a JSON object");
    assert_says(set("Widget", &" ".repeat(300_000)).unwrap(), "at most 262144 bytes");
    assert_says(set("Gadget", "{}").unwrap(), "no such object");
}

#[test]
fn a_descheduler_plugin_cannot_write() {
    let report = deschedule(&allowing(host(), &["write:Event"]), amount("events", 1));
    assert_says(crate::log(&report)[0], "only a scheduler's extension point may write");
}

#[test]
fn floods_of_writes_are_stopped() {
    let host =
        allowing(host_limiting(|it| it.memory_bytes = 8 << 20), &["write:Event", "write:Pod"]);
    assert_eq!(run(&host, Point::Reserve, amount("events", 1000)).failures, []);
    let report = run(&host, Point::Reserve, amount("events", 1001));
    assert_blamed(&report.failures, Flood, "more than 1000 times in one call");
    assert_eq!(run(&host, Point::Reserve, amount("annotate-often", 41)).failures, []);
    let report = run(&host, Point::Reserve, amount("annotate-often", 42));
    assert_blamed(&report.failures, Memory, "more than 8388608 bytes in all");
}

#[test]
fn what_is_written_cannot_steer_a_terminal() {
    let args = json!({"misdeed": "events", "amount": 1, "text": "\u{1b}[2J\nforged"});
    let text = run(&allowing(host(), &["write:Event"]), Point::Reserve, args).to_string();
    assert!(
        text.contains("forged") && !text.contains('\u{1b}') && !text.contains("\nforged"),
        "{text}"
    );
}
