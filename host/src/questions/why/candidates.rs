//! The changes that are worth a trial.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Value, json};

use super::FixKind;
use super::needs::{Need, Needs, PREFERRED, REQUIRED, Rule, SPREAD, free_on};
use super::requests::{self, Amounts, capacity};
use crate::admission::json::{items, put};
use crate::cluster::{NodeId, PodId, Resource};
use crate::simulation::controllers::{Controller, ControllerKind};
use crate::simulation::{Api, WhatIf, merge};
use crate::text::{count, some_of};
use crate::trial::{Nodes, Scenario};

/// Of one number of changes.
const MOST_FAMILIES: usize = 5;
const MOST_CHANGES: usize = 6;
/// The most sorts of node that are tried.
const MOST_LIKES: usize = 2;
const MOST_ADDED: usize = 1000;
const ZONE: &str = "topology.kubernetes.io/zone";

pub(super) struct Candidate {
    pub kind: FixKind,
    pub message: String,
    pub scenario: Scenario,
}

/// One idea in several sizes, from the least.
pub(super) struct Family {
    pub changes: usize,
    pub candidates: Vec<Candidate>,
}

struct Subject<'a> {
    api: &'a Api,
    pod: PodId,
    workload: &'a Controller,
    needs: Needs,
    /// The spec of the workload's template.
    template: Value,
    requests: Amounts,
    /// How many of the workload's pods have no node, or have not been made yet.
    missing: usize,
    /// Its pods that have a node.
    running: Vec<PodId>,
}

/// In the order of their numbers of changes.
pub(super) fn for_pod(what_if: &WhatIf, pod: PodId) -> Vec<Family> {
    let subject = Subject::new(what_if, pod);
    let Needs { by_node, open, .. } = &subject.needs;
    let home = subject.workload.kind.is_per_node().then(|| subject.api.cluster().home_of(pod));
    let mut by_needs = BTreeMap::<_, Vec<_>>::new();
    for node in open.iter().filter(|node| home.is_none_or(|home| home == Some(*node))) {
        by_needs.entry(by_node[&node].as_slice()).or_default().push(node);
    }
    let ranked = by_needs.keys().filter(|needs| (1..=MOST_CHANGES).contains(&needs.len()));
    let ranked = ranked
        .sorted_by_key(|needs| (needs.len(), Reverse(by_needs[**needs].len())))
        .chunk_by(|it| it.len());
    let family = |needs: &&[Need]| {
        let helped =
            by_needs.iter().filter(|(other, _)| other.iter().all(|need| needs.contains(need)));
        let candidates =
            subject.changing(needs, &helped.flat_map(|(_, nodes)| nodes).copied().collect_vec());
        (!candidates.is_empty()).then_some(Family { changes: needs.len(), candidates })
    };
    let families =
        ranked.into_iter().flat_map(|(_, alike)| alike.filter_map(family).take(MOST_FAMILIES));
    let adding = home.is_none().then(|| Family { changes: 1, candidates: subject.adding_nodes() });
    adding.into_iter().chain(families).collect()
}

impl Need {
    fn kind(&self) -> FixKind {
        match self {
            Self::LiftGates => FixKind::LiftGate,
            Self::Uncordon => FixKind::Uncordon,
            Self::Recover => FixKind::RecoverNode,
            Self::Tolerate(_) => FixKind::Tolerate,
            Self::Lower(_) => FixKind::LowerRequest,
            Self::DropSelector(_) | Self::Soften(_) => FixKind::RelaxRule,
        }
    }

    fn is_about_node(&self) -> bool {
        matches!(self, Self::Uncordon | Self::Recover)
    }
}

impl<'a> Subject<'a> {
    fn new(what_if: &'a WhatIf, pod: PodId) -> Self {
        let (needs, api) = (Needs::of(what_if, pod), &*what_if.api);
        let workload = &api.controllers[api.workload_of(pod)];
        let written = api.controllers[workload.template].written(&api.cluster(), Some(pod));
        let record = api.pod_record(pod);
        let demands = record.demands.iter().map(|(resource, it)| (resource.clone(), it.held));
        let mut running = api.replicas_of(api.workload_of(pod));
        running.retain(|pod| api.pod(*pod).node.is_some());
        Self {
            api,
            pod,
            workload,
            needs,
            template: written.unwrap_or_default()["spec"].take(),
            requests: demands.chain([(Resource::Pods, 1)]).collect(),
            missing: if workload.kind.is_per_node() {
                1
            } else {
                workload.wanted.saturating_sub(running.len()).max(1)
            },
            running,
        }
    }

    fn name(&self, node: NodeId) -> String {
        self.api.cluster().node_record(node).name.clone()
    }

    fn free(&self, node: NodeId) -> Amounts {
        self.requests
            .keys()
            .map(|it| (it.clone(), free_on(&self.api.cluster(), node, it)))
            .collect()
    }

