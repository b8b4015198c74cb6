//! What is kept of a pod beside its JSON, and the fields through which plugins read that.

use std::mem::take;
use std::sync::Arc;

use super::fields::to_json;
use super::node_affinity::NodeAffinity;
use super::pod::{Container, Group, Origin, Owner, PodStatus, Spread, States, Traits};
use super::pod_affinity::{self, Term};
use super::pod_claims::Claims;
use super::pod_manifest::{PodManifest, container_resources};
use super::resources::{Demand, PerResource, Role};
use super::stored_json::StoredJson;
use super::table::table;
use super::taints::Tolerations;
use super::{Labels, PodId, Time};

table! {
    PodRecord, UnsharedPod, PodInterners, PodId;
    read(pod: PodManifest, json);
    shared {
        demands: PerResource<Demand> = pod.demands()?, {
            "resources" => value(|pod| to_json(pod.resource_names())),
            "request:" => amount(|pod, resource| Some(pod.demand(resource).requested)),
            "held:" => amount(|pod, resource| Some(pod.demand(resource).held)),
            "scored:" => amount(|pod, resource| Some(pod.demand(resource).scored_incoming)),
        }
        namespace: String = pod.metadata.namespace.clone(), {
            "namespace" => value(|pod| to_json(&*pod.namespace)),
        }
        group: Group = Group::new(&pod.metadata.namespace, take(&mut pod.metadata.labels)), {
            "labels" => value(|pod| to_json(pod.labels())),
        }
        annotations: Labels = take(&mut pod.metadata.annotations).without_last_applied(), {
            "annotations" => value(|pod| to_json(&*pod.annotations)),
            "has-annotation:" => keyed(|pod, key| Some(pod.annotations.get(key).is_some().into())),
        }
        owners: Vec<Owner> = pod.take_owners(), {
            "owners" => value(|pod| to_json(&*pod.owners)),
            "owner-count" => count(|pod| pod.owners.len()),
            "daemon" => flag(|pod| pod.owners.iter().any(|owner| owner.kind == "DaemonSet")),
        }
        tolerations: Tolerations = take(&mut pod.spec.tolerations), {
            "tolerations" => value(|pod| to_json(&*pod.tolerations)),
        }
        node_affinity: NodeAffinity = NodeAffinity::new(
            pod.spec.node_selector.take(),
            pod.spec.affinity.node_affinity.take(),
        ), {
            "node-affinity" => value(|pod| to_json(&*pod.node_affinity)),
        }
        terms: Vec<Term> = pod_affinity::terms(
            take(&mut pod.spec.affinity.pod_affinity),
            take(&mut pod.spec.affinity.pod_anti_affinity),
        ), {
            "pod-affinity" => value(|pod| to_json(&*pod.terms)),
            "pod-affinity-terms" => count(|pod| pod.terms.len()),
            "required-anti-affinity-terms" => count(|pod| pod.required_anti_affinity().count()),
        }
        spread: Vec<Spread> = take(&mut pod.spec.topology_spread_constraints), {
            "spread" => value(|pod| to_json(&*pod.spread)),
        }
        containers: Vec<Container> = pod.containers(), {
            "containers" => value(|pod| to_json(&*pod.containers)),
        }
        claims: Claims = pod.take_claims(), {
            "claims" => value(|pod| to_json(&pod.claims.named)),
            "claim-count" => count(|pod| pod.claims.named.len()),
            "volume-count" => count(|pod| pod.claims.volume_count()),
            "disks" => value(|pod| to_json(&pod.claims.disks)),
            "image-volumes" => value(|pod| to_json(&pod.claims.images)),
            "resource-claim-count" => count(|pod| pod.claims.resources.len()),
        }
        traits: Traits = pod.take_traits(), {
            "qos-class" => value(|pod| to_json(pod.traits.qos)),
            "scheduler-name" => value(|pod| to_json(&pod.traits.scheduler_name)),
            "preemption-policy" => value(|pod| to_json(&pod.traits.preemption_policy)),
            "host-ports" => value(|pod| to_json(&pod.traits.host_ports)),
            "host-port-count" => count(|pod| pod.traits.host_ports.len()),
            "gates" => value(|pod| to_json(&pod.traits.gates)),
            "gate-count" => count(|pod| pod.traits.gates.len()),
            "local-storage" => flag(|pod| pod.traits.local_storage),
        }
        states: States = pod.take_states(), {
            "states" => value(|pod| to_json(&*pod.states)),
            "restarts" => number(|pod| Some(pod.restarts(Role::Main))),
            "init-restarts" => number(|pod| Some(pod.restarts(Role::Init))),
        }
        /// Its status once a run has changed that, when the manifest's conditions no longer hold.
        changed_status: Option<PodStatus> = None, {}
        /// All of its annotations, once a plugin has written one.
        annotated: Option<Labels> = None, {}
    }
    own {
        uid: Arc<str> = pod.take_uid().into(), {}
        name: Arc<str> = take(&mut pod.metadata.name).into(), {}
        priority: Option<i32> = pod.spec.priority, {
            "priority" => number(|pod| Some(pod.priority?.into())),
        }
        created: Option<Time> = pod.metadata.creation_timestamp, {
            "created" => number(|pod| Some(pod.created?.0)),
        }
        /// When its grace period ends, if it is being deleted.
        deletion: Option<Time> = pod.metadata.deletion_timestamp, {
            "terminating" => flag(|pod| pod.is_terminating()),
        }
        status: PodStatus = pod.status(), {
            "finished" => flag(|pod| pod.is_finished()),
            "ready" => changing(|pod| Some(pod.is_ready().into())),
            "started" => changing(|pod| Some(pod.status.started?.0)),
        }
        usage: Option<Arc<PerResource<i64>>> = None, {
            "usage:" => amount(|pod, resource| pod.usage.as_ref()?.get(resource).copied()),
        }
        manifest: StoredJson = StoredJson::Plain(json), {
            "container-resources" => value(|pod| container_resources(&pod.manifest.read()).to_string()),
        }
        origin: Origin = Origin::Read, {}
    }
}
