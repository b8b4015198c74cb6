//! The named fields through which plugins read pods and nodes. `wit/cluster.wit` lists them.

use serde::Serialize;

use super::changes::Sum;
use super::manifest::{self, Condition, Text};
use super::pod::Origin;
use super::resources::Role;
use super::{Cluster, NodeId, NodeRecord, PodId, PodRecord, Resource};

/// A column's entry for something that is not there.
const ABSENT: i64 = i64::MIN;

/// One field of every pod or node, or the part of it that changed.
pub(crate) struct Column {
    /// None when `values` is the whole column.
    pub ids: Option<Vec<u32>>,
    pub values: Vec<i64>,
}

type Getter<'a, Id, T> = Box<dyn Fn(Id) -> T + 'a>;

/// A way to read one thing about any pod or node of a cluster.
pub(crate) struct Field<'a, Id> {
    cluster: &'a Cluster,
    name: &'a str,
    /// The number, or the value's class.
    entry: Getter<'a, Id, Option<i64>>,
    /// The value as JSON, for a field that is not a number.
    value: Option<Getter<'a, Id, String>>,
    changes: bool,
}

pub(crate) type PodField<'a> = Field<'a, PodId>;
pub(crate) type NodeField<'a> = Field<'a, NodeId>;

fn to_json(value: impl Serialize) -> String {
    serde_json::to_string(&value).expect("every key in a field is a string")
}

impl<'a, Id: Copy> Field<'a, Id> {
    fn number(cluster: &'a Cluster, entry: impl Fn(Id) -> Option<i64> + 'a) -> Self {
        Self { cluster, name: "", entry: Box::new(entry), value: None, changes: false }
    }

    fn with_value(self, value: impl Fn(Id) -> String + 'a) -> Self {
        Self { value: Some(Box::new(value)), ..self }
    }

    fn changing(self) -> Self {
        Self { changes: true, ..self }
    }

    pub(crate) fn json(&self, id: Id) -> String {
        self.value.as_ref().map_or_else(|| to_json((self.entry)(id)), |value| value(id))
    }

    fn entry_or_absent(&self, id: Id) -> i64 {
        (self.entry)(id).unwrap_or(ABSENT)
    }

    fn read(&self, changed: Option<Vec<u32>>, count: usize, id: fn(u32) -> Id) -> Column {
        let entry = |raw: u32| self.entry_or_absent(id(raw));
        let ids = changed.map(|mut ids| {
            ids.sort_unstable();
            ids.dedup();
            ids
        });
        let values = match &ids {
            Some(ids) => ids.iter().copied().map(entry).collect(),
            None => (0..count as u32).map(entry).collect(),
        };
        Column { ids, values }
    }
}

impl<'a> PodField<'a> {
    pub(crate) fn named(cluster: &'a Cluster, name: &'a str) -> Result<Self, String> {
        Self::placement(cluster, name)
            .or_else(|| Self::keyed(cluster, name))
            .or_else(|| Self::plain_number(cluster, name))
            .or_else(|| Self::value(cluster, name))
            .map(|field| Self { name, ..field })
            .ok_or_else(|| format!("this host knows no pod field {name:?}"))
    }

    /// What changed after a revision, or everything for revision 0.
    pub(crate) fn column(&self, since: u64) -> Column {
        let (journal, count) = (&self.cluster.journal, self.cluster.pod_count());
        let changed = match (since, self.changes) {
            (0, true) => None,
            (0, false) => {
                let entry = |pod| self.entry_or_absent(pod);
                return Column {
                    ids: None,
                    values: journal.columns.whole(self.name, count, entry),
                };
            }
            (_, true) => {
                journal.since(since).map(|changes| changes.map(|(pod, _)| pod.0).collect())
            }
            (_, false) => Some((journal.pod_count_at(since) as u32..count as u32).collect()),
        };
        self.read(changed, count, PodId)
    }

    fn of_record(cluster: &'a Cluster, entry: impl Fn(&PodRecord) -> Option<i64> + 'a) -> Self {
        Self::number(cluster, move |pod| entry(cluster.pod_record(pod)))
    }

    fn placement(cluster: &'a Cluster, name: &str) -> Option<Self> {
        let field = match name {
            "node" => Self::number(cluster, |pod| Some(cluster.node_of(pod)?.0.into())),
            "removed" => Self::number(cluster, |pod| Some(cluster.is_removed(pod).into())),
            "ready" => Self::of_record(cluster, |pod| Some(pod.ready.into())),
            "started" => Self::of_record(cluster, |pod| Some(pod.started?.0)),
            "phase" => Self::of_record(cluster, |pod| Some(pod.phase as i64))
                .with_value(|pod| to_json(cluster.pod_record(pod).phase)),
            "conditions" => Self::number(cluster, |pod| {
                Some(i64::from(pod.0) * 2 + i64::from(cluster.pod_record(pod).ready))
            })
            .with_value(|pod| to_json(conditions(cluster.pod_record(pod)))),
            _ => return None,
        };
        Some(field.changing())
    }

