//! What arithmetic on the plugins' stated needs says of a node.

use std::cell::OnceCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::summaries::{Eligible, PodSummary, Removable};
use crate::cluster::{Cluster, NodeId, NodeSet, PodId, Resource};
use crate::sandbox::{Need, Scope, Surplus};
use crate::scheduler::framework::Core;
use crate::scheduler::framework::journal::Stopped;
use crate::scheduler::framework::profile::Profile;

/// The place of the preemptor's own needs, after those of all filters.
pub(super) const PREEMPTOR: usize = usize::MAX;

#[derive(Default)]
pub(in crate::scheduler::framework) struct Needs {
    list: Vec<Stated>,
    /// The nodes on which a victim might be a pod that the preemptor needs.
    required_on: NodeSet,
    /// Whether every filter that minds other pods has stated its needs.
    pub(super) are_complete: bool,
}

struct Stated {
    /// Its filter's place in the profile.
    place: usize,
    reason: String,
    measure: Measure,
}

/// Something of which pods hold an amount.
pub(super) enum Measure {
    Room(Resource, i64),
    Count {
        domains: Domains,
        /// By domain.
        excess: Vec<i64>,
        /// By node, what its pods that may be victims count for.
        removable: Vec<i64>,
        shares: Shares,
    },
}

/// What each pod counts for. Most searches ask only about nominees, which have no node yet.
#[derive(Default)]
pub(super) struct Shares {
    listed: Vec<(PodId, i64)>,
    of_unplaced: FxHashMap<PodId, i64>,
    of_all: OnceCell<FxHashMap<PodId, i64>>,
}

fn add(sum: &mut i64, share: i64) {
    *sum = sum.saturating_add(share);
}

impl Shares {
    fn of(&self, cluster: &Cluster, pod: PodId) -> i64 {
        let sum_up = || {
            let mut sums = FxHashMap::default();
            self.listed.iter().for_each(|(pod, share)| add(sums.entry(*pod).or_default(), *share));
            sums
        };
        let sums = if cluster.is_unscheduled(pod) {
            &self.of_unplaced
        } else {
            self.of_all.get_or_init(sum_up)
        };
        sums.get(&pod).copied().unwrap_or(0)
    }
}

pub(super) enum Domains {
    EachNode,
    ByNode(Arc<[Option<u32>]>),
    One,
}

impl Domains {
    fn of(&self, node: NodeId) -> Option<usize> {
        match self {
            Self::EachNode => Some(node.index()),
            Self::ByNode(domains) => Some((*domains.get(node.index())?)? as usize),
            Self::One => Some(0),
        }
    }
}

impl Measure {
    fn count(cluster: &Cluster, surplus: Surplus, eligible: &Eligible) -> Self {
        let mut removable = vec![0; cluster.node_count()];
        let mut shares = Shares { listed: surplus.shares, ..Shares::default() };
        for &(pod, share) in &shares.listed {
            match cluster.active_node_of(pod) {
                Some(node) => add(
                    &mut removable[node.index()],
                    share * i64::from(eligible.contains(cluster, pod)),
                ),
                None => add(shares.of_unplaced.entry(pod).or_default(), share),
            }
        }
        let domains = match &surplus.scope {
            Scope::Node => Domains::EachNode,
            Scope::Cluster => Domains::One,
            Scope::Topology(key) => Domains::ByNode(Arc::clone(cluster.topology(key).by_node())),
        };
        Self::Count { domains, excess: surplus.excess, removable, shares }
    }

    pub fn held_by(&self, cluster: &Cluster, pod: &PodSummary) -> i64 {
        match self {
            Self::Room(resource, _) => pod.held(cluster, resource),
            Self::Count { shares, .. } => shares.of(cluster, pod.pod),
        }
    }

    /// How much has to be freed on a node, once its nominees are there.
    #[inline(always)]
    fn lacking(
        &self,
        cluster: &Cluster,
        node: NodeId,
        nominees: &[PodSummary],
        removable: &Removable,
    ) -> i64 {
        let as_it_is = match self {
            Self::Room(resource, amount) => {
                amount.saturating_sub(removable.free(cluster, node, resource))
            }
            Self::Count { domains, excess, .. } => {
                match domains.of(node).and_then(|it| excess.get(it)) {
                    Some(excess) => *excess,
                    None => return 0,
                }
            }
        };
        nominees.iter().fold(as_it_is, |sum, pod| sum.saturating_add(self.held_by(cluster, pod)))
    }

    #[inline(always)]
    fn removable(&self, cluster: &Cluster, node: NodeId, eligible: &Removable) -> i64 {
        match self {
            Self::Count { removable, .. } => removable[node.index()],
            Self::Room(resource, _) => eligible.held(cluster, resource),
        }
    }
}

