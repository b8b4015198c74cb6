//! The example plugins of released versions keep working. See tests/fixtures/README.md.

use kubetrial::descheduler::{Descheduler, Policy, Profile};
use kubetrial::scheduler::{Config, Scheduler};
use kubetrial::trial::{Nodes, Scenario, Trial};
use kubetrial::{Cluster, Host, Result};
use serde_json::json;

const CLUSTER: &str = "
- {kind: Node, metadata: {name: small}, status: {allocatable: {cpu: 1, pods: 110}}}
- {kind: Node, metadata: {name: large}, status: {allocatable: {cpu: 4, pods: 110}}}
- {kind: Pod, metadata: {name: pending}, spec: {containers: [{resources: {requests: {cpu: 600m}}}]}}
- kind: Pod
  metadata: {name: crashing, ownerReferences: &owners [{kind: ReplicaSet, name: web}]}
  spec: {nodeName: small}
  status: {containerStatuses: [{restartCount: 4}]}
- kind: Pod
  metadata: {name: steady, ownerReferences: *owners}
  spec: {nodeName: small}
";

fn host_with(fixture: &str) -> Result<Host> {
    let mut host = Host::new()?;
    host.load(support::repository("tests/fixtures").join(fixture))?;
    Ok(host)
}

#[test]
fn a_descheduler_plugin_of_the_first_release_evicts() -> Result<()> {
    let host = host_with("restarts-0.1.0.wasm")?;
    let profile =
        Profile::new("main").plugin("Restarts").args("Restarts", json!({"maxRestarts": 3}));
    let policy = Policy::default().profile(profile);
    let report = Descheduler::new(&host, &policy).run(&Cluster::from_yaml(CLUSTER)?)?;
    assert_eq!(report.evicted(), ["default/crashing"], "{report}");
    assert_eq!(report.evictions[0].reason, "restarted 4 times");
    Ok(())
}

#[test]
fn a_scheduler_plugin_of_the_first_release_filters_and_scores() -> Result<()> {
    let (host, cluster) = (host_with("cool-nodes-0.1.0.wasm")?, Cluster::from_yaml(CLUSTER)?);
    let place = |max_percent: u8| {
        let config = Config::default().multi_point("CoolNodes", 1);
        let config = config.args("CoolNodes", json!({"maxPercent": max_percent}));
        Scheduler::new(&host, &config).explain().run(&cluster).map(|mut it| it.placements.remove(0))
    };
    let explanation = place(80)?.explanation.unwrap();
    let scores = ["small", "large"].map(|node| explanation.score(node, "CoolNodes"));
    assert_eq!(scores, [Some(40), Some(85)]);
    support::assert_says(place(10)?.message, "2 node(s) would run too hot");
    Ok(())
}

#[test]
fn a_plugin_of_the_first_release_follows_nodes_that_come_and_go() -> Result<()> {
    let (host, cluster) = (host_with("cool-nodes-0.1.0.wasm")?, Cluster::from_yaml(CLUSTER)?);
    // It has read the nodes by then, for the pod that is pending.
    let scenario = Scenario::new().add("large", 1).remove(&Nodes::named(["small", "large"]));
    let report = Trial::new(&host).plugin("CoolNodes").scenario(&scenario).run(&cluster)?;
    assert!(report.failures.is_empty(), "{report}");
    let pods: Vec<_> = report.nodes.iter().map(|it| (&*it.name, it.after.pod_count)).collect();
    assert_eq!(pods, [("large", 0), ("large-1", 2), ("small", 0)]);
    Ok(())
}
