//! kube-scheduler's search for victims, which any PostFilter plugin can ask for.
//!
//! A what-if is slow, so arithmetic on the filters' needs comes first. It rules out nodes that could
//! never free enough, bounds how good the others could be, and proposes victims. What-ifs then check
//! the proposals, for the nodes that could still win.

mod cost;
mod failed_search;
mod needs;
mod potential_node;
mod refusals;
mod summaries;

use std::rc::Rc;

use itertools::Itertools;

use self::cost::Cost;
pub(super) use self::failed_search::FailedSearch;
pub(super) use self::needs::Needs;
use self::needs::PREEMPTOR;
use self::potential_node::PotentialNode;
use self::refusals::Refusals;
use self::summaries::Eligible;
pub(super) use self::summaries::NodeSummaries;
#[cfg(feature = "cli")]
pub(super) use self::summaries::free_on;
use super::Core;
use super::journal::Stopped;
use super::post_filter::Filters;
use super::profile::Profile;
use super::rejections::Rejections;
use crate::cluster::{NodeId, NodeSet, PodId};
use crate::sandbox::{Candidate, Code, Point, Preemption, Status};

struct Search<'a> {
    core: &'a Core,
    profile: &'a Profile,
    pod: PodId,
    eligible: Eligible,
    /// Those of the filters in their order, and then the preemptor's own.
    needs: Needs,
    /// By node, one more than its place in the next list, if it has one.
    unresolvable_of: Vec<u32>,
    unresolvable: Vec<Unresolvable>,
    /// An extender may change or drop any candidate, so it needs the victims of all.
    wants_all: bool,
    refusals: Refusals,
    failed_search: FailedSearch,
    /// The candidates whose victims are known.
    candidates: Vec<(Cost, Candidate)>,
    /// Those, and the ones that could not have won.
    count: usize,
    best: Option<Cost>,
    /// Whether a filter that states no needs may have refused a node that had enough to free.
    is_misled: bool,
}

/// What a filter said that no removal can change.
struct Unresolvable {
    /// The filter's place in the profile.
    place: usize,
    status: Status,
    /// How many nodes it is the first objection to.
    nodes: usize,
}

impl Core {
    /// The answer is one that PostFilter can give.
    pub(super) fn preempt(&self, how: Preemption) -> Result<Result<Candidate, Status>, Stopped> {
        let (subject, rejections) =
            (self.attempt.borrow().subject, self.rejections.borrow().clone());
        let (Some((pod, profile)), Some(rejections)) = (subject, rejections) else {
            return Err(Stopped("no pod is being scheduled".into()));
        };
        if self.world.cluster().pod_record(pod).traits.preemption_policy == "Never" {
            let reason = "preemption: not eligible due to preemptionPolicy=Never.";
            return Ok(Err(Status::new(Code::Unschedulable, reason)));
        }
        let profile = &self.profiles()[profile];
        let resolvable = self.resolvable(profile, &rejections);
        let refusals = Refusals::new(self.node_count(), resolvable.len());
        if resolvable.is_empty() {
            return Ok(Err(refusals.into_status(&Needs::default())));
        }
        let Preemption { min_candidate_nodes_percentage: percentage, offset, .. } = how;
        let wanted = (resolvable.len() * percentage / 100).max(how.min_candidate_nodes_absolute);
        let mut search = Search::new(self, profile, pod, how, refusals)?;
        search.find_unresolvable(&resolvable)?;
        let (last, first) = resolvable.split_at((offset % resolvable.len() as u64) as usize);
        search.run(first.iter().chain(last).copied(), wanted.max(1))?;
        if search.count > 1 || search.count == 1 && wanted < resolvable.len() {
            self.world.note_random_choice();
        }
        search.choose()
    }

    /// The nodes where preemption might help, each with the number of filters that have seen it.
    fn resolvable(&self, profile: &Profile, rejections: &Rejections) -> Vec<(NodeId, usize)> {
        let cluster = self.world.cluster();
        let is_resolvable = |status: &Status| status.code == Code::Unschedulable;
        let rest = rejections.rest.objection().filter(|it| is_resolvable(&it.status)).map(|_| 0);
        let table = rejections.table.iter().map(|objection| {
            let place = profile.at(Point::Filter).position(|member| member.name == objection.by);
            is_resolvable(&objection.status).then(|| place.map_or(usize::MAX, |place| place + 1))
        });
        let (table, mut by_node) = (table.collect_vec(), vec![0_u32; cluster.node_count()]);
        let mut nodes: NodeSet = rest.iter().flat_map(|_| cluster.node_ids()).collect();
        for &(node, at) in &rejections.nodes {
            by_node[node.index()] = at + 1;
            if table[at as usize].is_some() {
                nodes.insert(node);
            }
        }
        let seen_by = |node: NodeId| match by_node[node.index()] {
            0 => rest,
            at => table[at as usize - 1],
        };
        nodes.iter().filter_map(|node| Some((node, seen_by(node)?))).collect()
    }
}

