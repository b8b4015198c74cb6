//! What a test author meets first: builders, test runners and failed assertions.

use std::thread;
use std::time::{Duration, SystemTime};

use k8s_openapi::api::core::v1::{Node, Pod};
use kubetrial::Point::Deschedule;
use kubetrial::cluster::Misfit;
use kubetrial::descheduler::{Descheduler, Profile};
use kubetrial::testing::{FakePlugin, Reaction, Reactor, cluster, node, pod};
use kubetrial::{Host, Result};
use serde_json::{Value, json};
use support::assert_says;

use crate::{profile, run, run_at, two_nodes};

#[tokio::test]
async fn a_first_test_runs_under_tokio() -> Result<()> {
    let cluster = cluster()
        .with_all([node("a"), node("b")])
        .with(pod("web-0").on("a").label("app", "web"))
        .with(pod("db-0").on("b"))
        .build()?;
    let fake = FakePlugin::deschedule("fake")
        .on(Deschedule, Reactor::log("writes a log"))
        .on(Deschedule, Reactor::evict_matching("app=web")?);
    let policy = Profile::new("main").plugin("fake").into();
    let report = Descheduler::new(&Host::with_fakes([fake])?, &policy).run(&cluster)?;
    assert_eq!(report.evicted(), ["default/web-0"], "{report}");
    Ok(())
}

#[test]
fn runs_in_parallel_share_a_fake_and_keep_their_own_logs() -> Result<()> {
    let fake = FakePlugin::deschedule("fake")
        .on_any(Reactor::host(|_| Reaction::NotHandled))
        .on_any(Reactor::evict_matching("app=db")?);
    let one_run = || -> Result<()> {
        let host = Host::with_fakes([&fake])?;
        assert_eq!(run(&host, profile(&[(Deschedule, "fake")]))?.evicted(), ["default/db-0"]);
        assert_eq!(host.actions(), ["fake Deschedule a b"]);
        Ok(())
    };
    thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(one_run)).into_iter().try_for_each(|run| run.join().unwrap())
    })
}

#[test]
fn a_failed_assertion_shows_the_guests_log_and_panic() -> Result<()> {
    let fake = FakePlugin::new("fake")
        .on_any(Reactor::log("so far so good"))
        .on_any(Reactor::crash("oh no"));
    let report = run_at(&fake, &[Deschedule])?;
    for shown in [format!("{report}"), format!("{report:?}")] {
        assert_says(&shown, "fake failed at Deschedule: panicked at ");
        assert_says(&shown, "oh no");
        assert_says(&shown, "so far so good");
    }
    Ok(())
}

#[test]
fn builders_make_objects_that_k8s_openapi_reads_and_mix_with_its_own() -> Result<()> {
    let created = SystemTime::UNIX_EPOCH + Duration::from_secs(86_400);
    let built = pod("shop/web").on("a").created(created).annotation("note", "x").priority(5);
    let built = built.restarts(3).requests("cpu", "1").tolerates("gpu").owned_by("Job", "batch");
    let typed: Pod = serde_json::from_value(json!(built)).unwrap();
    assert_eq!(json!(typed), json!(built));
    assert_eq!(json!(typed)["metadata"]["creationTimestamp"], "1970-01-02T00:00:00Z");
    let typed_node: Node = serde_json::from_value(json!(node("a").zone("east"))).unwrap();

    let cluster = cluster().with(&typed).with(typed_node).with(node("b")).build()?;
    let found = cluster.pod("shop/web")?;
    assert_eq!(found.object::<Pod>()?, typed);
    assert_eq!(found.node().unwrap().label("topology.kubernetes.io/zone"), Some("east"));
    Ok(())
}

#[test]
fn what_the_builders_set_counts_in_placement() -> Result<()> {
    let cluster = cluster()
        .with(node("roomy").label("disk", "ssd").taint("gpu", "yes", "NoSchedule"))
        .with(node("small").label("disk", "ssd").allocatable("cpu", "500m"))
        .with(node("tainted").label("disk", "ssd").taint("other", "yes", "NoSchedule"))
        .with(node("cordoned").label("disk", "ssd").cordoned())
        .with(node("plain"))
        .with(pod("new").requests("cpu", "1").node_selector("disk", "ssd").tolerates("gpu"))
        .build()?;
    let misfit = |node| cluster.pod("new")?.misfit_on(node);
    assert_eq!(misfit("roomy")?, None);
    assert_eq!(misfit("small")?, Some(Misfit::Insufficient("cpu".into())));
    assert!(matches!(misfit("tainted")?, Some(Misfit::Taint(_))));
    assert_eq!(misfit("cordoned")?, Some(Misfit::Unschedulable));
    assert_eq!(misfit("plain")?, Some(Misfit::NodeSelector));
    Ok(())
}

#[test]
fn bare_pods_and_unready_nodes_are_left_alone() -> Result<()> {
    let cluster = two_nodes()
        .with(node("down").not_ready())
        .with_all([pod("stranded").on("down"), pod("bare").on("a").bare(), pod("owned").on("a")])
        .build()?;
    let host =
        Host::with_fakes([FakePlugin::new("fake").on_any(Reactor::evict_matching("!app")?)])?;
    let report = Descheduler::new(&host, &profile(&[(Deschedule, "fake")]).into()).run(&cluster)?;
    assert_eq!(report.evicted(), ["default/owned"]);
    Ok(())
}

#[test]
fn a_patch_merges_objects_and_removes_nulls() {
    let patch = json!({"metadata": {"labels": {"old": null, "new": "2"}}});
    let object: Value = json!(pod("p").label("old", "1").label("kept", "0").merge(patch));
    assert_eq!(object["metadata"]["labels"], json!({"kept": "0", "new": "2"}));
}

#[test]
fn a_malformed_object_is_named() {
    let error = cluster().with(pod("p").requests("cpu", "lots")).build().unwrap_err();
    assert_says(error, "default/p");
}
