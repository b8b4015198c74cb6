//! The constraints of a pod that has none of its own.

use kubetrial_guest::prelude::*;
use kubetrial_guest::values::SpreadConstraint;
use kubetrial_guest::{Labels, Requirement};

use super::constraint::{Constraints, HOSTNAME, Strictness};
use crate::common::check;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Args {
    /// With `List`, the constraints of pods that have none. They select the pods of the same
    /// Services and controller.
    default_constraints: Vec<Listed>,
    defaulting_type: DefaultingType,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
enum DefaultingType {
    #[default]
    #[serde(alias = "")]
    System,
    List,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Listed {
    max_skew: i32,
    topology_key: String,
    /// DoNotSchedule or ScheduleAnyway.
    when_unsatisfiable: String,
    min_domains: Option<i32>,
    node_affinity_policy: Option<String>,
    node_taints_policy: Option<String>,
    /// Has no effect here, as in kube-scheduler.
    match_label_keys: Vec<String>,
    /// Must be left out.
    label_selector: Option<LabelSelector>,
}

pub struct Defaults {
    constraints: Vec<SpreadConstraint>,
    are_the_systems: bool,
}

/// A Service or a controller.
#[derive(Deserialize)]
struct Selecting<S> {
    spec: Option<Spec<S>>,
}

#[derive(Deserialize)]
struct Spec<S> {
    selector: Option<S>,
}

impl Listed {
    fn soft(topology_key: &str, max_skew: i32) -> Self {
        let when_unsatisfiable = Strictness::Soft.word().into();
        Self { max_skew, topology_key: topology_key.into(), when_unsatisfiable, ..Self::default() }
    }

    fn checked(self, key: &str, earlier: &[SpreadConstraint]) -> Result<SpreadConstraint> {
        let (hard, soft) = (Strictness::Hard.word(), Strictness::Soft.word());
        ensure!(self.max_skew > 0, "{key}.maxSkew: must be 1 or more");
        check::qualified_name(&format!("{key}.topologyKey"), &self.topology_key)?;
        ensure!(
            [hard, soft].contains(&&*self.when_unsatisfiable),
            "{key}.whenUnsatisfiable: must be {hard} or {soft}"
        );
        ensure!(
            self.label_selector.is_none(),
            "{key}.labelSelector: must be left out, since each pod gets its own"
        );
        let repeats = |other: &SpreadConstraint| {
            other.topology_key == self.topology_key
                && other.when_unsatisfiable == self.when_unsatisfiable
        };
        ensure!(
            !earlier.iter().any(repeats),
            "{key}: an earlier constraint has the same topologyKey and whenUnsatisfiable"
        );
        let mut constraint = SpreadConstraint::default();
        constraint.max_skew = self.max_skew;
        constraint.topology_key = self.topology_key;
        constraint.when_unsatisfiable = self.when_unsatisfiable;
        constraint.min_domains = self.min_domains;
        constraint.node_affinity_policy = self.node_affinity_policy;
        constraint.node_taints_policy = self.node_taints_policy;
        constraint.match_label_keys = self.match_label_keys;
        Ok(constraint)
    }
}

impl Defaults {
    pub fn new(Args { default_constraints: mut listed, defaulting_type }: Args) -> Result<Self> {
        let are_the_systems = defaulting_type == DefaultingType::System;
        if are_the_systems {
            ensure!(listed.is_empty(), "defaultingType: must be List to use defaultConstraints");
            listed =
                vec![Listed::soft(HOSTNAME, 3), Listed::soft("topology.kubernetes.io/zone", 5)];
        }
        let mut constraints = Vec::new();
        for (place, listed) in listed.into_iter().enumerate() {
            let key = format!("defaultConstraints[{place}]");
            constraints.push(listed.checked(&key, &constraints)?);
        }
        Ok(Self { constraints, are_the_systems })
    }

    pub fn constraints(&self) -> &[SpreadConstraint] {
        &self.constraints
    }

    pub fn of(&self, handle: &Handle, pod: Pod, strictness: Strictness) -> Constraints {
        let selector = Self::selector(handle, pod);
        if selector.is_empty() {
            return Constraints::default();
        }
        let mut listed = self.constraints.clone();
        for constraint in &mut listed {
            constraint.label_selector = Some(selector.clone());
            constraint.match_label_keys.clear();
        }
        let mut constraints = Constraints::new(handle, pod, &listed, strictness);
        if self.are_the_systems {
            constraints.nodes = handle.all_nodes();
        }
        constraints
    }

    /// What the pod's Services and its controller select, all at once. An object that the dump
    /// lacks adds nothing.
    fn selector(handle: &Handle, pod: Pod) -> LabelSelector {
        let namespace = pod.namespace();
        let mut selector = LabelSelector::default();
        let mut require = |labels: &Labels| {
            for (key, value) in labels.iter() {
                selector.match_labels.insert(key.into(), value.into());
            }
        };
        let services = handle.services_of::<Selecting<Labels>>(pod).unwrap_or_default();
        services.into_iter().filter_map(Selecting::selector).for_each(|wanted| require(&wanted));
        let owners = pod.owners();
        let Some(owner) = owners.iter().find(|owner| owner.controller) else { return selector };
        match (&*owner.api_version, &*owner.kind) {
            ("v1", "ReplicationController") => {
                require(&selector_of(handle, &owner.kind, &namespace, &owner.name));
            }
            ("apps/v1", "ReplicaSet" | "StatefulSet") => {
                let own: LabelSelector = selector_of(handle, &owner.kind, &namespace, &owner.name);
                selector.match_expressions = own.match_expressions;
                for (key, value) in own.match_labels.iter() {
                    selector.match_expressions.push(Requirement::new(key, "In", &[value]));
                }
            }
            _ => {}
        }
        selector
    }
}

impl<S> Selecting<S> {
    fn selector(self) -> Option<S> {
        self.spec?.selector
    }
}

fn selector_of<S>(handle: &Handle, kind: &str, namespace: &str, name: &str) -> S
where
    S: Default + serde::de::DeserializeOwned,
{
    let controller = handle.find_object(kind, namespace, name).ok().flatten();
    controller.and_then(Selecting::selector).unwrap_or_default()
}
