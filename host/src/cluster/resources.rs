//! What a pod asks for, in each of the ways that Kubernetes counts it.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer};

use super::manifest::{Text, sorted_entries};
use super::quantity::Quantity;

/// The name of a resource. The common ones compare without looking at text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Resource {
    Cpu,
    Memory,
    Pods,
    Other(Arc<str>),
}

impl Resource {
    /// Those of which nearly every pod holds some.
    pub(crate) const COMMON: [Self; 3] = [Self::Cpu, Self::Memory, Self::Pods];

    /// Its place among those.
    pub(crate) fn common(&self) -> Option<usize> {
        match self {
            Self::Cpu => Some(0),
            Self::Memory => Some(1),
            Self::Pods => Some(2),
            Self::Other(_) => None,
        }
    }

    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Cpu => "cpu",
            Self::Memory => "memory",
            Self::Pods => "pods",
            Self::Other(name) => name,
        }
    }

    /// In millicores for cpu and in whole units otherwise, rounded up.
    pub(crate) fn amount(&self, quantity: Quantity) -> i64 {
        if *self == Self::Cpu { quantity.milli() } else { quantity.units() }
    }

    /// Undoes [`Self::amount`].
    pub(crate) fn quantity(&self, amount: i64) -> Quantity {
        if *self == Self::Cpu { Quantity::from_milli(amount) } else { Quantity::from_units(amount) }
    }

    /// What kube-scheduler's resource score counts for a container that does not name it.
    fn assumed_request(&self) -> Quantity {
        match self {
            Self::Cpu => Quantity::from_milli(100),
            Self::Memory => Quantity::from_milli(200 * 1024 * 1024 * 1000),
            _ => Quantity::default(),
        }
    }

    fn can_be_pod_level(&self) -> bool {
        matches!(self, Self::Cpu | Self::Memory) || self.name().starts_with("hugepages-")
    }
}

impl From<&str> for Resource {
    fn from(name: &str) -> Self {
        match name {
            "cpu" => Self::Cpu,
            "memory" => Self::Memory,
            "pods" => Self::Pods,
            _ => Self::Other(name.into()),
        }
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Resource {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::from(&*Text::deserialize(deserializer)?.0))
    }
}

/// A value for each of some resources.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PerResource<T>(Vec<(Resource, T)>);

pub(crate) type ResourceList = PerResource<Quantity>;

impl<T> Default for PerResource<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> PerResource<T> {
    pub(crate) fn get(&self, resource: &Resource) -> Option<&T> {
        self.place(resource).ok().map(|place| &self.0[place].1)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Resource, &T)> {
        self.0.iter().map(|(resource, value)| (resource, value))
    }

    pub(super) fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut().map(|(_, value)| value)
    }

    pub(super) fn map<U>(&self, change: impl Fn(&T) -> U) -> PerResource<U> {
        PerResource(
            self.iter().map(|(resource, value)| (resource.clone(), change(value))).collect(),
        )
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn entry(&mut self, resource: &Resource) -> &mut T
    where
        T: Default,
    {
        let place = self.place(resource).unwrap_or_else(|place| {
            self.0.insert(place, (resource.clone(), T::default()));
            place
        });
        &mut self.0[place].1
    }

    fn place(&self, resource: &Resource) -> Result<usize, usize> {
        // The common ones sort first.
        let mut first = self.0.iter().take(Resource::COMMON.len());
        let common = first.position(|(known, _)| known.common().is_some() && known == resource);
        common.map_or_else(|| self.0.binary_search_by(|(known, _)| known.cmp(resource)), Ok)
    }
}

impl ResourceList {
    pub(super) fn amounts(&self) -> PerResource<i64> {
        PerResource(self.iter().map(|(name, sum)| (name.clone(), name.amount(*sum))).collect())
    }

    pub(super) fn add(&mut self, other: &Self) {
        for (resource, quantity) in other.iter() {
            let sum = self.entry(resource);
            *sum = *sum + *quantity;
        }
    }
}

/// Keeps the work on one pod small, whatever its manifest says.
pub(super) const MAX_RESOURCES: usize = 256;

impl<'de> Deserialize<'de> for ResourceList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        sorted_entries(deserializer).map(Self)
    }
}

/// When a container runs, which decides what its request is added to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    Main,
    Init,
    Sidecar,
    Ephemeral,
}

