//! ResourceQuotas, as far as they count pods.

use bytes::Bytes;
use serde::Deserialize;
use serde_json::Value;

use super::resources::{Bound, PodResources};
use crate::cluster::manifest::manifest;
use crate::cluster::object::decode;
use crate::cluster::{Cluster, Qos, Quantity, Resource, ResourceList, Selector};

const ONE: Quantity = Quantity::from_milli(1000);

manifest! {
    struct Manifest {
        spec: Spec,
        status: Status,
    }

    struct Spec {
        hard: ResourceList,
        scopes: Vec<Scope>,
        scope_selector: ScopeSelector,
    }

    struct Status {
        used: ResourceList,
    }

    struct ScopeSelector {
        match_expressions: Vec<Requirement>,
    }

    #[derive(Clone)]
    struct Requirement {
        scope_name: Scope,
        operator: Operator,
        values: Vec<String>,
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
enum Scope {
    Terminating,
    NotTerminating,
    BestEffort,
    NotBestEffort,
    PriorityClass,
    CrossNamespacePodAffinity,
    /// One that is not about pods.
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Default, Deserialize)]
enum Operator {
    In,
    NotIn,
    #[default]
    Exists,
    DoesNotExist,
}

impl Requirement {
    fn matches(&self, pod: &PodResources) -> bool {
        let traits = &pod.record.traits;
        match self.scope_name {
            Scope::Terminating => pod.has_deadline(),
            Scope::NotTerminating => !pod.has_deadline(),
            Scope::BestEffort => traits.qos == Qos::BestEffort,
            Scope::NotBestEffort => traits.qos != Qos::BestEffort,
            Scope::CrossNamespacePodAffinity => pod.record.has_cross_namespace_affinity(),
            Scope::PriorityClass => match self.operator {
                Operator::In => self.values.contains(&traits.priority_class),
                Operator::NotIn => !self.values.contains(&traits.priority_class),
                Operator::Exists => !traits.priority_class.is_empty(),
                Operator::DoesNotExist => traits.priority_class.is_empty(),
            },
            Scope::Other => false,
        }
    }
}

/// What a key of `hard` counts.
#[derive(Clone)]
enum Measure {
    /// Finished ones too.
    PodObjects,
    Pods,
    Amount(Bound, Resource),
}

impl Measure {
    fn named(key: &str) -> Option<Self> {
        let is_compute = |name| matches!(name, "cpu" | "memory" | "ephemeral-storage");
        Some(match key.split_once('.') {
            _ if key == "count/pods" => Self::PodObjects,
            _ if key == "pods" => Self::Pods,
            _ if is_compute(key) || key.starts_with("hugepages-") => {
                Self::Amount(Bound::Request, key.into())
            }
            Some(("requests", name)) if name != "storage" => {
                Self::Amount(Bound::Request, name.into())
            }
            Some(("limits", name)) if is_compute(name) => Self::Amount(Bound::Limit, name.into()),
            _ => return None,
        })
    }

    fn of(&self, pod: &PodResources) -> Quantity {
        match self {
            Self::PodObjects => ONE,
            _ if pod.record.is_finished() => Quantity::default(),
            Self::Pods => ONE,
            Self::Amount(bound, resource) => pod.with_overhead(*bound, resource),
        }
    }

    /// Under a quota on cpu or memory, every container must say how much it takes.
    fn is_unstated_by(&self, pod: &PodResources) -> bool {
        let Self::Amount(bound, resource @ (Resource::Cpu | Resource::Memory)) = self else {
            return false;
        };
        !pod.has_pod_level()
            && pod.containers().any(|it| it.resources.get(*bound, resource).is_none())
    }
}

#[derive(Clone)]
struct Account {
    key: Resource,
    measure: Measure,
    hard: Quantity,
    used: Quantity,
}

#[derive(Clone)]
pub(super) struct Quota {
    name: String,
    json: Bytes,
    requirements: Vec<Requirement>,
    accounts: Vec<Account>,
}

impl Quota {
    /// What its status lacks is counted from the cluster's pods.
    pub(super) fn read(
        cluster: &Cluster,
        namespace: &str,
        name: &str,
        json: &Bytes,
    ) -> Result<Self, String> {
        let Manifest { spec, status } = decode(json)?;
        let mut requirements = spec.scope_selector.match_expressions;
        let plain = |scope_name| Requirement { scope_name, ..Requirement::default() };
        requirements.extend(spec.scopes.into_iter().map(plain));
        let accounts = spec.hard.iter().filter_map(|(key, hard)| {
            let measure = Measure::named(key.name())?;
            Some(Account { key: key.clone(), measure, hard: *hard, used: Quantity::default() })
        });
        let (name, json) = (name.into(), json.clone());
        let mut quota = Self { name, json, requirements, accounts: accounts.collect() };
        if quota.accounts.iter().any(|account| status.used.get(&account.key).is_none()) {
            for pod in cluster.select_pods(&Selector::default(), Some(namespace)) {
                quota.charge(&PodResources::of(cluster.pod_record(pod)));
            }
        }
        for account in &mut quota.accounts {
            account.used = status.used.get(&account.key).copied().unwrap_or(account.used);
        }
        Ok(quota)
    }

    pub(super) fn was_read_from(&self, json: &Bytes) -> bool {
        self.json == *json
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn used(&self) -> Value {
        self.accounts.iter().map(|it| (it.key.name(), it.used.to_string())).collect()
    }

    fn covers(&self, pod: &PodResources) -> bool {
        self.requirements.iter().all(|requirement| requirement.matches(pod))
    }

    pub(super) fn check(&self, pod: &PodResources) -> Result<(), String> {
        let name = &self.name;
        for Account { key, measure, hard, used } in
            self.accounts.iter().filter(|_| self.covers(pod))
        {
            if measure.is_unstated_by(pod) {
                return Err(format!("the quota {name} needs every container to set {key}"));
            }
            let wanted = measure.of(pod);
            if wanted > Quantity::default() && *used + wanted > *hard {
                return Err(format!(
                    "the quota {name} has {used} of {hard} {key} in use, and the pod needs {wanted}"
                ));
            }
        }
        Ok(())
    }

    pub(super) fn charge(&mut self, pod: &PodResources) {
        if self.covers(pod) {
            self.accounts.iter_mut().for_each(|it| it.used = it.used + it.measure.of(pod));
        }
    }

    pub(super) fn release(&mut self, pod: &PodResources) {
        if self.covers(pod) {
            for account in &mut self.accounts {
                account.used = account.used - account.measure.of(pod).min(account.used);
            }
        }
    }
}
