//! Reactors that are closures in the test.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::channel;
use std::thread;
use std::time::Duration;

use kubetrial::Point::{Balance, Deschedule, EvictorFilter};
use kubetrial::descheduler::{Aim, Cause};
use kubetrial::descheduler::{Descheduler, Policy};
use kubetrial::sandbox::Limits;
use kubetrial::testing::{Action, Eviction, FakePlugin, Reaction, Reactor};
use kubetrial::{Host, Result};
use serde_json::{Value, json};

use crate::{profile, run, run_at, two_nodes};

/// Evicts every pod of the action's nodes that the filters let go.
fn sweep(action: &Action) -> Vec<Eviction> {
    let evictor = action.handle().evictor();
    let pods = action.nodes().iter().flat_map(|node| node.pods());
    let allowed = pods.filter(|pod| evictor.allows(*pod));
    allowed.map(|pod| evictor.evict(pod, Aim::Restart, "swept")).collect()
}

#[test]
fn an_action_has_its_point_its_handle_and_the_nodes_or_the_pod() -> Result<()> {
    let (seen, heard) = channel();
    let fake =
        FakePlugin::at("fake", [Balance, EvictorFilter]).on_any(Reactor::host(move |action| {
            let (point, plugin) = (action.point(), action.handle().plugin());
            seen.send(format!("{plugin} {point:?} {:?} {:?}", action.nodes(), action.pod()))
                .unwrap();
            if point == Balance {
                action.handle().evictor().filter(action.handle().cluster().pod("db-0").unwrap());
            }
            Reaction::Pass
        }));
    assert_eq!(run_at(&fake, &[Balance, EvictorFilter])?.failures, []);
    assert_eq!(
        Vec::from_iter(heard.try_iter()),
        ["fake Balance [Node(a), Node(b)] None", "fake EvictorFilter [] Some(Pod(default/db-0))"]
    );
    Ok(())
}

#[test]
fn a_closure_evicts_through_the_handle_and_can_tell_the_limits_apart() -> Result<()> {
    let (seen, heard) = channel();
    let fake = FakePlugin::deschedule("fake").on_any(Reactor::host(move |action| {
        seen.send(Vec::from_iter(sweep(action).iter().map(Eviction::cause))).unwrap();
        Reaction::Pass
    }));
    let policy = Policy::from(profile(&[(Deschedule, "fake")])).max_evictions_per_node(1);
    let report =
        Descheduler::new(&Host::with_fakes([fake])?, &policy).run(&two_nodes().build()?)?;
    assert_eq!(heard.try_recv().unwrap(), [None, Some(Cause::NodeLimit), None]);
    let eviction = &report.evictions[0];
    assert_eq!(
        (&*eviction.plugin, &*eviction.reason, eviction.aim),
        ("fake", "swept", Aim::Restart)
    );
    Ok(())
}

#[test]
fn a_closure_that_is_not_sync_is_re_entered_through_the_evictor() -> Result<()> {
    let judged = Cell::new(0);
    let fake =
        FakePlugin::at("fake", [Deschedule, EvictorFilter]).on_any(Reactor::host(move |action| {
            let Some(pod) = action.pod() else {
                sweep(action);
                return Reaction::fail(format!("judged {}", judged.get()));
            };
            judged.set(judged.get() + 1);
            if pod.label("app") == Some("db") {
                Reaction::Pass
            } else {
                Reaction::reject("is no db")
            }
        }));
    let report = run_at(&fake, &[Deschedule, EvictorFilter])?;
    assert_eq!(report.evicted(), ["default/db-0"]);
    assert_eq!(crate::texts(&report.failures), ["fake failed at Deschedule: judged 3"]);
    Ok(())
}

#[test]
fn a_filter_cannot_evict() -> Result<()> {
    let fake = FakePlugin::new("fake").on(Deschedule, Reactor::evict_matching("app=db")?).on(
        EvictorFilter,
        Reactor::host(|action| {
            let eviction = action.handle().evictor().evict(action.pod().unwrap(), Aim::Move, "");
            Reaction::reject(format!("{:?}", eviction.cause()))
        }),
    );
    let report = run_at(&fake, &[Deschedule, EvictorFilter])?;
    assert_eq!((report.evictions.len(), &*report.kept[0].reason), (0, "Some(Denied)"));
    Ok(())
}

