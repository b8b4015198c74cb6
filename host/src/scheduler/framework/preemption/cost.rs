//! Which pods matter more, and which victims are the lesser loss.

use std::cmp::Reverse;

use super::summaries::PodSummary;
use crate::cluster::{Cluster, Time};
use crate::sandbox::Candidate;

/// How much a pod matters. The one that matters more sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    priority: Reverse<i32>,
    started: Time,
}

impl Rank {
    /// A pod that has not started counts as starting now.
    pub fn of(pod: &PodSummary, now: Time) -> Self {
        Self { priority: Reverse(pod.priority), started: pod.started.unwrap_or(now) }
    }

    /// Made positive, so that in a sum fewer victims cost less.
    pub fn weight(self) -> i64 {
        i64::from(self.priority.0) - i64::from(i32::MIN)
    }
}

/// What a candidate's victims amount to. The cheaper one sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cost {
    pub budget_violations: u32,
    top_priority: Option<i32>,
    weight: i64,
    victims: usize,
    top_started: Reverse<Time>,
}

impl Cost {
    pub fn new(victims: impl Iterator<Item = Rank> + Clone, budget_violations: u32) -> Self {
        let top = victims.clone().min();
        Self {
            budget_violations,
            top_priority: top.map(|top| top.priority.0),
            weight: victims.clone().map(Rank::weight).sum(),
            victims: victims.count(),
            top_started: Reverse(top.map(|top| top.started).unwrap_or_default()),
        }
    }

    /// For `top` with so many others, each of which matters as little as `least`.
    pub fn at_least(top: Rank, others: usize, least: Rank) -> Self {
        let alone = Self::new([top].into_iter(), 0);
        Self { weight: alone.weight + others as i64 * least.weight(), victims: 1 + others, ..alone }
    }

    pub fn of(cluster: &Cluster, candidate: &Candidate, now: Time) -> Self {
        let ranks =
            candidate.victims.iter().map(|pod| Rank::of(&PodSummary::of(cluster, *pod), now));
        Self::new(ranks, candidate.budget_violations)
    }
}
