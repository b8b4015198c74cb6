//! What a plugin tells the default preemption.

use crate::bindings::{scheduling, statuses as wire};
use crate::cluster::pod::pod_ids;
use crate::{Handle, Pod, Resource, Result, Topology};

/// Lets preemption work out by arithmetic what it would otherwise try by what-ifs, for a plugin
/// whose [`Filter`](crate::Filter) counts other pods.
pub trait FilterNeeds {
    /// What the filter asks of any node as things stand, in the order in which it checks. The list
    /// may leave things out: the filters have the last word on every victim.
    fn needs(&mut self, handle: &Handle, pod: Pod) -> Result<Vec<Need>>;
}

/// A condition without which a node cannot pass. The reason is what is said of a node on which no
/// preemption could meet it.
///
/// An `excess` is how many of the pods have to leave; below 0, how many more may come. A pod counts
/// as often as it is listed, and a nominated one counts on its node.
#[derive(Clone, Debug)]
pub struct Need(pub(crate) wire::Need);

impl Need {
    /// So much must be free: the node's `allocatable` less its `held`.
    pub fn room(reason: impl Into<String>, resource: Resource, amount: i64) -> Self {
        let (reason, resource_name) = (reason.into(), resource.name().into());
        Self(wire::Need::Room(wire::Room { reason, resource_name, amount }))
    }

    /// Each node may have only so many of these pods. `excess` is by [`Node::index`](crate::Node::index).
    pub fn per_node(reason: impl Into<String>, excess: Vec<i64>, pods: &[Pod]) -> Self {
        Self::surplus(reason.into(), wire::Scope::Node, excess, pods)
    }

    /// Likewise for each domain, by [`Domain::index`](crate::Domain::index).
    pub fn per_domain(
        reason: impl Into<String>,
        topology: &Topology,
        excess: Vec<i64>,
        pods: &[Pod],
    ) -> Self {
        Self::surplus(reason.into(), wire::Scope::Topology(topology.key().into()), excess, pods)
    }

    /// Likewise for the whole cluster.
    pub fn in_all(reason: impl Into<String>, excess: i64, pods: &[Pod]) -> Self {
        Self::surplus(reason.into(), wire::Scope::Cluster, vec![excess], pods)
    }

    /// Makes each listed pod count for an amount, in their order, instead of for 1.
    #[must_use]
    pub fn with_shares(mut self, shares: Vec<i64>) -> Self {
        if let wire::Need::Surplus(surplus) = &mut self.0 {
            surplus.shares = shares;
        }
        self
    }

    /// A node may fail once one of these pods has gone, as under pod affinity.
    pub fn required_pods(pods: &[Pod]) -> Self {
        Self(wire::Need::RequiredPods(pod_ids(pods)))
    }

    fn surplus(reason: String, scope: wire::Scope, excess: Vec<i64>, pods: &[Pod]) -> Self {
        let (pods, shares) = (pod_ids(pods), Vec::new());
        Self(wire::Need::Surplus(wire::Surplus { reason, scope, excess, pods, shares }))
    }
}

/// How [`Handle::preempt`] looks for victims. By default any pod of lower priority may be one, and
/// every node is a candidate.
#[derive(Clone, Debug)]
#[must_use]
pub struct Preemption(pub(crate) scheduling::Preemption);

impl Default for Preemption {
    fn default() -> Self {
        Self(scheduling::Preemption {
            eligible: None,
            needs: Vec::new(),
            min_candidate_nodes_percentage: 100,
            min_candidate_nodes_absolute: 0,
        })
    }
}

impl Preemption {
    /// Only these pods may be victims, whatever their priority.
    pub fn among(mut self, eligible: &[Pod]) -> Self {
        self.0.eligible = Some(pod_ids(eligible));
        self
    }

    /// The victims must meet this too, beside letting the filters pass.
    pub fn needing(mut self, need: Need) -> Self {
        self.0.needs.push(need.0);
        self
    }

    /// Stops at a percentage of the nodes where preemption might help, but not before there are so
    /// many candidates.
    pub fn min_candidate_nodes(mut self, percentage: u32, absolute: u32) -> Self {
        self.0.min_candidate_nodes_percentage = percentage;
        self.0.min_candidate_nodes_absolute = absolute;
        self
    }
}
