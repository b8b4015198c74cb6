//! What the audited plugins say of one pod, node by node.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Auditor;
use crate::cluster::{NodeId, PodId};
use crate::sandbox::{Code, Point};
use crate::scheduler::framework::attempt::Attempt;
use crate::scheduler::framework::journal::Stopped;
use crate::scheduler::framework::profile::Member;
use crate::scheduler::framework::search::is_rejection;

/// Both maps are by a member's index and a node.
#[derive(Default)]
pub(super) struct Answers {
    /// Without the nodes that an earlier plugin had turned down.
    pub passes: BTreeMap<(usize, NodeId), bool>,
    scores: BTreeMap<(usize, NodeId), i64>,
    pub feasible: Vec<NodeId>,
}

impl Answers {
    pub fn tell_nodes_apart(&self) -> bool {
        let scores = self.scores.iter().map(|((member, _), score)| (member, score));
        self.passes.values().any(|passes| !passes)
            || scores.tuple_windows().any(|(a, b): (_, _)| a.0 == b.0 && a != b)
    }

    /// Where a member has changed its mind, with whether it passes the node now.
    pub fn turns<'a>(&'a self, later: &'a Self) -> impl Iterator<Item = (usize, NodeId, bool)> {
        let turned = later.passes.iter().filter(|(key, now)| self.passes.get(key) == Some(&!**now));
        turned.map(|(&(member, node), now)| (member, node, *now))
    }

    /// The first, with both answers in words.
    pub fn difference(&self, later: &Self) -> Option<(usize, NodeId, [String; 2])> {
        if let Some((member, node, now)) = self.turns(later).next() {
            return Some((member, node, [!now, now].map(|it| in_words(it).into())));
        }
        // A score may be relative to those of the other feasible nodes.
        let are_comparable = self.feasible.iter().sorted().eq(later.feasible.iter().sorted());
        later.scores.iter().filter(|_| are_comparable).find_map(|(&(member, node), now)| {
            let before = self.scores.get(&(member, node)).filter(|before| *before != now)?;
            Some((member, node, [before, now].map(|it| format!("with the score {it}"))))
        })
    }
}

pub(super) fn in_words(passes: bool) -> &'static str {
    if passes { "yes" } else { "no" }
}

impl Auditor<'_> {
    /// Runs PreFilter to Score, with so many nodes in each call of Filter.
    pub(super) fn ask(
        &self,
        pod: PodId,
        nodes: &[NodeId],
        batch: usize,
    ) -> Result<Answers, Stopped> {
        let (core, profile) = (self.core, self.profile);
        core.attempt.replace(Attempt::new(pod, profile.index));
        let mut answers = Answers { feasible: nodes.to_vec(), ..Answers::default() };
        let members = profile.members.iter().filter(|member| core.is_about(member, pod));
        for member in members.sorted_by_key(|member| self.is_audited(member)) {
            let passes = self.passes(member, pod, &answers.feasible, batch)?;
            let judged = std::mem::take(&mut answers.feasible).into_iter().zip(passes);
            for (node, passes) in judged {
                answers.feasible.extend(passes.then_some(node));
                answers
                    .passes
                    .extend(self.is_audited(member).then_some(((member.index, node), passes)));
            }
        }
        // With one node there is no choice, and nothing is scored.
        let scorers = self.audited_at(Point::Score).filter(|_| answers.feasible.len() > 1);
        for member in scorers.filter(|member| core.is_about(member, pod)) {
            if self.runs_at(member, Point::PreScore) {
                let status = core.answer(member.runner.pre_score(pod, &answers.feasible))?;
                match status.code {
                    Code::Success => {}
                    Code::Skip => continue,
                    _ => return Err(core.refuse(member, Point::PreScore, &status)),
                }
            }
            let scores = core.answer(member.runner.score(pod, &answers.feasible))?;
            answers
                .scores
                .extend(answers.feasible.iter().map(|node| (member.index, *node)).zip(scores));
        }
        Ok(answers)
    }

    pub(super) fn runs_at(&self, member: &Member, point: Point) -> bool {
        self.profile.at(point).any(|it| it.index == member.index)
    }

    /// For each node, whether one plugin's PreFilter and Filter let the pod onto it.
    pub(super) fn passes(
        &self,
        member: &Member,
        pod: PodId,
        nodes: &[NodeId],
        batch: usize,
    ) -> Result<Vec<bool>, Stopped> {
        let (core, mut passes) = (self.core, vec![true; nodes.len()]);
        if self.runs_at(member, Point::PreFilter) {
            let (status, subset) = core.answer(member.runner.pre_filter(pod))?;
            match (status.code, subset) {
                (Code::Success, None) => {}
                (Code::Success, Some(subset)) => {
                    passes = nodes.iter().map(|it| subset.contains(*it)).collect()
                }
                (Code::Skip, _) => {
                    core.attempt.borrow_mut().skipped.push(member.index);
                    return Ok(passes);
                }
                (Code::Unschedulable | Code::UnschedulableAndUnresolvable, _) => passes.fill(false),
                _ => return Err(core.refuse(member, Point::PreFilter, &status)),
            }
        }
        let standing =
            passes.iter().positions(|it| *it && self.runs_at(member, Point::Filter)).collect_vec();
        for places in standing.chunks(batch.max(1)) {
            let batch = places.iter().map(|place| nodes[*place]).collect_vec();
            let statuses = core.answer(member.runner.filter(pod, &batch))?;
            for (place, code) in places.iter().zip(statuses.codes).filter(|(_, code)| *code > 0) {
                match &statuses.table[code as usize - 1] {
                    status if status.is_success() => {}
                    status if is_rejection(status.code) => passes[*place] = false,
                    status => return Err(core.refuse(member, Point::Filter, status)),
                }
            }
        }
        Ok(passes)
    }
}
