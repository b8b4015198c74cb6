//! What an operator would change about a drain that fails.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde_json::{Value, json};

use crate::cluster::{Cluster, PodId};
use crate::simulation::controllers::ControllerKind;
use crate::simulation::{AfterDrain, Api, DrainOptions};
use crate::text::some_of;
use crate::trial::{Blocker, Common, Finding, FindingKind, Nodes, Played, Scenario};

/// Labels that tell a workload's pods or revisions apart.
const OWN_LABELS: [&str; 4] = [
    "pod-template-hash",
    "controller-revision-hash",
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
];

/// A drain, with the changes that have been made to it and before it.
#[derive(Clone, PartialEq)]
pub(super) struct Plan {
    pub nodes: Vec<String>,
    asked: DrainOptions,
    options: DrainOptions,
    cordons_first: bool,
    /// By `namespace/name`: what the change does, and the budget or else nothing in its place.
    budgets: BTreeMap<String, (String, Option<Value>)>,
    replicas: BTreeMap<String, usize>,
    /// Nodes that are down, and so can only be deleted.
    deleted: BTreeSet<String>,
    left_out: BTreeSet<String>,
}

impl Plan {
    pub fn new(nodes: Vec<String>, options: DrainOptions, cordons_first: bool) -> Self {
        let (budgets, replicas, deleted, left_out) = Default::default();
        Self { nodes, asked: options, options, cordons_first, budgets, replicas, deleted, left_out }
    }

    fn drained(&self) -> Vec<&String> {
        self.nodes
            .iter()
            .filter(|it| !self.left_out.contains(*it) && !self.deleted.contains(*it))
            .collect()
    }

    pub fn scenario(&self) -> Scenario {
        let mut scenario = Scenario::new();
        let (applied, dropped): (Vec<_>, Vec<_>) =
            self.budgets.iter().partition(|(_, it)| it.1.is_some());
        if !dropped.is_empty() {
            scenario = scenario
                .delete(dropped.iter().map(|(key, _)| format!("PodDisruptionBudget {key}")));
        }
        if !applied.is_empty() {
            scenario = scenario.apply(applied.iter().map(|(_, (_, budget))| budget));
        }
        scenario =
            self.replicas.iter().fold(scenario, |all, (it, replicas)| all.scale(it, *replicas));
        let drained = self.drained();
        if self.cordons_first && !drained.is_empty() {
            scenario = scenario.cordon(&Nodes::named(&drained));
        }
        if !self.deleted.is_empty() {
            scenario = scenario.remove(&Nodes::named(&self.deleted));
        }
        match drained.is_empty() && !self.deleted.is_empty() {
            true => scenario,
            false => scenario.drain_with(&Nodes::named(drained), self.options),
        }
    }

    pub fn changes(&self) -> Vec<String> {
        let (asked, DrainOptions { surge, parallel, .. }) = (self.asked, self.options);
        let of_nodes = |nodes: &BTreeSet<String>, verb: &str| {
            (!nodes.is_empty())
                .then(|| format!("{verb} {}", some_of(nodes.iter().map(String::as_str))))
        };
        let flags = [
            (surge != asked.surge).then(|| format!("replace the nodes, with --surge {surge}")),
            (parallel != asked.parallel).then(|| format!("use --parallel {parallel}")),
            of_nodes(&self.left_out, "leave out"),
            of_nodes(&self.deleted, "delete, without a drain, the unready"),
        ];
        let scaled = self.replicas.iter().map(|(it, replicas)| format!("scale {it} to {replicas}"));
        let budgets = self.budgets.values().map(|(change, _)| change.clone());
        flags.into_iter().flatten().chain(scaled).chain(budgets).collect()
    }

    /// With a change for each thing that fails the run. None if it has not failed, or if there is
    /// nothing left to change.
    pub fn fixed(&self, common: &Common, played: &Played) -> Option<Self> {
        let (report, api) = (&played.report, played.simulation.api());
        let faults = report.findings.iter().filter(|it| common.fails_on(it)).collect_vec();
        let of_kind = |kind| faults.iter().filter(move |it| it.kind == kind);
        let mut next = self.clone();
        let adds_room = self.options.surge < self.options.parallel
            && of_kind(FindingKind::LeftPending).next().is_some();
        if adds_room {
            (next.options.surge, next.options.then) = (self.options.parallel, AfterDrain::Remove);
        }
        // More room may be all that these need, to be ready and to give their budgets room.
        let pending = of_kind(FindingKind::LeftPending).flat_map(|it| &it.workloads);
        let pending: BTreeSet<_> = pending.map(|it| &it.workload).collect();
        let fixer = &mut Fixer { plan: &mut next, before: self, dump: common.dump, api: &api };
        for fault in &faults {
            let pods = fault.pods.iter().filter_map(|key| Some(common.dump.pod(key).ok()?.id));
            let pods = pods.map(|pod| (pod, api.controllers[api.workload_of(pod)].title()));
            let mut pods = pods
                .filter(|(_, it)| fault.kind == FindingKind::LeftPending || !pending.contains(it));
            match fault.kind {
                FindingKind::PluginFailed => return None,
                FindingKind::LeftPending if adds_room => {}
                FindingKind::BlockedStep => {
                    let blockers = report.steps.iter().flat_map(|step| &step.blockers);
                    blockers
                        .filter(|it| is_about(fault, it) && !pending.contains(&it.workload))
                        .for_each(|it| fixer.unblock(it));
                }
                FindingKind::WorkloadDown => pods
                    .into_group_map_by(|it| it.1.clone())
                    .values()
                    .for_each(|it| fixer.keep_up(it)),
                _ => pods.by_ref().for_each(|(pod, _)| fixer.leave_node_of(pod)),
            }
        }
        (next != *self && next.left_out.len() < next.nodes.len()).then_some(next)
    }
}

