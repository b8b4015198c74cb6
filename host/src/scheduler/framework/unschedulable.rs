//! The pods that were turned down, and the changes that requeue them: kube-scheduler's queueing hints.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::cluster::{Cluster, EquivalenceClass, NodeId, NodeSet, PodId, PodRecord, Time};
use crate::sandbox::QueueingHint;

/// Something that happened to a pod, and may help another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Event {
    Bound,
    /// It left its node.
    Left,
    /// It lost the nomination that held room for it.
    Unnominated,
    /// It gave up its place after waiting at Permit.
    Released,
    /// A plugin changed an object while scheduling it.
    Written,
}

impl Event {
    fn makes_room(self) -> bool {
        matches!(self, Self::Left | Self::Unnominated)
    }

    /// Whether, having happened to `other`, it may help a pod on any node.
    pub fn matches(self, hint: QueueingHint, pod: &PodRecord, other: &PodRecord) -> bool {
        match (hint, self) {
            (QueueingHint::PodLeftNode, _) | (_, Self::Released | Self::Written) => false,
            (QueueingHint::PodLeft, _) => self.makes_room(),
            (QueueingHint::PodPlaced, _) => self == Self::Bound,
            (QueueingHint::Anything, _) => true,
            (QueueingHint::SpreadChanged, _) => pod.spreads_with(other),
            (QueueingHint::AffinityChanged, Self::Bound) => pod.has_affinity_to(other),
            (QueueingHint::AffinityChanged, _) => {
                pod.has_affinity_to(other)
                    || pod.has_anti_affinity_to(other)
                    || other.has_anti_affinity_to(pod)
            }
        }
    }
}

/// What may change the answer for one pod.
pub(super) struct Retry {
    /// Those of the plugins that objected.
    pub hints: Vec<QueueingHint>,
    pub heeds_writes: bool,
    /// Room that another pod gives up at Permit is of no use to a pod that had a node itself.
    pub heeds_releases: bool,
    /// When to try it again though nothing has happened.
    pub at: Option<Time>,
}

/// A pod that an event may have helped.
pub(super) struct Requeued {
    pub pod: PodId,
    pub event: Event,
    /// When to retry it, if all that has happened is that there is more room on some nodes.
    pub for_room_alone: Option<Retry>,
}

/// An event with its number.
type Numbered = (usize, Event, PodId);

/// The events that have not been held against the pods yet, the latest first.
struct RecentEvents<'a> {
    cluster: &'a Cluster,
    all: Vec<Numbered>,
    /// By its class. Most spreading and affinity is within a namespace.
    by_namespace: HashMap<u32, Vec<Numbered>>,
    /// Those about pods whose affinity reaches into other namespaces.
    far_reaching: Vec<Numbered>,
    /// Replicas are tied to the same pods.
    ties: FxHashMap<(EquivalenceClass, QueueingHint), Option<Numbered>>,
}

impl<'a> RecentEvents<'a> {
    fn new(cluster: &'a Cluster, latest_first: impl Iterator<Item = Numbered>) -> Self {
        // Of the replicas of a workload, the last one's event stands for all.
        let distinct = latest_first.unique_by(|(_, event, pod)| {
            let record = cluster.pod_record(*pod);
            (*event, record.group.class(), record.terms.class())
        });
        let all = distinct.collect_vec();
        let by_namespace =
            all.iter().copied().into_group_map_by(|it| cluster.pod_record(it.2).namespace.class());
        let far_reaching = all
            .iter()
            .copied()
            .filter(|it| cluster.pod_record(it.2).has_cross_namespace_affinity())
            .collect();
        Self { cluster, all, by_namespace, far_reaching, ties: FxHashMap::default() }
    }

    fn latest(&self, is_wanted: impl Fn(Event) -> bool) -> Option<Numbered> {
        self.all.iter().copied().find(|(_, event, _)| is_wanted(*event))
    }

