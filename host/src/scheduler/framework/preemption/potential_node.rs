//! A node that might be a candidate, how good a one it could be, and which of its pods have to go.
//!
//! Upstream takes them all away and puts them back one at a time, running the filters after each.
//! The same victims follow from far fewer runs, given that a filter which fails goes on failing as
//! more pods come back.

use itertools::Itertools;

use super::cost::{Cost, Rank};
use super::needs::Measure;
use super::summaries::PodSummary;
use crate::cluster::{Cluster, NodeId, PodId, Time};
use crate::scheduler::framework::journal::Stopped;

/// A node whose eligible pods hold enough of whatever it is known to be short of.
pub(super) struct PotentialNode {
    pub node: NodeId,
    /// Those pods, from the one that matters most. There is at least one.
    pods: Vec<(Rank, PodId)>,
    shortages: Vec<Shortage>,
    /// No set of victims that ends the shortages costs less.
    pub least_cost: Cost,
}

struct Shortage {
    /// What each of the pods holds.
    held: Vec<i64>,
    /// What would be left over if all of them went.
    spare: i64,
    /// It takes at least this many of them.
    fewest: usize,
}

impl Shortage {
    fn new(lacking: i64, held: Vec<i64>) -> Self {
        let spare = held.iter().fold(-lacking, |spare, held| spare.saturating_add(*held));
        let largest = held.iter().fold(1, |largest, held| largest.max(*held));
        let fewest = (((lacking - 1) / largest + 1) as usize).min(held.len());
        Self { held, spare, fewest }
    }

    /// The first place up to which the pods cannot all stay.
    fn first_too_many(&self) -> Option<usize> {
        let mut spare = self.spare;
        self.held.iter().position(|held| {
            spare = spare.saturating_sub(*held);
            spare < 0
        })
    }
}

impl PotentialNode {
    pub fn new(
        cluster: &Cluster,
        node: NodeId,
        pods: &[PodSummary],
        lacking: &[(&Measure, i64)],
        now: Time,
    ) -> Self {
        let pods = pods.iter().sorted_by_key(|it| (Rank::of(it, now), it.pod)).collect_vec();
        let shortages = lacking.iter().map(|(measure, lacking)| {
            Shortage::new(*lacking, pods.iter().map(|pod| measure.held_by(cluster, pod)).collect())
        });
        let shortages = shortages.collect_vec();
        let pods = pods.into_iter().map(|it| (Rank::of(it, now), it.pod)).collect_vec();
        // One victim matters at least as much as the pod at `top`, and none less than the last.
        let last = pods.len() - 1;
        let top = shortages.iter().filter_map(Shortage::first_too_many).min().unwrap_or(last);
        let fewest = shortages.iter().map(|shortage| shortage.fewest).max().unwrap_or(1);
        let least_cost = Cost::at_least(pods[top].0, fewest - 1, pods[last].0);
        Self { node, pods, shortages, least_cost }
    }

    pub fn pods(&self) -> Vec<PodId> {
        self.pods.iter().map(|(_, pod)| *pod).collect()
    }

    /// As if only the shortages mattered. Pods whose going would break a budget are put back first,
    /// and so have the best chance to stay.
    pub fn victims(&self, cluster: &Cluster) -> Victims<'_> {
        let mut spent = Vec::new();
        let turns = self.pods.iter().enumerate().map(|(place, &(_, pod))| {
            let has_labels = cluster.pod_record(pod).labels().iter().next().is_some();
            let budgets =
                cluster.budgets_of(pod).filter(|it| has_labels && !it.selects_all && !it.counted);
            let breaks_budget = budgets.fold(false, |breaks, budget| {
                spent.push(budget.id);
                breaks
                    || spent.iter().filter(|id| **id == budget.id).count() as i32 > budget.allowed
            });
            Turn { place, breaks_budget, goes: false }
        });
        let turns = turns.sorted_by_key(|turn| !turn.breaks_budget).collect();
        let mut victims = Victims { potential_node: self, turns };
        victims.propose(0);
        victims
    }
}

pub(super) struct Victims<'a> {
    potential_node: &'a PotentialNode,
    turns: Vec<Turn>,
}

/// A pod, in the order of being put back.
struct Turn {
    /// Its place among the node's pods.
    place: usize,
    breaks_budget: bool,
    goes: bool,
}

impl Victims<'_> {
    /// From the one that matters most.
    pub fn pods(&self) -> Vec<PodId> {
        self.away_after(self.turns.len())
    }

    pub fn cost(&self) -> Cost {
        let going = self.turns.iter().filter(|turn| turn.goes);
        let violations = going.clone().filter(|turn| turn.breaks_budget).count() as u32;
        Cost::new(going.map(|turn| self.potential_node.pods[turn.place].0), violations)
    }

    /// Adds those that the filters need gone too, given that they pass once all have gone.
    pub fn settle(
        &mut self,
        passes: impl Fn(&[PodId]) -> Result<bool, Stopped>,
    ) -> Result<(), Stopped> {
        // The pod is known to pass after this many turns.
        let mut settled = 0;
        while settled < self.turns.len() && !passes(&self.pods())? {
            let mut failing = self.turns.len();
            while settled + 1 < failing {
                let middle = settled.midpoint(failing);
                match passes(&self.away_after(middle))? {
                    true => settled = middle,
                    false => failing = middle,
                }
            }
            self.turns[settled].goes = true;
            settled += 1;
            self.propose(settled);
        }
        Ok(())
    }

    /// Decides the turns that are not settled.
    fn propose(&mut self, settled: usize) {
        let mut spare = self.potential_node.shortages.iter().map(|it| (it, it.spare)).collect_vec();
        for (turn, Turn { place, goes, .. }) in self.turns.iter_mut().enumerate() {
            if turn >= settled {
                *goes = spare.iter().any(|(shortage, spare)| shortage.held[*place] > *spare);
            }
            if !*goes {
                spare.iter_mut().for_each(|(shortage, spare)| *spare -= shortage.held[*place]);
            }
        }
    }

    fn away_after(&self, taken: usize) -> Vec<PodId> {
        let away = self.turns.iter().enumerate().filter(|(nth, turn)| turn.goes || *nth >= taken);
        let places = away.map(|(_, turn)| turn.place).sorted_unstable();
        places.map(|place| self.potential_node.pods[place].1).collect()
    }
}
