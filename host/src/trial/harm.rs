//! What happened to each pod in a run, and which of that is not the subject's doing.

use std::collections::hash_map::Entry;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::controllers::{Controller, Workloads, is_up};
use super::history::{Departure, Displacement, History, Stage};
use super::simulation::Simulation;
use super::{FindingKind, Outcome, loops};
use crate::cluster::{Cluster, NodeId, PodId};
use crate::descheduler::{Eviction, Refused};
use crate::sandbox::{Aim, Cause};
use crate::text::count;

/// The most nodes of a loop that its cause names.
const PATH_NODES: usize = 4;

/// One thing that happened to one pod of the dump, or to its replacements.
#[derive(Clone, Debug)]
pub(super) struct Harm {
    pub kind: FindingKind,
    pub pod: PodId,
    pub cause: String,
    /// Harms of one kind and class are reported in one line.
    pub class: String,
    /// It is there without the subject too.
    pub is_prior: bool,
}

impl Harm {
    fn new(kind: FindingKind, pod: PodId, class: &str, cause: String) -> Self {
        Self { kind, pod, cause, class: class.into(), is_prior: false }
    }

    /// For a cause whose numbers differ from pod to pod, as the scheduler's do.
    fn counted(kind: FindingKind, pod: PodId, cause: String) -> Self {
        let class = cause.chars().filter(|c| !c.is_ascii_digit()).collect();
        Self { kind, pod, cause, class, is_prior: false }
    }
}

/// Reads the harms off a run.
pub(super) struct Assessor<'a> {
    dump: &'a Cluster,
    workloads: &'a Workloads,
    run: &'a Simulation,
    history: &'a History,
    evictions: FxHashMap<PodId, &'a Eviction>,
    /// The subject has a say in where pods go, so even the start may be its doing.
    tries_scheduler: bool,
}

impl<'a> Assessor<'a> {
    /// At most one harm of a kind and class for each pod.
    pub(super) fn harms(
        dump: &'a Cluster,
        workloads: &'a Workloads,
        run: &'a Simulation,
        tries_scheduler: bool,
    ) -> Vec<Harm> {
        let history = &run.history();
        let evictions = run.evictions().map(|(_, eviction)| (eviction.id, eviction)).collect();
        let this = Assessor { dump, workloads, run, history, evictions, tries_scheduler };
        let mut harms = this.loops();
        harms.extend(this.left_pending());
        harms.extend(this.outages());
        for (pod, displacement) in &history.displacements {
            this.of_displacement(*pod, displacement, &mut harms);
        }
        harms.extend(this.unspread(&harms));
        harms.extend(this.refusals());
        harms.extend(
            history
                .assumptions
                .iter()
                .map(|(pod, what)| Harm::counted(FindingKind::NotModelled, *pod, what.clone())),
        );
        let mut seen = FxHashSet::default();
        harms.retain(|harm| seen.insert((harm.kind, harm.pod, harm.is_prior, harm.class.clone())));
        harms
    }

    fn node(&self, node: NodeId) -> &str {
        &self.dump.node_record(node).name
    }

    fn is_prior(&self, stage: Stage) -> bool {
        stage == Stage::Start && !self.tries_scheduler
    }

    /// Who displaced a pod, as the start of a sentence about "it".
    fn culprit(&self, pod: PodId) -> String {
        match self.evictions.get(&pod) {
            Some(eviction) => format!("{} evicted it", eviction.plugin),
            None if self.history.displacements[&pod].departure == Departure::Replayed => {
                "it was scheduled anew".into()
            }
            None => "it was preempted".into(),
        }
    }

    fn loops(&self) -> Vec<Harm> {
        let harms = loops::looping(self.run).into_iter().filter_map(|(pod, moves)| {
            let (first, last) = (moves.first()?, moves.last()?);
            let plugins =
                moves.iter().map(|it| &it.eviction.plugin).unique().sorted().join(" and ");
            let path = moves.iter().filter_map(|it| it.to);
            let course = if path.clone().all(|to| to == first.from) {
                format!("the scheduler put it back on {} each time", self.node(first.from))
            } else {
                let path = [first.from].into_iter().chain(path).map(|node| self.node(node));
                let more = if moves.len() >= PATH_NODES { " -> ..." } else { "" };
                format!("it went {}{more}", path.take(PATH_NODES).join(" -> "))
            };
            let (times, reason) = (count(moves.len(), "time"), &last.eviction.reason);
            let cause = format!("{plugins} evicted it {times} ({reason}), and {course}");
            Some(Harm::new(FindingKind::EvictionLoop, pod, &plugins, cause))
        });
        harms.collect()
    }

