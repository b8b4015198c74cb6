//! Changes to controllers and to other objects. A controller's object is kept up to date, since
//! plugins, the guard and the end state read it.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::{Value, json};

use super::Api;
use crate::admission::json::{fill, namespace_of, put, text};
use crate::admission::template::{self, Maker, uid_for};
use crate::claims;
use crate::cluster::Kind;
use crate::cluster::object::decode;
use crate::simulation::controllers::spec::Manifest;
use crate::simulation::controllers::{
    ControllerId, ControllerKind, DAEMON_GENERATION, JobState, REVISION, Source, Template,
};
use crate::simulation::log::{Cause, Change, Removal};

/// Names an object of any kind.
#[derive(Clone, Debug)]
pub(in crate::simulation) struct ObjectName {
    pub kind: Kind,
    /// Empty if none was given.
    pub namespace: String,
    pub name: String,
}

impl ObjectName {
    pub fn namespace_or_default(&self) -> &str {
        if self.namespace.is_empty() { "default" } else { &self.namespace }
    }

    /// As a manifest, which unlike a name in words has the group of a custom kind.
    pub fn in_full(&self) -> Value {
        let metadata = json!({"namespace": self.namespace, "name": self.name});
        json!({"apiVersion": self.kind.api_version(), "kind": self.kind.name(), "metadata": metadata})
    }
}

impl std::fmt::Display for ObjectName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.kind.name(), self.namespace, self.name)
    }
}

fn kind_of(object: &Value) -> Kind {
    Kind::new(text(&object["apiVersion"]), text(&object["kind"]))
}

impl Api {
    fn store(&self, object: &Value) -> Result<Bytes, String> {
        self.world.cluster_mut().store(object)
    }

    pub(in crate::simulation) fn edit_controller(
        &mut self,
        id: ControllerId,
        edit: impl FnOnce(&mut Value),
    ) {
        let controller = &self.controllers[id];
        if controller.has_object {
            let (owner, namespace) = (controller.reference.clone(), controller.namespace.clone());
            self.world.cluster_mut().edit(&owner.kind, &namespace, &owner.name, edit);
        }
    }

    /// Writes what the quotas have counted into their objects.
    pub(in crate::simulation) fn write_quota_statuses(&mut self) {
        let usage =
            self.admission.quota_usage().map(|(a, b, used)| (a.to_owned(), b.to_owned(), used));
        for (namespace, name, used) in usage.collect::<Vec<_>>() {
            self.world
                .cluster_mut()
                .edit("ResourceQuota", &namespace, &name, |it| put(it, &["status", "used"], &used));
        }
    }

    pub(super) fn announce(&mut self, id: ControllerId, cause: Cause) {
        self.controllers[id].cause = cause;
        self.controllers[id].deployment.is_passive = false;
        self.record(Change::Updated(id), cause);
    }

    pub(in crate::simulation) fn scale(&mut self, id: ControllerId, replicas: usize, cause: Cause) {
        self.controllers[id].replicas = replicas;
        self.edit_controller(id, |it| put(it, &["spec"], &json!({"replicas": replicas})));
        self.announce(id, cause);
    }

    pub(super) fn begin_rollout(&mut self, id: ControllerId, mut template: Template, cause: Cause) {
        let controller = &self.controllers[id];
        let earlier = controller.template;
        match controller.kind {
            ControllerKind::StatefulSet => {
                let hash = template::hash(&template.source.read().unwrap_or_default());
                template.revision = format!("{}-{hash}", controller.name()).into();
                let current = *self.controllers[id].stateful_set.current.get_or_insert(earlier);
                let status = json!({
                    "currentRevision": self.controllers[current].revision,
                    "updateRevision": template.revision,
                });
                self.edit_controller(id, |it| put(it, &["status"], &status));
            }
            ControllerKind::DaemonSet => {
                let generation = self.controllers[earlier].revision.parse().unwrap_or(0_u64);
                template.revision = generation.saturating_add(1).to_string().into();
                let mark = json!({DAEMON_GENERATION: template.revision});
                self.edit_controller(id, |it| put(it, &["metadata", "annotations"], &mark));
            }
            _ => self.controllers[id].deployment.newest = None,
        }
        self.controllers[id].template = self.controllers.add_template(template);
        self.controllers[id].rollout = cause;
    }

