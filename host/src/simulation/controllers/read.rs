//! Makes out a dump's controllers, from their objects and from their pods.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::spec::{Manifest, PodManagement, Spec, Status};
use super::{ControllerId, ControllerKind, Controllers, JobEnd, Source, Template, TemplateId};
use crate::cluster::manifest::Metadata;
use crate::cluster::object::decode;
use crate::cluster::{Cluster, Kind, NodeSet, Owner, Phase, PodId, PodRecord, Role};

pub(crate) const REVISION: &str = "deployment.kubernetes.io/revision";
pub(crate) const DAEMON_GENERATION: &str = "deprecated.daemonset.template.generation";
/// A pod that turned ready later than this after its start has been unready in between.
const LONGEST_START: Duration = Duration::from_mins(30);

/// The controllers of a dump, and whose each pod is.
#[derive(Clone)]
pub(crate) struct Inventory {
    pub controllers: Controllers,
    /// By pod. None for one that has been removed.
    pub owners: Vec<Option<(ControllerId, TemplateId)>>,
    /// The controllers whose objects could not be read.
    pub warnings: Vec<String>,
}

/// What a controller's object says beside its spec.
struct Object {
    json: Bytes,
    metadata: Metadata,
    status: Status,
}

struct Reader<'a> {
    cluster: &'a Cluster,
    inventory: Inventory,
    objects: FxHashMap<ControllerId, Object>,
}

impl Inventory {
    pub(crate) fn of(cluster: &Cluster) -> Self {
        let owners = vec![None; cluster.pod_count()];
        let mut controllers = Controllers::default();
        // They are large, so that moving them as they grow would cost as much as making them.
        controllers.all.reserve(cluster.pod_count() / 2);
        controllers.templates.reserve(cluster.pod_count() / 2);
        let inventory = Self { controllers, owners, warnings: Vec::new() };
        let mut reader = Reader { cluster, inventory, objects: FxHashMap::default() };
        ControllerKind::NAMES.into_iter().for_each(|kind| reader.read_objects(kind));
        reader.read_pods();
        for id in reader.inventory.controllers.ids() {
            reader.complete(id);
        }
        for id in reader.inventory.controllers.ids() {
            reader.study_templates(id);
        }
        for id in reader.inventory.controllers.ids() {
            if reader.inventory.controllers[id].kind == ControllerKind::Deployment {
                reader.complete_deployment(id);
            }
        }
        reader.inventory
    }
}

impl Controllers {
    /// The controller of this name, which is added if there is none.
    pub(crate) fn named(&mut self, kind: &str, namespace: &str, name: &str) -> ControllerId {
        self.find(kind, namespace, name).unwrap_or_else(|| {
            let known = Kind::from(kind);
            let reference = Owner {
                api_version: known.api_version(),
                kind: kind.into(),
                name: name.into(),
                uid: format!("{namespace}/{kind}/{name}"),
                controller: true,
            };
            let kind =
                if kind == "Pod" { ControllerKind::BarePod } else { ControllerKind::of(&known) };
            self.add(kind, namespace, reference)
        })
    }

    pub(crate) fn adopt(&mut self, deployment: ControllerId, set: ControllerId) {
        self[set].parent = Some(deployment);
        self[deployment].deployment.sets.push(set);
    }

    /// The controller that makes a pod again.
    fn owner_of(&mut self, pod: &PodRecord) -> ControllerId {
        let namespace = pod.namespace.as_str();
        let Some(owner) = pod.controller() else { return self.named("Pod", namespace, &pod.name) };
        let kind = ControllerKind::of(&Kind::new(&owner.api_version, &owner.kind));
        let name = match kind {
            ControllerKind::StaticPod => {
                let id = self.named("Pod", namespace, &pod.name);
                self[id].kind = kind;
                return id;
            }
            // Someone who types a Deployment as a pod's owner has left out the ReplicaSet.
            ControllerKind::Deployment => "ReplicaSet",
            _ => &owner.kind,
        };
        let known = self.find(name, namespace, &owner.name);
        let id = match kind {
            ControllerKind::Unknown => (known.filter(|id| self[*id].kind == kind))
                .unwrap_or_else(|| self.add(kind, namespace, owner.clone())),
            _ => known.unwrap_or_else(|| self.named(name, namespace, &owner.name)),
        };
        self[id].reference =
            Arc::new(Owner { kind: name.into(), controller: true, ..owner.clone() });
        let namesake = || {
            let deployment = self.find("Deployment", namespace, &owner.name)?;
            (name == "ReplicaSet" && self[deployment].deployment.sets.is_empty())
                .then_some(&*owner.name)
        };
        let direct = (kind == ControllerKind::Deployment).then_some(&*owner.name);
        let deployment = pod.deployment().or(direct).or_else(namesake);
        if let Some(name) = deployment.filter(|_| self[id].parent.is_none()) {
            let deployment = self.named("Deployment", namespace, name);
            self.adopt(deployment, id);
        }
        id
    }
}

