use kubetrial::scheduler::{Config, Report, Scheduler};
use kubetrial::{Cluster, Host, Result};
use serde_json::{Value, json};

const PLUGIN: &str = "NewPlugin";

/// Schedules the sample cluster's pending pod, with the plugin beside kube-scheduler's own.
fn schedule(args: Value) -> Result<Report> {
    let mut host = Host::new()?;
    host.load_own_plugin()?;
    let config = Config::default().multi_point(PLUGIN, 1).args(PLUGIN, args);
    let cluster = Cluster::from_path("cluster.yaml")?;
    let report = Scheduler::new(&host, &config).explain().run(&cluster)?;
    // The report shows the plugin's logs and panics.
    assert!(report.failures.is_empty(), "{report}");
    Ok(report)
}

#[test]
fn keeps_the_pod_off_the_node_that_it_would_fill() -> Result<()> {
    let report = schedule(json!({}))?;
    assert_eq!(report.node_of("shop/web"), Some("large"), "{report}");
    Ok(())
}

#[test]
fn lets_the_pod_have_its_way_without_a_reserve() -> Result<()> {
    let report = schedule(json!({"reservePercent": 0}))?;
    assert_eq!(report.node_of("shop/web"), Some("small"), "{report}");
    Ok(())
}
