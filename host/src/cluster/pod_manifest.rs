//! Reads a pod's manifest, filling in what the API server would have for one typed by hand.

use std::mem::take;

use bytes::Bytes;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use super::manifest::{Condition, Metadata, Text, manifest};
use super::node_affinity::NodeAffinityManifest;
use super::others::Others;
use super::pod::{
    Container, ContainerState, HostPort, PodStatus, Qos, Readiness, Spread, States, Terminated,
    Traits, Waiting,
};
use super::pod_affinity::PodAffinityManifest;
use super::pod_claims::{Claims, DiskSource, ResourceEntry};
use super::pod_table::UnsharedPod;
use super::resources::{ContainerRequest, Demand, PerResource, PodRequest, ResourceList, Role};
use super::taints::Tolerations;
use super::{Labels, Owner, Phase, PodRecord, Resource, Time};

const DEFAULT_GRACE_SECONDS: i64 = 30;

manifest! {
    pub(super) struct PodManifest<'a> {
        pub metadata: Metadata,
        #[serde(borrow)]
        pub spec: Spec<'a>,
        #[serde(borrow)]
        status: Status<'a>,
    }

    pub(super) struct Spec<'a> {
        node_name: String,
        scheduler_name: String,
        pub priority: Option<i32>,
        priority_class_name: String,
        preemption_policy: String,
        pub node_selector: Option<Labels>,
        pub affinity: Affinity,
        pub tolerations: Tolerations,
        pub topology_spread_constraints: Vec<Spread>,
        #[serde(borrow)]
        containers: Vec<ContainerSpec<'a>>,
        #[serde(borrow)]
        init_containers: Vec<ContainerSpec<'a>>,
        resources: Resources,
        overhead: ResourceList,
        #[serde(borrow)]
        volumes: Vec<Volume<'a>>,
        resource_claims: Vec<ResourceEntry>,
        #[serde(alias = "workloadRef")]
        scheduling_group: Option<IgnoredAny>,
        host_users: Option<bool>,
        scheduling_gates: Vec<Gate>,
        host_network: bool,
        termination_grace_period_seconds: Option<i64>,
        #[serde(borrow)]
        restart_policy: Text<'a>,
    }

    pub(super) struct Affinity {
        pub node_affinity: Option<NodeAffinityManifest>,
        pub pod_affinity: PodAffinityManifest,
        pub pod_anti_affinity: PodAffinityManifest,
    }

    struct ContainerSpec<'a> {
        name: String,
        image: String,
        #[serde(borrow)]
        restart_policy: Text<'a>,
        resources: Resources,
        #[serde(borrow)]
        ports: Vec<Port<'a>>,
        readiness_probe: Option<Probe>,
        startup_probe: Option<Probe>,
        restart_policy_rules: Vec<RestartRule>,
    }

    struct RestartRule {
        action: String,
    }

    struct Probe {
        initial_delay_seconds: i64,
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
        image: Option<ImageSource>,
        aws_elastic_block_store: Option<Box<DiskSource>>,
        azure_disk: Option<Box<DiskSource>>,
        cinder: Option<Box<DiskSource>>,
        gce_persistent_disk: Option<Box<DiskSource>>,
        iscsi: Option<Box<DiskSource>>,
        portworx_volume: Option<Box<DiskSource>>,
        rbd: Option<Box<DiskSource>>,
    }

    struct ImageSource {
        reference: String,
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
        resource_claim_statuses: Vec<ResourceEntry>,
        resources: Option<Resources>,
        allocated_resources: ResourceList,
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
    pub(super) record: UnsharedPod,
    pub(super) node_name: String,
}

fn or_else(text: String, default: &str) -> String {
    if text.is_empty() { default.into() } else { text }
}

fn seconds(stated: i64) -> u32 {
    stated.clamp(0, u32::MAX.into()) as u32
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

    fn probe_delay_seconds(&self) -> Option<u32> {
        let probes = self.all_containers().flat_map(|(_, container)| {
            [&container.readiness_probe, &container.startup_probe].into_iter().flatten()
        });
        probes.map(|probe| seconds(probe.initial_delay_seconds)).max()
    }

    fn unmodelled(&self) -> Vec<&'static str> {
        let mut rules = self.all_containers().flat_map(|(_, it)| &it.restart_policy_rules);
        let needs_feature = rules.any(|rule| rule.action == "RestartAllContainers")
            || self.host_network && self.host_users == Some(false);
        let all = [
            (self.scheduling_group.is_some(), "the scheduling of its group as a gang"),
            (needs_feature, "a feature that a node has to declare"),
        ];
        all.into_iter().filter_map(|(has, what)| has.then_some(what)).collect()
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
}