impl Core {
    /// For a node on which nobody is to be removed.
    pub(in crate::scheduler::framework) fn needs_as_things_stand(
        &self,
        profile: &Profile,
        pod: PodId,
    ) -> Result<Needs, Stopped> {
        self.needs_of_filters(profile, pod, &Eligible::Nobody)
    }

    pub(super) fn needs_of_filters(
        &self,
        profile: &Profile,
        pod: PodId,
        eligible: &Eligible,
    ) -> Result<Needs, Stopped> {
        let mut needs =
            Needs { list: Vec::new(), required_on: NodeSet::default(), are_complete: true };
        for (place, member) in self.running_filters(profile) {
            let declared = member.runner.declarations();
            if declared.states_needs {
                needs.add(self, place, self.answer(member.runner.needs(pod))?, eligible);
            }
            needs.are_complete &= declared.states_needs || declared.ignores_other_pods;
        }
        Ok(needs)
    }
}

fn summaries(cluster: &Cluster, pods: &[PodId]) -> SmallVec<[PodSummary; 2]> {
    let mut summaries = SmallVec::new();
    pods.iter().for_each(|pod| summaries.push(PodSummary::of(cluster, *pod)));
    summaries
}

impl Needs {
    pub(super) fn add(&mut self, core: &Core, place: usize, needs: Vec<Need>, eligible: &Eligible) {
        let cluster = core.world.cluster();
        for need in needs {
            let (reason, measure) = match need {
                Need::Room { reason, resource, amount } => {
                    (reason, Measure::Room(resource, amount))
                }
                Need::Surplus(mut surplus) => (
                    std::mem::take(&mut surplus.reason),
                    Measure::count(&cluster, surplus, eligible),
                ),
                Need::RequiredPods(pods) => {
                    let at_risk = pods.into_iter().filter(|pod| eligible.contains(&cluster, *pod));
                    let nodes = at_risk.filter_map(|pod| cluster.active_node_of(pod));
                    nodes.for_each(|node| self.required_on.insert(node));
                    continue;
                }
            };
            self.list.push(Stated { place, reason, measure });
        }
    }

    pub(super) fn has_required_pod_on(&self, node: NodeId) -> bool {
        self.required_on.contains(node)
    }

    /// The place and reasons of the first filter that a node fails with its nominees there.
    pub fn unmet_with(
        &self,
        cluster: &Cluster,
        node: NodeId,
        nominees: &[PodId],
    ) -> Option<(usize, SmallVec<[&str; 4]>)> {
        let (place, unmet) = self.unmet(cluster, node, nominees, &Removable::default())?;
        Some((place, unmet.into_iter().map(|need| self.reason(need)).collect()))
    }

    /// Each amount that a filter wants free, after the filter's place.
    pub(super) fn room(&self) -> impl Iterator<Item = (usize, Resource, i64)> {
        self.list.iter().filter_map(|need| match &need.measure {
            Measure::Room(resource, amount) if need.place != PREEMPTOR => {
                Some((need.place, resource.clone(), *amount))
            }
            _ => None,
        })
    }

    pub(super) fn len(&self) -> usize {
        self.list.len()
    }

    pub(super) fn reason(&self, need: usize) -> &str {
        &self.list[need].reason
    }

    /// The same once all that may go have gone, with the needs' numbers for their reasons.
    pub(super) fn unmet(
        &self,
        cluster: &Cluster,
        node: NodeId,
        nominees: &[PodId],
        eligible: &Removable,
    ) -> Option<(usize, SmallVec<[usize; 4]>)> {
        let nominees = summaries(cluster, nominees);
        let (mut first, mut unmet) = (None::<&Stated>, SmallVec::new());
        let is_room = |need: &Stated| matches!(need.measure, Measure::Room(..));
        for (number, need) in self.list.iter().enumerate() {
            // A filter names all the room that is lacking, and otherwise only its first need.
            if first.is_some_and(|it| it.place != need.place || !is_room(it) || !is_room(need)) {
                break;
            }
            let lacking = need.measure.lacking(cluster, node, &nominees, eligible);
            if lacking > 0 && need.measure.removable(cluster, node, eligible) < lacking {
                first.get_or_insert(need);
                unmet.push(number);
            }
        }
        Some((first?.place, unmet))
    }

    /// What has to be freed on a node, and how much of each.
    pub(super) fn shortages(
        &self,
        cluster: &Cluster,
        node: NodeId,
        nominees: &[PodId],
        eligible: &Removable,
    ) -> SmallVec<[(&Measure, i64); 4]> {
        let nominees = summaries(cluster, nominees);
        let all = self
            .list
            .iter()
            .map(|it| (&it.measure, it.measure.lacking(cluster, node, &nominees, eligible)));
        all.filter(|(_, lacking)| *lacking > 0).collect()
    }
}
