//! A run's log, sorted by pod: which were displaced, and what became of those that were made.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::Outcome;
use crate::cluster::{Cluster, NodeId, PodId, Time};
use crate::descheduler::Eviction;
use crate::simulation::log::{Cause, Change, Deletion, Entry, Obstacle, Removal};
use crate::simulation::{Api, Simulation, Step};

/// One pod's deletion.
#[derive(Clone, Copy)]
pub(super) struct Displacement {
    pub deletion: Deletion,
    pub at: Time,
    pub cause: Cause,
    /// Its place in the log.
    pub entry: usize,
    pub replacement: Option<PodId>,
}

/// What the scheduler made of a pod. Each comes with its place in the log.
#[derive(Default)]
pub(super) struct Attempts<'a> {
    pub bound: Option<(usize, NodeId)>,
    pub first_obstacle: Option<&'a Obstacle>,
    pub last_obstacle: Option<&'a Obstacle>,
    pub is_left_to_other: bool,
}

/// What had become of a displaced pod's replacement at some point.
pub(super) struct Replacement {
    pub outcome: Outcome,
    pub to: Option<NodeId>,
    pub obstacle: Option<String>,
}

pub(super) struct History<'a> {
    pub dump: &'a Cluster,
    pub cluster: &'a Cluster,
    pub run: &'a Simulation,
    pub api: &'a Api,
    steps: &'a [Step],
    /// By the pod that left, in order.
    pub displacements: IndexMap<PodId, Displacement, FxBuildHasher>,
    pub placings: FxHashMap<PodId, Attempts<'a>>,
    /// How often the scheduler gave a pod a node.
    pub placements: usize,
    /// The originals of the pods that became ready in the run.
    served: FxHashSet<PodId>,
    latest: FxHashMap<PodId, PodId>,
}

impl<'a> History<'a> {
    pub fn new(
        dump: &'a Cluster,
        cluster: &'a Cluster,
        run: &'a Simulation,
        api: &'a Api,
        steps: &'a [Step],
    ) -> Self {
        let (displacements, placings, served, latest) = Default::default();
        let mut this = Self {
            dump,
            cluster,
            run,
            api,
            steps,
            displacements,
            placings,
            placements: 0,
            served,
            latest,
        };
        api.log.iter().enumerate().for_each(|(place, entry)| this.read(place, entry));
        this
    }

    fn read(&mut self, place: usize, &Entry { at, cause, ref change }: &'a Entry) {
        match *change {
            Change::Deleted(deletion) => {
                let displacement =
                    Displacement { deletion, at, cause, entry: place, replacement: None };
                self.displacements.insert(deletion.pod, displacement);
            }
            Change::Created(pod) => {
                self.latest.insert(self.original(pod), pod);
                if let Some(lost) =
                    self.api.pod(pod).replaces.and_then(|it| self.displacements.get_mut(&it))
                {
                    lost.replacement = Some(pod);
                }
            }
            Change::Bound { pod, node, by_scheduler } => {
                self.placements += usize::from(by_scheduler);
                self.placings.entry(pod).or_default().bound = Some((place, node));
            }
            Change::Unschedulable { pod, ref why } => {
                let placing = self.placings.entry(pod).or_default();
                placing.first_obstacle.get_or_insert(why);
                placing.last_obstacle = Some(why);
            }
            Change::LeftToOtherScheduler(pod) => {
                self.placings.entry(pod).or_default().is_left_to_other = true
            }
            Change::Ready(pod) => _ = self.served.insert(self.original(pod)),
            _ => {}
        }
    }

