//! The pod that a controller would make next, as admission leaves it.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use serde_json::{Value, json};

use super::Api;
use crate::admission::Refusal;
use crate::admission::json::{each_mut, fill, put, text};
use crate::admission::template::{self, Maker};
use crate::cluster::{Draft, NodeId, PodId};
use crate::simulation::controllers::{ControllerId, ControllerKind, TemplateId};
use crate::simulation::log::Assumption;

/// Which of a controller's pods is meant.
pub(in crate::simulation) enum PodIdentity {
    Any,
    /// A StatefulSet's, or a static pod.
    Named(String),
    /// A DaemonSet's.
    Node(NodeId),
}

impl Api {
    pub(in crate::simulation) fn identity_of(&self, pod: PodId) -> PodIdentity {
        match self.controllers[self.pod(pod).controller].kind {
            ControllerKind::StatefulSet | ControllerKind::StaticPod => {
                PodIdentity::Named(self.pod_record(pod).name.to_string())
            }
            ControllerKind::DaemonSet => {
                self.cluster().home_of(pod).map_or(PodIdentity::Any, PodIdentity::Node)
            }
            _ => PodIdentity::Any,
        }
    }

    pub(super) fn sat_at(&self, pod: PodId, identity: &PodIdentity) -> bool {
        match identity {
            PodIdentity::Any => true,
            PodIdentity::Named(name) => *self.pod_record(pod).name == **name,
            PodIdentity::Node(node) => self.cluster().home_of(pod) == Some(*node),
        }
    }

    /// Changes nothing that an actor or a plugin could see.
    pub(in crate::simulation) fn admit(
        &mut self,
        id: ControllerId,
        template: TemplateId,
        identity: &PodIdentity,
        replaces: Option<PodId>,
    ) -> Result<(Draft, Vec<Assumption>), Refusal> {
        let name = match identity {
            PodIdentity::Named(name) => name.clone(),
            PodIdentity::Any | PodIdentity::Node(_) => self.generate_name(id, replaces),
        };
        let (controller, known) = (&self.controllers[id], &self.controllers[template]);
        let mut assumptions = Vec::new();
        match controller.kind {
            ControllerKind::Unknown => assumptions.push(Assumption::UnknownOwner),
            ControllerKind::StaticPod => {}
            _ if known.is_missing() || known.is_from_pod => assumptions.push(Assumption::StandIn),
            _ => {}
        }
        let example = replaces.or(known.example.as_ref().map(|(pod, _)| *pod));
        let stand_in =
            replaces.filter(|lost| known.is_missing() && self.pod(*lost).template == template);
        let is_as_admitted = !self.admission.has_defaults_for(&controller.namespace);
        let mut draft = match (stand_in, identity) {
            (Some(lost), PodIdentity::Named(_)) if controller.kind == ControllerKind::StaticPod => {
                let node =
                    self.pod(lost).node.map(|it| self.cluster().node_record(it).name.clone());
                Draft { record: self.pod_record(lost).clone(), node_name: node.unwrap_or_default() }
            }
            (Some(lost), PodIdentity::Any | PodIdentity::Named(_)) if is_as_admitted => {
                Draft { record: self.pod_record(lost).clone(), node_name: String::new() }
            }
            (None, PodIdentity::Any) if let Some(draft) = self.drafts.get(&template) => {
                draft.clone()
            }
            _ => {
                let pod = self.manifest(id, template, identity, stand_in, &name)?;
                let (draft, missing) = self.draft_of(pod)?;
                if stand_in.is_none() && matches!(identity, PodIdentity::Any) && missing.is_none() {
                    self.drafts.insert(template, draft.clone());
                }
                assumptions.extend(missing);
                draft
            }
        };
        draft.record = self.world.cluster_mut().copy_of(draft.record, &name, self.now());
        draft.record.usage = example.and_then(|pod| self.pod_record(pod).usage.clone());
        self.admission.check(&draft.record)?;
        Ok((draft, assumptions))
    }