#[test]
fn a_closure_is_not_charged_to_the_deadline() -> Result<()> {
    let mut limits = Limits::default();
    limits.call_time = Duration::from_secs(1);
    let fake = FakePlugin::deschedule("fake")
        .on_any(Reactor::host(move |_| {
            thread::sleep(limits.call_time + Duration::from_millis(100));
            Reaction::NotHandled
        }))
        .on_any(Reactor::evict_matching("app=db")?);
    let mut host = Host::with_fakes([fake])?;
    let report = run(host.set_limits_of("fake", limits), profile(&[(Deschedule, "fake")]))?;
    assert_eq!((report.evicted(), report.failures.len()), (vec!["default/db-0"], 0), "{report}");
    Ok(())
}

#[test]
fn a_panic_resumes_on_the_tests_thread_and_the_fake_stays_usable() -> Result<()> {
    let armed = Cell::new(true);
    let fake = FakePlugin::new("fake").on(Deschedule, Reactor::evict_matching("app=db")?).on(
        EvictorFilter,
        Reactor::host(move |_| {
            assert!(!armed.replace(false), "from two guests deep");
            Reaction::Pass
        }),
    );
    let run = || run_at(&fake, &[Deschedule, EvictorFilter]);
    let panic = catch_unwind(AssertUnwindSafe(run)).unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&"from two guests deep"));
    assert_eq!(run()?.evicted(), ["default/db-0"]);
    Ok(())
}

#[test]
fn nothing_that_a_reactor_does_to_its_action_changes_the_cluster() -> Result<()> {
    let meddle = Reactor::host(|action| {
        let mut nodes = action.nodes().to_vec();
        let mut object: Value = nodes.pop().unwrap().object().unwrap();
        assert_eq!(object["metadata"]["labels"]["meddled"], Value::Null);
        object["metadata"]["labels"]["meddled"] = json!("yes");
        assert_eq!(nodes.len(), 1);
        Reaction::NotHandled
    });
    let fake = FakePlugin::new("fake")
        .on_any(meddle.clone())
        .on_any(meddle)
        .on_any(Reactor::evict_matching("")?);
    let (host, cluster) = (Host::with_fakes([fake])?, two_nodes().build()?);
    let policy = profile(&[(Deschedule, "fake"), (Balance, "fake")]).into();
    assert_eq!(Descheduler::new(&host, &policy).run(&cluster)?.evictions.len(), 3);
    assert_eq!(cluster.pods().count(), 3, "a run works on a copy");
    Ok(())
}

#[test]
fn a_later_action_sees_earlier_evictions() -> Result<()> {
    let count = Reactor::host(|action| {
        Reaction::fail(action.handle().cluster().pods().count().to_string())
    });
    let fake = FakePlugin::new("fake")
        .on(Deschedule, Reactor::evict_matching("app=web")?)
        .on(Balance, count);
    assert_eq!(run_at(&fake, &[Deschedule, Balance])?.failures[0].message, "1");
    Ok(())
}

#[test]
fn an_eviction_can_be_made_to_fail() -> Result<()> {
    let (seen, heard) = channel();
    let fake = FakePlugin::deschedule("fake").on_any(Reactor::host(move |action| {
        seen.send(Vec::from_iter(sweep(action).iter().filter_map(Eviction::cause))).unwrap();
        Reaction::Pass
    }));
    let policy = Policy::from(profile(&[(Deschedule, "fake")])).max_evictions_total(2);
    let report = Descheduler::new(&Host::with_fakes([fake])?, &policy)
        .fail_evictions(|eviction| (eviction.pod == "default/web-0").then(|| "etcd is down".into()))
        .run(&two_nodes().build()?)?;
    assert_eq!(heard.try_recv().unwrap(), [Cause::Error]);
    assert_eq!(report.evicted(), ["default/db-0", "default/web-1"], "a failure uses up no limit");
    assert_eq!(
        (&*report.refused[0].pod, &*report.refused[0].message),
        ("default/web-0", "etcd is down")
    );
    assert_eq!(report.failures, []);
    Ok(())
}