impl Reader<'_> {
    fn read_objects(&mut self, kind: &str) {
        let Inventory { controllers, warnings, .. } = &mut self.inventory;
        for (namespace, name, json) in self.cluster.others_of(&kind.into()) {
            let json = json.read();
            let Manifest { metadata, spec, status } = match decode(&json) {
                Ok(manifest) => manifest,
                Err(why) => {
                    warnings.push(format!("{kind} {namespace}/{name} is passed over: {why}"));
                    continue;
                }
            };
            let id = controllers.named(kind, namespace, name);
            let deployment = (metadata.owner_references.iter())
                .find(|owner| owner.kind == "Deployment" && kind == "ReplicaSet");
            if let Some(owner) = deployment {
                let deployment = controllers.named("Deployment", namespace, &owner.name);
                controllers.adopt(deployment, id);
            }
            let controller = &mut controllers[id];
            if !metadata.uid.is_empty() {
                Arc::make_mut(&mut controller.reference).uid = metadata.uid.clone();
            }
            (controller.spec, controller.has_object) = (Arc::new(spec), true);
            controller.is_deleted = metadata.deletion_timestamp.is_some();
            let template = controller.template;
            controllers[template].source = Source::Object(json.clone());
            self.objects.insert(id, Object { json, metadata, status });
        }
    }

    fn read_pods(&mut self) {
        let Inventory { controllers, owners, .. } = &mut self.inventory;
        let mut by_class = FxHashMap::default();
        for pod in self.cluster.pod_ids() {
            let record = self.cluster.pod_record(pod);
            let class = (record.namespace.class(), record.owners.class());
            let id = by_class.get(&class).copied().unwrap_or_else(|| controllers.owner_of(record));
            if !matches!(controllers[id].kind, ControllerKind::BarePod | ControllerKind::StaticPod)
            {
                by_class.insert(class, id);
            }
            controllers[id].pods.push(pod);
            owners[pod.index()] = Some((id, controllers[id].template));
        }
    }

    fn records(&self, id: ControllerId) -> impl Iterator<Item = &PodRecord> {
        self.inventory.controllers[id].pods.iter().map(|pod| self.cluster.pod_record(*pod))
    }

    /// Without a stated number, a controller wants the pods that it has.
    fn complete(&mut self, id: ControllerId) {
        let active = self.records(id).filter(|pod| pod.is_active()).count();
        let controller = &mut self.inventory.controllers[id];
        controller.replicas = controller.spec.replicas.map_or(active, |replicas| replicas as usize);
        controller.wanted = active;
        match controller.kind {
            ControllerKind::StatefulSet => self.complete_stateful_set(id),
            ControllerKind::DaemonSet => self.complete_daemon_set(id),
            ControllerKind::Job => self.complete_job(id),
            _ => {}
        }
    }

    /// Gives the pods that `revision_of` finds outdated a template of their own revision.
    fn sort_into_revisions(
        &mut self,
        id: ControllerId,
        revision_of: impl Fn(&PodRecord) -> Option<&str>,
    ) -> FxHashMap<String, TemplateId> {
        let mut revisions = FxHashMap::default();
        for pod in self.inventory.controllers[id].pods.clone() {
            let Some(revision) = revision_of(self.cluster.pod_record(pod)) else { continue };
            let template =
                *revisions.entry(revision.into()).or_insert_with(|| self.revision(id, revision));
            self.inventory.owners[pod.index()] = Some((id, template));
        }
        revisions
    }

    fn revision(&mut self, id: ControllerId, name: &str) -> TemplateId {
        let controllers = &mut self.inventory.controllers;
        let kind = "ControllerRevision".into();
        let object = self.cluster.find_object(&kind, &controllers[id].namespace, name);
        let mut template = Template::default();
        (template.source, template.revision) =
            (object.map_or(Source::Missing, Source::Object), name.into());
        controllers.add_template(template)
    }

    fn complete_stateful_set(&mut self, id: ControllerId) {
        let controller = &self.inventory.controllers[id];
        let ordinal = |pod: &PodRecord| controller.ordinal_of(&pod.name);
        if controller.spec.replicas.is_none() || self.records(id).any(|pod| ordinal(pod).is_none())
        {
            let pods = self.records(id).filter(|pod| !pod.is_finished());
            let names = pods.sorted_by_key(|pod| ordinal(pod)).map(|pod| pod.name.to_string());
            let names = names.collect_vec();
            let controller = &mut self.inventory.controllers[id];
            (controller.replicas, controller.stateful_set.names) = (names.len(), Some(names));
        }
        let controller = &mut self.inventory.controllers[id];
        let Some(Object { status, .. }) = self.objects.get(&id) else {
            let pod_management_policy = PodManagement::Parallel;
            controller.spec = Arc::new(Spec { pod_management_policy, ..Spec::default() });
            return;
        };
        let (current, update) = (status.current_revision.clone(), status.update_revision.clone());
        if update.is_empty() {
            return;
        }
        let template = controller.template;
        self.inventory.controllers[template].revision = update.as_str().into();
        let earlier = self.sort_into_revisions(id, |pod| {
            pod.labels().get("controller-revision-hash").filter(|revision| *revision != update)
        });
        if !current.is_empty() && current != update {
            let known = earlier.get(&current).copied();
            let template = known.unwrap_or_else(|| self.revision(id, &current));
            self.inventory.controllers[id].stateful_set.current = Some(template);
        }
    }

    fn complete_daemon_set(&mut self, id: ControllerId) {
        let controller = &self.inventory.controllers[id];
        if self.inventory.controllers[controller.template].is_missing() {
            let pods =
                controller.pods.iter().filter(|pod| !self.cluster.pod_record(**pod).is_finished());
            let mut left_out: NodeSet = self.cluster.node_ids().collect();
            left_out.subtract(&pods.filter_map(|pod| self.cluster.home_of(*pod)).collect());
            self.inventory.controllers[id].daemon_set.left_out = left_out;
        }
        let annotations = self.objects.get(&id).map(|object| &object.metadata.annotations);
        let Some(generation) =
            annotations.and_then(|it| it.get(DAEMON_GENERATION)).map(String::from)
        else {
            return;
        };
        let template = self.inventory.controllers[id].template;
        self.inventory.controllers[template].revision = generation.as_str().into();
        // After a rollback the generation has moved on, but the hash of the latest pods is the same.
        let hash_of =
            |pod: &PodRecord| pod.labels().get("controller-revision-hash").map(String::from);
        let is_latest =
            |pod: &&PodRecord| pod.labels().get("pod-template-generation") == Some(&generation);
        let hash = self.records(id).find(is_latest).and_then(hash_of);
        self.sort_into_revisions(id, |pod| {
            let own = pod.labels().get("pod-template-generation")?;
            (own != generation && (hash.is_none() || hash_of(pod) != hash)).then_some(own)
        });
    }

    fn complete_job(&mut self, id: ControllerId) {
        let Some(Object { status, .. }) = self.objects.get(&id) else { return };
        let count = |phase| self.records(id).filter(|pod| pod.status.phase == phase).count() as u32;
        let (failed, succeeded) = (count(Phase::Failed), count(Phase::Succeeded));
        let has = |kinds: [&str; 2]| {
            status.conditions.iter().any(|it| kinds.iter().any(|kind| it.is_true(kind)))
        };
        let controller = &mut self.inventory.controllers[id];
        // Failed pods that its policy ignores are still there.
        let counts_all = controller.spec.pod_failure_policy.is_none();
        controller.job.failed = status.failed.max(if counts_all { failed } else { 0 });
        controller.job.succeeded = status.succeeded.max(succeeded);
        if has(["Complete", "SuccessCriteriaMet"]) {
            controller.job.end = Some(JobEnd::Complete);
        } else if has(["Failed", "FailureTarget"])
            || controller.job.failed > controller.backoff_limit()
        {
            controller.job.end = Some(JobEnd::Failed);
        }
    }

    fn study_templates(&mut self, id: ControllerId) {
        let (cluster, Inventory { controllers, owners, .. }) = (self.cluster, &mut self.inventory);
        let ready_after =
            usual_start(controllers[id].pods.iter().map(|pod| cluster.pod_record(*pod)));
        let template_of = |pod: &PodId| owners[pod.index()].map(|(_, template)| template);
        let own = controllers[id].template;
        let mut revisions = controllers[id].pods.iter().copied().into_group_map_by(template_of);
        // Until it has pods of its own, a new revision learns from those of the old ones.
        let earlier = controllers[id].pods.first().and_then(|pod| Some((*pod, template_of(pod)?)));
        let earlier = earlier.map(|(pod, template)| (pod, controllers[template].source.clone()));
        revisions.entry(Some(own)).or_default();
        for (template, pods) in revisions {
            let template = &mut controllers[template.unwrap_or(own)];
            let is_up = |pod: &&PodId| cluster.pod_record(**pod).is_up();
            let example = pods.iter().find(is_up).or(pods.first());
            template.example =
                example.map(|pod| (*pod, template.source.clone())).or(earlier.clone());
            template.is_broken = !pods.iter().any(|pod| is_up(&pod))
                && pods.iter().any(|pod| cluster.is_unready_by_itself(*pod));
            template.ready_after = ready_after;
        }
    }

    fn complete_deployment(&mut self, id: ControllerId) {
        let (cluster, objects, controllers) =
            (self.cluster, &self.objects, &mut self.inventory.controllers);
        let revision_of = |set: ControllerId| -> Option<u64> {
            objects.get(&set)?.metadata.annotations.get(REVISION)?.parse().ok()
        };
        let mut sets = std::mem::take(&mut controllers[id].deployment.sets);
        sets.sort_by_cached_key(|set| {
            let first_pod =
                controllers[*set].pods.iter().map(|pod| cluster.pod_record(*pod).created).min();
            let created = objects.get(set).and_then(|object| object.metadata.creation_timestamp);
            (revision_of(*set), created.or(first_pod.flatten()))
        });
        let object = objects.get(&id);
        let source = object.map(|object| Source::Object(object.json.clone()));
        let is_behind = object.is_some_and(|Object { metadata, status, .. }| {
            status.observed_generation.is_some_and(|seen| seen < metadata.generation)
        });
        let by_template = || {
            let is_same = |set: &&ControllerId| {
                source.as_ref().is_some_and(|it| {
                    it.is_same_as(&controllers[controllers[**set].template].source)
                })
            };
            sets.iter().rev().find(is_same).copied()
        };
        let newest = match sets.last().copied() {
            Some(_) if is_behind || controllers[id].spec.paused => by_template(),
            Some(last) if sets.len() > 1 && revision_of(last).is_none() => {
                by_template().or(Some(last))
            }
            last => last,
        };
        let with_pods = sets.iter().rev().find(|set| !controllers[**set].pods.is_empty());
        if let Some(set) = newest.or(with_pods.copied()) {
            let mut template = controllers[controllers[set].template].clone();
            if let Some(earlier) = with_pods.filter(|_| template.example.is_none()) {
                let Template { example, ready_after, .. } =
                    &controllers[controllers[*earlier].template];
                (template.example, template.ready_after) = (example.clone(), *ready_after);
            }
            template.is_broken &= newest.is_some();
            let source = source.filter(|source| source.read().is_some());
            let template = source.map_or(template.clone(), |source| template.followed_by(source));
            controllers[id].template = controllers.add_template(template);
        }
        let replicas = sets.iter().map(|set| controllers[*set].replicas).sum();
        let wanted = sets.iter().map(|set| controllers[*set].wanted).sum();
        let knows_sets = sets.iter().all(|set| controllers[*set].has_object)
            && cluster.has_kind(&"ReplicaSet".into());
        let deployment = &mut controllers[id];
        deployment.replicas = deployment.spec.replicas.map_or(replicas, |stated| stated as usize);
        deployment.wanted = wanted;
        deployment.deployment = super::DeploymentState {
            revision: sets.last().and_then(|set| revision_of(*set)).unwrap_or_default(),
            is_passive: deployment.spec.replicas.is_none() || !knows_sets,
            sized_for: deployment.replicas,
            sets,
            newest,
        };
    }
}

/// The median time from start to ready, among the pods that show it.
fn usual_start<'a>(pods: impl Iterator<Item = &'a PodRecord>) -> Option<Duration> {
    let first_starts = pods.filter(|pod| pod.is_ready() && pod.restarts(Role::Main) == 0);
    let times =
        first_starts.filter_map(|pod| Some(pod.status.ready_since?.since(pod.status.started?)));
    let times = times.filter(|time| *time <= LONGEST_START).sorted_unstable().collect_vec();
    times.get(times.len() / 2).copied()
}