impl PodManifest<'_> {
    /// Far above any real pod, and low enough that matching statuses to containers stays quick.
    const MAX_CONTAINERS: usize = 1000;

    pub(super) fn demands(&self) -> Result<PerResource<Demand>, String> {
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
            pod_level_running: (self.status.resources.as_ref())
                .map(|running| [&running.requests, &self.status.allocated_resources]),
            overhead: &self.spec.overhead,
            resize_infeasible: resize.is_some_and(|resize| resize.reason == *"Infeasible"),
        };
        request.demands()
    }

    pub(super) fn narrow(mut self, json: Bytes) -> Result<ParsedPod, String> {
        self.metadata.namespace = or_else(self.metadata.namespace, "default");
        let node_name = self.spec.node_name.clone();
        Ok(ParsedPod { record: UnsharedPod::read(self, json)?, node_name })
    }

    pub(super) fn take_uid(&mut self) -> String {
        let Metadata { uid, namespace, name, .. } = &mut self.metadata;
        if uid.is_empty() { format!("{namespace}/{name}") } else { take(uid) }
    }

    pub(super) fn take_owners(&mut self) -> Vec<Owner> {
        let mut owners = take(&mut self.metadata.owner_references);
        for owner in owners.iter_mut().filter(|owner| owner.uid.is_empty()) {
            owner.uid = format!("{}/{}/{}", self.metadata.namespace, owner.kind, owner.name);
        }
        owners
    }

    pub(super) fn containers(&self) -> Vec<Container> {
        let containers = self.spec.all_containers().map(|(role, container)| Container {
            name: container.name.clone(),
            image: container.image.clone(),
            role,
        });
        containers.collect()
    }

    pub(super) fn take_claims(&mut self) -> Claims {
        let volumes = || self.spec.volumes.iter();
        let named = volumes().filter_map(|volume| volume.persistent_volume_claim.as_ref());
        let ephemeral = volumes().filter(|volume| volume.ephemeral.is_some());
        let disks = volumes().flat_map(|volume| {
            let sources = [
                ("awsElasticBlockStore", &volume.aws_elastic_block_store),
                ("azureDisk", &volume.azure_disk),
                ("cinder", &volume.cinder),
                ("gcePersistentDisk", &volume.gce_persistent_disk),
                ("iscsi", &volume.iscsi),
                ("portworxVolume", &volume.portworx_volume),
                ("rbd", &volume.rbd),
            ];
            sources.into_iter().filter_map(|(kind, it)| Some(it.as_ref()?.disks(kind))).flatten()
        });
        Claims {
            disks: disks.collect(),
            images: volumes().filter_map(|it| Some(it.image.as_ref()?.reference.clone())).collect(),
            named: named.map(|claim| claim.claim_name.clone()).collect(),
            ephemeral_volumes: ephemeral.map(|volume| volume.name.0.to_string()).collect(),
            resources: take(&mut self.spec.resource_claims),
            made: take(&mut self.status.resource_claim_statuses),
        }
    }

    pub(super) fn take_traits(&mut self) -> Traits {
        let spec = &mut self.spec;
        let is_local = |volume: &Volume| volume.empty_dir.or(volume.host_path).is_some();
        let grace = spec.termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE_SECONDS);
        Traits {
            qos: self.status.qos_class.unwrap_or_else(|| spec.qos()),
            host_ports: spec.host_ports(),
            local_storage: spec.volumes.iter().any(is_local),
            scheduler_name: or_else(take(&mut spec.scheduler_name), "default-scheduler"),
            preemption_policy: or_else(take(&mut spec.preemption_policy), "PreemptLowerPriority"),
            priority_class: take(&mut spec.priority_class_name),
            gates: spec.scheduling_gates.drain(..).map(|gate| gate.name).collect(),
            unmodelled: spec.unmodelled(),
            termination_grace_seconds: seconds(grace),
            runs_for_ever: !matches!(&*spec.restart_policy.0, "Never" | "OnFailure"),
            probe_delay_seconds: spec.probe_delay_seconds(),
        }
    }

    pub(super) fn take_states(&mut self) -> States {
        let lists = [
            (Role::Main, take(&mut self.status.container_statuses)),
            (Role::Init, take(&mut self.status.init_container_statuses)),
            (Role::Ephemeral, take(&mut self.status.ephemeral_container_statuses)),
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
        States { reason: take(&mut self.status.reason), containers: containers.collect() }
    }

    pub(super) fn status(&self) -> PodStatus {
        // Someone who types a pod onto a node and gives it no status means a running one.
        let typed_running = self.status.phase.is_none() && !self.spec.node_name.is_empty();
        let unstated_phase = if typed_running { Phase::Running } else { Phase::Pending };
        let ready = self.status.condition("Ready");
        PodStatus {
            phase: self.status.phase.unwrap_or(unstated_phase),
            readiness: match ready {
                Some(ready) if ready.status == *"True" => Readiness::Ready,
                Some(_) => Readiness::Unready,
                None if typed_running => Readiness::Ready,
                None => Readiness::Unstated,
            },
            started: self.status.start_time,
            ready_since: ready.and_then(|ready| ready.last_transition_time),
        }
    }
}

/// The requests and limits of each container. Few plugins want them, so they are not kept apart.
pub(super) fn container_resources(json: &[u8]) -> Value {
    let spec = serde_json::from_slice::<PodManifest>(json).unwrap_or_default().spec;
    let amounts = |list: &ResourceList| -> Map<String, Value> {
        list.amounts().iter().map(|(name, amount)| (name.to_string(), json!(amount))).collect()
    };
    let containers = spec.all_containers().map(|(role, ContainerSpec { name, resources, .. })| {
        let (limits, mut requests) = (amounts(&resources.limits), amounts(&resources.limits));
        requests.extend(amounts(&resources.requests));
        json!({"name": name, "role": role, "requests": requests, "limits": limits})
    });
    json!({"containers": Value::from_iter(containers), "overhead": amounts(&spec.overhead)})
}

impl ParsedPod {
    pub(super) fn name(&self) -> &str {
        &self.record.name
    }
}

impl PodRecord {
    /// Fills in what the API server and the metrics API keep in other objects.
    pub(super) fn complete(&mut self, others: &Others) {
        self.priority = self.priority.or_else(|| others.priority_of(&self.traits.priority_class));
        self.usage = others.pod_usage(&self.namespace, &self.name);
    }
}
