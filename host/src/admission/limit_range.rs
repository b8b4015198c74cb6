//! LimitRanges: defaults for containers, and bounds on containers and pods.

use bytes::Bytes;
use serde_json::Value;

use super::json::fill;
use super::resources::{Bound, PodResources};
use crate::cluster::manifest::manifest;
use crate::cluster::object::decode;
use crate::cluster::{Quantity, Resource, ResourceList};

manifest! {
    struct Manifest {
        spec: Spec,
    }

    struct Spec {
        limits: Vec<Item>,
    }

    struct Item {
        #[serde(rename = "type")]
        scope: Scope,
        min: ResourceList,
        max: ResourceList,
        max_limit_request_ratio: ResourceList,
    }
}

#[derive(Default, PartialEq, serde::Deserialize)]
enum Scope {
    Container,
    Pod,
    #[default]
    #[serde(other)]
    Other,
}

pub(super) struct LimitRange {
    name: String,
    items: Vec<Item>,
    /// The same items as they were written, from which defaults are copied.
    written: Vec<Value>,
}

impl LimitRange {
    pub(super) fn read(name: &str, json: &Bytes) -> Result<Self, String> {
        let items = decode::<Manifest>(json)?.spec.limits;
        let written = decode::<Value>(json)?["spec"]["limits"].as_array().cloned();
        Ok(Self { name: name.into(), items, written: written.unwrap_or_default() })
    }

    pub(super) fn fill_defaults(&self, container: &mut Value) {
        let all = self.items.iter().zip(&self.written);
        for (_, item) in all.filter(|(item, _)| item.scope == Scope::Container) {
            for source in ["default", "max"] {
                fill(container, &["resources", "limits"], &item[source]);
            }
            for source in ["defaultRequest", "default", "max", "min"] {
                fill(container, &["resources", "requests"], &item[source]);
            }
        }
    }

    pub(super) fn check(&self, pod: &PodResources) -> Result<(), String> {
        let refuse = |who: &str, why| format!("the LimitRange {} refuses {who}: {why}", self.name);
        for item in &self.items {
            if item.scope == Scope::Pod {
                let total = |bound, resource: &Resource| pod.total(bound, resource);
                item.check(total).map_err(|why| refuse("the pod", why))?;
            }
            for container in pod.containers().filter(|_| item.scope == Scope::Container) {
                // A default limit can be below the request that the container came with.
                let crossed = container.resources.above_limit();
                let crossed = crossed.map(|it| format!("its request of {it} is above its limit"));
                (crossed.map_or(Ok(()), Err))
                    .and_then(|()| item.check(|bound, it| container.resources.get(bound, it)))
                    .map_err(|why| refuse(&format!("the container {}", container.name), why))?;
            }
        }
        Ok(())
    }
}

impl Item {
    fn check(&self, get: impl Fn(Bound, &Resource) -> Option<Quantity>) -> Result<(), String> {
        let both = |resource| (get(Bound::Request, resource), get(Bound::Limit, resource));
        for (resource, min) in self.min.iter() {
            let (request, limit) = both(resource);
            if request < Some(*min) || limit.is_some_and(|limit| limit < *min) {
                return Err(format!("it must request at least {min} of {resource}"));
            }
        }
        for (resource, max) in self.max.iter() {
            let (request, limit) = both(resource);
            if limit.is_none_or(|limit| limit > *max) || request > Some(*max) {
                return Err(format!("it must be limited to at most {max} of {resource}"));
            }
        }
        for (resource, most) in self.max_limit_request_ratio.iter() {
            let (request, limit) = both(resource);
            let milli = |amount: Option<Quantity>| i128::from(amount.unwrap_or_default().milli());
            let (request, limit) = (milli(request), milli(limit));
            if request == 0 || limit == 0 || limit * 1000 > request * milli(Some(*most)) {
                return Err(format!(
                    "its limit of {resource} must be within {most} times its request"
                ));
            }
        }
        Ok(())
    }
}