    fn keyed(cluster: &'a Cluster, name: &'a str) -> Option<Self> {
        let (name, key) = name.split_once(':')?;
        let resource = Resource::from(key);
        Some(match name {
            "has-annotation" => {
                Self::of_record(cluster, |pod| Some(pod.annotations.get(key).is_some().into()))
            }
            "request" => Self::of_record(cluster, move |pod| Some(pod.demand(&resource).requested)),
            "held" => Self::of_record(cluster, move |pod| Some(pod.demand(&resource).held)),
            "scored" => {
                Self::of_record(cluster, move |pod| Some(pod.demand(&resource).scored_incoming))
            }
            "usage" => {
                Self::of_record(cluster, move |pod| pod.usage.as_ref()?.get(&resource).copied())
            }
            _ => return None,
        })
    }

    fn plain_number(cluster: &'a Cluster, name: &str) -> Option<Self> {
        let entry: fn(&PodRecord) -> Option<i64> = match name {
            "terminating" => |pod| Some(pod.terminating.into()),
            "finished" => |pod| Some(pod.is_finished().into()),
            "priority" => |pod| Some(pod.priority?.into()),
            "created" => |pod| Some(pod.created?.0),
            "restarts" => |pod| Some(pod.restarts(Role::Main)),
            "init-restarts" => |pod| Some(pod.restarts(Role::Init)),
            "owner-count" => |pod| Some(pod.owners.len() as i64),
            "daemon" => |pod| Some(pod.owners.iter().any(|owner| owner.kind == "DaemonSet").into()),
            "local-storage" => |pod| Some(pod.traits.local_storage.into()),
            "claim-count" => |pod| Some(pod.claims.named.len() as i64),
            "resource-claim-count" => |pod| Some(pod.traits.resource_claims as i64),
            "host-port-count" => |pod| Some(pod.traits.host_ports.len() as i64),
            "gate-count" => |pod| Some(pod.traits.gates.len() as i64),
            "pod-affinity-terms" => |pod| Some(pod.terms.len() as i64),
            "required-anti-affinity-terms" => {
                |pod| Some(pod.required_anti_affinity().count() as i64)
            }
            _ => return None,
        };
        Some(Self::of_record(cluster, entry))
    }

    fn value(cluster: &'a Cluster, name: &str) -> Option<Self> {
        type Reader<T> = fn(&PodRecord) -> T;
        let traits: Reader<u32> = |pod| pod.traits.class();
        let (class, value): (Reader<u32>, Reader<String>) = match name {
            "namespace" => (|pod| pod.namespace.class(), |pod| to_json(&*pod.namespace)),
            "qos-class" => (|pod| pod.qos as u32, |pod| to_json(pod.qos)),
            "scheduler-name" => (traits, |pod| to_json(&pod.traits.scheduler_name)),
            "preemption-policy" => (traits, |pod| to_json(&pod.traits.preemption_policy)),
            "host-ports" => (traits, |pod| to_json(&pod.traits.host_ports)),
            "gates" => (traits, |pod| to_json(&pod.traits.gates)),
            "labels" => (|pod| pod.group.class(), |pod| to_json(pod.labels())),
            "annotations" => (|pod| pod.annotations.class(), |pod| to_json(&*pod.annotations)),
            "owners" => (|pod| pod.owners.class(), |pod| to_json(&*pod.owners)),
            "tolerations" => (|pod| pod.tolerations.class(), |pod| to_json(&*pod.tolerations)),
            "node-affinity" => {
                (|pod| pod.node_affinity.class(), |pod| to_json(&*pod.node_affinity))
            }
            "pod-affinity" => (|pod| pod.terms.class(), |pod| to_json(&*pod.terms)),
            "spread" => (|pod| pod.spread.class(), |pod| to_json(&*pod.spread)),
            "containers" => (|pod| pod.containers.class(), |pod| to_json(&*pod.containers)),
            "resources" => (|pod| pod.demands.class(), |pod| to_json(resource_names(pod))),
            "claims" => (|pod| pod.claims.class(), |pod| to_json(&pod.claims.named)),
            "states" => (|pod| pod.states.class(), |pod| to_json(&*pod.states)),
            "ephemeral-claims" => return Some(Self::ephemeral_claims(cluster)),
            _ => return None,
        };
        let field = Self::of_record(cluster, move |pod| Some(class(pod).into()));
        Some(field.with_value(move |pod| value(cluster.pod_record(pod))))
    }

