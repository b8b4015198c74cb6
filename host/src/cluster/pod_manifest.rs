//! Reads a pod's manifest, filling in what the API server would have for one typed by hand.

use bytes::Bytes;
use serde::de::IgnoredAny;

use super::manifest::{Condition, Metadata, Text, manifest};
use super::node_affinity::{NodeAffinity, NodeAffinityManifest};
use super::others::Others;
use super::pod::{
    Claims, Container, ContainerState, Group, HostPort, Origin, Parts, Qos, Spread, States,
    Terminated, Traits, Waiting,
};
use super::pod_affinity::{self, PodAffinityManifest, Term};
use super::resources::{ContainerRequest, Demand, PerResource, PodRequest, ResourceList, Role};
use super::taints::Tolerations;
use super::{Labels, Phase, PodRecord, Resource, Time};

manifest! {
    pub(super) struct PodManifest<'a> {
        metadata: Metadata,
        #[serde(borrow)]
        spec: Spec<'a>,
        #[serde(borrow)]
        status: Status<'a>,
    }

    struct Spec<'a> {
        node_name: String,
        scheduler_name: String,
        priority: Option<i32>,
        priority_class_name: String,
        preemption_policy: String,
        node_selector: Option<Labels>,
        affinity: Affinity,
        tolerations: Tolerations,
        topology_spread_constraints: Vec<Spread>,
        #[serde(borrow)]
        containers: Vec<ContainerSpec<'a>>,
        #[serde(borrow)]
        init_containers: Vec<ContainerSpec<'a>>,
        resources: Resources,
        overhead: ResourceList,
        #[serde(borrow)]
        volumes: Vec<Volume<'a>>,
        resource_claims: Vec<IgnoredAny>,
        scheduling_gates: Vec<Gate>,
        host_network: bool,
    }

    struct Affinity {
        node_affinity: Option<NodeAffinityManifest>,
        pod_affinity: PodAffinityManifest,
        pod_anti_affinity: PodAffinityManifest,
    }

    struct ContainerSpec<'a> {
        name: String,
        image: String,
        #[serde(borrow)]
        restart_policy: Text<'a>,
        resources: Resources,
        #[serde(borrow)]
        ports: Vec<Port<'a>>,
    }

    struct Resources {
        requests: ResourceList,
        limits: ResourceList,
    }

    struct Port<'a> {
        container_port: i32,
        host_port: i32,
        #[serde(rename = "hostIP")]
        host_ip: String,
        #[serde(borrow)]
        protocol: Text<'a>,
    }

    struct Volume<'a> {
        #[serde(borrow)]
        name: Text<'a>,
        empty_dir: Option<IgnoredAny>,
        host_path: Option<IgnoredAny>,
        ephemeral: Option<IgnoredAny>,
        persistent_volume_claim: Option<ClaimSource>,
    }

    struct ClaimSource {
        claim_name: String,
    }

    struct Gate {
        name: String,
    }

    struct Status<'a> {
        phase: Option<Phase>,
        reason: String,
        qos_class: Option<Qos>,
        start_time: Option<Time>,
        #[serde(borrow)]
        conditions: Vec<Condition<'a>>,
        container_statuses: Vec<ContainerStatus>,
        init_container_statuses: Vec<ContainerStatus>,
        ephemeral_container_statuses: Vec<ContainerStatus>,
    }

    struct ContainerStatus {
        name: String,
        restart_count: i32,
        state: State,
        resources: Option<Resources>,
        allocated_resources: ResourceList,
    }

    struct State {
        waiting: Option<Waiting>,
        terminated: Option<Terminated>,
    }
}

/// A pod that has been read, but not yet joined to a cluster.
pub(crate) struct ParsedPod {
    json: Bytes,
    metadata: Metadata,
    pub(super) node_name: String,
    priority: Option<i32>,
    pub(super) priority_class: String,
    tolerations: Tolerations,
    node_affinity: NodeAffinity,
    terms: Vec<Term>,
    spread: Vec<Spread>,
    containers: Vec<Container>,
    demands: PerResource<Demand>,
    claims: Claims,
    traits: Traits,
    states: States,
    started: Option<Time>,
    phase: Phase,
    qos: Qos,
    ready: bool,
}

