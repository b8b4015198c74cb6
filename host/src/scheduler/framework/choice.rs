//! PreScore and Score: picks the best of the feasible nodes.

use std::cmp::Reverse;

use itertools::Itertools;
use smallvec::SmallVec;

use super::journal::Stopped;
use super::profile::Profile;
use super::rejections::{Rejections, Rest};
use super::search::{Nominees, Search};
use super::{Core, Scheduled};
use crate::cluster::{NodeId, PodId};
use crate::sandbox::{Code, Point};
use crate::scheduler::{Explanation, ScoredNode};

pub(super) enum NoNode {
    FitError(Rejections),
    Failed(Stopped),
}

impl From<Stopped> for NoNode {
    fn from(stopped: Stopped) -> Self {
        Self::Failed(stopped)
    }
}

/// The weighted scores of a list of nodes.
pub(super) struct Scores {
    pub totals: Vec<i64>,
    /// Each scorer's part of the totals, kept only to explain them.
    parts: Option<Vec<(String, Vec<i64>)>>,
}

impl Scores {
    fn new(nodes: usize, explain: bool) -> Self {
        Self { totals: vec![0; nodes], parts: explain.then(Vec::new) }
    }

    /// For a plugin, whose scores and weight are too small to overflow.
    fn add_bounded(&mut self, scorer: &str, weight: i64, scores: &[i64]) {
        self.totals.iter_mut().zip(scores).for_each(|(total, score)| *total += score * weight);
        self.keep(scorer, scores.iter().map(|score| score * weight));
    }

    /// For an extender, which comes after the plugins and may give any score.
    pub fn add_weighted(&mut self, scorer: &str, scores: &[i64]) {
        self.totals
            .iter_mut()
            .zip(scores)
            .for_each(|(total, score)| *total = total.saturating_add(*score));
        self.keep(scorer, scores.iter().copied());
    }

    fn keep(&mut self, scorer: &str, scores: impl Iterator<Item = i64>) {
        let Some(parts) = &mut self.parts else { return };
        // Two extenders may share a URL.
        let namesakes =
            parts.iter().filter(|(name, _)| name.split(" #").next() == Some(scorer)).count();
        let name =
            if namesakes == 0 { scorer.to_owned() } else { format!("{scorer} #{}", namesakes + 1) };
        parts.push((name, scores.collect()));
    }
}

fn mix(seed: u64, value: u32) -> u64 {
    fastrand::Rng::with_seed(seed ^ u64::from(value)).u64(..)
}

impl Core {
    /// Runs one attempt up to its suggested host, and writes its figures into the result.
    pub(super) fn choose(
        &self,
        profile: &Profile,
        result: &mut Scheduled,
        nominated: Option<NodeId>,
    ) -> Result<NodeId, NoNode> {
        let pod = result.pod;
        (result.attempts, result.failed_search) = (result.attempts + 1, None);
        (result.evaluated, result.feasible, result.searched, result.explanation) = (0, 0, 0, None);
        let mut search = self.search(profile, pod, nominated, Nominees::Ignored)?;
        let (mut best, mut scores) = self.rank(profile, &search, result)?;
        if let Some(node) = best
            && self.objection_with_nominees(profile, pod, node)?.is_some()
        {
            search = self.search(profile, pod, nominated, Nominees::Heeded)?;
            (best, scores) = self.rank(profile, &search, result)?;
        }
        result.explanation = self.explain.then(|| self.explanation(&search, scores, best));
        best.ok_or(NoNode::FitError(search.rejections))
    }

    fn rank(
        &self,
        profile: &Profile,
        search: &Search,
        result: &mut Scheduled,
    ) -> Result<(Option<NodeId>, Scores), Stopped> {
        result.feasible = search.feasible.len();
        result.evaluated = search.feasible.len() + search.rejections.nodes.len();
        result.searched = search.searched;
        Ok(match search.feasible[..] {
            [] => (None, Scores::new(0, false)),
            [only] => (Some(only), Scores::new(1, false)),
            _ => {
                let mut scores = self.score(profile, result.pod, &search.feasible)?;
                self.score_by_extenders(result.pod, &search.feasible, &mut scores);
                (self.best(result.pod, &search.feasible, &scores.totals), scores)
            }
        })
    }

    pub(super) fn score(
        &self,
        profile: &Profile,
        pod: PodId,
        nodes: &[NodeId],
    ) -> Result<Scores, Stopped> {
        let mut skipped = SmallVec::<[usize; 16]>::new();
        for member in self.members_for(pod, profile, Point::PreScore) {
            let status = self.answer(member.runner.pre_score(pod, nodes))?;
            match status.code {
                Code::Success => {}
                Code::Skip => skipped.push(member.index),
                _ => return Err(self.refuse(member, Point::PreScore, &status)),
            }
        }
        let mut scores = Scores::new(nodes.len(), self.explain);
        for member in self
            .members_for(pod, profile, Point::Score)
            .filter(|member| !skipped.contains(&member.index))
        {
            scores.add_bounded(
                &member.name,
                member.weight,
                &self.answer(member.runner.score(pod, nodes))?,
            );
        }
        Ok(scores)
    }

    /// Each tied node gets a number from the seed and the pod's name. So a preview agrees with the
    /// real thing, and another pod in the queue or another node in the tie changes no other draw.
    fn best(&self, pod: PodId, nodes: &[NodeId], totals: &[i64]) -> Option<NodeId> {
        let top = totals.iter().copied().max()?;
        let cluster = self.world.cluster();
        let record = cluster.pod_record(pod);
        let name = record.namespace.bytes().chain(*b"/").chain(record.name.bytes());
        let seed = name.fold(self.world.seed(), |seed, byte| mix(seed, byte.into()));
        let tied = nodes.iter().zip(totals).filter(|(_, total)| **total == top);
        if tied.clone().nth(1).is_some() {
            self.world.note_random_choice();
        }
        tied.map(|(node, _)| *node).max_by_key(|node| mix(seed, node.0))
    }

    fn explanation(&self, search: &Search, scores: Scores, best: Option<NodeId>) -> Explanation {
        let (cluster, attempt) = (self.world.cluster(), self.attempt.borrow());
        let (scorers, columns): (Vec<_>, Vec<_>) = scores.parts.into_iter().flatten().unzip();
        let ranked = (search.feasible.iter().zip(scores.totals).enumerate())
            .sorted_by_key(|&(_, (&node, total))| (Reverse(total), Some(node) != best, node));
        let feasible = ranked.map(|(index, (&node, total))| ScoredNode {
            node: self.node_name(node),
            scores: columns.iter().map(|column| column[index]).collect(),
            total,
        });
        let everywhere = matches!(search.rejections.rest, Rest::Everywhere(_));
        let left_out = |node: &NodeId| {
            everywhere || attempt.subset.as_ref().is_some_and(|subset| !subset.0.contains(*node))
        };
        let rejected = search.rejections.explain(&cluster, cluster.node_ids().filter(left_out));
        Explanation { scorers, feasible: feasible.collect(), rejected }
    }
}
