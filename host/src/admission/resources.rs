//! A pod's requests and limits as admission reads them: container by container.

use crate::cluster::manifest::manifest;
use crate::cluster::{PodRecord, Quantity, Resource, ResourceList};

manifest! {
    struct Manifest {
        spec: Spec,
    }

    struct Spec {
        containers: Vec<Container>,
        init_containers: Vec<Container>,
        resources: Requirements,
        overhead: ResourceList,
        active_deadline_seconds: Option<i64>,
    }

    pub(super) struct Container {
        pub name: String,
        restart_policy: String,
        pub resources: Requirements,
    }

    pub(super) struct Requirements {
        requests: ResourceList,
        limits: ResourceList,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Bound {
    Request,
    Limit,
}

impl Requirements {
    /// A limit alone is the request too.
    pub(super) fn get(&self, bound: Bound, resource: &Resource) -> Option<Quantity> {
        let request = self.requests.get(resource).filter(|_| bound == Bound::Request);
        request.or(self.limits.get(resource)).copied()
    }

    pub(super) fn above_limit(&self) -> Option<&Resource> {
        let is_above = |(resource, request): &(&Resource, &Quantity)| {
            self.limits.get(resource).is_some_and(|limit| *request > limit)
        };
        Some(self.requests.iter().find(is_above)?.0)
    }
}

pub(super) struct PodResources<'a> {
    pub record: &'a PodRecord,
    spec: Spec,
}

impl<'a> PodResources<'a> {
    pub(super) fn of(record: &'a PodRecord) -> Self {
        let manifest = serde_json::from_slice::<Manifest>(&record.manifest.read());
        Self { record, spec: manifest.unwrap_or_default().spec }
    }

    pub(super) fn containers(&self) -> impl Iterator<Item = &Container> {
        self.spec.containers.iter().chain(&self.spec.init_containers)
    }

    pub(super) fn has_deadline(&self) -> bool {
        self.spec.active_deadline_seconds.is_some()
    }

    pub(super) fn has_pod_level(&self) -> bool {
        let Requirements { requests, limits } = &self.spec.resources;
        requests.iter().chain(limits.iter()).next().is_some()
    }

    /// The most that its containers ask for at any one time. None if nothing names the resource.
    pub(super) fn total(&self, bound: Bound, resource: &Resource) -> Option<Quantity> {
        let of = |container: &Container| container.resources.get(bound, resource);
        let add = |sum: Option<Quantity>, more: Option<Quantity>| {
            sum.into_iter().chain(more).reduce(|sum, more| sum + more)
        };
        let (mut sidecars, mut starting) = (None, None);
        for container in &self.spec.init_containers {
            let together = add(sidecars, of(container));
            if container.restart_policy == "Always" {
                sidecars = together;
            }
            starting = starting.max(together);
        }
        let running = self.spec.containers.iter().map(of).fold(sidecars, add);
        self.spec.resources.get(bound, resource).or(running.max(starting))
    }

    /// What a quota counts. Overhead is added to a limit only if there is one.
    pub(super) fn with_overhead(&self, bound: Bound, resource: &Resource) -> Quantity {
        let overhead = self.spec.overhead.get(resource).copied().unwrap_or_default();
        match (self.total(bound, resource), bound) {
            (Some(total), _) => total + overhead,
            (None, Bound::Request) => overhead,
            (None, Bound::Limit) => Quantity::default(),
        }
    }
}