fn or_else(text: String, default: &str) -> String {
    if text.is_empty() { default.into() } else { text }
}

impl Spec<'_> {
    fn all_containers(&self) -> impl Iterator<Item = (Role, &ContainerSpec<'_>)> {
        let init = self.init_containers.iter().map(|container| {
            (
                if container.restart_policy == *"Always" { Role::Sidecar } else { Role::Init },
                container,
            )
        });
        self.containers.iter().map(|container| (Role::Main, container)).chain(init)
    }

    fn host_ports(&self) -> Vec<HostPort> {
        let lasting = self.all_containers().filter(|(role, _)| *role != Role::Init);
        let ports = lasting.flat_map(|(_, container)| &container.ports).filter_map(|port| {
            let on_host_network = self.host_network && port.host_port == 0;
            let host_port = if on_host_network { port.container_port } else { port.host_port };
            (host_port > 0).then(|| HostPort {
                host_ip: port.host_ip.clone(),
                host_port,
                protocol: or_else(port.protocol.0.to_string(), "TCP"),
            })
        });
        ports.collect()
    }

    fn claims(&self) -> Claims {
        let named =
            self.volumes.iter().filter_map(|volume| volume.persistent_volume_claim.as_ref());
        let ephemeral = self.volumes.iter().filter(|volume| volume.ephemeral.is_some());
        Claims {
            named: named.map(|claim| claim.claim_name.clone()).collect(),
            ephemeral_volumes: ephemeral.map(|volume| volume.name.0.to_string()).collect(),
        }
    }

    fn qos(&self) -> Qos {
        let bounds = || {
            self.all_containers().flat_map(|(_, container)| {
                [Resource::Cpu, Resource::Memory].map(|resource| {
                    let Resources { requests, limits } = &container.resources;
                    let limit = limits.get(&resource).copied().unwrap_or_default();
                    (requests.get(&resource).copied().unwrap_or(limit), limit)
                })
            })
        };
        if bounds().all(|bounds| bounds == Default::default()) {
            Qos::BestEffort
        } else if bounds().all(|(request, limit)| request == limit && limit != Default::default()) {
            Qos::Guaranteed
        } else {
            Qos::Burstable
        }
    }
}

impl Status<'_> {
    fn condition(&self, kind: &str) -> Option<&Condition<'_>> {
        self.conditions.iter().find(|condition| condition.kind == *kind)
    }

    fn running_resources(&self, role: Role, name: &str) -> Option<[&ResourceList; 2]> {
        let statuses = match role {
            Role::Main => &self.container_statuses,
            Role::Sidecar => &self.init_container_statuses,
            Role::Init | Role::Ephemeral => return None,
        };
        let status = statuses.iter().find(|status| status.name == name)?;
        Some([&status.resources.as_ref()?.requests, &status.allocated_resources])
    }

    fn into_states(self) -> States {
        let lists = [
            (Role::Main, self.container_statuses),
            (Role::Init, self.init_container_statuses),
            (Role::Ephemeral, self.ephemeral_container_statuses),
        ];
        let containers = lists.into_iter().flat_map(|(role, statuses)| {
            statuses.into_iter().map(move |status| ContainerState {
                name: status.name,
                role,
                restart_count: status.restart_count,
                waiting: status.state.waiting,
                terminated: status.state.terminated,
            })
        });
        States { reason: self.reason, containers: containers.collect() }
    }
}