    /// Gives a Deployment a ReplicaSet of its template, or takes up again one that it has.
    pub(in crate::simulation) fn make_replica_set(
        &mut self,
        id: ControllerId,
    ) -> Option<ControllerId> {
        let (deployment, template) =
            (&self.controllers[id], &self.controllers[self.controllers[id].template]);
        let has_template = |set: &ControllerId| {
            template.source.is_same_as(&self.controllers[self.controllers[*set].template].source)
        };
        let set = match deployment.deployment.sets.iter().copied().find(has_template) {
            Some(set) => set,
            None => {
                let written = template.written(&self.cluster(), None)?;
                let selector = json!({"matchLabels": written["metadata"]["labels"]});
                let spec = json!({"replicas": 0, "selector": selector, "template": written});
                let (owner, namespace) = (&deployment.reference, deployment.namespace.clone());
                let object =
                    Maker { owner, namespace: &namespace, now: self.now() }.replica_set(&spec);
                let mut own = template
                    .followed_by(Source::Made(Arc::new(object["spec"]["template"].clone())));
                own.is_from_pod |= template.is_from_pod;
                self.store(&object).ok()?;
                let set = self.controllers.named(
                    "ReplicaSet",
                    &namespace,
                    text(&object["metadata"]["name"]),
                );
                self.controllers[set].template = self.controllers.add_template(own);
                let controller = &mut self.controllers[set];
                controller.reference = Arc::new(template::reference_to(&object));
                (controller.has_object, controller.is_deleted) = (true, false);
                set
            }
        };
        self.controllers[id].deployment.sets.retain(|other| *other != set);
        self.controllers.adopt(id, set);
        let state = &mut self.controllers[id].deployment;
        (state.newest, state.revision) = (Some(set), state.revision.saturating_add(1));
        let mark = json!({REVISION: state.revision.to_string()});
        self.edit_controller(set, |it| put(it, &["metadata", "annotations"], &mark));
        Some(set)
    }

    /// Creates objects, each in place of its namesake. The error is about the object at a place.
    pub(in crate::simulation) fn apply(
        &mut self,
        objects: Vec<Value>,
        cause: Cause,
    ) -> Result<(), (usize, String)> {
        let (mut pods, mut has_others) = (Vec::new(), false);
        for (place, object) in objects.into_iter().enumerate() {
            let kind = kind_of(&object);
            let applied = match (kind.group(), kind.name()) {
                ("", "Node") => self.apply_node(object, cause).map_err(|why| why.to_string()),
                ("", "Pod") => {
                    pods.push(object);
                    Ok(())
                }
                // No plugin has a use for a Secret that only happens to be among the manifests.
                ("", "Secret") => Ok(()),
                _ if ControllerKind::of(&kind) != ControllerKind::Unknown => {
                    self.apply_controller(object, cause)
                }
                _ => {
                    has_others = true;
                    self.doubt_device_taints(&object, cause);
                    self.apply_other(object)
                }
            };
            applied.map_err(|why| (place, why))?;
        }
        if has_others {
            self.follow_objects(cause);
        }
        pods.into_iter().for_each(|pod| self.apply_pod(pod, cause));
        Ok(())
    }

    /// A budget's or quota's status is its controller's to write.
    fn apply_other(&mut self, mut object: Value) -> Result<(), String> {
        if matches!(text(&object["kind"]), "PodDisruptionBudget" | "ResourceQuota") {
            object["status"] = Value::Null;
        }
        claims::keep_binding(&self.cluster(), &mut object);
        self.store(&object).map(drop)
    }

    fn follow_objects(&mut self, cause: Cause) {
        self.world.cluster_mut().begin_generation();
        self.admission.reload(&self.world.cluster());
        self.drafts.clear();
        for pod in self.make_claims_of_pending_pods() {
            claims::retry(&mut self.world.cluster_mut(), pod);
        }
        self.record(Change::Objects, cause);
    }

