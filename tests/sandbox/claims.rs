//! Binding claims without the grant, out of place, and for other pods.

use kubetrial::Point::{self, Filter, Reserve};
use kubetrial::sandbox::FailureKind::{Denied, Flood};
use kubetrial::scheduler::{Config, Report, Scheduler};
use kubetrial::testing::{cluster, node, pod};
use serde_json::{Value, json};
use support::assert_says;

use crate::{GUEST, assert_blamed, host, usage};

/// The pod has the claim `own` of each kind.
fn run(grants: &[&str], point: Point, args: Value) -> Report {
    let object = |kind, name, spec| json!({"kind": kind, "metadata": {"name": name}, "spec": spec});
    let claims = ["own", "other"].map(|name| {
        ["PersistentVolumeClaim", "ResourceClaim"].map(|kind| object(kind, name, json!({})))
    });
    let volumes = [
        ("free", json!({})),
        ("taken", json!({"claimRef": {"namespace": "default", "name": "other"}})),
    ];
    let spec = json!({
        "volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "own"}}],
        "resourceClaims": [{"name": "r", "resourceClaimName": "own"}],
    });
    let cluster = cluster()
        .with(node("a"))
        .with_all(claims.concat())
        .with_all(volumes.map(|(name, spec)| object("PersistentVolume", name, spec)))
        .with(pod("web").merge(json!({"spec": spec})));
    let mut host = host();
    grants.iter().for_each(|grant| _ = host.allow(grant.parse().unwrap()));
    let config = Config::empty()
        .queue_sort("PrioritySort")
        .bind("DefaultBinder")
        .at(GUEST, [point])
        .args(GUEST, args);
    Scheduler::new(&host, &config).run(&cluster.build().unwrap()).unwrap()
}

fn deed(misdeed: &str, claim: &str, text: &str) -> Value {
    json!({"misdeed": misdeed, "claim": claim, "text": text, "amount": 1})
}

#[test]
fn binding_a_claim_needs_its_grant_which_is_never_implied() {
    for misdeed in ["bind-volume", "provision-volume", "reserve-claim", "deallocate-claim"] {
        let report =
            run(&["read:*", "write:PersistentVolumeClaim"], Reserve, deed(misdeed, "own", "{}"));
        assert_blamed(&report.failures, Denied, "give it with --allow bind-claims");
    }
    let report = run(&[], Filter, deed("dump-lacks", "own", "Secret"));
    assert_blamed(&report.failures, Denied, "give it with --allow read:Secret");
    assert_eq!(usage(&report.plugins).logs[0].message, "false false");
}

#[test]
fn only_the_claims_of_the_pod_being_placed_are_bound_and_only_to_what_is_free() {
    let refusal = |point, args| {
        let report = run(&["bind-claims"], point, args);
        assert_eq!(report.failures, []);
        usage(&report.plugins).logs.first().map(|line| line.message.clone())
    };
    assert_eq!(refusal(Reserve, deed("bind-volume", "own", "free")), None);
    assert_eq!(refusal(Reserve, deed("reserve-claim", "own", "{}")), None);
    for (point, args, why) in [
        (Filter, deed("bind-volume", "own", "free"), "only from Reserve to PreBind"),
        (Reserve, deed("deallocate-claim", "own", ""), "only at PostFilter"),
        (Reserve, deed("bind-volume", "other", "free"), "the pod has no such"),
        (Reserve, deed("reserve-claim", "other", "{}"), "the pod has no such"),
        (Reserve, deed("bind-volume", "own", "taken"), "no such volume that is free"),
        (Reserve, deed("provision-volume", "own", ""), "has no provisioner"),
        (Reserve, deed("reserve-claim", "own", "[]"), "not a JSON object"),
        (Reserve, deed("reserve-claim", "own", &" ".repeat(70_000)), "at most 65536 bytes"),
    ] {
        assert_says(refusal(point, args).unwrap(), why);
    }
}

#[test]
fn a_flood_of_bindings_is_stopped() {
    let mut args = deed("reserve-claim", "own", "{}");
    args["amount"] = 1001.into();
    assert_blamed(
        &run(&["bind-claims"], Reserve, args).failures,
        Flood,
        "more than 1000 times in one call",
    );
}