impl<'a> Search<'a> {
    fn new(
        core: &'a Core,
        profile: &'a Profile,
        pod: PodId,
        how: Preemption,
        mut refusals: Refusals,
    ) -> Result<Self, Stopped> {
        let eligible = Eligible::new(&core.world.cluster(), pod, how.eligible);
        let mut needs = core.needs_of_filters(profile, pod, &eligible)?;
        needs.add(core, PREEMPTOR, how.needs, &eligible);
        refusals.by_need = vec![0; needs.len()];
        Ok(Self {
            core,
            profile,
            pod,
            eligible,
            needs,
            unresolvable_of: vec![0; core.world.cluster().node_count()],
            unresolvable: Vec::new(),
            wants_all: core.has_preemption_extenders(pod),
            refusals,
            failed_search: FailedSearch::default(),
            candidates: Vec::new(),
            count: 0,
            best: None,
            is_misled: false,
        })
    }

    /// A node's first rejection hides those of later filters. One call to each finds the ones that
    /// would outlast any removal.
    fn find_unresolvable(&mut self, nodes: &[(NodeId, usize)]) -> Result<(), Stopped> {
        for (place, member) in self.core.running_filters(self.profile) {
            let declared = member.runner.declarations();
            if declared.reads.is_none() && !declared.ignores_other_pods {
                continue;
            }
            let unseen = nodes.iter().filter(|(_, seen_by)| *seen_by <= place).map(|it| it.0);
            let mut unseen =
                unseen.filter(|node| self.unresolvable_of[node.index()] == 0).collect_vec();
            let mut rejections = Rejections::default();
            self.core.run_filter(member, self.pod, &mut unseen, &mut rejections)?;
            for (node, at) in rejections.nodes {
                let code = rejections.table[at as usize].status.code;
                if declared.ignores_other_pods || code == Code::UnschedulableAndUnresolvable {
                    self.unresolvable_of[node.index()] = self.unresolvable.len() as u32 + at + 1;
                }
            }
            let statuses = rejections.table.into_iter().map(|it| it.status);
            self.unresolvable.extend(statuses.map(|status| Unresolvable {
                place,
                status,
                nodes: 0,
            }));
        }
        Ok(())
    }

    fn run(
        &mut self,
        mut nodes: impl Iterator<Item = (NodeId, usize)>,
        wanted: usize,
    ) -> Result<(), Stopped> {
        // Upstream goes on past its quota until it has a candidate that breaks no budget.
        while self.count < wanted || self.best.is_none_or(|best| best.budget_violations > 0) {
            let (missing, mut potential_nodes) =
                (wanted.saturating_sub(self.count).max(1), Vec::new());
            while potential_nodes.len() < missing
                && let Some((node, seen_by)) = nodes.next()
            {
                potential_nodes.extend(self.potential_node(node, seen_by)?);
            }
            if potential_nodes.is_empty() {
                break;
            }
            potential_nodes.sort_by_key(|potential_node| potential_node.least_cost);
            potential_nodes.iter().try_for_each(|potential_node| self.examine(potential_node))?;
        }
        Ok(())
    }