    fn apply_controller(&mut self, mut object: Value, cause: Cause) -> Result<(), String> {
        let (kind, name) =
            (text(&object["kind"]).to_owned(), text(&object["metadata"]["name"]).to_owned());
        let namespace = namespace_of(&object).to_owned();
        let id = self.controllers.named(&kind, &namespace, &name);
        let controller = &mut self.controllers[id];
        let is_new = controller.is_deleted || !controller.has_object && controller.wanted == 0;
        if is_new {
            (controller.replicas, controller.job) = (1, JobState::default());
            Arc::make_mut(&mut controller.reference).uid = uid_for(&kind, &namespace, &name);
        }
        let reference = Arc::clone(&controller.reference);
        if controller.kind.has_scale() {
            fill(&mut object, &["spec"], &json!({"replicas": controller.replicas}));
        }
        let earlier = self.cluster().object(&kind, &namespace, &name).unwrap_or_default();
        put(
            &mut object,
            &[],
            &json!({"apiVersion": reference.api_version, "status": earlier["status"]}),
        );
        put(&mut object, &["metadata"], &json!({"namespace": namespace, "uid": reference.uid}));
        fill(&mut object, &["metadata", "annotations"], &earlier["metadata"]["annotations"]);
        let json = self.store(&object)?;
        let Manifest { spec, .. } = decode(&json)?;

        let controller = &mut self.controllers[id];
        controller.replicas = spec.replicas.unwrap_or_default() as usize;
        (controller.spec, controller.has_object, controller.is_deleted) =
            (Arc::new(spec), true, false);
        controller.daemon_set.left_out = Default::default();
        let (earlier, source) =
            (&self.controllers[self.controllers[id].template], Source::Object(json));
        if is_new || !earlier.source.is_same_as(&source) {
            let mut template = earlier.followed_by(source);
            template.is_broken = false;
            self.begin_rollout(id, template, cause);
        }
        self.announce(id, cause);
        Ok(())
    }

    pub(super) fn apply_pod(&mut self, mut pod: Value, cause: Cause) {
        let (namespace, name) =
            (namespace_of(&pod).to_owned(), text(&pod["metadata"]["name"]).to_owned());
        let namesake = self.cluster().find_pod(&namespace, &name);
        if let Some(namesake) = namesake {
            self.delete_at_once(self.identity(namesake), Removal::Deleted, cause);
        }
        let id = self.controllers.named("Pod", &namespace, &name);
        (self.controllers[id].replicas, self.controllers[id].is_deleted) = (1, false);
        self.announce(id, cause);
        pod["status"] = json!({"phase": "Pending"});
        let drafted = self.draft_of(pod);
        match drafted.and_then(|it| self.admission.check(&it.0.record).map(|()| it)) {
            Ok((mut draft, missing)) => {
                draft.record = self.world.cluster_mut().copy_of(draft.record, &name, self.now());
                let pod = self.add_pod(draft, id, self.controllers[id].template, None, cause);
                missing
                    .into_iter()
                    .for_each(|assumption| self.record(Change::Assumed { pod, assumption }, cause));
            }
            Err(refusal) => self.refuse_creation(id, refusal.to_string(), cause),
        }
    }

    /// Deletes an object with all that it owns. False if there is none.
    pub(in crate::simulation) fn delete_object(
        &mut self,
        object: &ObjectName,
        cause: Cause,
    ) -> bool {
        let (ObjectName { kind, name, .. }, namespace) = (object, object.namespace_or_default());
        if let Some(id) = self.controllers.find(kind.name(), namespace, name) {
            self.delete_controller(id, cause);
            return true;
        }
        let (pod, node) =
            (self.cluster().find_pod(namespace, name), self.cluster().find_node(name));
        match (kind.group(), kind.name()) {
            ("", "Pod") => {
                pod.map(|pod| self.delete(self.identity(pod), Removal::Deleted, cause)).is_some()
            }
            ("", "Node") => node.map(|node| self.remove_nodes(&[node], cause)).is_some(),
            (group, kind_name) => {
                let mut owned = Vec::new();
                if (group, kind_name) == ("", "Namespace") {
                    owned.extend(
                        self.controllers
                            .ids()
                            .filter(|id| *self.controllers[*id].namespace == **name),
                    );
                }
                owned.iter().for_each(|id| self.delete_controller(*id, cause));
                let remove =
                    |namespace| self.world.cluster_mut().remove_other(kind, namespace, name);
                let was_there = remove(&object.namespace) || remove(namespace);
                self.follow_objects(cause);
                was_there || !owned.is_empty()
            }
        }
    }

    fn delete_controller(&mut self, id: ControllerId, cause: Cause) {
        let sets = self.controllers[id].deployment.sets.clone();
        for member in [id].into_iter().chain(sets) {
            let controller = &mut self.controllers[member];
            (controller.is_deleted, controller.has_object, controller.replicas) = (true, false, 0);
            let (owner, namespace) = (controller.reference.clone(), controller.namespace.clone());
            self.world.cluster_mut().remove_other(
                &owner.kind.as_str().into(),
                &namespace,
                &owner.name,
            );
            self.announce(member, cause);
        }
        // A Deployment makes a ReplicaSet again that is deleted under it.
        let workload = self.controllers.workload_of(id);
        let state = &mut self.controllers[workload].deployment;
        state.newest = state.newest.filter(|newest| *newest != id && workload != id);
    }
}
