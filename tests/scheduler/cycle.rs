//! The queue and the scheduling cycle, with the default profile.

use std::collections::BTreeSet;

use kubetrial::scheduler::extender::FakeExtender;
use kubetrial::scheduler::{Config, PlacementStatus, Report, Scheduler};
use serde_json::{Value, json};
use support::assert_says;
use support::proptest::prelude::*;
use support::proptest::test_runner::TestRunner;

use crate::fixtures::{
    HOST, With, cluster, config, landings, node, pod, running, schedule, seeded,
};

fn numbered(index: usize) -> String {
    format!("n{index:04}")
}

fn beside(app: &str) -> Value {
    let term = json!({
        "topologyKey": "kubernetes.io/hostname",
        "labelSelector": {"matchLabels": {"app": app}},
    });
    json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}})
}

fn attempts(report: &Report) -> Vec<u32> {
    report.placements.iter().map(|placement| placement.attempts).collect()
}

#[test]
fn pods_are_tried_by_priority_and_then_by_age_and_each_sees_the_last() {
    let born = |name: &str, day: u8| {
        pod(name, 1).with("metadata/creationTimestamp", format!("2026-01-0{day}T00:00:00Z"))
    };
    let report = schedule([
        node("only", 2),
        born("a-young", 3),
        born("b-old", 1),
        born("c-urgent", 4).with("spec/priority", 10),
        born("d-leaving", 1).with("metadata/deletionTimestamp", "2026-01-05T00:00:00Z"),
        born("e-done", 1).with("status/phase", "Failed"),
    ]);
    assert_eq!(landings(&report), ["c-urgent only", "b-old only", "a-young -"]);
    assert_says(
        &report.placements[2].message,
        "0/1 nodes are available: 1 Insufficient cpu. preemption: ",
    );
}

/// kube-scheduler's search, one node at a time: the feasible nodes and how many were evaluated.
fn one_by_one(fits: &[bool], start: usize, enough: usize) -> (BTreeSet<String>, usize) {
    let (mut feasible, mut evaluated) = (BTreeSet::new(), 0);
    for index in (start..).map(|index| index % fits.len()).take(fits.len()) {
        if fits[index] && feasible.len() == enough {
            break;
        }
        evaluated += 1;
        feasible.extend(fits[index].then(|| numbered(index)));
    }
    (feasible, evaluated)
}

