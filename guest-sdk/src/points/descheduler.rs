//! The descheduler's extension points.

use crate::{Handle, Node, Pod, Result, Verdict, Verdicts};

/// Evicts pods, judging each alone. Runs before every [`Balance`] plugin.
pub trait Deschedule {
    /// Runs once a cycle, with the ready nodes that the policy selects.
    fn deschedule(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()>;
}

/// Evicts pods to even out the cluster.
pub trait Balance {
    /// Runs once a cycle, with the ready nodes that the policy selects.
    fn balance(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()>;
}

/// The descheduler's Filter point: says which pods other plugins may consider.
pub trait EvictorFilter {
    /// Judges one pod. An error keeps every pod of the batch.
    fn filter(&mut self, handle: &Handle, pod: Pod) -> Result<Verdict>;

    /// Judges a batch. This is what the host calls; override it to share work between pods.
    fn filter_pods(&mut self, handle: &Handle, pods: &[Pod]) -> Result<Verdicts> {
        judge_each(pods, |pod| self.filter(handle, pod))
    }
}

/// Has the last word before an eviction.
pub trait PreEvictionFilter {
    /// Judges one pod. An error keeps every pod of the batch.
    fn pre_eviction_filter(&mut self, handle: &Handle, pod: Pod) -> Result<Verdict>;

    /// Judges a batch. This is what the host calls; override it to share work between pods.
    fn pre_eviction_filter_pods(&mut self, handle: &Handle, pods: &[Pod]) -> Result<Verdicts> {
        judge_each(pods, |pod| self.pre_eviction_filter(handle, pod))
    }
}

#[inline]
fn judge_each(pods: &[Pod], mut judge: impl FnMut(Pod) -> Result<Verdict>) -> Result<Verdicts> {
    let mut verdicts = Verdicts::with_capacity(pods.len());
    for &pod in pods {
        verdicts.push(judge(pod)?);
    }
    Ok(verdicts)
}
