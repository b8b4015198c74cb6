//! A first guess at the nodes that can go: their pods are packed onto the others, with no time passing.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::cluster::{Effect, NodeId, PodId, Resource, Taint};
use crate::progress;
use crate::scheduler::{Gap, Outcome, Scheduled};
use crate::simulation::{Api, Remover, WhatIf};
use crate::text::thousands;

const NODES_PER_PROGRESS_STEP: usize = 64;

/// A node that nothing rules out.
#[derive(Clone)]
pub(super) struct Candidate {
    pub node: NodeId,
    pods: Vec<PodId>,
    is_cordoned: bool,
    /// What its pods request, and what it has, as shares of the whole cluster.
    load: f64,
    size: f64,
}

/// Which nodes are tried first.
#[derive(Clone, Copy)]
pub(super) enum Order {
    /// Those that save the most for the pods that have to move.
    Emptiest,
    MostExpensive,
}

#[derive(Default)]
pub(super) struct Packing {
    /// In the order in which they were taken.
    pub removable: Vec<NodeId>,
    /// In the order in which they are worth another try, each with why it stays.
    pub kept: Vec<(NodeId, String)>,
}

/// The candidates, and why each other node stays.
pub(super) fn candidates(api: &Api) -> (Vec<Candidate>, BTreeMap<NodeId, String>) {
    const RESOURCES: [Resource; 2] = [Resource::Cpu, Resource::Memory];
    let cluster = api.cluster();
    let has = |node, resource: &Resource| {
        cluster.node_record(node).allocatable.get(resource).map_or(0.0, |it| *it as f64)
    };
    let totals =
        RESOURCES.map(|it| cluster.node_ids().map(|node| has(node, &it)).sum::<f64>().max(1.0));
    let share = |amount: &dyn Fn(&Resource) -> f64| {
        RESOURCES.iter().zip(totals).map(|(it, all)| amount(it) / all).sum()
    };
    cluster.node_ids().partition_map(|node| {
        let pods = api.pods_to_move(node);
        if let Some(why) = api.reason_to_stay(node, &pods, Remover::Operator) {
            return itertools::Either::Right((node, why));
        }
        let load =
            share(&|it| pods.iter().map(|pod| api.pod_record(*pod).demand(it).held as f64).sum());
        let (size, is_cordoned) =
            (share(&|it| has(node, it)), cluster.node_record(node).unschedulable);
        itertools::Either::Left(Candidate { node, pods, is_cordoned, load, size })
    })
}

impl Order {
    /// A node without a price is taken to cost as much for its size as the others do.
    pub fn sort(
        self,
        candidates: &[Candidate],
        price: impl Fn(NodeId) -> Option<f64>,
    ) -> Vec<Candidate> {
        let priced = candidates.iter().filter_map(|it| Some((price(it.node)?, it.size)));
        let rate =
            priced.reduce(|a, b| (a.0 + b.0, a.1 + b.1)).map_or(1.0, |(price, size)| price / size);
        let key = |it: &Candidate| {
            let worth = price(it.node).unwrap_or(it.size * rate).max(f64::MIN_POSITIVE);
            let emptiness = (it.load + it.pods.len() as f64 * f64::EPSILON) / worth;
            let figures = match self {
                Self::Emptiest => [emptiness, -worth],
                Self::MostExpensive => [-worth, emptiness],
            };
            (!it.is_cordoned, figures)
        };
        let by_key = |a: &&Candidate, b: &&Candidate| {
            let ((a, [a1, a2]), (b, [b1, b2])) = (key(a), key(b));
            a.cmp(&b).then(a1.total_cmp(&b1)).then(a2.total_cmp(&b2))
        };
        candidates.iter().sorted_by(by_key).cloned().collect()
    }
}

/// Where pods may go: the nodes that stay, and then the candidates from the last.
#[derive(Clone)]
struct Destinations {
    nodes: Vec<NodeId>,
    staying: usize,
}

impl Destinations {
    fn add_staying(&mut self, node: NodeId) {
        self.nodes.insert(0, node);
        self.staying += 1;
    }

    /// The node stays from now on. The next search begins after it, which spreads the pods as a
    /// scheduler would, and skips the nodes that have just been found full.
    fn take(&mut self, node: NodeId) {
        let Some(place) = self.nodes.iter().position(|other| *other == node) else { return };
        if place < self.staying {
            self.nodes[..self.staying].rotate_left(place + 1);
        } else {
            self.nodes[..=place].rotate_right(1);
            self.staying += 1;
        }
    }
}

pub(super) fn pack(what_if: &WhatIf, candidates: &[Candidate], staying: Vec<NodeId>) -> Packing {
    let mut to = Destinations { staying: staying.len(), nodes: staying };
    to.nodes.extend(candidates.iter().rev().map(|it| it.node));
    let mut packing = Packing::default();
    for (place, Candidate { node, pods, .. }) in candidates.iter().enumerate() {
        if place % NODES_PER_PROGRESS_STEP == 0 {
            progress::step(format_args!(
                "packing: node {} of {}",
                thousands(place + 1),
                thousands(candidates.len())
            ));
        }
        if to.nodes.len() == to.staying || to.nodes.pop_if(|last| last == node).is_none() {
            packing.kept.push((*node, "it takes pods of the nodes that go".into()));
            continue;
        }
        if let Some(pod) = pods.iter().find(|pod| tolerates_cordon(what_if.api, **pod)) {
            let pod = what_if.api.cluster().pod_key(*pod);
            to.add_staying(*node);
            packing.kept.push((
                *node,
                format!("{pod} tolerates a cordon, so it may land on a node that goes"),
            ));
            continue;
        }
        let mut after = to.clone();
        let place = |pod| {
            let mut scheduled = what_if.framework.first_feasible(pod, &after.nodes);
            match (&scheduled.outcome, doubt(&scheduled)) {
                (Outcome::Placed(node), None) => after.take(*node),
                (Outcome::Placed(_), Some(_)) => scheduled.outcome = Outcome::OtherScheduler,
                _ => {}
            }
            scheduled
        };
        match what_if.move_all((*node, pods), place) {
            Ok(()) => {
                to = after;
                packing.removable.push(*node);
            }
            Err(scheduled) => {
                to.add_staying(*node);
                packing.kept.push((*node, why_unmoved(what_if.api, &scheduled)));
            }
        }
    }
    packing
}

fn tolerates_cordon(api: &Api, pod: PodId) -> bool {
    let cordon = Taint {
        key: "node.kubernetes.io/unschedulable".into(),
        value: String::new(),
        effect: Effect::NoSchedule,
    };
    api.pod_record(pod).tolerations.tolerate(&cordon)
}

fn doubt(scheduled: &Scheduled) -> Option<&str> {
    scheduled.not_modelled.iter().find(|gap| matches!(gap, Gap::InChoice(_))).map(Gap::text)
}

fn why_unmoved(api: &Api, scheduled: &Scheduled) -> String {
    let pod = api.cluster().pod_key(scheduled.pod);
    match &scheduled.outcome {
        Outcome::Unschedulable(why) | Outcome::Gated(why) => {
            format!("{pod} would have nowhere to go: {}", why.message)
        }
        Outcome::Error(why) => format!("{pod} could not be scheduled: {why}"),
        _ => format!(
            "where {pod} would go cannot be told without {}",
            doubt(scheduled).unwrap_or_default()
        ),
    }
}
