//! What keeps a node from being given back, whatever room there is elsewhere.

use std::cmp::Reverse;

use serde_json::Value;

use super::Api;
use super::controllers::ControllerKind;
use crate::admission::json::{items, text};
use crate::cluster::{Cluster, NodeId, PodId, Resource};

const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const SAFE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
const CONTROL_PLANE: [&str; 2] =
    ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];

/// Who wants a node gone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Remover {
    /// With cluster-autoscaler's default flags.
    Autoscaler,
    /// Heeds every tool's marks, and lets no Job lose its work.
    Operator,
}

impl Api {
    /// The pods that have to run elsewhere before the node can go, the largest first.
    pub(crate) fn pods_to_move(&self, node: NodeId) -> Vec<PodId> {
        let mut pods = self.pods_on(node);
        pods.retain(|pod| {
            self.is_active(*pod) && !self.controllers[self.pod(*pod).controller].kind.is_per_node()
        });
        let size = |pod: &PodId| {
            [Resource::Cpu, Resource::Memory].map(|it| self.pod_record(*pod).demand(&it).held)
        };
        pods.sort_by_cached_key(|pod| Reverse(size(pod)));
        pods
    }

    /// Why the node, with these pods to move, has to stay.
    pub(crate) fn reason_to_stay(
        &self,
        node: NodeId,
        pods: &[PodId],
        remover: Remover,
    ) -> Option<String> {
        let cluster = self.cluster();
        let record = cluster.node_record(node);
        let marks = match remover {
            Remover::Autoscaler => &[SCALE_DOWN_DISABLED][..],
            Remover::Operator => &[SCALE_DOWN_DISABLED, DO_NOT_DISRUPT],
        };
        if let Some(mark) = marks.iter().find(|it| record.annotations.get(it) == Some("true")) {
            return Some(format!("it has the annotation {mark}"));
        }
        if CONTROL_PLANE.iter().any(|role| record.labels.get(role).is_some()) {
            return Some("it runs the control plane".into());
        }
        if !record.ready {
            return Some("it is not ready".into());
        }
        pods.iter().find_map(|pod| {
            let why = self.reason_to_keep_pod(*pod, remover)?;
            Some(format!("{} {why}", cluster.pod_key(*pod)))
        })
    }

    fn reason_to_keep_pod(&self, pod: PodId, remover: Remover) -> Option<String> {
        let (cluster, record) = (self.cluster(), self.pod_record(pod));
        let safety = record.annotations.get(SAFE_TO_EVICT);
        let mark = record.do_not_disrupt_mark();
        if let Some(mark) = mark.filter(|_| remover == Remover::Operator || safety == Some("false"))
        {
            return Some(format!("has the annotation {mark}"));
        }
        if let Some(objection) = self.budget_objection(pod) {
            return Some(format!("cannot be evicted: {}", objection.message));
        }
        let why = match (self.controllers[self.pod(pod).controller].kind, remover) {
            _ if safety == Some("true") => return None,
            (ControllerKind::BarePod, _) => "is a bare pod, which no controller replaces",
            (ControllerKind::Unknown, _) => "has an owner whose kind is not simulated",
            (ControllerKind::Job, Remover::Operator) => {
                "belongs to a Job, which would lose its work"
            }
            _ if has_local_data(&cluster, pod) => "has local storage",
            (_, Remover::Autoscaler) if is_unguarded_system_pod(&cluster, pod) => {
                "is a system pod without a disruption budget"
            }
            _ => return None,
        };
        Some(why.into())
    }
}

fn is_unguarded_system_pod(cluster: &Cluster, pod: PodId) -> bool {
    *cluster.pod_record(pod).namespace == *"kube-system" && cluster.budgets_of(pod).next().is_none()
}

fn has_local_data(cluster: &Cluster, id: PodId) -> bool {
    let pod = cluster.pod_record(id);
    if !pod.traits.local_storage {
        return false;
    }
    let object: Value = serde_json::from_slice(&cluster.pod_json(id)).unwrap_or_default();
    let safe = pod.annotations.get(SAFE_VOLUMES).unwrap_or_default().split(',');
    items(&object["spec"]["volumes"]).any(|volume| {
        let is_on_disk = volume["emptyDir"].is_object() && volume["emptyDir"]["medium"] != "Memory";
        (is_on_disk || volume["hostPath"].is_object())
            && !safe.clone().any(|name| !name.is_empty() && name.trim() == text(&volume["name"]))
    })
}
