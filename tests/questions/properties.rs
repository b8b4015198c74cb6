//! What a question proposes does what it says when it is run as a scenario.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use kubetrial::questions::consolidate::Consolidate;
use kubetrial::questions::why::Why;
use kubetrial::trial::{EventKind, Verdict};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::json;

use crate::rig::*;

const NODES: usize = 5;
const SEEDS: usize = 2;

/// Tenths of a cpu, a quirk, and the node of each replica, which is pending if that has no room.
type App = (u32, u8, Vec<usize>);

fn any_dump(most_tenths: u32) -> impl Strategy<Value = Dump> {
    let app = (1..most_tenths, 0..10_u8, prop::collection::vec(0..NODES, 1..4));
    (prop::array::uniform5(0..8_u8), prop::collection::vec(app, 2..7))
        .prop_map(|(nodes, apps)| dump(nodes, &apps))
}

fn dump(nodes: [u8; NODES], apps: &[App]) -> Dump {
    let name = |number: usize| format!("n{number}");
    let mut dump = nodes.iter().enumerate().fold(Dump::default(), |dump, (number, quirk)| {
        let node = pooled(&name(number)).zone(["one", "two"][number % 2]);
        dump.with(match quirk {
            0 => node.cordoned(),
            1 => node.taint("special", "", "NoSchedule"),
            2 => node.label("disk", "ssd"),
            _ => node,
        })
    });
    let mut free = [40; NODES];
    for (number, (tenths, quirk, homes)) in apps.iter().enumerate() {
        let (app, mut taken) = (format!("app{number}"), HashSet::new());
        let owner = |kind| json!({"metadata": {"ownerReferences": [{"kind": kind, "name": app, "controller": true}]}});
        let more = match quirk {
            0 => json!({"spec": apart(&app)}),
            1 => json!({"spec": {"nodeSelector": {"disk": "ssd"}}}),
            2 => owner("StatefulSet"),
            3 => owner("Deployment"),
            4 => json!({"spec": {"priority": 5}}),
            5 => json!({"metadata": {"ownerReferences": null}}),
            _ => json!({}),
        };
        let homes = homes.iter().map(|&home| {
            let is_allowed =
                (*quirk != 0 || taken.insert(home)) && (*quirk != 1 || nodes[home] == 2);
            let has_room = is_allowed && free[home] >= *tenths;
            free[home] -= if has_room { *tenths } else { 0 };
            if has_room { name(home) } else { String::new() }
        });
        let homes: Vec<_> = homes.collect();
        dump = dump.app_with(
            &app,
            &format!("{tenths}00m"),
            &Vec::from_iter(homes.iter().map(String::as_str)),
            more,
        );
        if quirk % 3 == 0 {
            dump = dump.budget(&app, &app, json!({"minAvailable": 1}));
        }
    }
    dump
}

/// The check counts what it has seen, so that a generator that makes nothing cannot pass.
fn holds(
    cases: u32,
    dumps: impl Strategy<Value = Dump>,
    check: impl Fn(&Dump) -> Result<usize, TestCaseError>,
) -> usize {
    let config = Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 20,
        ..Config::with_cases(cases)
    };
    let seen = AtomicUsize::new(0);
    let counting = |dump| check(&dump).map(|count| _ = seen.fetch_add(count, Ordering::Relaxed));
    TestRunner::new(config).run(&dumps, counting).unwrap();
    seen.into_inner()
}

#[test]
fn every_fix_places_its_pod_and_fails_no_trial() {
    let fixes = holds(24, any_dump(48), |dump| {
        let pods = Why::new(&trial().seeds(SEEDS)).run(&dump.cluster()).unwrap().pods;
        for (pod, fix) in pods.iter().flat_map(|pod| pod.fixes.iter().map(move |fix| (pod, fix))) {
            let report = dump.play(&fix.scenario, SEEDS);
            let row = report.workload(&pod.workload).unwrap();
            let last = report.events.iter().rfind(|it| it.pod.as_ref() == Some(&pod.pod)).unwrap();
            let is_made_anew =
                last.kind == EventKind::Gone && row.pending == 0 && row.ready >= row.wanted;
            prop_assert!(
                last.kind == EventKind::Ready || is_made_anew,
                "{}: {}\n{report}",
                pod.pod,
                fix.message
            );
            prop_assert_ne!(report.verdict, Verdict::Fail, "{}", fix.message);
        }
        Ok(pods.iter().map(|pod| pod.fixes.len()).sum())
    });
    assert!(fixes >= 40, "only {fixes} fixes were checked");
}

#[test]
fn every_plan_removes_its_nodes_and_costs_no_pod() {
    let removed = holds(24, any_dump(20), |dump| {
        let plan = Consolidate::new(&trial().seeds(SEEDS)).run(&dump.cluster()).unwrap();
        let report = dump.play(&plan.scenario, SEEDS);
        prop_assert_eq!(report.verdict, Verdict::Pass, "{}", report);
        let gone = report.events.iter().filter(|it| it.kind == EventKind::NodeRemoved);
        prop_assert_eq!(
            &gone.filter_map(|it| it.node.clone()).collect::<Vec<_>>(),
            &plan.removable
        );
        prop_assert_eq!(plan.removable.len() + plan.kept.len(), NODES);
        for pod in &report.displaced {
            prop_assert!(
                pod.preempted_by.is_none()
                    && pod.to.as_ref().is_some_and(|to| !plan.removable.contains(to)),
                "{pod:?}"
            );
        }
        Ok(plan.removable.len())
    });
    assert!(removed >= 30, "only {removed} nodes were removed");
}
