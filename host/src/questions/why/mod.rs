//! Why is a pod pending, and what is the least change that places it?

mod candidates;
mod needs;
mod requests;

use std::cmp::Reverse;
use std::ops::ControlFlow;

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::Serialize;

use self::candidates::{Candidate, Family};
use super::{Summary, no_such};
use crate::cluster::PodId;
use crate::sandbox::on_guest_thread;
use crate::scheduler::{Tally, pending_pods};
use crate::simulation::log::{Change, Obstacle};
use crate::simulation::{Api, WhatIf};
use crate::text::{Plain, count};
use crate::trial::{Common, Detail, Play, Played, Scenario, Trial, Verdict, side_by_side};
use crate::{Cluster, Result, progress};

/// Fixes are looked for for so many groups, the largest first.
const MOST_GROUPS: usize = 100;

/// Explains the pods that wait for a node, and tries what might place them.
#[derive(Clone, Debug)]
#[must_use = "nothing happens until `run`"]
pub struct Why<'a> {
    trial: Trial<'a>,
    pod: Option<String>,
}

/// Why pods are pending. It displays as the text report and serializes as the JSON one.
#[derive(Clone, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Its verdict is a warning if any of the pods stays pending, and fails only with a plugin.
    #[serde(flatten)]
    pub summary: Summary,
    /// Group after group, the largest first.
    pub pods: Vec<PendingPod>,
}

/// One pod that was asked about.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PendingPod {
    /// As `namespace/name`.
    pub pod: String,
    /// As `Kind namespace/name`.
    pub workload: String,
    /// Pods of one workload that have the same causes share this number.
    pub group: usize,
    /// The node that it has, or would get as things are.
    pub node: Option<String>,
    /// The scheduler's word on it, or why there is none.
    pub message: String,
    /// The commonest first. A node counts for the first plugin that turns it down.
    pub causes: Vec<Cause>,
    /// The least first. Each has placed the pod under every seed, in a trial that did not fail.
    pub fixes: Vec<Fix>,
}

/// One reason for which a plugin turns a pod down.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Cause {
    /// The plugin or extender.
    pub plugin: String,
    /// In its own words.
    pub reason: String,
    /// How many nodes that rules out.
    pub nodes: usize,
}

/// A change that places a pod.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Fix {
    /// What sort of change it is.
    pub kind: FixKind,
    /// The change in words.
    pub message: String,
    /// The warnings of its trial, and whom it preempts.
    pub caveats: Vec<String>,
    /// The change as steps.
    pub scenario: Scenario,
}

/// What sort of change a [`Fix`] is, from the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FixKind {
    /// The pod's scheduling gates are removed.
    LiftGate,
    /// A node is uncordoned.
    Uncordon,
    /// A node that is not ready comes back.
    RecoverNode,
    /// The pod tolerates a taint.
    Tolerate,
    /// It requests less.
    LowerRequest,
    /// A selector is dropped, or a rule becomes a preference.
    RelaxRule,
    /// Nodes are added like one that is there.
    AddNode,
    /// Changes of several of those sorts.
    Combined,
}

impl Report {
    /// The entry of the pod `namespace/name`.
    pub fn pod(&self, key: &str) -> Option<&PendingPod> {
        self.pods.iter().find(|it| it.pod == key)
    }
}

/// Pods of one workload on which the scheduler has the same word.
struct Group {
    pods: Vec<PodId>,
    /// All but the pod's name and its fixes.
    entry: PendingPod,
    families: Vec<Family>,
}

impl<'a> Why<'a> {
    /// About every pod that has no node.
    pub fn new(trial: &Trial<'a>) -> Self {
        Self { trial: trial.for_question("the pending pods"), pod: None }
    }

    /// Only about the pod `namespace/name`.
    pub fn pod(self, key: impl Into<String>) -> Self {
        Self { pod: Some(key.into()), ..self }
    }