    /// How many of the workload's pods fit into so much room on one node.
    fn capacity(&self, free: &Amounts, requests: &Amounts) -> usize {
        let record = self.api.pod_record(self.pod);
        let keeps_apart =
            record.has_anti_affinity_to(&record) || !record.traits.host_ports.is_empty();
        capacity(free, requests).min(if keeps_apart { 1 } else { self.workload.wanted.max(1) })
    }

    /// The candidates that meet these needs, for which these nodes have no others.
    fn changing(&self, needs: &[Need], nodes: &[NodeId]) -> Vec<Candidate> {
        let sizes = self.sizes(needs, nodes).into_iter().unique();
        let choices = sizes
            .flat_map(|size| self.choices(needs, nodes, &size).map(move |it| (size.clone(), it)));
        choices.filter_map(|(size, nodes)| self.candidate(needs, &size, &nodes)).collect()
    }

    /// The requests to try, from the highest.
    fn sizes(&self, needs: &[Need], nodes: &[NodeId]) -> Vec<Amounts> {
        let lowers = needs
            .iter()
            .filter_map(|need| if let Need::Lower(it) = need { Some(it) } else { None });
        let lowers = lowers.collect_vec();
        let for_pods = |room: &BTreeMap<NodeId, Amounts>, pods: usize| {
            let is_enough = |it: &Amounts| {
                room.values().map(|free| self.capacity(free, it)).sum::<usize>() >= pods
            };
            requests::lowered(&self.requests, &lowers, is_enough)
        };
        if lowers.is_empty() {
            return vec![self.requests.clone()];
        }
        let mut room: BTreeMap<_, _> = nodes.iter().map(|node| (*node, self.free(*node))).collect();
        let beside_running = for_pods(&room, self.missing);
        // A rollout makes the running pods smaller too, if it gets so far.
        let rolls_out =
            matches!(self.workload.kind, ControllerKind::Deployment | ControllerKind::StatefulSet);
        let mut pods = self.missing;
        for pod in self.running.iter().filter(|_| rolls_out) {
            let Some(free) = self.api.pod(*pod).node.and_then(|node| room.get_mut(&node)) else {
                continue;
            };
            free.iter_mut()
                .for_each(|(resource, it)| *it = it.saturating_add(self.requests[resource]));
            pods += 1;
        }
        (pods > self.missing)
            .then(|| for_pods(&room, pods))
            .flatten()
            .into_iter()
            .chain(beside_running)
            .collect()
    }

    /// The nodes to bring back: as few as have the room, then one for each pod, then all.
    fn choices(
        &self,
        needs: &[Need],
        nodes: &[NodeId],
        size: &Amounts,
    ) -> impl Iterator<Item = Vec<NodeId>> + use<> {
        let room = |node: &NodeId| self.capacity(&self.free(*node), size);
        let is_out = |node: &&NodeId| self.needs.by_node[*node].iter().any(Need::is_about_node);
        let out = nodes
            .iter()
            .filter(is_out)
            .copied()
            .sorted_by_cached_key(|it| Reverse(room(it)))
            .collect_vec();
        let sums = out.iter().scan(0, |sum, node| Some(std::mem::replace(sum, *sum + room(node))));
        let enough = sums.take_while(|before| *before < self.missing).count();
        let numbers = if needs.iter().any(Need::is_about_node) {
            [enough, self.missing, out.len()]
        } else {
            [0; 3]
        };
        numbers.map(|it| out[..it.min(out.len())].to_vec()).into_iter().dedup()
    }

    fn candidate(&self, needs: &[Need], size: &Amounts, nodes: &[NodeId]) -> Option<Candidate> {
        let (mut scenario, mut spec, mut words) =
            (Scenario::new(), self.template.clone(), Vec::new());
        let mut patch = json!({});
        for need in needs {
            let names = nodes.iter().filter(|node| self.needs.by_node[*node].contains(need));
            let names = names.map(|node| self.name(*node)).sorted().collect_vec();
            let listed = some_of(names.iter().map(String::as_str));
            match need {
                Need::Uncordon | Need::Recover if names.is_empty() => return None,
                Need::Uncordon => {
                    scenario = scenario.uncordon(&Nodes::named(names));
                    words.push(format!("uncordon {listed}"));
                }
                Need::Recover => {
                    scenario = scenario.recover(&Nodes::named(names));
                    words.push(format!("bring {listed} back to ready"));
                }
                _ => {
                    let (change, said) = self.change_of_spec(need, &spec, size)?;
                    merge(&mut spec, &change);
                    add_to_patch(&mut patch, change);
                    words.push(said);
                }
            }
        }
        if !needs.iter().all(Need::is_about_node) {
            scenario = scenario.patch(self.workload.title(), patch);
        }
        let kind = needs.iter().map(Need::kind).all_equal_value().unwrap_or(FixKind::Combined);
        Some(Candidate { kind, message: words.join(", and "), scenario })
    }

