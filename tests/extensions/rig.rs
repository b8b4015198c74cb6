//! What these tests share.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use kubetrial::Host;
use kubetrial::sandbox::PluginUsage;
use kubetrial::scheduler::{self, Config, Scheduler};
use kubetrial::testing::{ClusterBuilder, NodeBuilder, PodBuilder, node, pod};
use kubetrial::trial::{self, EventKind, Scenario, Severity, Trial};
use serde_json::{Value, json};

/// With the plugins of the guest `contract`.
pub fn host() -> Host {
    static HOST: LazyLock<Host> = LazyLock::new(|| {
        let mut host = Host::new().unwrap();
        host.load(support::guest("contract")).unwrap();
        host
    });
    HOST.clone()
}

pub fn host_allowing(grants: &[&str]) -> Host {
    let mut host = host();
    grants.iter().for_each(|grant| _ = host.allow(grant.parse().unwrap()));
    host
}

/// 2026-01-01T00:00:00Z.
pub fn new_year() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_767_225_600)
}

pub fn machine(name: &str, cpus: u32) -> NodeBuilder {
    node(name).allocatable("cpu", &cpus.to_string())
}

pub fn task(key: &str, cpus: u32) -> PodBuilder {
    pod(key).requests("cpu", &cpus.to_string())
}

/// A Deployment whose pods have these `metadata` and ask for so many cpus.
pub fn deployment(key: &str, replicas: usize, cpus: u32, mut metadata: Value) -> Value {
    let (namespace, name) = key.split_once('/').unwrap_or(("default", key));
    metadata["labels"]["app"] = json!(name);
    let container =
        json!({"name": "main", "image": "main:1", "resources": {"requests": {"cpu": cpus}}});
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": metadata, "spec": {"containers": [container]}},
        },
    })
}

/// The default profile with these plugins at all of their points.
pub fn with(plugins: &[&str]) -> Config {
    plugins.iter().fold(Config::default(), |config, plugin| config.multi_point(*plugin, 1))
}

/// A configuration from its one profile.
pub fn profile(yaml: &str) -> Config {
    let head = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration";
    Config::from_yaml(&format!("{head}\nprofiles:\n-{}", yaml.replace('\n', "\n  "))).unwrap()
}

#[track_caller]
pub fn schedule_on(host: &Host, config: &Config, cluster: &ClusterBuilder) -> scheduler::Report {
    let scheduler = Scheduler::new(host, config).now(new_year()).explain();
    let report = scheduler.run(&cluster.clone().build().unwrap()).unwrap();
    assert!(report.failures.is_empty(), "{report}");
    report
}

#[track_caller]
pub fn schedule(config: &Config, cluster: &ClusterBuilder) -> scheduler::Report {
    schedule_on(&host(), config, cluster)
}

#[track_caller]
pub fn play(
    host: &Host,
    config: &Config,
    cluster: &ClusterBuilder,
    scenario: &Scenario,
) -> trial::Report {
    let trial = Trial::new(host).config(config).scenario(scenario).now(new_year());
    let report = trial.run(&cluster.clone().build().unwrap()).unwrap();
    assert!(report.failures.is_empty(), "{report}");
    report
}

/// A trial with one plugin as its subject.
#[track_caller]
pub fn try_plugin(plugin: &str, cluster: &ClusterBuilder) -> trial::Report {
    let (host, cluster) = (host(), cluster.clone().build().unwrap());
    let report = Trial::new(&host).plugin(plugin).now(new_year()).seeds(3).run(&cluster).unwrap();
    assert!(report.failures.is_empty(), "{report}");
    report
}

/// The names of the pods that got a node, sorted.
pub fn placed(report: &scheduler::Report) -> Vec<&str> {
    let placed = report.placements.iter().filter(|it| it.node.is_some());
    let mut names: Vec<_> = placed.map(|it| it.pod.split_once('/').unwrap().1).collect();
    names.sort_unstable();
    names
}

pub fn victims<'a>(report: &'a scheduler::Report, pod: &str) -> &'a [String] {
    report.placement(pod).unwrap().preemption.as_ref().map_or(&[], |it| &it.victims)
}

pub fn score(report: &scheduler::Report, pod: &str, node: &str, plugin: &str) -> Option<i64> {
    report.placement(pod)?.explanation.as_ref()?.score(node, plugin)
}

/// The findings that have a say in the verdict, such as `fail left-pending`.
pub fn charges(report: &trial::Report) -> Vec<String> {
    let grave = report.findings.iter().filter(|finding| finding.severity > Severity::Note);
    grave.map(|finding| format!("{} {}", finding.severity, finding.kind)).collect()
}

/// When each pod whose `namespace/name` starts like this had such an event, in seconds.
pub fn times(report: &trial::Report, kind: EventKind, prefix: &str) -> Vec<u64> {
    let events = report.events.iter().filter(|it| it.kind == kind);
    let events = events.filter(|it| it.pod.as_ref().is_some_and(|pod| pod.starts_with(prefix)));
    events.map(|it| it.seconds).collect()
}

#[track_caller]
pub fn usage<'a>(plugins: &'a [PluginUsage], plugin: &str) -> &'a PluginUsage {
    plugins.iter().find(|usage| usage.plugin == plugin).expect("the plugin ran")
}

pub fn log<'a>(plugins: &'a [PluginUsage], plugin: &str) -> Vec<&'a str> {
    usage(plugins, plugin).logs.iter().map(|line| line.message.as_str()).collect()
}
