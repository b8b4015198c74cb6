//! What extenders need to know of a pod, beyond what other embedders do.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::cluster::Pod;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Manifest {
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    containers: Option<Vec<Container>>,
    init_containers: Option<Vec<Container>>,
}

#[derive(Deserialize)]
struct Container {
    resources: Option<Resources>,
}

#[derive(Deserialize)]
struct Resources {
    requests: Option<BTreeMap<String, IgnoredAny>>,
    limits: Option<BTreeMap<String, IgnoredAny>>,
}

impl Pod<'_> {
    /// Whether an extender that manages these resources is interested in it.
    pub(super) fn concerns(self, managed: &[String]) -> bool {
        if managed.is_empty() {
            return true;
        }
        let spec = self.object::<Manifest>().unwrap_or_default().spec;
        let containers = [spec.containers, spec.init_containers].into_iter().flatten().flatten();
        let resources = containers.filter_map(|container| container.resources);
        let mut lists =
            resources.flat_map(|resources| [resources.requests, resources.limits]).flatten();
        lists.any(|list| managed.iter().any(|resource| list.contains_key(resource)))
    }
}
