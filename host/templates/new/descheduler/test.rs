use kubetrial::descheduler::{Descheduler, Policy, Profile, Report};
use kubetrial::{Cluster, Host, Result};
use serde_json::{Value, json};

const PLUGIN: &str = "NewPlugin";

/// Runs one cycle of the plugin, with DefaultEvictor, on the sample cluster.
fn deschedule(args: Value) -> Result<Report> {
    let mut host = Host::new()?;
    host.load_own_plugin()?;
    let profile = Profile::new("main").plugin(PLUGIN).args(PLUGIN, args);
    let policy = Policy::default().profile(profile);
    let report = Descheduler::new(&host, &policy).run(&Cluster::from_path("cluster.yaml")?)?;
    // The report shows the plugin's logs and panics.
    assert!(report.failures.is_empty(), "{report}");
    Ok(report)
}

#[test]
fn evicts_the_pod_that_keeps_crashing() -> Result<()> {
    let report = deschedule(json!({}))?;
    assert_eq!(report.evicted(), ["shop/web-0"], "{report}");
    Ok(())
}

#[test]
fn spares_a_pod_at_the_limit() -> Result<()> {
    let report = deschedule(json!({"maxRestarts": 12}))?;
    assert!(report.evicted().is_empty(), "{report}");
    Ok(())
}