    /// The latest event that may help a pod on any node.
    fn latest_match(&mut self, pod: PodId, hint: QueueingHint) -> Option<Numbered> {
        let pod = self.cluster.pod_record(pod);
        let is_tied = |&&(_, event, other): &&Numbered| {
            event.matches(hint, pod, self.cluster.pod_record(other))
        };
        match hint {
            QueueingHint::PodLeftNode => return None,
            QueueingHint::SpreadChanged | QueueingHint::AffinityChanged => {}
            _ => return self.all.iter().find(is_tied).copied(),
        }
        *self.ties.entry((pod.equivalence_class(), hint)).or_insert_with(|| {
            let near = match pod.has_cross_namespace_affinity() {
                true => Some(&self.all),
                false => self.by_namespace.get(&pod.namespace.class()),
            };
            let lists = near.into_iter().chain([&self.far_reaching]);
            lists.filter_map(|events| events.iter().find(is_tied)).copied().max_by_key(|it| it.0)
        })
    }
}

#[derive(Default)]
pub(super) struct UnschedulablePods {
    /// Each with the number of events that came before it was added.
    pods: IndexMap<PodId, (Retry, usize), FxBuildHasher>,
    /// Those that have not been held against the pods yet.
    events: Vec<(Event, PodId)>,
    earlier_events: usize,
    /// The nodes on which those have made room.
    freed: NodeSet,
}

impl UnschedulablePods {
    pub fn add(&mut self, pod: PodId, retry: Retry) {
        self.pods.insert(pod, (retry, self.earlier_events + self.events.len()));
    }

    pub fn pods(&self) -> impl Iterator<Item = PodId> {
        self.pods.keys().copied()
    }

    /// Says whether it was there.
    pub fn remove(&mut self, pod: PodId) -> bool {
        self.pods.swap_remove(&pod).is_some()
    }

    pub fn record(&mut self, event: Event, pod: PodId) {
        if !self.pods.is_empty() {
            self.events.push((event, pod));
        }
    }

    pub fn record_room(&mut self, event: Event, pod: PodId, node: Option<NodeId>) {
        self.record(event, pod);
        node.into_iter().filter(|_| !self.pods.is_empty()).for_each(|node| self.freed.insert(node));
    }

    pub fn take_if(&mut self, is_requeued: impl Fn(PodId, &Retry) -> bool) -> Vec<PodId> {
        self.pods
            .extract_if(.., |pod, (retry, _)| is_requeued(*pod, retry))
            .map(|(pod, _)| pod)
            .collect()
    }

    /// Takes out the pods that an event since they were turned down may have helped, and the nodes with
    /// more room.
    pub fn take_requeued(&mut self, cluster: &Cluster) -> (Vec<Requeued>, NodeSet) {
        if self.events.is_empty() {
            return Default::default();
        }
        let numbers = self.earlier_events..self.earlier_events + self.events.len();
        self.earlier_events = numbers.end;
        let latest_first = numbers.zip(self.events.drain(..)).rev();
        let mut recent = RecentEvents::new(
            cluster,
            latest_first.map(|(number, (event, pod))| (number, event, pod)),
        );
        let release = recent.latest(|event| event == Event::Released);
        let write = recent.latest(|event| event == Event::Written);
        let room = recent.latest(Event::makes_room);
        let mut causes = Vec::new();
        let requeued = self.pods.extract_if(.., |pod, (retry, seen)| {
            let is_unseen = |(number, ..): &Numbered| number >= seen;
            let hints = retry.hints.iter().filter_map(|hint| recent.latest_match(*pod, *hint));
            let anywhere = hints
                .chain(release.filter(|_| retry.heeds_releases))
                .chain(write.filter(|_| retry.heeds_writes))
                .find(is_unseen);
            let cause =
                anywhere.or(room.filter(|it| {
                    is_unseen(it) && retry.hints.contains(&QueueingHint::PodLeftNode)
                }));
            causes.extend(cause.map(|(_, event, _)| (event, anywhere.is_none())));
            cause.is_some()
        });
        let requeued = requeued.collect_vec().into_iter().zip(causes).map(
            |((pod, (retry, _)), (event, is_room))| Requeued {
                pod,
                event,
                for_room_alone: is_room.then_some(retry),
            },
        );
        (requeued.collect(), std::mem::take(&mut self.freed))
    }

    pub fn next_retry(&self) -> Option<Time> {
        self.pods.values().filter_map(|(retry, _)| retry.at).min()
    }

    pub fn take_due(&mut self, now: Time) -> Vec<PodId> {
        let due = self.pods.extract_if(.., |_, (retry, _)| retry.at.is_some_and(|at| at <= now));
        due.map(|(pod, _)| pod).collect()
    }
}