/// One container's part in its pod's demand.
pub(super) struct ContainerRequest<'a> {
    pub role: Role,
    pub requests: &'a ResourceList,
    /// The API server gives a container that only limits a resource the same request.
    pub limits: &'a ResourceList,
    /// What its status says that it has now, and what the kubelet has set aside for it.
    pub running: Option<[&'a ResourceList; 2]>,
}

/// All that a pod's manifest says about requests. Init containers are in their order.
pub(super) struct PodRequest<'a> {
    pub containers: Vec<ContainerRequest<'a>>,
    pub pod_level: &'a ResourceList,
    /// As a container's `running`.
    pub pod_level_running: Option<[&'a ResourceList; 2]>,
    pub overhead: &'a ResourceList,
    pub resize_infeasible: bool,
}

/// A pod's demand for one resource. The WIT's table of fields defines the ways of counting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Demand {
    /// Whether the pod names the resource at all.
    pub named: bool,
    pub exact: Quantity,
    pub requested: i64,
    pub held: i64,
    pub scored_incoming: i64,
    pub scored_running: i64,
}

impl ContainerRequest<'_> {
    fn specified(&self, resource: &Resource) -> Option<Quantity> {
        self.requests.get(resource).or_else(|| self.limits.get(resource)).copied()
    }
}

impl PodRequest<'_> {
    pub(super) fn demands(&self) -> Result<PerResource<Demand>, String> {
        let of_containers = self.containers.iter().flat_map(|container| {
            [container.requests, container.limits]
                .into_iter()
                .chain(container.running.into_iter().flatten())
        });
        let lists = of_containers.chain([self.pod_level, self.overhead]);
        let mut demands = PerResource::<Demand>::default();
        demands.entry(&Resource::Cpu);
        demands.entry(&Resource::Memory);
        for (resource, _) in lists.flat_map(ResourceList::iter) {
            demands.entry(resource).named = true;
            if demands.len() > MAX_RESOURCES {
                return Err(format!("the pod names more than {MAX_RESOURCES} resources"));
            }
        }
        for (resource, demand) in &mut demands.0 {
            *demand = self.demand(resource, demand.named);
        }
        Ok(demands)
    }

    fn demand(&self, resource: &Resource, named: bool) -> Demand {
        let pod_level = |resource: &Resource| {
            self.pod_level.get(resource).copied().filter(|_| resource.can_be_pod_level())
        };
        let overhead = self.overhead.get(resource).copied().unwrap_or_default();
        let during_resize = |specified: Option<Quantity>, running: Option<[&ResourceList; 2]>| {
            let Some(running) = running else { return specified };
            let running = running.iter().filter_map(|list| list.get(resource).copied()).max();
            if self.resize_infeasible { running } else { running.max(specified) }
        };
        let held_by = |it: &ContainerRequest| during_resize(it.specified(resource), it.running);

        let own = pod_level(resource);
        let specified = self.peak(|container| container.specified(resource).unwrap_or_default());
        let held = self.peak(|container| held_by(container).unwrap_or_default());
        let assumed =
            self.peak(|container| held_by(container).unwrap_or(resource.assumed_request()));
        // Under pod-level requests, only a resource that nothing names gets the assumed amount.
        let has_pod_level = self.pod_level.iter().any(|(other, _)| pod_level(other).is_some());
        let scored = if has_pod_level && named { held } else { assumed };

        let own_held = own.and(during_resize(own, self.pod_level_running)).or(own);
        let total = |own: Option<Quantity>, containers| {
            resource.amount(own.unwrap_or(containers) + overhead)
        };
        Demand {
            named,
            exact: own.unwrap_or(specified) + overhead,
            requested: total(own, specified),
            held: total(own_held, held),
            scored_incoming: resource.amount(assumed + overhead),
            scored_running: total(own_held, scored),
        }
    }

    /// The most that the containers use at any one time.
    fn peak(&self, request: impl Fn(&ContainerRequest) -> Quantity) -> Quantity {
        let [mut sidecars, mut main, mut starting] = [Quantity::default(); 3];
        for container in &self.containers {
            match container.role {
                Role::Main => main = main + request(container),
                Role::Sidecar => sidecars = sidecars + request(container),
                Role::Init => starting = starting.max(sidecars + request(container)),
                Role::Ephemeral => {}
            }
        }
        starting.max(main + sidecars)
    }
}