    /// These claims are named after their pod, so a pod that has any is in a class of its own.
    fn ephemeral_claims(cluster: &'a Cluster) -> Self {
        let volumes = |pod| &cluster.pod_record(pod).claims.ephemeral_volumes;
        let class =
            move |pod: PodId| if volumes(pod).is_empty() { 0 } else { i64::from(pod.0) + 1 };
        Self::number(cluster, move |pod| Some(class(pod))).with_value(move |pod| {
            let name = &cluster.pod_record(pod).name;
            to_json(
                volumes(pod).iter().map(|volume| format!("{name}-{volume}")).collect::<Vec<_>>(),
            )
        })
    }
}

fn resource_names(pod: &PodRecord) -> Vec<&str> {
    pod.demands.iter().filter(|(_, demand)| demand.named).map(|(name, _)| name.name()).collect()
}

fn conditions(pod: &PodRecord) -> Vec<Condition<'_>> {
    let met = |kind: &'static str| Condition {
        kind: Text(kind.into()),
        status: Text("True".into()),
        reason: Text::default(),
        last_transition_time: pod.started,
    };
    match pod.origin {
        Origin::Read => manifest::conditions(&pod.manifest),
        _ if pod.ready => {
            ["PodScheduled", "Initialized", "ContainersReady", "Ready"].map(met).into()
        }
        _ => Vec::new(),
    }
}

impl<'a> NodeField<'a> {
    pub(crate) fn named(cluster: &'a Cluster, name: &'a str) -> Result<Self, String> {
        Self::keyed(cluster, name)
            .or_else(|| Self::plain(cluster, name))
            .map(|field| Self { name, ..field })
            .ok_or_else(|| format!("this host knows no node field {name:?}"))
    }

    /// What changed after a revision, or everything for revision 0.
    pub(crate) fn column(&self, since: u64) -> Column {
        let changed = match (since, self.changes) {
            (0, _) => None,
            (_, true) => (self.cluster.journal.since(since))
                .map(|changes| changes.filter_map(|(_, node)| Some(node?.0)).collect()),
            (_, false) => Some(Vec::new()),
        };
        self.read(changed, self.cluster.node_count(), NodeId)
    }

    fn of_record(cluster: &'a Cluster, entry: impl Fn(&NodeRecord) -> Option<i64> + 'a) -> Self {
        Self::number(cluster, move |node| entry(cluster.node_record(node)))
    }

    fn keyed(cluster: &'a Cluster, name: &'a str) -> Option<Self> {
        let (name, key) = name.split_once(':')?;
        let resource = Resource::from(key);
        let sum = |sum: Sum, resource: Resource| {
            let entry = move |node: NodeId| Some(cluster.loads[node.index()].sum(sum, &resource));
            Self::number(cluster, entry).changing()
        };
        Some(match name {
            "allocatable" => {
                Self::of_record(cluster, move |node| node.allocatable.get(&resource).copied())
            }
            "capacity" => {
                Self::of_record(cluster, move |node| node.capacity.get(&resource).copied())
            }
            "requested" => sum(Sum::Requested, resource),
            "held" => sum(Sum::Held, resource),
            "scored" => sum(Sum::Scored, resource),
            "usage" => Self::number(cluster, move |node| cluster.usage(node, &resource)).changing(),
            "label" => {
                let topology = cluster.topology(key);
                Self::number(cluster, |node| Some(topology.domain_of(node)?.into()))
                    .with_value(|node| to_json(cluster.node_record(node).labels.get(key)))
            }
            _ => return None,
        })
    }

    fn plain(cluster: &'a Cluster, name: &str) -> Option<Self> {
        let unshared = |value: fn(&NodeRecord) -> String| {
            Self::number(cluster, |node| Some(node.0.into()))
                .with_value(move |node| value(cluster.node_record(node)))
        };
        Some(match name {
            "unschedulable" => Self::of_record(cluster, |node| Some(node.unschedulable.into())),
            "ready" => Self::of_record(cluster, |node| Some(node.ready.into())),
            "created" => Self::of_record(cluster, |node| Some(node.created?.0)),
            "taints" => Self::of_record(cluster, |node| Some(node.taints.class().into()))
                .with_value(|node| to_json(&*cluster.node_record(node).taints)),
            "labels" => unshared(|node| to_json(&node.labels)),
            "annotations" => unshared(|node| to_json(&node.annotations)),
            "conditions" => unshared(|node| to_json(manifest::conditions(&node.json))),
            _ => return None,
        })
    }
}
