//! Kinds of fakes, their names, args and logs, and reactors that come late.

use std::collections::BTreeMap;
use std::sync::mpsc::channel;

use kubetrial::Point::{Balance, Deschedule, EvictorFilter, PreEvictionFilter};
use kubetrial::descheduler::{Descheduler, Policy, Profile};
use kubetrial::testing::{FakePlugin, Reaction, Reactor};
use kubetrial::{Host, Result};
use serde_json::json;
use support::assert_says;

use crate::{profile, run, run_at, texts, two_nodes};

type Args = BTreeMap<String, u32>;

#[test]
fn each_of_the_four_fakes_is_refused_at_a_point_that_it_lacks() -> Result<()> {
    let points = [Deschedule, Balance, EvictorFilter, PreEvictionFilter];
    let fakes = [
        (FakePlugin::new("fake"), &points[..]),
        (FakePlugin::deschedule("fake"), &points[..1]),
        (FakePlugin::balance("fake"), &points[1..2]),
        (FakePlugin::filters("fake"), &points[2..]),
    ];
    for (fake, served) in fakes {
        fake.on_any(Reactor::pass());
        for point in points {
            match run_at(&fake, &[point]) {
                Ok(report) => assert!(served.contains(&point) && report.failures.is_empty()),
                Err(error) => {
                    assert!(!served.contains(&point), "{error}");
                    assert_says(error, &format!("fake is not a {point} plugin"));
                }
            }
        }
    }
    Ok(())
}

#[test]
#[should_panic(expected = "the fake fake serves [Deschedule], and not Balance")]
fn a_reactor_that_could_never_run_is_refused() {
    FakePlugin::deschedule("fake").on(Balance, Reactor::pass());
}

