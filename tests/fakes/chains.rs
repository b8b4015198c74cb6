//! The rules of a chain, at the descheduler's points.

use kubetrial::Point::{Balance, Deschedule, EvictorFilter, PreEvictionFilter};
use kubetrial::sandbox::FailureKind;
use kubetrial::testing::{FakePlugin, Reaction, Reactor};
use kubetrial::{Host, Point, Result};
use support::assert_says;

use crate::{profile, run, run_at, texts};

const FILTERS: [(Point, &str); 2] =
    [(EvictorFilter, "Filter"), (PreEvictionFilter, "PreEvictionFilter")];

/// Runs a strategy that wants every pod gone, under one filter.
fn run_filter(filter: &FakePlugin, point: Point) -> Result<kubetrial::descheduler::Report> {
    let greedy = FakePlugin::deschedule("greedy").on(Deschedule, Reactor::evict_matching("")?);
    let host = Host::with_fakes([&greedy, filter])?;
    run(&host, profile(&[(Deschedule, "greedy"), (point, filter.name())]))
}

#[test]
fn reactors_are_tried_in_order_and_the_first_that_handles_decides() -> Result<()> {
    let fake = FakePlugin::new("fake")
        .on(Deschedule, Reactor::log("first"))
        .on_any(Reactor::log("second"))
        .on(Deschedule, Reactor::answer(Reaction::NotHandled))
        .on(Deschedule, Reactor::evict_matching("app=web")?)
        .on(Deschedule, Reactor::log("too late"))
        .on_any(Reactor::fail("too late"));
    let report = run_at(&fake, &[Deschedule])?;
    assert_eq!(report.evicted(), ["default/web-0", "default/web-1"]);
    assert_eq!(report.failures, []);
    let logs = report.plugins.iter().flat_map(|plugin| &plugin.logs);
    assert_eq!(Vec::from_iter(logs.map(|line| &line.message)), ["first", "second"]);
    Ok(())
}

#[test]
fn an_error_decides_as_a_verdict_does() -> Result<()> {
    let fake = FakePlugin::new("fake")
        .on(Deschedule, Reactor::fail("boom"))
        .on(Deschedule, Reactor::evict_matching("")?);
    let report = run_at(&fake, &[Deschedule])?;
    assert_eq!(texts(&report.failures), ["fake failed at Deschedule: boom"]);
    assert_eq!(report.evictions, []);
    Ok(())
}

#[test]
fn a_reactor_is_tied_to_one_point_or_to_all() -> Result<()> {
    let tied = FakePlugin::new("fake")
        .on(Balance, Reactor::fail("balance only"))
        .on_any(Reactor::fail("any"));
    assert_eq!(
        texts(&run_at(&tied, &[Deschedule, Balance])?.failures),
        ["fake failed at Deschedule: any", "fake failed at Balance: balance only"]
    );
    Ok(())
}

#[test]
fn an_unhandled_strategy_is_an_error() -> Result<()> {
    let report = run_at(&FakePlugin::new("fake"), &[Deschedule, Balance])?;
    let messages = Vec::from_iter(report.failures.iter().map(|failure| &failure.message));
    assert_eq!(messages, [r#"unhandled "Deschedule" action"#, r#"unhandled "Balance" action"#]);
    assert!(report.failures.iter().all(|failure| failure.kind == FailureKind::Error));
    Ok(())
}

#[test]
fn an_unhandled_action_on_a_filter_fake_is_a_failure_that_keeps_the_pod() -> Result<()> {
    for (point, name) in FILTERS {
        let report = run_filter(&FakePlugin::filters("filter"), point)?;
        let expected = format!("filter failed at {name}: unhandled \"{name}\" action");
        assert_eq!(texts(&report.failures), [expected]);
        assert_eq!(report.evictions, []);
    }
    Ok(())
}

#[test]
fn a_filter_reactors_error_is_a_failure_and_the_run_goes_on() -> Result<()> {
    for (point, name) in FILTERS {
        let filter = FakePlugin::filters("filter")
            .on(point, Reactor::fail("boom").for_pods("app=db")?)
            .on_any(Reactor::pass());
        let report = run_filter(&filter, point)?;
        assert_eq!(texts(&report.failures), [format!("filter failed at {name}: boom")]);
        assert_eq!(report.evicted(), ["default/web-0", "default/web-1"]);
    }
    Ok(())
}

#[test]
fn a_filter_fake_gives_its_verdict_through_any_reactor() -> Result<()> {
    for (point, _) in FILTERS {
        let filter = FakePlugin::filters("filter")
            .on_any(Reactor::reject("serves the web").for_pods("app=web")?)
            .on_any(Reactor::pass());
        let report = run_filter(&filter, point)?;
        assert_eq!(report.evicted(), ["default/db-0"]);
        assert_eq!(
            (report.kept[0].reason.as_str(), report.kept[0].pod_count),
            ("serves the web", 2)
        );
    }
    Ok(())
}

#[test]
fn the_filters_of_a_fake_for_all_points_pass_unless_a_reactor_names_them() -> Result<()> {
    for (point, _) in FILTERS {
        let fake = FakePlugin::new("filter").on_any(Reactor::reject("is not for filters"));
        let report = run_filter(&fake, point)?;
        assert_eq!((report.evictions.len(), report.failures.len()), (3, 0), "{report}");

        fake.on(point, Reactor::reject("is named").for_pods("app=web")?);
        let report = run_filter(&fake, point)?;
        assert_eq!((report.evicted(), report.failures.len()), (vec!["default/db-0"], 0));
    }
    Ok(())
}

#[test]
fn an_answer_that_has_no_meaning_at_its_point_is_an_error() -> Result<()> {
    let report = run_at(&FakePlugin::new("fake").on_any(Reactor::score(3)), &[Deschedule])?;
    assert_eq!(report.failures[0].message, r#"Score(3) is no answer to a "Deschedule" action"#);
    Ok(())
}

#[test]
fn a_malformed_selector_is_refused_where_it_is_written() {
    assert_says(Reactor::evict_matching("app in (").unwrap_err(), "app in (");
    assert_says(Reactor::pass().for_pods("app in (").unwrap_err(), "app in (");
}