    fn left_pending(&self) -> impl Iterator<Item = Harm> {
        self.history.waiting.iter().sorted_by_key(|(pod, _)| **pod).map(|(pod, waiting)| {
            let (stage, story) = match waiting.replaces {
                Some(gone) => (self.history.displacements[&gone].stage, self.culprit(gone)),
                None => (Stage::Start, "it is pending in the dump".into()),
            };
            let why = waiting.obstacle.split(" preemption: ").next().unwrap_or_default();
            let cause = format!("{story}, and the scheduler says: {why}");
            let harm =
                Harm::counted(FindingKind::LeftPending, self.history.original_of(*pod), cause);
            Harm { is_prior: self.is_prior(stage), ..harm }
        })
    }

    /// Follows how many replicas of each workload are up. A replacement is up only once its stage
    /// has ended, since the descheduler does not wait for it.
    fn outages(&self) -> Vec<Harm> {
        let count_up = |pods: &[PodId]| pods.iter().filter(|pod| is_up(self.dump, **pod)).count();
        let mut up = self.workloads.iter().map(|it| count_up(&it.replicas)).collect_vec();
        let mut harms = Vec::new();
        for (workload, _) in self.workloads.iter().zip(&up).filter(|(_, up)| **up == 0) {
            if workload.is_service && workload.replicas.len() > 1 {
                let cause = format!("{} has no ready replica in the dump", workload.title);
                let harm = |pod| Harm::new(FindingKind::WorkloadDown, pod, "", cause.clone());
                harms.extend(
                    workload.replicas.iter().map(|it| Harm { is_prior: true, ..harm(*it) }),
                );
            }
        }
        let mut recoveries = self.history.recoveries.iter().peekable();
        for (pod, it) in &self.history.displacements {
            for (_, recovered) in recoveries.peeking_take_while(|(stage, _)| *stage < it.stage) {
                self.workloads.of(*recovered).into_iter().for_each(|id| up[id.index()] += 1);
            }
            let Some(id) = self.workloads.of(it.original).filter(|_| it.was_up) else { continue };
            up[id.index()] = up[id.index()].saturating_sub(1);
            let workload = self.workloads.get(id);
            if up[id.index()] > 0 || !workload.is_service || it.stage == Stage::Replay {
                continue;
            }
            let (title, when) = (&workload.title, when(it.stage));
            let culprit = self.evictions.get(pod).map_or("preemption", |it| &it.plugin);
            let (kind, cause) = match workload.replicas.len() {
                1 => (FindingKind::SingleReplica, format!("{} {when}", self.culprit(*pod))),
                replicas => (
                    FindingKind::WorkloadDown,
                    format!("{culprit} left {title} with none of its {replicas} replicas {when}"),
                ),
            };
            if kind == FindingKind::WorkloadDown || it.outcome != Outcome::Pending {
                let harm = |pod: &PodId| Harm::new(kind, *pod, culprit, cause.clone());
                let is_prior = self.is_prior(it.stage);
                harms.extend(workload.replicas.iter().map(|pod| Harm { is_prior, ..harm(pod) }));
            }
        }
        harms
    }

    fn of_displacement(&self, pod: PodId, it: &Displacement, harms: &mut Vec<Harm>) {
        let eviction = self.evictions.get(&pod);
        let class = eviction.map_or("", |eviction| &eviction.plugin);
        let mut add = |kind, class: &str, cause| {
            let harm = Harm::new(kind, it.original, class, cause);
            harms.push(Harm { is_prior: self.is_prior(it.stage), ..harm });
        };
        let node = self.node(it.node);
        if let Some(Eviction { plugin, reason, aim: Aim::Move, .. }) = eviction
            && it.outcome == Outcome::SameNode
        {
            let course = match it.controller {
                Controller::PerNode => "it belongs on",
                _ => "the scheduler put it back on",
            };
            let cause = format!("{plugin} evicted it ({reason}), and {course} {node}");
            add(FindingKind::SameNode, class, cause);
        }
        let loss = match it.controller {
            _ if it.departure == Departure::Replayed => None,
            Controller::Bare => Some("no controller replaces it"),
            Controller::Job if it.was_running => Some("its Job has to start the work again"),
            _ => None,
        };
        if let Some(loss) = loss {
            let cause = format!("{}, and {loss}", self.culprit(pod));
            add(FindingKind::PodLost, &cause.clone(), cause);
        }
        if let Departure::PreemptedBy(preemptor) = it.departure {
            let preemptor = self.dump.pod_key(self.history.original_of(preemptor));
            add(FindingKind::Preempted, class, format!("{preemptor} took its room on {node}"));
        }
        if let Some(stage @ Stage::Round(_)) = it.placed_later {
            let (culprit, then, later) = (self.culprit(pod), when(it.stage), when(stage));
            add(
                FindingKind::Delayed,
                class,
                format!("{culprit} {then}, and it got a node {later}"),
            );
        }
    }

