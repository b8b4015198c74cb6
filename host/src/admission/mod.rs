//! What the API server does with a new pod: it fills in defaults, and may then refuse it.

mod defaults;
pub(crate) mod json;
pub(crate) mod keys;
mod limit_range;
mod quota;
mod resources;
pub(crate) mod template;

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde_json::Value;

use self::limit_range::LimitRange;
use self::quota::Quota;
use self::resources::PodResources;
use crate::cluster::object::Parsed;
use crate::cluster::{Cluster, Draft, PodRecord};
use crate::input::Fault;

/// Why there is no pod.
#[derive(Debug)]
pub(crate) enum Refusal {
    /// The manifest is wrong, whatever the cluster.
    Invalid(Fault),
    NoPriorityClass(Fault),
    /// The cluster does not allow it.
    Forbidden(String),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(fault) | Self::NoPriorityClass(fault) => fault.fmt(f),
            Self::Forbidden(why) => f.write_str(why),
        }
    }
}

/// The objects of a cluster that bear on new pods, and what its quotas have counted.
#[derive(Clone, Default)]
pub(crate) struct Admission {
    priority_classes: Vec<Value>,
    /// None if the dump does not cover them.
    runtime_classes: Option<Vec<Value>>,
    limit_ranges: FxHashMap<String, Vec<Arc<LimitRange>>>,
    quotas: FxHashMap<String, Vec<Quota>>,
}

impl Admission {
    pub(crate) fn new(cluster: &Cluster) -> Self {
        let mut admission = Self::default();
        admission.reload(cluster);
        admission
    }

    /// Follows a change to the objects. A quota that is the same keeps its counts.
    pub(crate) fn reload(&mut self, cluster: &Cluster) {
        let objects = |kind: &str| -> Vec<Value> {
            let all = cluster.others_of(&kind.into());
            all.filter_map(|(_, _, json)| serde_json::from_slice(&json.read()).ok()).collect()
        };
        self.priority_classes = objects("PriorityClass");
        self.runtime_classes =
            cluster.has_kind(&"RuntimeClass".into()).then(|| objects("RuntimeClass"));
        self.limit_ranges.clear();
        for (namespace, name, json) in cluster.others_of(&"LimitRange".into()) {
            let range = usable("LimitRange", namespace, name, LimitRange::read(name, &json.read()));
            self.limit_ranges.entry(namespace.into()).or_default().extend(range.map(Arc::new));
        }
        let mut earlier = std::mem::take(&mut self.quotas);
        for (namespace, name, json) in cluster.others_of(&"ResourceQuota".into()) {
            let json = &json.read();
            let same = earlier
                .get_mut(namespace)
                .and_then(|quotas| quotas.extract_if(.., |quota| quota.was_read_from(json)).next());
            let read = || Quota::read(cluster, namespace, name, json);
            let quota = same.or_else(|| usable("ResourceQuota", namespace, name, read()));
            self.quotas.entry(namespace.into()).or_default().extend(quota);
        }
    }

    /// Whether a pod that was admitted once could come out otherwise today.
    pub(crate) fn has_defaults_for(&self, namespace: &str) -> bool {
        self.limit_ranges.contains_key(namespace)
    }

    /// Fills in a whole pod's defaults. Doing it twice changes nothing.
    pub(crate) fn draft(&self, cluster: &mut Cluster, mut pod: Value) -> Result<Draft, Refusal> {
        let namespace = json::namespace_of(&pod).to_owned();
        let labels = pod["metadata"]["labels"].clone();
        let Some(spec) = pod.get_mut("spec").filter(|spec| spec.is_object()) else {
            return Err(Refusal::Invalid(Fault::new("spec", "a pod needs a spec")));
        };
        self.fill_defaults(spec, &labels, &namespace, cluster)?;
        let invalid = |why: String| Refusal::Invalid(Fault::new("", why));
        match Parsed::parse(pod.to_string().into(), None) {
            Ok(Parsed::Pod(pod)) => {
                pod.check_selectors().map_err(Refusal::Invalid)?;
                Ok(cluster.draft(*pod))
            }
            Ok(_) => Err(invalid("the object is no Pod".into())),
            Err(error) => Err(invalid(error.to_string())),
        }
    }

    /// Whether LimitRanges and quotas allow one more such pod.
    pub(crate) fn check(&self, pod: &PodRecord) -> Result<(), Refusal> {
        let ranges = self.limit_ranges.get(pod.namespace.as_str());
        let quotas = self.quotas.get(pod.namespace.as_str());
        if ranges.is_none() && quotas.is_none() {
            return Ok(());
        }
        let resources = PodResources::of(pod);
        (ranges.into_iter().flatten().try_for_each(|range| range.check(&resources)))
            .and_then(|()| quotas.into_iter().flatten().try_for_each(|it| it.check(&resources)))
            .map_err(Refusal::Forbidden)
    }

    /// Counts a pod that has come against its quotas.
    pub(crate) fn charge(&mut self, pod: &PodRecord) {
        self.count(pod, Quota::charge);
    }

    /// Gives back what a pod that has gone was counted for.
    pub(crate) fn release(&mut self, pod: &PodRecord) {
        self.count(pod, Quota::release);
    }

    fn count(&mut self, pod: &PodRecord, count: fn(&mut Quota, &PodResources)) {
        if let Some(quotas) = self.quotas.get_mut(pod.namespace.as_str()) {
            let resources = PodResources::of(pod);
            quotas.iter_mut().for_each(|quota| count(quota, &resources));
        }
    }

    /// The namespace and name of each quota, with what it has counted of pods.
    pub(crate) fn quota_usage(&self) -> impl Iterator<Item = (&str, &str, Value)> {
        self.quotas.iter().flat_map(|(namespace, quotas)| {
            quotas.iter().map(move |quota| (namespace.as_str(), quota.name(), quota.used()))
        })
    }
}

/// No API server would hold an object that cannot be read, and earlier releases did not read it.
fn usable<T>(kind: &str, namespace: &str, name: &str, read: Result<T, String>) -> Option<T> {
    read.inspect_err(|why| tracing::warn!("{kind} {namespace}/{name} has no effect: {why}")).ok()
}
