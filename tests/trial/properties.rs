//! What holds of every run, checked on its events alone.

use std::collections::{HashMap, HashSet};

use kubetrial::Host;
use kubetrial::testing::{cluster, node, pod};
use kubetrial::trial::{EventKind, Nodes, Report, Scenario, Trial};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::rig::*;

const NODES: usize = 5;
const CPUS: u32 = 4;
const APPS: [&str; 4] = ["ant", "bee", "cat", "dog"];

#[derive(Clone, Debug)]
struct App {
    cpus: u32,
    priority: i32,
    kind: &'static str,
    nodes: Vec<usize>,
}

fn any_app() -> impl Strategy<Value = App> {
    let kind = prop::sample::select(vec!["ReplicaSet", "StatefulSet"]);
    (1..3_u32, 0..3, kind, prop::collection::vec(0..NODES, 2..5))
        .prop_map(|(cpus, priority, kind, nodes)| App { cpus, priority, kind, nodes })
}

/// The report, and the node of each pod of the dump.
fn play(apps: &[App], steps: &[(u8, usize)], seed: u64) -> (Report, HashMap<String, String>) {
    let (mut dump, mut placed, mut free) = (cluster(), HashMap::new(), [CPUS; NODES]);
    dump = dump.with_all((0..NODES).map(|number| node(&format!("n{number}"))));
    for (app, name) in apps.iter().zip(APPS) {
        let fitting = app
            .nodes
            .iter()
            .filter(|at| free[**at].checked_sub(app.cpus).map(|left| free[**at] = left).is_some());
        for (number, at) in fitting.enumerate() {
            let (key, on) = (format!("shop/{name}-{number}"), format!("n{at}"));
            let replica = pod(&key).on(&on).owned_by(app.kind, name).label("app", name);
            dump = dump.with(replica.requests("cpu", &app.cpus.to_string()).priority(app.priority));
            placed.insert(key, on);
        }
        let mut budget = budget(name);
        budget["spec"] = json!({"minAvailable": 1, "selector": budget["spec"]["selector"]});
        dump = dump.with(budget);
    }
    let scenario = steps.iter().fold(Scenario::new(), |scenario, (verb, at)| {
        let (name, nodes) = (format!("n{at}"), Nodes::named([format!("n{at}")]));
        match verb {
            0 => scenario.drain(&nodes),
            1 => scenario.uncordon(&nodes),
            2 => scenario.fail(&nodes),
            3 => scenario.recover(&nodes),
            4 => scenario.remove(&nodes),
            5 => scenario.add(name, 1),
            _ => scenario.taint(&nodes, "old:NoSchedule"),
        }
    });
    let (host, policy) = (Host::new().unwrap(), drain());
    let trial =
        Trial::new(&host).scenario(&scenario).policy(&policy).seed(seed).now(std::time::UNIX_EPOCH);
    (trial.run(&dump.build().unwrap()).unwrap(), placed)
}

fn app_of(pod: &str) -> usize {
    APPS.iter().position(|app| pod.starts_with(&format!("shop/{app}"))).unwrap()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(40) })]

    #[test]
    fn no_node_is_overfilled_no_budget_is_broken_and_a_seed_gives_one_log(
        apps in prop::collection::vec(any_app(), 2..=APPS.len()),
        steps in prop::collection::vec((0..8_u8, 0..NODES), 1..6),
        seed: u64,
    ) {
        let (report, mut placed) = play(&apps, &steps, seed);
        prop_assert!(report.failures.is_empty() && report.finding("bound-reached".parse().unwrap()).is_none());
        prop_assert_eq!(&report.events, &play(&apps, &steps, seed).0.events);

        let mut ready: HashSet<_> = placed.keys().cloned().collect();
        for event in &report.events {
            let Some(pod) = event.pod.clone() else { continue };
            match event.kind {
                EventKind::Bound => {
                    placed.insert(pod, event.node.clone().unwrap());
                    let there = placed.iter().filter(|(_, on)| Some(*on) == event.node.as_ref());
                    let used: u32 = there.map(|(pod, _)| apps[app_of(pod)].cpus).sum();
                    prop_assert!(used <= CPUS, "{event:?} overfills its node");
                }
                EventKind::Gone => _ = placed.remove(&pod),
                EventKind::Ready => _ = ready.insert(pod),
                // A taint evicts only pods of failed nodes here, which are not ready.
                EventKind::Evicted if ready.remove(&pod) => {
                    let is_sibling = |other: &String| app_of(other) == app_of(&pod);
                    prop_assert!(ready.iter().any(is_sibling), "{event:?} breaks a budget");
                }
                EventKind::Unready | EventKind::Preempted | EventKind::Deleted => _ = ready.remove(&pod),
                _ => {}
            }
        }
    }

    /// The queue skips attempts that it takes for hopeless, and must never be wrong in that.
    #[test]
    fn no_pod_is_left_pending_that_a_node_has_room_for_or_could_make_room_for(
        apps in prop::collection::vec(any_app(), APPS.len()),
        steps in prop::collection::vec((prop::sample::select(vec![0_u8, 1, 4, 4, 5]), 0..NODES), 2..7),
        seed: u64,
    ) {
        let (report, mut placed) = play(&apps, &steps, seed);
        let mut open: HashSet<_> = (0..NODES).map(|number| format!("n{number}")).collect();
        let mut pending = HashSet::new();
        for event in report.events {
            let (pod, node) = (event.pod.unwrap_or_default(), event.node.unwrap_or_default());
            match event.kind {
                EventKind::Created => _ = pending.insert(pod),
                EventKind::Bound => _ = (pending.remove(&pod), placed.insert(pod, node)),
                EventKind::Gone => _ = (pending.remove(&pod), placed.remove(&pod)),
                EventKind::NodeAdded | EventKind::Uncordoned => _ = open.insert(node),
                EventKind::NodeRemoved | EventKind::Cordoned => _ = open.remove(&node),
                _ => {}
            }
        }
        for (pod, node) in pending.iter().flat_map(|pod| open.iter().map(move |node| (pod, node))) {
            let own = &apps[app_of(pod)];
            let there = placed.iter().filter(|(_, on)| *on == node).map(|(pod, _)| &apps[app_of(pod)]);
            let kept: u32 = there.filter(|app| app.priority >= own.priority).map(|app| app.cpus).sum();
            prop_assert!(kept + own.cpus > CPUS, "{pod} could run on {node}");
        }
    }
}
