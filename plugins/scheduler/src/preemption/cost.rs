//! Which pods matter more, and which victims are the lesser loss.

use std::cmp::Reverse;
use std::time::UNIX_EPOCH;

use kubetrial_guest::Column;
use kubetrial_guest::prelude::*;

/// How much a pod matters. The one that matters more sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    priority: Reverse<i64>,
    started: i64,
}

impl Rank {
    #[inline(always)]
    pub fn priority(self) -> i64 {
        self.priority.0
    }
}

/// What a candidate's victims amount to. The cheaper one sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    pub budget_violations: u32,
    top_priority: i64,
    /// Each priority is first made positive, so in effect fewer victims cost less.
    priority_sum: i64,
    victims: usize,
    top_started: Reverse<i64>,
}

impl Cost {
    /// For so many victims, of which `top` matters most and the others' priorities add up to `rest`.
    pub fn new(top: Rank, victims: usize, rest: i64) -> Self {
        Self {
            budget_violations: 0,
            top_priority: top.priority(),
            priority_sum: top.priority() + rest + ((victims as i64) << 31),
            victims,
            top_started: Reverse(top.started),
        }
    }
}

pub struct Ranking {
    priorities: Column<Pod>,
    starts: Column<Pod>,
    now: i64,
}

impl Ranking {
    pub fn new(handle: &Handle) -> Self {
        let now = handle.now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
        Self { priorities: PodNumber::Priority.column(), starts: PodNumber::Started.column(), now }
    }

    #[inline(always)]
    pub fn priority(&self, pod: Pod) -> i64 {
        self.priorities.or_zero(pod)
    }

    /// Whether the pod may be the other's victim.
    #[inline(always)]
    pub fn is_below(&self, pod: Pod, other: Pod) -> bool {
        self.priority(pod) < self.priority(other) && !pod.is_finished()
    }

    /// A pod that has not started counts as starting now.
    #[inline(always)]
    pub fn rank(&self, pod: Pod) -> Rank {
        Rank {
            priority: Reverse(self.priority(pod)),
            started: self.starts.get(pod).unwrap_or(self.now),
        }
    }

    /// From the pod that matters most.
    pub fn sort(&self, pods: &mut [Pod]) {
        let mut ranked: Vec<_> = pods.iter().map(|&pod| (self.rank(pod), pod)).collect();
        ranked.sort_unstable();
        pods.iter_mut().zip(ranked).for_each(|(place, (_, pod))| *place = pod);
    }

    pub fn cost(&self, candidate: &Candidate) -> Cost {
        let victims = candidate.victims.iter();
        let nobody = Rank { priority: Reverse(i32::MIN.into()), started: self.now };
        let top = victims.clone().map(|&pod| self.rank(pod)).min().unwrap_or(nobody);
        let rest = victims.map(|&pod| self.priority(pod)).sum::<i64>() - top.priority();
        let budget_violations = candidate.budget_violations;
        Cost { budget_violations, ..Cost::new(top, candidate.victims.len(), rest) }
    }
}
