//! What several plugins share.

pub mod check;
pub mod memo;

use kubetrial_guest::prelude::*;

/// Writes `Filter::filter` for a plugin whose work is in `filter_nodes`.
macro_rules! filter_as_batch {
    () => {
        fn filter(&mut self, handle: &Handle, pod: Pod, node: Node) -> Result<Status> {
            Ok(self.filter_nodes(handle, pod, &[node])?.at(0).clone())
        }
    };
}

/// Writes `Score::score` for a plugin whose work, normalizing included, is in `score_nodes`.
macro_rules! score_as_batch {
    () => {
        fn score(&mut self, handle: &Handle, pod: Pod, node: Node) -> Result<i64> {
            Ok(self.score_nodes(handle, pod, &[node])?[0])
        }
    };
}

pub(crate) use {filter_as_batch, score_as_batch};

/// The answer of a PreFilter or PreScore that only decides whether the next point runs.
pub fn skip_if<T: From<Status>>(nothing_to_do: bool) -> Result<T> {
    Ok(if nothing_to_do { Status::SKIP } else { Status::SUCCESS }.into())
}

/// Passes the nodes in a set, and rejects the others for a reason that preemption cannot fix.
pub fn only(allowed: &NodeSet, nodes: &[Node], reason: &'static str) -> Statuses {
    Statuses::rejecting(nodes, Status::unresolvable(reason), |node| allowed.contains(node))
}

/// Scales scores that are not negative so that the highest is [`MAX_SCORE`], unless all are 0.
pub fn scale_to_highest(scores: &mut [i64]) {
    let highest = scores.iter().copied().max().unwrap_or(0);
    if highest > 0 {
        scores.iter_mut().for_each(|score| *score = *score * MAX_SCORE / highest);
    }
}
