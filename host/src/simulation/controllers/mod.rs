//! Whatever owns pods, with what it wants and what it has. An owner that the dump lacks is made
//! out from its pods.

mod read;
pub(crate) mod spec;
mod template;

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use rustc_hash::FxHashMap;

pub(crate) use self::read::{DAEMON_GENERATION, Inventory, REVISION};
use self::spec::Spec;
pub(crate) use self::template::{Source, Template, TemplateId};
use super::log::Cause;
use crate::cluster::{Kind, NodeSet, Owner, PodId, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ControllerId(u32);

impl ControllerId {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ControllerKind {
    /// A pod without an owner, which is a workload by itself.
    BarePod,
    /// One that its kubelet makes.
    StaticPod,
    /// Also a ReplicationController.
    ReplicaSet,
    Deployment,
    StatefulSet,
    DaemonSet,
    Job,
    /// Taken to act as a ReplicaSet does.
    Unknown,
}

impl ControllerKind {
    /// The kinds that are read from a dump.
    pub(crate) const NAMES: [&str; 6] =
        ["Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job"];

    pub(crate) fn of(kind: &Kind) -> Self {
        match (kind.group(), kind.name()) {
            ("", "Node") => Self::StaticPod,
            ("apps", "ReplicaSet") | ("", "ReplicationController") => Self::ReplicaSet,
            ("apps", "Deployment") => Self::Deployment,
            ("apps", "StatefulSet") => Self::StatefulSet,
            ("apps", "DaemonSet") => Self::DaemonSet,
            ("batch", "Job") => Self::Job,
            _ => Self::Unknown,
        }
    }

    /// Whether its pods belong on their nodes, and so keep none in use.
    pub(crate) fn is_per_node(self) -> bool {
        matches!(self, Self::DaemonSet | Self::StaticPod)
    }

    /// Whether it has a number of replicas that can be set.
    pub(crate) fn has_scale(self) -> bool {
        matches!(self, Self::ReplicaSet | Self::Deployment | Self::StatefulSet | Self::Unknown)
    }
}

#[derive(Clone)]
pub(crate) struct Controller {
    pub kind: ControllerKind,
    pub namespace: Arc<str>,
    /// As its pods refer to it.
    pub reference: Arc<Owner>,
    /// The defaults, unless it has an object.
    pub spec: Arc<Spec>,
    /// Whether the cluster has its object.
    pub has_object: bool,
    pub replicas: usize,
    pub template: TemplateId,
    /// A ReplicaSet's Deployment.
    pub parent: Option<ControllerId>,
    /// Those that have not gone.
    pub pods: Vec<PodId>,
    /// Pods that it has lost and not yet replaced, the earliest first.
    pub vacancies: Vec<PodId>,
    /// The last that the log has said of how many pods it is to have.
    pub wanted: usize,
    /// Why admission did not let it make its last pod.
    pub refusal: Option<Arc<str>>,
    /// What last changed its spec.
    pub cause: Cause,
    /// What last gave it another template.
    pub rollout: Cause,
    pub is_deleted: bool,
    pub deployment: DeploymentState,
    pub stateful_set: StatefulSetState,
    pub daemon_set: DaemonSetState,
    pub job: JobState,
}

#[derive(Clone, Default)]
pub(crate) struct DeploymentState {
    /// The oldest first.
    pub sets: Vec<ControllerId>,
    /// The one that has its template. None until that has been made.
    pub newest: Option<ControllerId>,
    /// The replicas that its sets were last sized for.
    pub sized_for: usize,
    /// Too little is known to take its part, so its sets stay as they are until a step changes it.
    pub is_passive: bool,
    pub revision: u64,
}

#[derive(Clone, Default)]
pub(crate) struct StatefulSetState {
    /// The template of pods below the partition, if that is an earlier one.
    pub current: Option<TemplateId>,
    /// The names of its first pods, if they do not follow from its spec.
    pub names: Option<Vec<String>>,
}

#[derive(Clone, Default)]
pub(crate) struct DaemonSetState {
    /// The nodes that are to have its pod.
    pub nodes: NodeSet,
    /// Without its template, the nodes that were seen not to have its pod are taken to be left out.
    pub left_out: NodeSet,
}

#[derive(Clone, Default)]
pub(crate) struct JobState {
    pub failed: u32,
    pub succeeded: u32,
    pub failed_indexes: u32,
    /// Its pods' failures in this run, ignored ones too, by which the back-off doubles.
    pub setbacks: u32,
    pub backs_off_until: Option<Time>,
    pub end: Option<JobEnd>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum JobEnd {
    Complete,
    Failed,
}

impl Controller {
    pub(crate) fn name(&self) -> &str {
        &self.reference.name
    }

    /// The number in the name of a StatefulSet's pod.
    pub(crate) fn ordinal_of(&self, pod: &str) -> Option<usize> {
        let ordinal: u32 = pod.strip_prefix(self.name())?.strip_prefix('-')?.parse().ok()?;
        Some(ordinal as usize)
    }

    /// How many failures a Job survives. Of one that the dump lacks, that cannot be told.
    pub(crate) fn backoff_limit(&self) -> u32 {
        let has_default = self.has_object && self.spec.backoff_limit_per_index.is_none();
        self.spec.backoff_limit.unwrap_or(if has_default { 6 } else { u32::MAX })
    }

    /// Such as `Deployment shop/web`.
    pub(crate) fn title(&self) -> String {
        format!("{} {}/{}", self.reference.kind, self.namespace, self.name())
    }
}

/// A kind as it is written, a namespace and a name, in one text.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key(String);

impl Key {
    fn new(kind: &str, namespace: &str, name: &str) -> Self {
        Self([kind, namespace, name].join("\0"))
    }
}

#[derive(Clone, Default)]
pub(crate) struct Controllers {
    all: Vec<Controller>,
    by_name: Arc<FxHashMap<Key, ControllerId>>,
    templates: Vec<Template>,
}

impl Controllers {
    pub(crate) fn ids(&self) -> impl Iterator<Item = ControllerId> + use<> {
        (0..self.all.len() as u32).map(ControllerId)
    }

    pub(crate) fn find(&self, kind: &str, namespace: &str, name: &str) -> Option<ControllerId> {
        self.by_name.get(&Key::new(kind, namespace, name)).copied()
    }

    /// A controller that wants nothing yet.
    pub(crate) fn add(
        &mut self,
        kind: ControllerKind,
        namespace: &str,
        reference: Owner,
    ) -> ControllerId {
        let (id, namespace) = (ControllerId(self.all.len() as u32), Arc::<str>::from(namespace));
        let key = Key::new(&reference.kind, &namespace, &reference.name);
        Arc::make_mut(&mut self.by_name).entry(key).or_insert(id);
        let template = self.add_template(Template::default());
        self.all.push(Controller {
            kind,
            namespace,
            reference: Arc::new(reference),
            spec: Arc::default(),
            has_object: false,
            replicas: 0,
            template,
            parent: None,
            pods: Vec::new(),
            vacancies: Vec::new(),
            wanted: 0,
            refusal: None,
            cause: Cause::Dump,
            rollout: Cause::Dump,
            is_deleted: false,
            deployment: DeploymentState::default(),
            stateful_set: StatefulSetState::default(),
            daemon_set: DaemonSetState::default(),
            job: JobState::default(),
        });
        id
    }

    pub(crate) fn add_template(&mut self, template: Template) -> TemplateId {
        self.templates.push(template);
        TemplateId(self.templates.len() as u32 - 1)
    }

    /// The controller itself, or a ReplicaSet's Deployment.
    pub(crate) fn workload_of(&self, id: ControllerId) -> ControllerId {
        self[id].parent.unwrap_or(id)
    }

    /// Those that own a workload's pods.
    pub(crate) fn members_of(&self, workload: ControllerId) -> Vec<ControllerId> {
        match self[workload].kind {
            ControllerKind::Deployment => self[workload].deployment.sets.clone(),
            _ => vec![workload],
        }
    }

    pub(crate) fn pods_of(&self, workload: ControllerId) -> impl Iterator<Item = PodId> {
        self.members_of(workload).into_iter().flat_map(|member| self[member].pods.iter().copied())
    }
}

impl Index<ControllerId> for Controllers {
    type Output = Controller;

    fn index(&self, id: ControllerId) -> &Controller {
        &self.all[id.index()]
    }
}

impl IndexMut<ControllerId> for Controllers {
    fn index_mut(&mut self, id: ControllerId) -> &mut Controller {
        &mut self.all[id.index()]
    }
}

impl Index<TemplateId> for Controllers {
    type Output = Template;

    fn index(&self, id: TemplateId) -> &Template {
        &self.templates[id.0 as usize]
    }
}

impl IndexMut<TemplateId> for Controllers {
    fn index_mut(&mut self, id: TemplateId) -> &mut Template {
        &mut self.templates[id.0 as usize]
    }
}