    /// A replay is no course of events, but a question to the scheduler.
    pub fn before_replay(&self) -> &'a [Entry] {
        &self.api.log[..self.run.replayed_from.unwrap_or(self.api.log.len())]
    }

    /// The first of the line of pods that this one belongs to.
    pub fn original(&self, pod: PodId) -> PodId {
        self.api.pod(pod).original
    }

    /// A pod's last replacement, or the pod itself if it has none.
    pub fn latest(&self, original: PodId) -> PodId {
        self.latest.get(&original).copied().unwrap_or(original)
    }

    pub fn is_of_dump(&self, pod: PodId) -> bool {
        pod.index() < self.dump.pod_count()
    }

    /// Whether a pod of its line was ever ready.
    pub fn has_served(&self, pod: PodId) -> bool {
        let original = self.original(pod);
        self.served.contains(&original)
            || self.is_of_dump(original) && self.dump.pod_record(original).is_up()
    }

    pub fn node_name(&self, node: NodeId) -> &'a str {
        &self.cluster.node_record(node).name
    }

    pub fn seconds(&self, at: Time) -> u64 {
        at.since(self.run.start).as_secs()
    }

    /// The pods that the scheduler has turned away and that still wait, each with its last word.
    pub fn waiting(&self) -> impl Iterator<Item = (PodId, &'a Obstacle)> {
        let pods = self.cluster.pod_ids().filter(|pod| self.cluster.is_unscheduled(*pod));
        pods.filter_map(|pod| Some((pod, self.placings.get(&pod)?.last_obstacle?)))
    }

    /// The rounds' evictions, each with the number of its round.
    pub fn evictions(&self) -> impl Iterator<Item = (usize, &'a Eviction)> + use<'a> {
        let rounds = (1..).zip(&self.run.cycles);
        rounds.flat_map(|(round, cycle)| cycle.report.evictions.iter().map(move |it| (round, it)))
    }

    pub fn has_converged(&self) -> bool {
        self.run.cycles.last().is_none_or(|cycle| cycle.report.evictions.is_empty())
    }

    /// The eviction that began a chain.
    pub fn eviction_behind(&self, cause: Cause) -> Option<&'a Eviction> {
        let Cause::Eviction { cycle, eviction } = cause else { return None };
        self.run.cycles[cycle as usize].report.evictions.get(eviction as usize)
    }

    /// The descheduler's eviction of this very pod.
    pub fn eviction_of(&self, it: &Displacement) -> Option<&'a Eviction> {
        self.eviction_behind(it.cause).filter(|eviction| eviction.id == it.deletion.pod)
    }

    /// The number of the round in which an entry was logged.
    pub fn round_of(&self, entry: usize) -> usize {
        self.run.cycles.partition_point(|cycle| cycle.first_entry <= entry)
    }

    /// The replacement's node, whenever it got that.
    pub fn destination(&self, it: &Displacement) -> Option<(usize, NodeId)> {
        self.placings.get(&it.replacement?)?.bound
    }

    /// As it stood at the end of the round whose eviction began it, or else at the end.
    pub fn replacement_state(&self, it: &Displacement) -> Replacement {
        let replacement_state = |outcome, to, obstacle: Option<&str>| Replacement {
            outcome,
            to,
            obstacle: obstacle.map(Into::into),
        };
        let Some(replacement) = it.replacement else {
            let controller = &self.api.controllers[self.api.pod(it.deletion.pod).controller];
            return match controller.vacancies.contains(&it.deletion.pod) {
                true => replacement_state(
                    Outcome::Pending,
                    None,
                    Some(controller.refusal.as_deref().unwrap_or(NOT_MADE)),
                ),
                false => replacement_state(Outcome::Gone, None, None),
            };
        };
        let placing = self.placings.get(&replacement);
        let in_time = |entry| {
            !matches!(it.cause, Cause::Eviction { .. })
                || self.round_of(entry) == self.round_of(it.entry)
        };
        match self.destination(it).filter(|(entry, _)| in_time(*entry)) {
            Some((_, to)) if Some(to) == it.deletion.node => {
                replacement_state(Outcome::SameNode, Some(to), None)
            }
            Some((_, to)) => replacement_state(Outcome::Moved, Some(to), None),
            None if placing.is_some_and(|it| it.is_left_to_other) => {
                replacement_state(Outcome::Unknown, None, None)
            }
            None => {
                let obstacle = placing.and_then(|it| {
                    if it.bound.is_some() { it.first_obstacle } else { it.last_obstacle }
                });
                replacement_state(
                    Outcome::Pending,
                    None,
                    Some(obstacle.map_or(NOT_MADE, Obstacle::message)),
                )
            }
        }
    }

    /// The plugin or step that began a chain.
    pub fn author(&self, cause: Cause) -> String {
        match cause {
            Cause::Dump => "what was under way in the dump".into(),
            Cause::Replay => "the replay".into(),
            Cause::ScaleDown(_) => "the autoscaler".into(),
            Cause::Step(index) => format!("step {} ({})", index + 1, self.steps[index].title),
            Cause::Eviction { .. } => {
                self.eviction_behind(cause).map(|it| it.plugin.clone()).unwrap_or_default()
            }
        }
    }

    /// What began a chain.
    pub fn origin(&self, cause: Cause) -> String {
        match (cause, self.eviction_behind(cause)) {
            (Cause::Eviction { cycle, .. }, Some(Eviction { plugin, pod, .. })) => {
                format!("{plugin}'s eviction of {pod} in round {}", cycle + 1)
            }
            (Cause::ScaleDown(node), _) => format!("the scale-down of {}", self.node_name(node)),
            _ => self.author(cause),
        }
    }

    /// Who removed a pod, in a word or a few.
    pub fn remover(&self, removal: Removal, cause: Cause) -> String {
        match removal {
            Removal::Evicted | Removal::Deleted | Removal::Replayed => self.author(cause),
            Removal::PreemptedBy(..) => "preemption".into(),
            Removal::Tainted => "a taint".into(),
            Removal::Collected => "its node's removal".into(),
            Removal::Outdated | Removal::Surplus => "its controller".into(),
        }
    }

    /// Who displaced a pod, as the start of a sentence about "it".
    pub fn culprit(&self, it: &Displacement) -> String {
        let after = |what: &str| match it.cause {
            Cause::Dump => what.to_owned(),
            cause => format!("{what} after {}", self.origin(cause)),
        };
        match it.deletion.removal {
            Removal::Evicted => format!("{} evicted it", self.author(it.cause)),
            Removal::Deleted => format!("{} deleted it", self.author(it.cause)),
            Removal::Replayed => "it was scheduled anew".into(),
            Removal::PreemptedBy(..) => after("it was preempted"),
            Removal::Tainted => after("a taint drove it from its node"),
            Removal::Collected => after("it went with its node"),
            Removal::Outdated => after("a rollout replaced it"),
            Removal::Surplus => after("its controller let it go"),
        }
    }

    /// How a pod came to be, as the start of a sentence about "it".
    pub fn story(&self, pod: PodId) -> String {
        let tracked = self.api.pod(pod);
        match tracked.replaces.and_then(|lost| self.displacements.get(&lost)) {
            Some(displacement) => self.culprit(displacement),
            None if self.is_of_dump(pod) => "it is pending in the dump".into(),
            None => format!("it was made for {}", self.origin(tracked.cause)),
        }
    }
}

const NOT_MADE: &str = "its controller has not made it yet";
