//! What a filter or a preemptor asks of a node, and its form in the WIT.

use wasmtime::Result;

use super::FailureKind;
use super::bindings::wit::{scheduling, statuses as wit};
use super::state::{State, bounded};
use super::status::check_length;
use crate::cluster::{PodId, Resource};

/// Above the resources that a pod may name. Each is held against every node.
const MOST_NEEDS: usize = 300;

/// A condition without which a node cannot pass.
pub(crate) enum Need {
    Room { reason: String, resource: Resource, amount: i64 },
    Surplus(Surplus),
    RequiredPods(Vec<PodId>),
}

pub(crate) struct Surplus {
    pub reason: String,
    pub scope: Scope,
    /// By domain.
    pub excess: Vec<i64>,
    /// No share is below 0.
    pub shares: Vec<(PodId, i64)>,
}

pub(crate) enum Scope {
    Node,
    Topology(String),
    Cluster,
}

/// How to look for victims.
pub(crate) struct Preemption {
    /// None stands for all of lower priority.
    pub eligible: Option<Vec<PodId>>,
    pub needs: Vec<Need>,
    pub min_candidate_nodes_percentage: usize,
    pub min_candidate_nodes_absolute: usize,
    /// Says at which node the search begins.
    pub offset: u64,
}

impl State {
    pub(super) fn needs(&self, needs: Vec<wit::Need>) -> Result<Vec<Need>> {
        if needs.len() > MOST_NEEDS {
            let message = format!("stated {} needs, and may state {MOST_NEEDS}", needs.len());
            return Err(FailureKind::Flood.stop(message));
        }
        needs.into_iter().map(|need| self.need(need)).collect()
    }

    fn need(&self, need: wit::Need) -> Result<Need> {
        Ok(match need {
            wit::Need::Room(wit::Room { reason, resource_name, amount }) => {
                Need::Room { reason: bounded(reason), resource: (&*resource_name).into(), amount }
            }
            wit::Need::Surplus(surplus) => Need::Surplus(self.surplus(surplus)?),
            wit::Need::RequiredPods(pods) => Need::RequiredPods(self.pods(pods)?),
        })
    }

    fn surplus(&self, surplus: wit::Surplus) -> Result<Surplus> {
        let wit::Surplus { reason, scope, excess, pods, shares } = surplus;
        if !shares.is_empty() {
            check_length(shares.len(), pods.len())?;
        }
        let shares = shares.into_iter().map(|share| share.max(0)).chain(std::iter::repeat(1));
        Ok(Surplus {
            reason: bounded(reason),
            scope: match scope {
                wit::Scope::Node => Scope::Node,
                wit::Scope::Topology(key) => Scope::Topology(key),
                wit::Scope::Cluster => Scope::Cluster,
            },
            excess,
            shares: self.pods(pods)?.into_iter().zip(shares).collect(),
        })
    }

    pub(super) fn preemption(&mut self, how: scheduling::Preemption) -> Result<Preemption> {
        Ok(Preemption {
            eligible: how.eligible.map(|pods| self.pods(pods)).transpose()?,
            needs: self.needs(how.needs)?,
            min_candidate_nodes_percentage: how.min_candidate_nodes_percentage.min(100) as usize,
            min_candidate_nodes_absolute: how.min_candidate_nodes_absolute as usize,
            offset: self.unnoted_random(),
        })
    }
}