    /// kube-scheduler parts replicas by their controller's selector, so a pod that came back here
    /// for want of that might not on the real cluster.
    fn unspread(&self, harms: &[Harm]) -> Vec<Harm> {
        let returned = harms
            .iter()
            .filter(|harm| matches!(harm.kind, FindingKind::SameNode | FindingKind::EvictionLoop));
        let doubtful = returned.filter_map(|Harm { pod, .. }| {
            let record = self.dump.pod_record(*pod);
            let kind = record.controller()?.kind.as_str();
            let would_spread =
                matches!(kind, "ReplicaSet" | "StatefulSet" | "ReplicationController")
                    && record.spread.is_empty()
                    && self.workloads.get(self.workloads.of(*pod)?).replicas.len() > 1;
            (would_spread && !self.dump.has_kind(&kind.into())).then(|| {
                let cause = format!(
                    "the dump has no {kind}s, without which the scheduler does not spread replicas"
                );
                Harm::new(FindingKind::NotModelled, *pod, kind, cause)
            })
        });
        doubtful.collect()
    }

    fn refusals(&self) -> impl Iterator<Item = Harm> {
        self.run.cycles.iter().flat_map(move |cycle| {
            let is_untrusted = |name: &String| {
                cycle.report.plugins.iter().any(|it| it.plugin == *name && it.file.is_some())
            };
            cycle.report.refused.iter().filter_map(move |refused| {
                let Refused { plugin, cause, message, id, .. } = refused;
                let pod = self.history.original_of(*id);
                Some(match cause {
                    Cause::Gone => return None,
                    Cause::Protected if is_untrusted(plugin) => {
                        let cause = format!("{plugin} asked to evict it, but {message}");
                        Harm::counted(FindingKind::ProtectedPod, pod, cause)
                    }
                    Cause::Budget => {
                        Harm::new(FindingKind::Refused, pod, "budget", message.clone())
                    }
                    Cause::Guard => Harm::counted(
                        FindingKind::Refused,
                        pod,
                        format!("the guard found that {message}"),
                    ),
                    _ => Harm::counted(FindingKind::Refused, pod, message.clone()),
                })
            })
        })
    }
}

fn when(stage: Stage) -> String {
    match stage {
        Stage::Start => "before the first round".into(),
        Stage::Round(round) => format!("in round {round}"),
        Stage::Replay => "in the replay".into(),
    }
}

/// Marks the harms that the run without the subject has too.
///
/// Replicas stand in for each other, so it does not matter which of them a run hits. Where the
/// subject's run hits more of them, the surplus is its doing.
pub(super) fn excuse(harms: &mut [Harm], baseline: &[Harm], workloads: &Workloads) {
    let is_comparable = |harm: &&Harm| {
        !harm.is_prior && !matches!(harm.kind, FindingKind::Refused | FindingKind::NotModelled)
    };
    let hit = |harms: &[Harm]| -> Vec<_> {
        harms.iter().filter(is_comparable).map(|harm| (harm.kind, harm.pod)).unique().collect()
    };
    let (with, without) = (hit(harms), hit(baseline));
    let (in_with, mut excused): (FxHashSet<_>, FxHashSet<_>) =
        (with.iter().copied().collect(), without.iter().copied().collect());
    let mut spare = FxHashMap::<_, usize>::default();
    for (kind, pod) in &without {
        *spare.entry((*kind, workloads.of(*pod))).or_default() +=
            usize::from(!in_with.contains(&(*kind, *pod)));
    }
    for (kind, pod) in with {
        let Entry::Occupied(mut spare) = spare.entry((kind, workloads.of(pod))) else { continue };
        // Which and how many replicas a loop has caught by the last rounds is down to chance.
        if kind == FindingKind::EvictionLoop {
            excused.insert((kind, pod));
        } else if *spare.get() > 0 && excused.insert((kind, pod)) {
            *spare.get_mut() -= 1;
        }
    }
    harms.iter_mut().for_each(|harm| harm.is_prior |= excused.contains(&(harm.kind, harm.pod)));
}
