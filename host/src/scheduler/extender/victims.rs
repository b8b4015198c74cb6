//! The two forms of a candidate for preemption: with whole pods, and with their UIDs alone.

use itertools::Itertools;

use super::{ExtenderError, Node, Pod};
use crate::cluster::Cluster;

/// A node that would take a pod once some of its pods have gone.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Victims<'a> {
    /// The node.
    pub node: Node<'a>,
    /// The pods that would go.
    pub pods: Vec<Pod<'a>>,
    /// How many of them break a disruption budget.
    pub budget_violations: u32,
}

impl Victims<'_> {
    /// The same candidate, by name and UIDs.
    pub fn to_meta(&self) -> MetaVictims {
        MetaVictims::new(
            self.node.name(),
            self.pods.iter().map(|pod| pod.uid()),
            self.budget_violations,
        )
    }
}

/// [`Victims`] as an extender names them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MetaVictims {
    /// The node's name.
    pub node: String,
    /// The UIDs of the pods that would go.
    pub uids: Vec<String>,
    /// How many of them break a disruption budget.
    pub budget_violations: u32,
}

impl MetaVictims {
    /// A candidate on the named node.
    pub fn new(
        node: impl Into<String>,
        uids: impl IntoIterator<Item = impl Into<String>>,
        budget_violations: u32,
    ) -> Self {
        Self {
            node: node.into(),
            uids: uids.into_iter().map(Into::into).collect(),
            budget_violations,
        }
    }

    /// Finds the node and its pods. Fails for an unknown node, or a UID that is not on that node.
    pub fn resolve<'a>(&self, cluster: &'a Cluster) -> Result<Victims<'a>, ExtenderError> {
        let node = cluster.node(&self.node).map_err(|_| {
            ExtenderError::new(format_args!(
                "claims to preempt on node \"{}\", which is not in the cluster",
                self.node
            ))
        })?;
        let pods = self.uids.iter().unique().map(|uid| {
            node.pods().find(|pod| pod.uid() == uid).ok_or_else(|| {
                ExtenderError::new(format_args!(
                    "claims to preempt the pod with UID \"{uid}\", which is not on node \"{}\"",
                    self.node
                ))
            })
        });
        Ok(Victims { node, pods: pods.try_collect()?, budget_violations: self.budget_violations })
    }
}