impl PodManifest<'_> {
    /// Far above any real pod, and low enough that matching statuses to containers stays quick.
    const MAX_CONTAINERS: usize = 1000;

    fn demands(&self) -> Result<PerResource<Demand>, String> {
        if self.spec.all_containers().count() > Self::MAX_CONTAINERS {
            return Err(format!("the pod has more than {} containers", Self::MAX_CONTAINERS));
        }
        let containers = self.spec.all_containers().map(|(role, container)| ContainerRequest {
            role,
            requests: &container.resources.requests,
            limits: &container.resources.limits,
            running: self.status.running_resources(role, &container.name),
        });
        let resize = self.status.condition("PodResizePending");
        let request = PodRequest {
            containers: containers.collect(),
            pod_level: &self.spec.resources.requests,
            overhead: &self.spec.overhead,
            resize_infeasible: resize.is_some_and(|resize| resize.reason == *"Infeasible"),
        };
        request.demands()
    }

    pub(super) fn narrow(self, json: Bytes) -> Result<ParsedPod, String> {
        let demands = self.demands()?;
        let Self { mut metadata, spec, status } = self;
        metadata.namespace = or_else(metadata.namespace, "default");
        for owner in metadata.owner_references.iter_mut().filter(|owner| owner.uid.is_empty()) {
            owner.uid = format!("{}/{}/{}", metadata.namespace, owner.kind, owner.name);
        }
        let containers = spec.all_containers().map(|(role, container)| Container {
            name: container.name.clone(),
            image: container.image.clone(),
            role,
        });
        let is_local = |volume: &Volume| volume.empty_dir.or(volume.host_path).is_some();
        // Someone who types a pod onto a node and gives it no status means a running one.
        let typed_running = status.phase.is_none() && !spec.node_name.is_empty();
        let ready = status.condition("Ready").map(|ready| ready.status == *"True");
        Ok(ParsedPod {
            json,
            metadata,
            containers: containers.collect(),
            demands,
            claims: spec.claims(),
            qos: status.qos_class.unwrap_or_else(|| spec.qos()),
            traits: Traits {
                host_ports: spec.host_ports(),
                local_storage: spec.volumes.iter().any(is_local),
                scheduler_name: or_else(spec.scheduler_name, "default-scheduler"),
                preemption_policy: or_else(spec.preemption_policy, "PreemptLowerPriority"),
                gates: spec.scheduling_gates.into_iter().map(|gate| gate.name).collect(),
                resource_claims: spec.resource_claims.len(),
            },
            node_name: spec.node_name,
            priority: spec.priority,
            priority_class: spec.priority_class_name,
            tolerations: spec.tolerations,
            node_affinity: NodeAffinity::new(spec.node_selector, spec.affinity.node_affinity),
            terms: pod_affinity::terms(spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity),
            spread: spec.topology_spread_constraints,
            started: status.start_time,
            phase: status.phase.unwrap_or(if typed_running {
                Phase::Running
            } else {
                Phase::Pending
            }),
            ready: ready.unwrap_or(typed_running),
            states: status.into_states(),
        })
    }
}

impl ParsedPod {
    pub(super) fn name(&self) -> &str {
        &self.metadata.name
    }

    pub(super) fn into_record(self, parts: &mut Parts) -> PodRecord {
        let Metadata { name, namespace, uid, labels, annotations, .. } = self.metadata;
        let uid = if uid.is_empty() { format!("{namespace}/{name}") } else { uid };
        let namespace = parts.namespaces.intern(namespace);
        PodRecord {
            name: name.into(),
            uid: uid.into(),
            group: parts.groups.intern(Group { namespace: namespace.clone(), labels }),
            namespace,
            annotations: parts.annotations.intern(annotations.without_last_applied()),
            owners: parts.owners.intern(self.metadata.owner_references),
            tolerations: parts.tolerations.intern(self.tolerations),
            node_affinity: parts.node_affinities.intern(self.node_affinity),
            terms: parts.terms.intern(self.terms),
            spread: parts.spreads.intern(self.spread),
            containers: parts.containers.intern(self.containers),
            demands: parts.demands.intern(self.demands),
            claims: parts.claims.intern(self.claims),
            traits: parts.traits.intern(self.traits),
            states: parts.states.intern(self.states),
            usage: None,
            priority: self.priority,
            created: self.metadata.creation_timestamp,
            started: self.started,
            phase: self.phase,
            qos: self.qos,
            ready: self.ready,
            terminating: self.metadata.deletion_timestamp.is_some(),
            manifest: self.json,
            origin: Origin::Read,
        }
    }
}

impl PodRecord {
    /// Fills in what the API server and the metrics API keep in other objects.
    pub(super) fn complete(&mut self, priority_class: &str, others: &Others) {
        self.priority = self.priority.or_else(|| others.priority_of(priority_class));
        self.usage = others.pod_usage(&self.namespace, &self.name);
    }
}
