//! Each promise of docs/sandbox.md, tried by a guest that sets out to break it.

mod answers;
mod assembled;
mod cache;
mod claims;
mod commands;
mod floods;
mod loading;
mod memory;
mod reach;
mod scheduling;
mod text;
mod time;
mod writes;

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use kubetrial::descheduler::{Descheduler, Profile, Report};
use kubetrial::sandbox::{Failure, FailureKind, Limits, PluginUsage};
use kubetrial::scheduler::{self, Config, Scheduler};
use kubetrial::testing::{ClusterBuilder, FakePlugin, Reactor, cluster, node, pod};
use kubetrial::{Host, Point};
use serde_json::{Value, json};
use support::{Run, Scratch, assert_says};

const GUEST: &str = "Misbehaving";
/// The same guest under another name.
const ACCOMPLICE: &str = "Accomplice";
/// Long enough that a busy machine does not reach it by accident.
const DEADLINE: Duration = Duration::from_secs(1);

fn guest_file() -> String {
    support::guest("misbehaving-guest")
}

/// A host with the guest, and a `bystander` that evicts the pod `last`.
fn host() -> Host {
    static HOST: LazyLock<Host> = LazyLock::new(|| {
        let mut host = Host::new().unwrap();
        host.load(guest_file()).unwrap();
        host
    });
    let bystander =
        FakePlugin::balance("bystander").on_any(Reactor::evict_matching("last").unwrap());
    HOST.clone().register(&bystander).unwrap().clone()
}

fn limits(change: impl FnOnce(&mut Limits)) -> Limits {
    let mut limits = Limits::default();
    change(&mut limits);
    limits
}

fn host_limiting(change: impl FnOnce(&mut Limits)) -> Host {
    host().set_limits_of(GUEST, limits(change)).clone()
}

/// Two nodes and four pods, of which DefaultEvictor keeps the first and one is pending.
fn objects() -> ClusterBuilder {
    cluster()
        .with_all([node("a"), node("b")])
        .with_all([pod("bare").on("a").bare(), pod("last").on("b").label("last", "yes")])
        .with_all([pod("owned").on("a"), pod("pending")])
        .with(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings", "namespace": "default"}}))
}

fn misdeed(name: &str) -> Value {
    json!({"misdeed": name})
}

fn amount(name: &str, amount: impl TryInto<i64>) -> Value {
    json!({"misdeed": name, "amount": amount.try_into().ok()})
}

fn with_text(name: &str, text: &str) -> Value {
    json!({"misdeed": name, "text": text})
}

fn run(host: &Host, profile: Profile, seed: u64) -> Report {
    let policy = profile.plugin("bystander").into();
    let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1000);
    Descheduler::new(host, &policy).now(now).seed(seed).run(&objects().build().unwrap()).unwrap()
}

fn at(point: Point, args: Value) -> Profile {
    Profile::new("main").at(GUEST, [point]).args(GUEST, args)
}

/// Runs the guest at Deschedule, and checks that the run went on to its end.
#[track_caller]
fn deschedule(host: &Host, args: Value) -> Report {
    let report = run(host, at(Point::Deschedule, args), 0);
    assert!(report.evicted().contains(&"default/last"), "{report}");
    report
}

fn schedule(host: &Host, points: &[Point], args: Value) -> scheduler::Report {
    let mut config = Config::empty().at(GUEST, points.iter().copied()).bind("DefaultBinder");
    if !points.contains(&Point::QueueSort) {
        config = config.queue_sort("PrioritySort");
    }
    let cluster = objects().with(pod("pending-too")).build().unwrap();
    Scheduler::new(host, &config.args(GUEST, args)).run(&cluster).unwrap()
}

/// Runs `kubetrial deschedule` with the guest at Deschedule.
fn command(args: Value, flags: &[&str]) -> Run {
    let scratch = Scratch::default();
    let policy = json!({
        "apiVersion": "descheduler/v1alpha2",
        "kind": "DeschedulerPolicy",
        "profiles": [{
            "name": "main",
            "pluginConfig": [{"name": GUEST, "args": args}],
            "plugins": {"deschedule": {"enabled": [GUEST]}},
        }],
    });
    let dump = json!({"kind": "List", "items": [node("a"), node("b"), pod("owned").on("a")]});
    let (dump, policy) = (
        scratch.write("dump.json", dump.to_string()),
        scratch.write("policy.json", policy.to_string()),
    );
    let common = ["deschedule", "--cluster", &dump, "--policy", &policy, "--plugin", &guest_file()];
    support::kubetrial(common.iter().chain(flags))
}

/// Asserts that the guest alone failed, in this way.
#[track_caller]
fn assert_blamed(failures: &[Failure], kind: FailureKind, phrase: &str) {
    let blamed = Vec::from_iter(failures.iter().map(|it| (it.plugin.as_str(), it.kind)));
    assert_eq!(blamed, [(GUEST, kind)], "{failures:#?}");
    assert_says(&failures[0].message, phrase);
}

fn usage(plugins: &[PluginUsage]) -> &PluginUsage {
    plugins.iter().find(|usage| usage.plugin == GUEST).expect("the guest ran")
}

fn log(report: &Report) -> Vec<&str> {
    usage(&report.plugins).logs.iter().map(|line| line.message.as_str()).collect()
}