fn is_about(finding: &Finding, blocker: &Blocker) -> bool {
    finding.workloads.iter().any(|it| it.workload == blocker.workload)
}

struct Fixer<'a> {
    plan: &'a mut Plan,
    /// A change that this has already has not helped.
    before: &'a Plan,
    dump: &'a Cluster,
    api: &'a Api,
}

impl Fixer<'_> {
    fn leave_out(&mut self, node: &str) {
        if self.plan.nodes.iter().any(|it| it == node) {
            self.plan.deleted.remove(node);
            self.plan.left_out.insert(node.into());
        }
    }

    fn leave_node_of(&mut self, pod: PodId) {
        if let Some(node) = self.dump.node_of(pod) {
            self.leave_out(&self.dump.node_record(node).name);
        }
    }

    fn spec_of(&self, budget: &str) -> Value {
        let (namespace, name) = budget.split_once('/').unwrap_or_default();
        self.dump.object("PodDisruptionBudget", namespace, name).unwrap_or_default()["spec"].take()
    }

    fn set_budget(&mut self, key: &str, spec: Value, change: String) {
        let (namespace, name) = key.split_once('/').unwrap_or_default();
        let metadata = json!({"namespace": namespace, "name": name});
        let budget = json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec});
        self.plan.budgets.insert(key.into(), (change, Some(budget)));
    }

    fn unblock(&mut self, blocker: &Blocker) {
        let is_down =
            self.dump.find_node(&blocker.node).is_some_and(|it| !self.dump.node_record(it).ready);
        match blocker.budgets.as_slice() {
            _ if is_down => _ = self.plan.deleted.insert(blocker.node.clone()),
            [budget] if !self.before.budgets.contains_key(budget) => self.loosen(budget, blocker),
            [] | [_] => self.leave_out(&blocker.node),
            [_, others @ ..] => others.iter().for_each(|other| {
                let change = format!("delete the budget {other}, whose pods have another");
                self.plan.budgets.insert(other.clone(), (change, None));
            }),
        }
    }

    fn loosen(&mut self, budget: &str, blocker: &Blocker) {
        let (mut spec, healthy) =
            (self.spec_of(budget), blocker.current_healthy.unwrap_or_default());
        let workload = self
            .dump
            .pod(&blocker.pod)
            .ok()
            .map(|pod| &self.api.controllers[self.api.workload_of(pod.id)]);
        let is_only_replica = workload.is_some_and(|it| {
            it.wanted == 1
                && matches!(it.kind, ControllerKind::Deployment | ControllerKind::ReplicaSet)
        });
        // With a second replica it need not be down at all.
        if is_only_replica && healthy == 1 && spec["minAvailable"] == 1 {
            self.plan.replicas.insert(blocker.workload.clone(), 2);
            return;
        }
        let is_sound = Some(healthy) >= blocker.desired_healthy;
        let least = (healthy - 1).max(0);
        spec = json!({"selector": spec["selector"].take(), "minAvailable": least, "unhealthyPodEvictionPolicy": "AlwaysAllow"});
        let policy = if is_sound { "" } else { " and let unready pods go" };
        if is_sound {
            spec.as_object_mut().map(|it| it.remove("unhealthyPodEvictionPolicy"));
        }
        self.set_budget(
            budget,
            spec,
            format!("give the budget {budget} minAvailable: {least}{policy}"),
        );
    }

    /// For the replicas of a workload that were all down at once.
    fn keep_up(&mut self, replicas: &[(PodId, String)]) {
        let (pod, workload) = &replicas[0];
        let (record, owner) =
            (self.dump.pod_record(*pod), &self.api.controllers[self.api.workload_of(*pod)]);
        let own = self.dump.budgets_of(*pod).next().map(|it| it.name);
        let key = format!("{}/{}", owner.namespace, own.unwrap_or(owner.name()));
        let object = self.dump.object(&owner.reference.kind, &owner.namespace, owner.name());
        let labels = record.labels().iter().filter(|(key, _)| !OWN_LABELS.contains(key));
        let selector = match (own, object) {
            (Some(_), _) => self.spec_of(&key)["selector"].take(),
            (None, Some(mut object)) if object["spec"]["selector"]["matchLabels"].is_object() => {
                object["spec"]["selector"].take()
            }
            (None, _) => json!({"matchLabels": Value::from_iter(labels)}),
        };
        if self.before.budgets.contains_key(&key) || selector == json!({"matchLabels": {}}) {
            return replicas.iter().for_each(|(pod, _)| self.leave_node_of(*pod));
        }
        let change = format!("give {workload} a budget with maxUnavailable: 1");
        self.set_budget(&key, json!({"selector": selector, "maxUnavailable": 1}), change);
    }
}
