//! The plugins that go by what pods request.

mod balanced;
mod fit;
mod last_results;
mod strategy;

use kubetrial_guest::prelude::*;

pub use balanced::NodeResourcesBalancedAllocation;
pub use fit::NodeResourcesFit;
pub use strategy::{Corner, curve};

/// A resource that a score looks at.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct ResourceSpec {
    name: String,
    /// 1 if left out.
    weight: i64,
}

impl ResourceSpec {
    fn weight(&self) -> i64 {
        if self.weight == 0 { 1 } else { self.weight }
    }
}

/// The resources with their weights; cpu and memory if none is listed.
fn weighted(specs: &[ResourceSpec]) -> Vec<(Resource, Family, i64)> {
    let entry = |name: &str, weight| (Resource::named(name), Family::of(name), weight);
    match specs {
        [] => vec![entry("cpu", 1), entry("memory", 1)],
        _ => specs.iter().map(|spec| entry(&spec.name, spec.weight())).collect(),
    }
}

/// How kube-scheduler treats a resource, which it tells from the name.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    /// cpu, memory and ephemeral storage.
    Basic,
    /// Huge pages and the like.
    Native,
    /// A vendor's, such as `example.com/gpu`. Only these can be ignored.
    Extended,
    /// Never counted.
    Unknown,
}

impl Family {
    fn of(name: &str) -> Self {
        let native = ["hugepages-", "attachable-volumes-"].iter().any(|it| name.starts_with(it));
        match name.split_once('/') {
            Some((group, _)) if group.ends_with("kubernetes.io") => Self::Native,
            Some(_) if !name.starts_with("requests.") => Self::Extended,
            _ if matches!(name, "cpu" | "memory" | "ephemeral-storage") => Self::Basic,
            _ if native => Self::Native,
            _ => Self::Unknown,
        }
    }

    /// Whether a score takes the resource in, for a pod that requests this much of it.
    fn is_scored(self, request: i64) -> bool {
        self == Self::Basic || (self != Self::Unknown && request != 0)
    }
}