    /// Lets the scheduler try, and then tries each likely fix in a trial of its own.
    ///
    /// # Errors
    /// If there is no such pod, or as [`Trial::run`].
    pub fn run(&self, cluster: &Cluster) -> Result<Report> {
        let named = self.pod.as_ref().map(|key| find_pod(cluster, key)).transpose()?;
        on_guest_thread(|| {
            let common = Common::new(self.trial.clone(), cluster)?;
            let Played { report, simulation, .. } =
                common.play_seed(Play::default(), Detail::Findings, common.first_seed())?;
            let pods = named.map_or_else(|| pending_pods(cluster), |pod| vec![pod]);
            let groups = simulation.what_if(|what_if| groups(what_if, cluster, &pods));
            let pods = side_by_side(&groups, |place, group| {
                progress::step(format_args!(
                    "trying fixes for group {} of {}: {}",
                    place + 1,
                    groups.len(),
                    Plain(&group.entry.workload)
                ));
                group.answer(&common)
            })?;
            let (pods, mut summary) = (pods.concat(), Summary::of(&report, common.timings()));
            summary.verdict = match pods.iter().any(|it| it.node.is_none()) {
                _ if !summary.failures.is_empty() => Verdict::Fail,
                true => Verdict::Warn,
                false => Verdict::Pass,
            };
            let unsearched =
                groups.iter().skip(MOST_GROUPS).filter(|it| !it.entry.causes.is_empty()).count();
            summary.warnings.extend((unsearched > 0).then(|| {
                format!(
                    "no fix was looked for for the last {}; ask about a pod by its name",
                    count(unsearched, "group")
                )
            }));
            Ok(Report { summary, pods })
        })
    }
}

fn find_pod(cluster: &Cluster, key: &str) -> Result<PodId> {
    cluster.pod(key).map(|pod| pod.id).map_err(|_| {
        // A pending pod is the likelier meant, and wins a tie as the later one.
        let all = cluster.pod_ids().sorted_by_key(|pod| cluster.is_unscheduled(*pod));
        let keys = all.map(|pod| cluster.pod_key(pod)).collect_vec();
        no_such("pod", key, keys.iter().map(String::as_str))
    })
}

fn groups(what_if: &WhatIf, dump: &Cluster, pods: &[PodId]) -> Vec<Group> {
    let api = &*what_if.api;
    let turned_down = api.log.iter().filter_map(|entry| match &entry.change {
        Change::Unschedulable { pod, why } if api.cluster().is_unscheduled(*pod) => {
            Some((*pod, &**why))
        }
        _ => None,
    });
    let obstacles: FxHashMap<_, _> = turned_down.collect();
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for pod in pods {
        let message = obstacles
            .get(pod)
            .map_or_else(|| other_word(api, dump, *pod), |it| it.message().into());
        groups.entry((api.workload_of(*pod), message)).or_default().push(*pod);
    }
    groups.sort_by_key(|_, pods| Reverse((obstacles.contains_key(&pods[0]), pods.len())));
    let groups = groups.into_iter().enumerate().map(|(group, ((workload, message), pods))| {
        let obstacle = obstacles.get(&pods[0]);
        let node = api.pod(pods[0]).node.map(|node| api.cluster().node_record(node).name.clone());
        let causes = obstacle.map(|it| causes(what_if, pods[0], it)).unwrap_or_default();
        let is_searched = obstacle.is_some() && group < MOST_GROUPS;
        let families = if is_searched { candidates::for_pod(what_if, pods[0]) } else { Vec::new() };
        let (pod, workload, fixes) = (String::new(), api.controllers[workload].title(), Vec::new());
        Group {
            pods,
            entry: PendingPod { pod, workload, group, node, message, causes, fixes },
            families,
        }
    });
    groups.collect()
}

/// For a pod that the scheduler has not turned down.
fn other_word(api: &Api, dump: &Cluster, pod: PodId) -> String {
    let (record, cluster) = (dump.pod_record(pod), api.cluster());
    let waits = record.states.containers.iter().find_map(|it| it.waiting.as_ref());
    match api.pod(pod).node.map(|node| &cluster.node_record(node).name) {
        Some(node) if dump.is_unscheduled(pod) => {
            format!("nothing is in its way: the scheduler would put it on {node}")
        }
        Some(node) => match waits {
            Some(waiting) => {
                format!("it has the node {node}, where a container waits: {}", waiting.reason)
            }
            None => format!("it has the node {node} already"),
        },
        None if dump.is_elsewhere(pod) => "it is on a node that the dump lacks".into(),
        None if !api.is_active(pod) => "it has ended, or its controller no longer wants it".into(),
        None => format!(
            "its scheduler, {}, is not simulated; give --config a profile of that name",
            record.traits.scheduler_name
        ),
    }
}