#[test]
fn batches_give_the_counts_and_rotation_of_a_search_one_node_at_a_time() {
    let fits = (0.15..1.0)
        .prop_flat_map(|share| prop::collection::vec(prop::bool::weighted(share), 250..600));
    let inputs = (fits, prop::sample::select(vec![0_u8, 10, 45, 100]));
    let outcome = TestRunner::new(seeded(12)).run(&inputs, |(fits, percentage)| {
        let nodes = fits.iter().enumerate().map(|(index, fits)| match (fits, index % 2) {
            (true, _) => node(&numbered(index), 64),
            (false, 0) => node(&numbered(index), 0),
            (false, _) => node(&numbered(index), 64).with("spec/unschedulable", true),
        });
        let cluster = cluster(nodes.chain((0..5).map(|index| pod(&format!("web-{index}"), 1))));
        let config = Config::default().percentage_of_nodes_to_score(percentage);
        let report = Scheduler::new(&HOST, &config).explain().run(&cluster).unwrap();

        let share = if percentage == 0 { 50 - fits.len() / 125 } else { percentage.into() };
        let mut start = 0;
        for placement in report.placements {
            let (feasible, evaluated) =
                one_by_one(&fits, start, (fits.len() * share / 100).max(100));
            let explanation = placement.explanation.unwrap();
            let rejected: usize = explanation.rejected.iter().map(|group| group.nodes.len()).sum();
            assert_eq!(
                (placement.evaluated_nodes, placement.feasible_nodes),
                (evaluated, feasible.len())
            );
            assert_eq!(rejected, evaluated - feasible.len());
            assert_eq!(
                BTreeSet::from_iter(explanation.feasible.into_iter().map(|scored| scored.node)),
                feasible
            );
            start += evaluated;
        }
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn a_profiles_percentage_wins_over_the_global_one() {
    let cluster = cluster((0..400).map(|index| node(&numbered(index), 4)).chain([pod("web", 1)]));
    let evaluated = |body| {
        Scheduler::new(&HOST, &config(body).unwrap()).run(&cluster).unwrap().placements[0]
            .evaluated_nodes
    };
    assert_eq!(evaluated(""), 188);
    assert_eq!(evaluated("percentageOfNodesToScore: 30"), 120);
    assert_eq!(
        evaluated("percentageOfNodesToScore: 30\nprofiles: [{percentageOfNodesToScore: 75}]"),
        300
    );
    // With nothing to tell nodes apart, the first will do.
    assert_eq!(evaluated("profiles: [{plugins: {score: {disabled: [{name: '*'}]}}}]"), 1);
}

#[test]
fn the_seed_alone_settles_a_tie_and_any_tied_node_can_win() {
    let cluster =
        cluster([node("a", 4), node("b", 4), node("c", 4), node("worse", 2), pod("web", 1)]);
    let config = Config::default();
    let winner = |scheduler: Scheduler<'_>| {
        scheduler.run(&cluster).unwrap().placements.remove(0).node.unwrap()
    };
    let winners = (0..16).map(|seed| {
        let scheduler = Scheduler::new(&HOST, &config).seed(seed);
        let first = winner(scheduler.clone());
        assert_eq!(winner(scheduler.explain()), first);
        first
    });
    assert_eq!(BTreeSet::from_iter(winners), ["a", "b", "c"].map(String::from).into());
}

#[test]
fn a_rejected_pod_is_tried_again_only_after_something_that_could_help() {
    let follower = |name: &str, app: &str| pod(name, 1).with("spec/affinity", beside(app));
    let pods = [
        pod("a-huge", 99),
        follower("b", "c"),
        follower("c", "d"),
        pod("d", 1),
        follower("e", "nobody"),
    ];
    let report = schedule([node("only", 8)].into_iter().chain(pods));
    assert_eq!(landings(&report), ["a-huge -", "b only", "c only", "d only", "e -"]);
    assert_eq!(attempts(&report), [1, 2, 2, 1, 1]);
}

#[test]
fn retries_are_bounded() {
    let name = |index: usize| format!("p{index:02}");
    // Its second term matches every pod, so each placement wakes all the others.
    let follows = |next: String| {
        let mut affinity = beside(&next);
        let terms = &mut affinity["podAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
        let mut any = terms[0].clone();
        any["labelSelector"] = json!({});
        *terms = json!([terms[0], any]);
        affinity
    };
    let chain =
        (0..20).map(|index| pod(&name(index), 0).with("spec/affinity", follows(name(index + 1))));
    let report = schedule([node("only", 8), pod(&name(20), 0)].into_iter().chain(chain));
    assert_eq!(attempts(&report).into_iter().max(), Some(16));
    assert_eq!(report.placements.iter().filter(|placement| placement.node.is_some()).count(), 16);
}

#[test]
fn a_preemptor_takes_the_room_that_it_made_and_what_is_left_goes_to_a_pod_turned_down_earlier() {
    let report = schedule([
        node("only", 4),
        running("low", 4, "only"),
        pod("polite", 1).with("spec/priority", 20).with("spec/preemptionPolicy", "Never"),
        pod("high", 3).with("spec/priority", 10),
    ]);
    assert_eq!(landings(&report), ["polite only", "high only"]);
    let high = &report.placements[1];
    assert_eq!(json!(high.preemption), json!({"node": "only", "victims": ["default/low"]}));
    assert_eq!(
        (high.feasible_nodes, &*high.message),
        (0, "0/1 nodes are available: 1 Insufficient cpu.")
    );
    assert_eq!(attempts(&report), [2, 2]);
}

#[test]
fn a_pod_placed_earlier_in_the_run_can_be_a_victim() {
    let report = schedule([
        node("only", 4),
        pod("high", 3).with("spec/priority", 10).with("spec/affinity", beside("anchor")),
        pod("anchor", 0).with("spec/priority", 10).with("metadata/name", "z-anchor"),
        pod("low", 2),
    ]);
    assert_eq!(landings(&report), ["high only", "z-anchor only", "low -"]);
    assert_eq!(report.placements[2].status, PlacementStatus::Preempted);
}

#[test]
fn alike_pods_that_fit_nowhere_share_one_search_and_get_the_answers_of_their_own() {
    let claim = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "missing"}}]);
    let shapes = [
        pod("web", 3).with("spec/volumes", claim),
        pod("web", 3),
        pod("web", 1).with("spec/affinity", beside("nobody")),
        pod("web", 1).with("spec/nodeSelector/disk", "ssd"),
        pod("web", 3).with("spec/tolerations", json!([{"operator": "Exists"}])),
        pod("web", 1),
        pod("web", 4).with("spec/priority", 5),
        pod("web", 4).with("spec/priority", 9).with("spec/preemptionPolicy", "Never"),
    ];
    let pods =
        (0..64).map(|index| shapes[index / 2 % 8].clone().with("metadata/name", numbered(index)));
    let tainted = node("b", 3).with("spec/taints", json!([{"key": "k", "effect": "NoSchedule"}]));
    let cluster = cluster(pods.chain([node("a", 6), tainted, running("old", 4, "a")]));
    let config = Config::default();
    let scheduler = Scheduler::new(&HOST, &config).explain();
    // With any extender, even one that is never asked, each pod is judged by itself.
    let [apart, shared] = [scheduler.clone().extender(FakeExtender::new("idle")), scheduler]
        .map(|scheduler| scheduler.run(&cluster).unwrap());
    assert_eq!(shared.placements, apart.placements);
    let calls = |report: &Report| report.plugins.iter().map(|plugin| plugin.calls).sum::<u64>();
    assert!(calls(&shared) * 3 < calls(&apart) * 2, "{} and {}", calls(&shared), calls(&apart));
}