    /// None if the pods that may go do not hold enough.
    fn potential_node(
        &mut self,
        node: NodeId,
        seen_by: usize,
    ) -> Result<Option<PotentialNode>, Stopped> {
        let (core, unresolvable) = (self.core, self.unresolvable_of[node.index()].checked_sub(1));
        let unresolvable = unresolvable.map(|at| &mut self.unresolvable[at as usize]);
        let (cluster, mut summaries) = (core.world.cluster(), core.summaries.borrow_mut());
        let removable = self.eligible.among(&cluster, summaries.on(&cluster, node));
        if removable.pods.is_empty() {
            self.refusals.without_victims += 1;
            if (1..usize::MAX).contains(&seen_by) {
                self.failed_search.at(seen_by - 1).nodes.insert(node);
            }
            return Ok(None);
        }
        let nominees = core.nominees_before(self.pod, node);
        let standing = self.needs.unmet(&cluster, node, &nominees, &removable);
        let standing =
            standing.filter(|(place, _)| unresolvable.as_ref().is_none_or(|it| *place < it.place));
        match (standing, unresolvable) {
            (None, None) => {
                let shortages = self.needs.shortages(&cluster, node, &nominees, &removable);
                let now = core.world.now();
                return Ok(Some(PotentialNode::new(
                    &cluster,
                    node,
                    &removable.pods,
                    &shortages,
                    now,
                )));
            }
            // With those pods gone, another rule may be the first to fail.
            (Some(_), _) if self.needs.has_required_pod_on(node) => {}
            (Some((place, unmet)), _) => {
                if place != PREEMPTOR {
                    self.failed_search.at(place).nodes.insert(node);
                }
                unmet.into_iter().for_each(|need| self.refusals.by_need[need] += 1);
                return Ok(None);
            }
            (None, Some(unresolvable)) => {
                unresolvable.nodes += 1;
                return Ok(None);
            }
        }
        let all = removable.pods.iter().map(|it| it.pod).collect_vec();
        drop(removable);
        drop((cluster, summaries));
        let status = core.what_if(node, &all, &[], Filters::All)?;
        self.refusals.add_all(&status, 1);
        Ok(None)
    }

    fn examine(&mut self, potential_node: &PotentialNode) -> Result<(), Stopped> {
        let (core, node) = (self.core, potential_node.node);
        let is_beaten = |cost: Cost| !self.wants_all && self.best.is_some_and(|best| best <= cost);
        let is_exact = self.needs.are_complete && !self.needs.has_required_pod_on(node);
        let mut only_counts = is_beaten(potential_node.least_cost);
        if only_counts && !self.is_misled {
            self.count += 1;
            return Ok(());
        }
        let passes = |away: &[PodId]| core.what_if(node, away, &[], Filters::OfPods);
        let mut victims = potential_node.victims(&core.world.cluster());
        only_counts |= is_exact && is_beaten(victims.cost());
        let is_settled = is_exact && (only_counts || passes(&victims.pods())?.is_success());
        if !is_settled {
            let status = passes(&potential_node.pods())?;
            if !status.is_success() {
                self.refusals.add_all(&status, 1);
                self.is_misled |= !self.needs.are_complete;
                return Ok(());
            }
            if !only_counts {
                victims.settle(|away| Ok(passes(away)?.is_success()))?;
            }
        }
        if !only_counts {
            let (cost, victims) = (victims.cost(), victims.pods());
            if victims.is_empty() {
                self.refusals.without_victims += 1;
                return Ok(());
            }
            self.best = Some(self.best.map_or(cost, |best| best.min(cost)));
            let budget_violations = cost.budget_violations;
            self.candidates.push((cost, Candidate { node, victims, budget_violations }));
        }
        self.count += 1;
        Ok(())
    }

    fn choose(self) -> Result<Result<Candidate, Status>, Stopped> {
        let Self {
            core,
            pod,
            mut candidates,
            mut refusals,
            needs,
            unresolvable,
            mut failed_search,
            ..
        } = self;
        core.takes_any_lower.set(matches!(self.eligible, Eligible::Below(_)));
        if candidates.is_empty() {
            needs.room().for_each(|(place, resource, amount)| {
                failed_search.at(place).room.push((resource, amount))
            });
            core.failed_search.replace(
                matches!(self.eligible, Eligible::Below(_)).then(|| Rc::new(failed_search)),
            );
            unresolvable.iter().for_each(|it| refusals.add_all(&it.status, it.nodes));
            return Ok(Err(refusals.into_status(&needs)));
        }
        if self.wants_all {
            let kept =
                core.narrow_by_extenders(pod, candidates.drain(..).map(|it| it.1).collect())?;
            let (cluster, now) = (core.world.cluster(), core.world.now());
            candidates.extend(kept.into_iter().map(|it| (Cost::of(&cluster, &it, now), it)));
        }
        let best = candidates.into_iter().min_by_key(|(cost, _)| *cost).map(|it| it.1);
        let none = "preemption: no candidate node for preemption";
        Ok(best.ok_or_else(|| Status::new(Code::Unschedulable, none)))
    }
}