fn causes(what_if: &WhatIf, pod: PodId, obstacle: &Obstacle) -> Vec<Cause> {
    let of_nodes = match obstacle {
        Obstacle::Unschedulable(_) => what_if.framework.objections(pod),
        Obstacle::Gated(_) | Obstacle::Error(_) => Vec::new(),
    };
    let as_a_whole = |_| Tally {
        plugin: obstacle.diagnosis().and_then(|it| it.objector()).unwrap_or("the scheduler").into(),
        reason: obstacle.message().into(),
        nodes: what_if.api.cluster().node_ids().count(),
    };
    let tallies = of_nodes.into_iter().pad_using(1, as_a_whole);
    tallies.map(|Tally { plugin, reason, nodes }| Cause { plugin, reason, nodes }).collect()
}

impl Group {
    /// Fixes of more changes are tried only if none of fewer works.
    fn answer(&self, common: &Common) -> Result<Vec<PendingPod>> {
        let mut found = Vec::new();
        for families in self.families.chunk_by(|a, b| a.changes == b.changes) {
            let tried =
                side_by_side(families, |_, it| progress::silently(|| self.best_of(common, it)))?;
            found.extend(tried.into_iter().flatten());
            if found.iter().any(|(fix, _)| fix.kind != FixKind::AddNode) {
                break;
            }
        }
        found.sort_by_key(|(fix, _)| fix.kind);
        let entries = self.pods.iter().map(|pod| PendingPod {
            pod: common.dump.pod_key(*pod),
            fixes: found
                .iter()
                .filter(|(_, placed)| placed.contains(pod))
                .map(|it| it.0.clone())
                .collect(),
            ..self.entry.clone()
        });
        Ok(entries.collect())
    }

    /// The first that places all of the pods, or else the one that places the most.
    fn best_of(&self, common: &Common, family: &Family) -> Result<Option<(Fix, Vec<PodId>)>> {
        let mut best: Option<(Fix, Vec<PodId>)> = None;
        for candidate in &family.candidates {
            let (fix, placed) = self.tried(common, candidate)?;
            if placed.len() == self.pods.len() {
                return Ok(Some((fix, placed)));
            }
            if placed.len() > best.as_ref().map_or(0, |(_, placed)| placed.len()) {
                best = Some((fix, placed));
            }
        }
        Ok(best)
    }

    /// With the pods that it places under every seed.
    fn tried(
        &self,
        common: &Common,
        Candidate { kind, message, scenario }: &Candidate,
    ) -> Result<(Fix, Vec<PodId>)> {
        let runs = common.each_seed(
            (&scenario.steps()?).into(),
            Detail::Findings,
            |Played { report, simulation, .. }| {
                let placed = match report.verdict {
                    Verdict::Fail => Vec::new(),
                    _ => placed(&simulation.api(), &self.pods),
                };
                let noted = report
                    .findings
                    .into_iter()
                    .filter(|it| it.counts() || it.kind == crate::trial::FindingKind::Preempted);
                let run = (placed, noted.map(|it| it.message).collect_vec());
                Ok(if run.0.is_empty() {
                    ControlFlow::Break(run)
                } else {
                    ControlFlow::Continue(run)
                })
            },
        )?;
        let times = runs.iter().flat_map(|(placed, _)| placed).counts();
        let placed =
            self.pods.iter().copied().filter(|pod| times.get(pod) == Some(&runs.len())).collect();
        let caveats = runs
            .iter()
            .map(|(_, noted)| noted)
            .max_by_key(|it| it.len())
            .cloned()
            .unwrap_or_default();
        Ok((
            Fix { kind: *kind, message: message.clone(), caveats, scenario: scenario.clone() },
            placed,
        ))
    }
}

/// Those of a workload's pods that end on a node, or that were made anew if all of its pods do.
fn placed(api: &Api, pods: &[PodId]) -> Vec<PodId> {
    let workload = api.workload_of(pods[0]);
    let replicas = api.replicas_of(workload);
    let is_whole = replicas.len() >= api.controllers[workload].wanted
        && replicas.iter().all(|pod| !api.cluster().is_unscheduled(*pod));
    let is_placed =
        |pod: &PodId| if api.is_active(*pod) { api.pod(*pod).node.is_some() } else { is_whole };
    pods.iter().copied().filter(is_placed).collect()
}