#[test]
fn args_reach_the_guest_and_those_of_the_wrong_type_are_refused() -> Result<()> {
    let echo =
        Reactor::host(|action| Reaction::fail(format!("{:?}", action.handle().args::<Args>())));
    let typed = FakePlugin::deschedule("typed").takes_args::<Args>().on_any(echo);
    let host = Host::with_fakes([typed, FakePlugin::deschedule("plain")])?;
    let with = |name, args| run(&host, profile(&[(Deschedule, name)]).args(name, args));

    let report = with("typed", json!({"kind": "FakePluginArgs", "limit": 7}))?;
    assert_eq!(report.failures[0].message, r#"Ok({"limit": 7})"#);
    let wrong = with("typed", json!({"limit": "seven"})).unwrap_err();
    assert_says(&wrong, "args of typed: limit: invalid type");
    assert_says(&wrong, "want args to be of type");
    assert_says(with("typed", json!([7])).unwrap_err(), "args must be an object");
    assert_says(with("plain", json!({"limit": 7})).unwrap_err(), "limit: this fake takes no args");
    Ok(())
}

#[test]
fn the_build_callback_sees_the_handle_once_for_each_profile() -> Result<()> {
    let (seen, heard) = channel();
    let fake = FakePlugin::new("fake").on(Deschedule, Reactor::evict_matching("")?).on_build(
        move |handle| {
            seen.send((handle.instance_id().to_owned(), handle.cluster().nodes().count())).unwrap();
        },
    );
    // Its own filter runs inside its Deschedule, which takes a second instance.
    let both = |name| Profile::new(name).at("fake", [Deschedule, EvictorFilter]);
    let (host, policy) =
        (Host::with_fakes([fake])?, Policy::from(both("one")).profile(both("two")));
    Descheduler::new(&host, &policy).run(&two_nodes().build()?)?;
    assert!(host.actions().iter().any(|action| action.point == EvictorFilter));
    let built = Vec::from_iter(heard.try_iter());
    assert!(matches!(&built[..], [(one, 2), (two, 2)] if one != two), "{built:?}");
    Ok(())
}

#[test]
fn reactors_can_be_added_after_registration() -> Result<()> {
    let fake = FakePlugin::deschedule("fake");
    let host = Host::with_fakes([&fake])?;
    let again = || run(&host, profile(&[(Deschedule, "fake")]));
    assert_eq!(again()?.failures.len(), 1);
    fake.on(Deschedule, Reactor::evict_matching("app=db")?);
    assert_eq!(again()?.evicted(), ["default/db-0"]);
    fake.prepend(Deschedule, Reactor::fail("overruled"));
    assert_eq!(texts(&again()?.failures), ["fake failed at Deschedule: overruled"]);
    Ok(())
}

#[test]
fn a_reactor_that_is_added_during_a_run_reaches_both_instances() -> Result<()> {
    let fake = FakePlugin::new("fake").on(Deschedule, Reactor::evict_matching("app=db")?);
    let late = fake.clone();
    let adder = FakePlugin::deschedule("adder").on_any(Reactor::host(move |_| {
        late.on(Balance, Reactor::evict_matching("app=web").unwrap());
        late.on(EvictorFilter, Reactor::reject("came late"));
        Reaction::Pass
    }));
    let enabled =
        [(Deschedule, "fake"), (Deschedule, "adder"), (Balance, "fake"), (EvictorFilter, "fake")];
    let report = run(&Host::with_fakes([fake, adder])?, profile(&enabled))?;
    assert_eq!((report.evicted(), report.failures.len()), (vec!["default/db-0"], 0));
    assert_eq!((&*report.kept[0].reason, report.kept[0].pod_count), ("came late", 2));
    Ok(())
}

#[test]
fn one_fake_has_many_names_and_all_fakes_write_one_ordered_log() -> Result<()> {
    let first = FakePlugin::new("first");
    let filter = FakePlugin::filters("filter").on_any(Reactor::pass());
    let host = Host::with_fakes([&first, &first.named("second"), &filter])?;
    first.on_any(Reactor::evict_matching("app=db")?);
    let enabled = [
        (Balance, "first"),
        (Deschedule, "second"),
        (Deschedule, "first"),
        (EvictorFilter, "filter"),
        (PreEvictionFilter, "filter"),
    ];
    assert_eq!(run(&host, profile(&enabled))?.evictions[0].plugin, "second");
    assert_eq!(
        host.take_actions(),
        [
            "second Deschedule a b",
            "filter Filter default/db-0",
            "filter PreEvictionFilter default/db-0",
            "first Deschedule a b",
            "first Balance a b",
        ]
    );
    assert!(host.actions().is_empty());
    assert!(Host::with_fakes([first])?.actions().is_empty(), "each host has a log of its own");
    Ok(())
}

#[test]
fn a_test_sees_which_plugins_are_enabled_at_each_point() -> Result<()> {
    let host = Host::with_fakes([FakePlugin::new("all"), FakePlugin::balance("balance")])?;
    let policy = Policy::from(Profile::new("main").plugin("balance").plugin("all"));
    assert_eq!(policy.enabled(&host, Deschedule)?, ["all"]);
    assert_eq!(policy.enabled(&host, Balance)?, ["balance", "all"]);
    assert_eq!(policy.enabled(&host, EvictorFilter)?, ["DefaultEvictor", "all"]);
    assert_eq!(policy.enabled(&host, PreEvictionFilter)?, ["DefaultEvictor", "all"]);
    Ok(())
}

#[test]
fn a_name_that_is_taken_or_malformed_is_refused() {
    let error =
        |names: &[&str]| Host::with_fakes(names.iter().copied().map(FakePlugin::new)).unwrap_err();
    assert_says(error(&["namesake", "namesake"]), "a plugin named namesake is already registered");
    assert_says(error(&["DefaultEvictor"]), "a plugin named DefaultEvictor is already registered");
    assert_says(error(&["two words"]), "cannot name a plugin");
}

#[test]
fn a_file_cannot_import_the_testing_package() -> Result<()> {
    let error = Host::new()?.load(support::guest("kubetrial-fake-plugins")).unwrap_err();
    assert_says(error, "it imports kubetrial:testing/script, which no plugin can have");
    Ok(())
}