#[test]
fn a_nominated_node_is_tried_first() {
    let nominated = |cpus| {
        let pod = pod("web", cpus).with("status/nominatedNodeName", "small");
        schedule([node("large", 64), node("small", 2), pod]).placements.remove(0)
    };
    let [fitting, too_large] =
        [1, 3].map(nominated).map(|it| (it.node.unwrap(), it.evaluated_nodes));
    assert_eq!([fitting, too_large], [("small".into(), 1), ("large".into(), 2)]);
}

#[test]
fn a_gated_pod_is_never_tried() {
    let report = schedule([
        node("only", 4),
        pod("a", 1).with("spec/schedulingGates", json!([{"name": "quota"}])),
        pod("b", 1),
    ]);
    assert_eq!(landings(&report), ["b only", "a -"]);
    let gated = &report.placements[1];
    assert_eq!((gated.status, gated.attempts), (PlacementStatus::Gated, 0));
    assert_eq!(json!(gated)["gated"], true);
    assert_says(&gated.message, "quota");
}

#[test]
fn a_resource_claim_is_named_and_stops_nothing() {
    let claims = json!([{"name": "gpu", "resourceClaimName": "gpu"}]);
    let report = schedule([node("only", 4), pod("web", 1).with("spec/resourceClaims", claims)]);
    assert_eq!(landings(&report), ["web only"]);
    assert_eq!(report.placements[0].not_modelled, ["dynamic resource claims"]);
}

#[test]
fn a_cluster_without_nodes_schedules_nothing() {
    assert_eq!(
        schedule([pod("web", 1)]).placements[0].message,
        "no nodes available to schedule pods"
    );
}
