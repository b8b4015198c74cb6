//! ElasticQuotas, and how far a use passes them.

use std::collections::BTreeMap;

use kubetrial_guest::ResourceList;
use kubetrial_guest::prelude::*;
use kubetrial_guest::values::ObjectMeta;

/// A quota limits these whether or not it names them.
const BASIC: [Resource; 3] = [Resource::CPU, Resource::MEMORY, Resource::EPHEMERAL_STORAGE];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ElasticQuota {
    metadata: ObjectMeta,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    min: ResourceList,
    max: Option<ResourceList>,
}

impl ElasticQuota {
    pub fn namespace(&self) -> &str {
        if self.metadata.namespace.is_empty() { "default" } else { &self.metadata.namespace }
    }

    pub fn min(&self, resource: Resource) -> i64 {
        self.spec.min.get(resource).unwrap_or(0)
    }

    pub fn max(&self, resource: Resource) -> i64 {
        let Some(max) = &self.spec.max else { return i64::MAX };
        max.get(resource).unwrap_or(if BASIC.contains(&resource) { 0 } else { i64::MAX })
    }
}

/// What some pods request. The sums are wide, so that taking a pod away undoes adding it.
#[derive(Clone, Default)]
pub struct Requests(BTreeMap<Resource, i128>);

impl Requests {
    pub fn of(pod: Pod) -> Self {
        let named = pod.resources();
        Self(named.iter().map(|&resource| (resource, pod.request(resource).into())).collect())
    }

    pub fn add(&mut self, other: &Self) {
        other
            .0
            .iter()
            .for_each(|(resource, amount)| *self.0.entry(*resource).or_default() += amount);
    }

    pub fn subtract(&mut self, other: &Self) {
        other
            .0
            .iter()
            .for_each(|(resource, amount)| *self.0.entry(*resource).or_default() -= amount);
    }

    /// By how much these and `used` together pass a limit. Of the resources that are not basic, only
    /// those that these name count.
    pub fn excess(&self, used: &Self, limit: impl Fn(Resource) -> i64) -> Vec<(Resource, i64)> {
        let others = self.0.keys().copied().filter(|resource| !BASIC.contains(resource));
        let excess = |resource| {
            let sum: i128 = [self, used].iter().filter_map(|it| it.0.get(&resource)).sum();
            let excess = (sum - i128::from(limit(resource))).min(i64::MAX.into()) as i64;
            (excess > 0).then_some((resource, excess))
        };
        BASIC.into_iter().chain(others).filter_map(excess).collect()
    }
}
