//! DefaultPreemption.
//!
//! A what-if is dear, so arithmetic comes first. It rules out nodes that could never free enough,
//! bounds how good the others could be, and proposes victims. What-ifs then check the proposals,
//! for the nodes that could still win.

mod cost;
mod lower;
mod obstacles;
mod prospect;
mod refusals;
mod victims;

use kubetrial_guest::prelude::*;

use crate::common::check;
use cost::{Cost, Ranking};
use lower::LowerPods;
use obstacles::Obstacles;
use prospect::Prospect;
use refusals::Refusals;

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Args {
    /// How many candidates to choose from, as a percentage of the nodes where preemption might
    /// help. 10 if left out.
    min_candidate_nodes_percentage: i32,
    /// The least number of candidates to choose from. 100 if left out.
    min_candidate_nodes_absolute: i32,
}

impl Default for Args {
    fn default() -> Self {
        Self { min_candidate_nodes_percentage: 10, min_candidate_nodes_absolute: 100 }
    }
}

pub struct DefaultPreemption {
    percentage: usize,
    absolute: usize,
    lower: LowerPods,
}

impl Plugin for DefaultPreemption {
    const DESCRIPTION: &str =
        "Makes room for a pod that fits nowhere, by removing pods of lower priority.";
    type Args = Args;

    fn new(args: Args, _: &Handle) -> Result<Self> {
        let percentage = args.min_candidate_nodes_percentage;
        let absolute = args.min_candidate_nodes_absolute;
        check::in_range(&"minCandidateNodesPercentage", percentage.into(), 0, 100)?;
        ensure!(absolute >= 0, "minCandidateNodesAbsolute: must be 0 or more");
        ensure!(
            percentage > 0 || absolute > 0,
            "minCandidateNodesPercentage: cannot be 0 when minCandidateNodesAbsolute is too"
        );
        let (percentage, absolute) = (percentage as usize, absolute as usize);
        Ok(Self { percentage, absolute, lower: LowerPods::default() })
    }
}

impl PostFilter for DefaultPreemption {
    fn post_filter(
        &mut self,
        handle: &Handle,
        pod: Pod,
        rejections: &Statuses,
    ) -> Result<PostFilterResult> {
        if !pod.may_preempt() {
            let reason = "preemption: not eligible due to preemptionPolicy=Never.";
            return Ok(Status::unschedulable(reason).into());
        }
        let resolvable = rejections.places_with(Code::Unschedulable);
        let nodes: Vec<_> = resolvable.iter().map(|&id| Node::from_id(id as u32)).collect();
        let mut refusals = Refusals::new(handle.node_count(), nodes.len());
        if nodes.is_empty() {
            return Ok(refusals.into_status().into());
        }
        let offset = (handle.random() % nodes.len() as u64) as usize;
        let wanted = (nodes.len() * self.percentage / 100).max(self.absolute).max(1);

        let ranking = Ranking::new(handle);
        self.lower.catch_up(handle, &ranking);
        let mut obstacles = Obstacles::new(handle, pod, &ranking, &nodes);
        let needs_all = handle.has_preemption_extenders();
        let mut search = Search { handle, ranking: &ranking, needs_all, found: Found::default() };
        let mut nodes = nodes[offset..].iter().chain(&nodes[..offset]);
        // Upstream goes on past its quota until it has a candidate that breaks no budget.
        while search.found.count < wanted || !search.found.spares_budgets() {
            let mut prospects = Vec::new();
            let missing = wanted.saturating_sub(search.found.count).max(1);
            while prospects.len() < missing
                && let Some(&node) = nodes.next()
            {
                if !self.lower.any_on(node, pod, &ranking) {
                    refusals.add(refusals::NO_VICTIMS);
                    continue;
                }
                if let Some(reason) = obstacles.hidden_on(node) {
                    refusals.add(reason);
                    continue;
                }
                let rejection = rejections.at(node.index());
                prospects.extend(obstacles.prospect(node, rejection, &mut refusals));
            }
            if prospects.is_empty() {
                break;
            }
            search.examine(&prospects, &mut obstacles, &mut refusals)?;
        }
        if search.found.candidates.is_empty() {
            return Ok(refusals.into_status().into());
        }
        let kept = handle.consult_extenders(&search.found.candidates)?;
        Ok(match kept.into_iter().min_by_key(|candidate| ranking.cost(candidate)) {
            Some(best) => best.into(),
            None => Status::unschedulable("preemption: no candidate node for preemption").into(),
        })
    }
}

struct Search<'a> {
    handle: &'a Handle,
    ranking: &'a Ranking,
    /// An extender may change or drop any candidate, so it needs the victims of all.
    needs_all: bool,
    found: Found,
}

#[derive(Default)]
struct Found {
    /// Those whose victims are known.
    candidates: Vec<Candidate>,
    /// Those, and the ones that could not have won.
    count: usize,
    best: Option<Cost>,
    /// Whether a what-if has refused a node that had enough to free.
    arithmetic_misled: bool,
}

impl Found {
    fn spares_budgets(&self) -> bool {
        self.best.is_some_and(|best| best.budget_violations == 0)
    }
}

impl Search<'_> {
    fn examine(
        &mut self,
        prospects: &[Prospect],
        obstacles: &mut Obstacles,
        refusals: &mut Refusals,
    ) -> Result<()> {
        let mut order: Vec<_> = prospects.iter().collect();
        order.sort_unstable_by_key(|prospect| prospect.least_cost);
        let found = &mut self.found;
        for prospect in order {
            let beaten = found.best.is_some_and(|best| best <= prospect.least_cost);
            let only_counts = beaten && !self.needs_all;
            if !only_counts || found.arithmetic_misled {
                if let Some(reason) = obstacles.hidden_on(prospect.node) {
                    refusals.add(reason);
                    continue;
                }
                let status = prospect.what_if_all_go(self.handle)?;
                if !status.is_success() {
                    status.reasons().for_each(|reason| refusals.add(reason));
                    status.reasons().for_each(|reason| obstacles.notice(reason));
                    found.arithmetic_misled = true;
                    continue;
                }
            }
            if !only_counts {
                let candidate = prospect.candidate(self.handle)?;
                if candidate.victims.is_empty() {
                    refusals.add(refusals::NO_VICTIMS);
                    continue;
                }
                let cost = self.ranking.cost(&candidate);
                found.best = Some(found.best.map_or(cost, |best| best.min(cost)));
                found.candidates.push(candidate);
            }
            found.count += 1;
        }
        Ok(())
    }
}
