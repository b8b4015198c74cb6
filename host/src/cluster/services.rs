//! Which Services select a pod.

use bytes::Bytes;

use super::manifest::manifest;
use super::selector::LabelSelector;
use super::selector_index::SelectorIndex;
use super::{Cluster, Labels, PodId};

manifest! {
    struct ServiceManifest {
        spec: Spec,
    }

    struct Spec {
        selector: Labels,
    }
}

#[derive(Default)]
pub(super) struct Services {
    /// Each with its namespace. One without a selector selects nothing, and is left out.
    all: Vec<(String, LabelSelector, Bytes)>,
    index: SelectorIndex<usize>,
}

impl Services {
    fn of(cluster: &Cluster) -> Self {
        let mut services = Self::default();
        for (namespace, _, json) in cluster.others_of(&"Service".into()) {
            let json = json.read();
            let manifest: ServiceManifest = serde_json::from_slice(&json).unwrap_or_default();
            let selector = LabelSelector::from(manifest.spec.selector);
            if !selector.is_empty() {
                services.index.insert(Some(namespace), &selector, services.all.len());
                services.all.push((namespace.into(), selector, json));
            }
        }
        services
    }
}

impl Cluster {
    /// In the order of their names.
    pub(crate) fn services_of(&self, pod: PodId) -> impl Iterator<Item = &Bytes> {
        let Services { all, index } = self.others.services.get_or_init(|| Services::of(self));
        let pod = self.pod_record(pod);
        let near = index.near(&pod.namespace, pod.labels()).into_iter().map(|place| &all[place]);
        near.filter(|(namespace, selector, _)| {
            *namespace == *pod.namespace && selector.matches(pod.labels())
        })
        .map(|(.., json)| json)
    }
}