    /// The patch for a template with this spec, and the same in words.
    fn change_of_spec(&self, need: &Need, spec: &Value, size: &Amounts) -> Option<(Value, String)> {
        Some(match need {
            Need::Uncordon | Need::Recover => return None,
            Need::LiftGates => {
                let gates = self.api.pod_record(self.pod).traits.gates.join(", ");
                (json!({"schedulingGates": null}), format!("lift the scheduling gate {gates}"))
            }
            Need::Tolerate(taint) => {
                let toleration = json!({"key": taint.key, "operator": "Equal", "value": taint.value, "effect": taint.effect});
                let all: Value = items(&spec["tolerations"]).cloned().chain([toleration]).collect();
                (json!({"tolerations": all}), format!("tolerate {taint}"))
            }
            Need::Lower(resource) => {
                let [from, to] = [&self.requests, size].map(|it| resource.quantity(it[resource]));
                let patch =
                    requests::patch(&self.needs.spec, &self.template, resource, size[resource]);
                (
                    patch.filter(|_| to < from)?,
                    format!("lower the {resource} request from {from} to {to}"),
                )
            }
            Need::DropSelector(key) => {
                let value = self.needs.spec["nodeSelector"][key].as_str().unwrap_or_default();
                (
                    json!({"nodeSelector": {key: null}}),
                    format!("drop the node selector {key}={value}"),
                )
            }
            Need::Soften(Rule::Spread) => {
                let soft = items(&spec[SPREAD])
                    .cloned()
                    .update(|it| put(it, &[], &json!({"whenUnsatisfiable": "ScheduleAnyway"})));
                (
                    json!({SPREAD: Value::from_iter(soft)}),
                    "make the spread constraints ScheduleAnyway".into(),
                )
            }
            Need::Soften(rule) => {
                let (key, own) = (rule.key(), &spec["affinity"][rule.key()]);
                let (terms, name) = match rule {
                    Rule::NodeAffinity => (&own[REQUIRED]["nodeSelectorTerms"], "preference"),
                    _ => (&own[REQUIRED], "podAffinityTerm"),
                };
                let softened = items(terms).map(|term| json!({"weight": 100, name: term}));
                let preferred: Value = items(&own[PREFERRED]).cloned().chain(softened).collect();
                (
                    json!({"affinity": {key: {REQUIRED: null, PREFERRED: preferred}}}),
                    format!("make the required {key} a preference"),
                )
            }
        })
    }

    /// The smallest nodes that suit the pod first, and of each as few as may do.
    fn adding_nodes(&self) -> Vec<Candidate> {
        let (cluster, Needs { by_node, open, .. }) = (self.api.cluster(), &self.needs);
        let is_solved = |need: &Need| {
            need.is_about_node()
                || matches!(
                    need,
                    Need::Lower(_) | Need::Soften(Rule::PodAntiAffinity | Rule::Spread)
                )
        };
        let suited = by_node.iter().filter(|(_, needs)| needs.iter().all(is_solved)).filter_map(
            |(node, needs)| {
                let room = self.api.room_when_empty(*node);
                let pods = Some(self.capacity(&room, &self.requests)).filter(|pods| *pods > 0)?;
                let rank = (!open.contains(*node), needs.contains(&Need::Soften(Rule::Spread)));
                Some((rank, room.get(&Resource::Cpu).copied(), *node, pods))
            },
        );
        let zone = |node: NodeId| cluster.node_record(node).labels.get(ZONE);
        let likes = suited
            .sorted()
            .map(|(.., node, pods)| (node, pods))
            .unique_by(|it| zone(it.0))
            .collect_vec();
        let fewest = |(node, pods): (NodeId, usize), ways: usize| {
            (node, self.missing.div_ceil(pods.saturating_mul(ways)))
        };
        let mut plans =
            likes.iter().take(MOST_LIKES).map(|like| vec![fewest(*like, 1)]).collect_vec();
        if let Some(&like) = likes.first() {
            plans.push(likes.iter().map(|it| fewest(*it, likes.len())).collect());
            // Other pending pods may take the room first.
            let others = cluster.pod_ids().filter(|pod| cluster.is_unscheduled(*pod)).count();
            let least = fewest(like, 1).1;
            let more = [least + 1, 2 * least + 2, self.missing, others]
                .into_iter()
                .filter(|it| *it > least);
            plans.extend(more.sorted().map(|nodes| vec![(like.0, nodes)]));
        }
        plans.retain(|plan| plan.iter().map(|(_, nodes)| nodes).sum::<usize>() <= MOST_ADDED);
        let candidates = plans.into_iter().unique().map(|plan| {
            let words = plan.iter().map(|(like, nodes)| {
                format!("{} like {}", count(*nodes, "node"), self.name(*like))
            });
            let scenario = plan
                .iter()
                .fold(Scenario::new(), |all, (like, nodes)| all.add(self.name(*like), *nodes));
            Candidate {
                kind: FixKind::AddNode,
                message: format!("add {}", words.format(", ")),
                scenario,
            }
        });
        candidates.collect()
    }
}

/// Unlike a merge, it keeps the nulls that remove.
fn add_to_patch(patch: &mut Value, more: Value) {
    let Value::Object(entries) = more else { return *patch = more };
    for (key, value) in entries {
        match value {
            Value::Array(_) => merge(patch, &json!({key: value})),
            _ => add_to_patch(&mut patch[key], value),
        }
    }
}
