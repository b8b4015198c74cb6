//! A node that might be a candidate, and how good a one it could be.

use kubetrial_guest::prelude::*;

use super::cost::{Cost, Ranking};

/// A node whose pods of lower priority hold enough of whatever it is known to be short of.
pub struct Prospect {
    pub node: Node,
    /// Those pods, from the one that matters most. There is at least one.
    pub pods: Vec<Pod>,
    pub shortages: Vec<Shortage>,
    /// No set of victims that ends the shortages costs less.
    pub least_cost: Cost,
}

pub struct Shortage {
    /// What each of the pods holds.
    pub held: Vec<i64>,
    /// What would be left over if all of them went.
    pub spare: i64,
    /// It takes at least this many of them.
    fewest: i64,
}

impl Shortage {
    pub fn new(lacking: i64, held: Vec<i64>) -> Self {
        let spare = held.iter().fold(-lacking, |spare, &held| spare.saturating_add(held));
        let largest = held.iter().fold(1, |largest, &held| held.max(largest));
        Self { held, spare, fewest: (lacking - 1) / largest + 1 }
    }

    /// The first place up to which the pods cannot all stay.
    fn first_too_many(&self) -> Option<usize> {
        let mut spare = self.spare;
        self.held.iter().position(|&held| {
            spare = spare.saturating_sub(held);
            spare < 0
        })
    }
}

impl Prospect {
    pub fn new(node: Node, pods: Vec<Pod>, shortages: Vec<Shortage>, ranking: &Ranking) -> Self {
        // One victim matters at least as much as the pod at `top`, and none less than the last.
        let last = pods.len() - 1;
        let top = shortages.iter().filter_map(Shortage::first_too_many).min().unwrap_or(last);
        let fewest = shortages.iter().map(|shortage| shortage.fewest).max().unwrap_or(1);
        let rest = (fewest - 1) * ranking.priority(pods[last]);
        let least_cost = Cost::new(ranking.rank(pods[top]), fewest as usize, rest);
        Self { node, pods, shortages, least_cost }
    }
}
