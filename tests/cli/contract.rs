//! The host keeps its side of the whole WIT, for the plugin Contract as it is built today and as
//! it was released.

use std::collections::BTreeSet;
use std::fs;
use std::time::{Duration, SystemTime};

use kubetrial::descheduler::{Aim, Descheduler, Policy};
use kubetrial::sandbox::{FailureKind, PluginUsage};
use kubetrial::scheduler::{Config, Scheduler};
use kubetrial::{Cluster, Host, Result};
use support::{guest, repository};

const POLICY: &str = "
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
metricsProviders: [{source: KubernetesMetrics}]
profiles:
  - name: main
    pluginConfig:
      - name: Contract
      - {name: DefaultEvictor, args: {evictLocalStoragePods: true}}
    plugins:
      deschedule: {enabled: [Contract]}
      balance: {enabled: [Contract]}
      filter: {enabled: [Contract]}
      preevictionfilter: {enabled: [Contract]}
";

/// Runs a check with each build of the plugin.
fn with_each_build(check: fn(&Host, &Cluster) -> Result<()>) -> Result<()> {
    let cluster = Cluster::from_path(repository("tests/fixtures/contract.yaml"))?;
    let [first, second] = ["0.1.0", "0.1.1"]
        .map(|it| fs::read(repository(&format!("tests/fixtures/contract-{it}.wasm"))).unwrap());
    for component in [fs::read(guest("contract")).unwrap(), relabelled(&first), first, second] {
        let mut host = Host::new()?;
        host.load_bytes("contract.wasm", &component)?;
        check(&host, &cluster)?;
    }
    Ok(())
}

/// The same plugin under another minor version of the WIT than the host's, as after an upgrade.
fn relabelled(component: &[u8]) -> Vec<u8> {
    let mut relabelled = component.to_vec();
    for at in (0..component.len()).filter(|at| component[*at..].starts_with(b"@1.0.0")) {
        relabelled[at..][..6].copy_from_slice(b"@1.9.0");
    }
    assert!(relabelled != component, "the version was not found");
    relabelled
}

#[track_caller]
fn assert_called(plugins: &[PluginUsage], exports: &str) {
    let logs = plugins.iter().filter(|usage| usage.plugin == "Contract").flat_map(|it| &it.logs);
    let called: BTreeSet<_> = logs.map(|line| line.message.as_str()).collect();
    assert_eq!(called, exports.split_whitespace().collect());
}

#[test]
fn in_the_descheduler() -> Result<()> {
    with_each_build(|host, cluster| {
        let one_oclock = SystemTime::UNIX_EPOCH + Duration::from_secs(1_767_229_200);
        let policy = Policy::from_yaml(POLICY)?;
        let run = Descheduler::new(host, &policy).now(one_oclock).explain("shop/web-0");
        let report = run.run(cluster)?;

        let failures: Vec<_> = report.failures.iter().map(|failure| failure.kind).collect();
        assert_eq!(failures, [FailureKind::Denied], "{report}");
        assert_called(&report.plugins, "deschedule balance evictor-filter pre-eviction-filter");
        assert_eq!(report.evicted(), ["shop/web-1"]);
        assert_eq!(
            (&*report.evictions[0].reason, report.evictions[0].aim),
            ("a reason", Aim::Restart)
        );
        assert_eq!(report.notes[0].message, "a note");
        assert!(report.explanation.unwrap().remarks.iter().any(|it| it.message == "a remark"));
        Ok(())
    })
}

#[test]
fn in_the_scheduler() -> Result<()> {
    with_each_build(|host, cluster| {
        let report =
            Scheduler::new(host, &Config::empty().multi_point("Contract", 1)).run(cluster)?;

        assert!(report.failures.is_empty(), "{report}");
        let exports = "pre-enqueue sort pre-filter add-pods remove-pods filter post-filter \
                       pre-score score reserve unreserve permit pre-bind bind post-bind";
        assert_called(&report.plugins, exports);
        let nodes: Vec<_> = report.placements.iter().map(|it| it.node.as_deref()).collect();
        assert_eq!(nodes, [Some("a"), None, Some("a"), Some("c"), None], "{report}");
        assert_eq!(report.placements[3].preemption.as_ref().unwrap().victims, ["shop/low"]);
        assert_eq!(report.placements[0].not_modelled, ["a gap"]);
        Ok(())
    })
}

/// The linker drops an import that is never called.
#[test]
fn the_plugin_calls_every_function_that_the_host_offers() {
    let component = String::from_utf8_lossy(&fs::read(guest("contract")).unwrap()).into_owned();
    let files = fs::read_dir(repository("wit")).unwrap();
    let wit: String = files.map(|it| fs::read_to_string(it.unwrap().path()).unwrap()).collect();
    let mut functions = 0;
    for interface in wit.split("\ninterface ").skip(1) {
        let (name, body) = interface.split_once(" {").unwrap();
        if !wit.contains(&format!("import {name};")) {
            continue;
        }
        for (function, _) in body.lines().filter_map(|line| line.trim().split_once(": func")) {
            // A core import is its module's name, and then its own after a byte of length.
            let own = format!("{}{function}", char::from(function.len() as u8));
            let module = format!("kubetrial:plugin/{name}@");
            let mut after_module = component.split(&module).skip(1);
            let is_own = |rest: &str| rest.trim_start_matches(is_version).starts_with(&own);
            assert!(after_module.any(is_own), "Contract never calls {name}.{function}");
            functions += 1;
        }
    }
    assert!(functions > 60, "only {functions} functions were found in the WIT");
}

fn is_version(character: char) -> bool {
    character.is_ascii_digit() || character == '.'
}
