//! Profiles, the order of points, and what one plugin's failure means for the others.

use std::sync::mpsc;

use kubetrial::descheduler::{Descheduler, Policy, Profile};
use kubetrial::testing::{FakePlugin, Reactor, cluster, node, pod};
use kubetrial::{Cluster, Host, Result};

fn two_pods() -> Result<Cluster> {
    let pods = ["web", "db"].map(|app| pod(app).on("a").label("app", app));
    cluster().with_all(["a", "b"].map(node)).with_all(pods).build()
}

#[test]
fn every_deschedule_plugin_runs_before_any_balance_plugin() -> Result<()> {
    let fakes = ["one", "two", "three"].map(|name| FakePlugin::new(name).on_any(Reactor::pass()));
    let policy = Policy::default()
        .profile(Profile::new("first").plugin("two").plugin("one"))
        .profile(Profile::new("second").plugin("three"));
    let host = Host::with_fakes(fakes)?;
    Descheduler::new(&host, &policy).run(&two_pods()?)?;
    let order = ["Deschedule", "Balance"]
        .map(|point| ["two", "one", "three"].map(|name| format!("{name} {point} a b")));
    assert_eq!(host.actions().iter().map(ToString::to_string).collect::<Vec<_>>(), order.concat());
    Ok(())
}

#[test]
fn neither_an_error_nor_a_crash_stops_the_other_plugins() -> Result<()> {
    let fakes = [
        FakePlugin::deschedule("errs").on_any(Reactor::fail("no luck")),
        FakePlugin::deschedule("crashes").on_any(Reactor::crash("worse luck")),
        FakePlugin::balance("works").on_any(Reactor::evict_matching("app=web")?),
    ];
    let policy = fakes.iter().fold(Profile::new("main"), Profile::plugin).into();
    let report = Descheduler::new(&Host::with_fakes(fakes)?, &policy).run(&two_pods()?)?;
    assert_eq!(report.evicted(), ["default/web"], "{report}");
    assert_eq!(
        report.failures.iter().map(|it| &it.plugin).collect::<Vec<_>>(),
        ["errs", "crashes"]
    );
    Ok(())
}

#[test]
fn a_filter_holds_only_in_its_own_profile() -> Result<()> {
    let evicts = FakePlugin::deschedule("evicts").on_any(Reactor::evict_matching("")?);
    let keeps = FakePlugin::filters("keeps")
        .on_any(Reactor::reject("is a database").for_pods("app=db")?)
        .on_any(Reactor::pass());
    let policy = Policy::default()
        .profile(Profile::new("careful").plugin(&evicts).plugin(&keeps))
        .profile(Profile::new("bold").plugin(&evicts));
    let report = Descheduler::new(&Host::with_fakes([evicts, keeps])?, &policy).run(&two_pods()?)?;
    let evictions: Vec<_> = report.evictions.iter().map(|it| (&*it.pod, &*it.profile)).collect();
    assert_eq!(evictions, [("default/web", "careful"), ("default/db", "bold")]);
    assert!(report.kept.is_empty(), "{report}");
    Ok(())
}

#[test]
fn instance_ids_differ_even_between_profiles_of_one_name() -> Result<()> {
    let (sender, ids) = mpsc::channel();
    let fake = FakePlugin::deschedule("fake")
        .on_build(move |handle| sender.send(handle.instance_id().to_owned()).unwrap())
        .on_any(Reactor::pass());
    let profile = Profile::new("same").plugin(&fake);
    let policy = Policy::from(profile.clone()).profile(profile);
    Descheduler::new(&Host::with_fakes([fake])?, &policy).run(&two_pods()?)?;
    let ids: Vec<_> = ids.try_iter().collect();
    assert!(matches!(ids.as_slice(), [first, second] if first != second), "{ids:?}");
    Ok(())
}

#[test]
fn a_profile_built_in_code_can_do_without_the_default_evictor() -> Result<()> {
    let cluster =
        cluster().with_all(["a", "b"].map(node)).with(pod("bare").on("a").bare()).build()?;
    let fake = FakePlugin::deschedule("fake").on_any(Reactor::evict_matching("")?);
    let (host, profile) = (Host::with_fakes([&fake])?, Profile::new("main").plugin(&fake));
    let evictions = |profile: Profile| Descheduler::new(&host, &profile.into()).run(&cluster);
    assert_eq!(evictions(profile.clone())?.evicted(), [""; 0]);
    assert_eq!(evictions(profile.without_default_evictor())?.evicted(), ["default/bare"]);
    Ok(())
}
