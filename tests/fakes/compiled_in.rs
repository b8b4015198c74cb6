//! A chain of closures in an author's own component.

use kubetrial::Point::{Balance, Deschedule, EvictorFilter};
use kubetrial::descheduler::Descheduler;
use kubetrial::scheduler::{Config, Scheduler};
use kubetrial::testing::{cluster, node, pod};
use kubetrial::{Host, Result};
use support::assert_says;

use crate::{profile, run, texts, two_nodes};

fn host() -> Result<Host> {
    let mut host = Host::new()?;
    host.load(support::guest("scripted-guest"))?;
    Ok(host)
}

#[test]
fn the_first_closure_that_handles_decides() -> Result<()> {
    let (host, profile) =
        (host()?, profile(&[(Deschedule, "Scripted"), (EvictorFilter, "Scripted")]));
    let report = run(&host, profile.clone())?;
    assert_eq!(texts(&report.failures), ["Scripted failed at Deschedule: only 2 nodes"]);

    let three_nodes = two_nodes().with(node("c")).build()?;
    let report = Descheduler::new(&host, &profile.into()).run(&three_nodes)?;
    assert_eq!((report.evicted(), report.failures.len()), (vec!["default/web-1"], 0));
    assert_eq!(report.kept[0].reason, "is the first replica");
    Ok(())
}

#[test]
fn an_action_that_falls_through_is_unhandled() -> Result<()> {
    let report = run(&host()?, profile(&[(Balance, "Scripted")]))?;
    assert_eq!(report.failures[0].message, r#"unhandled "Balance" action"#);
    assert_says(report, "fell through");
    Ok(())
}

#[test]
fn a_closure_keeps_its_state_at_a_scheduler_point() -> Result<()> {
    let config =
        Config::empty().queue_sort("PrioritySort").score("Scripted", 1).bind("DefaultBinder");
    let cluster = cluster().with_all(["a", "b", "c"].map(node)).with(pod("new")).build()?;
    let report = Scheduler::new(&host()?, &config).explain().run(&cluster)?;
    let feasible = &report.placements[0].explanation.as_ref().unwrap().feasible;
    assert_eq!(Vec::from_iter(feasible.iter().map(|node| node.total)), [3, 2, 1]);
    Ok(())
}