    /// A class that the dump cannot have is no reason for a refusal.
    pub(super) fn draft_of(
        &mut self,
        mut pod: Value,
    ) -> Result<(Draft, Option<Assumption>), Refusal> {
        let mut cluster = self.world.cluster_mut();
        let (spec, mut missing) = (&pod["spec"], None);
        let lacks = |kind: &str| !cluster.has_kind(&kind.into());
        if lacks("RuntimeClass")
            && spec["runtimeClassName"].is_string()
            && spec["overhead"].is_null()
        {
            missing = Some(Assumption::MissingClass("RuntimeClass"));
        }
        let is_known = cluster.priority_of_class(text(&spec["priorityClassName"])).is_ok();
        if lacks("PriorityClass") && spec["priority"].is_null() && !is_known {
            fill(&mut pod, &["spec"], &json!({"priority": 0}));
            missing = Some(Assumption::MissingClass("PriorityClass"));
        }
        Ok((self.admission.draft(&mut cluster, pod)?, missing))
    }

    /// The pod as its controller sends it.
    pub(in crate::simulation) fn manifest(
        &self,
        id: ControllerId,
        template: TemplateId,
        identity: &PodIdentity,
        stand_in: Option<PodId>,
        name: &str,
    ) -> Result<Value, Refusal> {
        let (controller, known, cluster) =
            (&self.controllers[id], &self.controllers[template], self.cluster());
        let nothing =
            || Refusal::Forbidden("the dump has neither its template nor a pod of it".into());
        let written = known.completed(&cluster, stand_in).ok_or_else(nothing)?;
        let maker = Maker {
            owner: &controller.reference,
            namespace: &controller.namespace,
            now: self.now(),
        };
        let mut pod = maker.pod(&written, name);
        if controller.kind == ControllerKind::DaemonSet {
            template::tolerate_as_daemon(&mut pod);
            if !known.revision.is_empty() {
                put(
                    &mut pod,
                    &["metadata", "labels"],
                    &json!({"pod-template-generation": known.revision}),
                );
            }
        }
        match identity {
            PodIdentity::Any => {}
            PodIdentity::Node(node) => template::pin_to(&mut pod, &cluster.node_record(*node).name),
            PodIdentity::Named(_) => {
                let source = stand_in.or(known.example.as_ref().map(|(pod, _)| *pod));
                if let Some(other) = source.filter(|_| known.is_missing() || known.is_from_pod) {
                    rename_claims(&mut pod, &cluster.pod_record(other).name, name);
                }
                let claims = controller.spec.volume_claim_templates.iter();
                template::give_identity(
                    &mut pod,
                    controller.ordinal_of(name).unwrap_or_default(),
                    &known.revision,
                    claims.map(|claim| text(&claim["metadata"]["name"])),
                );
            }
        }
        Ok(pod)
    }

    /// It follows from the name of the pod that is replaced, so that two runs that are compared,
    /// and a guard, call the same replacement the same.
    fn generate_name(&self, id: ControllerId, replaces: Option<PodId>) -> String {
        const LETTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
        let (controller, cluster) = (&self.controllers[id], self.cluster());
        let earlier =
            replaces.or(controller.pods.last().copied()).map(|pod| &*cluster.pod_record(pod).name);
        let mut random =
            fastrand::Rng::with_seed(FxBuildHasher.hash_one(earlier.unwrap_or_default()));
        loop {
            let suffix = (0..5).map(|_| char::from(LETTERS[usize::from(random.u8(..27))]));
            let name: String = controller.name().chars().chain(['-']).chain(suffix).collect();
            if Some(&*name) != earlier && cluster.find_pod(&controller.namespace, &name).is_none() {
                return name;
            }
        }
    }
}

/// A StatefulSet's claims are named after their pod.
fn rename_claims(pod: &mut Value, from: &str, to: &str) {
    for volume in each_mut(&mut pod["spec"], "volumes") {
        if let Some(Value::String(claim)) = volume.pointer_mut("/persistentVolumeClaim/claimName")
            && let Some(stem) = claim.strip_suffix(from).filter(|stem| stem.ends_with('-'))
        {
            *claim = format!("{stem}{to}");
        }
    }
}
