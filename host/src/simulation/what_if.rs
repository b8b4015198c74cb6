//! Questions to the scheduler about a cluster as it stands, in which no time passes and no actor
//! reacts. They guide a search or the autoscaler; what follows is for a run to show.

use itertools::Itertools;
use serde_json::{Value, json};

use super::Simulation;
use super::api::{Api, merge};
use crate::cluster::object::Parsed;
use crate::cluster::{NodeId, NodeSet, PodId};
use crate::sandbox::Failure;
use crate::scheduler::{Config, Framework, Options, Outcome, Scheduled};
use crate::{Host, Result};

pub(crate) struct WhatIf<'a> {
    pub api: &'a mut Api,
    pub framework: &'a Framework,
}

impl Simulation {
    /// Works on the run's own cluster, which is no longer the run's end afterwards.
    pub(crate) fn what_if<T>(self, ask: impl FnOnce(&mut WhatIf) -> T) -> T {
        ask(&mut self.plane.borrow_mut().what_if())
    }
}

impl Api {
    /// Works on a copy, with plugins of its own. Adds how those failed to `failures`.
    pub(crate) fn what_if<T>(
        &self,
        (host, config): (&Host, &Config),
        failures: &mut Vec<Failure>,
        ask: impl FnOnce(&mut WhatIf) -> T,
    ) -> Result<T> {
        let mut api = self.fork();
        let framework = Framework::new(host, &api.world, config, Options::default())?;
        let answer = ask(&mut WhatIf { api: &mut api, framework: &framework });
        failures.extend(framework.failures());
        Ok(answer)
    }
}

impl WhatIf<'_> {
    /// The nodes that would take a pending pod if this were merged into its spec.
    pub(crate) fn feasible_with(&self, pod: PodId, spec: &Value) -> NodeSet {
        let mut cluster = self.api.world.cluster_mut();
        let mut object: Value = serde_json::from_slice(&cluster.pod_json(pod)).unwrap_or_default();
        merge(&mut object, &json!({"apiVersion": "v1", "kind": "Pod", "spec": spec}));
        let Ok(Parsed::Pod(parsed)) = Parsed::parse(object.to_string().into(), None) else {
            return NodeSet::default();
        };
        let draft = cluster.draft(*parsed);
        let (changed, nodes) = (cluster.add_pod(draft), cluster.node_ids().collect_vec());
        drop(cluster);
        let feasible = self.framework.feasible(changed, &nodes);
        let mut cluster = self.api.world.cluster_mut();
        cluster.remove_pod(changed);
        cluster.reinstate_pod(pod);
        feasible.into_iter().collect()
    }

    /// Moves pods off a node, each to where `place` puts it, or else moves none. The error is about
    /// the pod that found no node.
    pub(crate) fn move_all(
        &self,
        (node, pods): (NodeId, &[PodId]),
        mut place: impl FnMut(PodId) -> Scheduled,
    ) -> Result<(), Box<Scheduled>> {
        let world = &self.api.world;
        for (index, &pod) in pods.iter().enumerate() {
            world.cluster_mut().unbind(pod);
            let scheduled = place(pod);
            let Outcome::Placed(to) = scheduled.outcome else {
                pods[..=index].iter().for_each(|pod| world.cluster_mut().bind(*pod, node));
                return Err(scheduled.into());
            };
            world.cluster_mut().bind(pod, to);
        }
        Ok(())
    }
}
