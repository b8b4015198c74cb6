//! kube-scheduler's extension points, in the order in which a pod meets them.
//!
//! At each of them an `Err` is a status with the code Error.

use std::cmp::Ordering;

use crate::{
    Handle, Node, Permission, Pod, PostFilterResult, PreFilterResult, Result, Status, Statuses,
};

/// The highest score that a node can have after [`Score::normalize`]. The lowest is 0.
pub const MAX_SCORE: i64 = 100;

/// Keeps pods out of the queue.
pub trait PreEnqueue {
    /// Any status but Success gates the pod.
    fn pre_enqueue(&mut self, handle: &Handle, pod: Pod) -> Result<Status>;
}

/// Orders the queue.
pub trait QueueSort {
    /// `Less` if the first pod is to be tried first. Equal pods keep the order of their arrival.
    fn compare(&mut self, handle: &Handle, first: Pod, second: Pod) -> Ordering;

    /// Orders pods that come in the order of their arrival. This is what the host calls.
    fn sort(&mut self, handle: &Handle, mut pods: Vec<Pod>) -> Result<Vec<Pod>> {
        pods.sort_by(|&first, &second| self.compare(handle, first, second));
        Ok(pods)
    }
}

/// Runs once for a pod, before [`Filter`].
pub trait PreFilter {
    /// Prepares state, narrows the nodes, rejects the pod, or skips this plugin's Filter.
    fn pre_filter(&mut self, handle: &Handle, pod: Pod) -> Result<PreFilterResult>;
}

/// Keeps [`PreFilter`]'s state true during a what-if.
pub trait PreFilterExtensions {
    /// Counts `added` as being on the node, in the state of `pod`.
    fn add_pod(&mut self, handle: &Handle, pod: Pod, added: Pod, node: Node) -> Result<()>;

    /// Counts `removed` as gone from the node, in the state of `pod`.
    fn remove_pod(&mut self, handle: &Handle, pod: Pod, removed: Pod, node: Node) -> Result<()>;

    /// Adds a batch. This is what the host calls; override it to rewrite the state only once.
    fn add_pods(&mut self, handle: &Handle, pod: Pod, added: &[Pod], node: Node) -> Result<Status> {
        added.iter().try_for_each(|&added| self.add_pod(handle, pod, added, node))?;
        Ok(Status::SUCCESS)
    }

    /// Removes a batch, likewise.
    fn remove_pods(
        &mut self,
        handle: &Handle,
        pod: Pod,
        removed: &[Pod],
        node: Node,
    ) -> Result<Status> {
        removed.iter().try_for_each(|&removed| self.remove_pod(handle, pod, removed, node))?;
        Ok(Status::SUCCESS)
    }
}

/// Says which nodes can run a pod.
pub trait Filter {
    /// Judges one node.
    fn filter(&mut self, handle: &Handle, pod: Pod, node: Node) -> Result<Status>;

    /// Judges a batch. This is what the host calls, perhaps several times for a pod; override it to
    /// share work between nodes.
    fn filter_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Statuses> {
        let mut statuses = Statuses::all(Status::SUCCESS, nodes.len());
        for (place, &node) in nodes.iter().enumerate() {
            match self.filter(handle, pod, node) {
                Ok(status) => statuses.replace_success(place, status),
                Err(error) => statuses.replace_success(place, error.into()),
            }
        }
        Ok(statuses)
    }
}

/// Runs when no node passed, as preemption does.
pub trait PostFilter {
    /// `rejections` has the status of every node, at [`Node::index`].
    fn post_filter(
        &mut self,
        handle: &Handle,
        pod: Pod,
        rejections: &Statuses,
    ) -> Result<PostFilterResult>;
}

/// Runs once with the feasible nodes, before [`Score`].
pub trait PreScore {
    /// Skip turns off this plugin's Score for the pod.
    fn pre_score(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Status>;
}

/// Ranks the feasible nodes.
pub trait Score {
    /// Scores one node. Higher is better.
    fn score(&mut self, handle: &Handle, pod: Pod, node: Node) -> Result<i64>;

    /// Brings the scores of all feasible nodes between 0 and [`MAX_SCORE`]. By default they are
    /// left as they are.
    fn normalize(
        &mut self,
        handle: &Handle,
        pod: Pod,
        nodes: &[Node],
        scores: &mut [i64],
    ) -> Result<()> {
        let _ = (handle, pod, nodes, scores);
        Ok(())
    }

    /// Scores all feasible nodes, after which [`normalize`](Self::normalize) runs. Override it to
    /// share work between nodes.
    fn score_nodes(&mut self, handle: &Handle, pod: Pod, nodes: &[Node]) -> Result<Vec<i64>> {
        let mut scores = vec![0; nodes.len()];
        for (score, &node) in scores.iter_mut().zip(nodes) {
            *score = self.score(handle, pod, node)?;
        }
        Ok(scores)
    }
}

/// Keeps a plugin's own record of placements.
pub trait Reserve {
    /// The pod has been given the node, but is not bound yet.
    fn reserve(&mut self, handle: &Handle, pod: Pod, node: Node) -> Result<Status>;

    /// The pod has lost its place. This runs after a failure here or at any later point, even if
    /// this plugin's `reserve` never ran.
    fn unreserve(&mut self, handle: &Handle, pod: Pod, node: Node);
}

/// Lets a reserved pod go on, rejects it, or makes it wait.
pub trait Permit {
    /// A wait ends through [`Handle::allow_waiting`] or [`Handle::reject_waiting`], or times out.
    fn permit(&mut self, handle: &Handle, pod: Pod, node: Node) -> Result<Permission>;
}

/// Runs before [`Bind`].
pub trait PreBind {
    /// Any status but Success unreserves the pod.
    fn pre_bind(&mut self, handle: &Handle, pod: Pod, node: Node) -> Result<Status>;
}

/// Decides that a pod is bound.
pub trait Bind {
    /// Success has the host bind the pod. Skip leaves it to the next Bind plugin.
    fn bind(&mut self, handle: &Handle, pod: Pod, node: Node) -> Result<Status>;
}

/// Runs after a pod is bound.
pub trait PostBind {
    /// Nothing that happens here changes the placement.
    fn post_bind(&mut self, handle: &Handle, pod: Pod, node: Node);
}
