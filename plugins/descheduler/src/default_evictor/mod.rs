//! DefaultEvictor.

mod args;
mod duration;

use std::time::Duration;

use kubetrial_guest::prelude::*;
use kubetrial_guest::{AnnotationKey, ReadCause};
use serde::de::IgnoredAny;

use self::args::{Args, NoEvictionPolicy, PriorityThreshold, Protections};
use crate::common::{PREFER_NO_EVICTION, lists};

const SYSTEM_CRITICAL_PRIORITY: i32 = 2_000_000_000;
const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";
const SOURCE: &str = "kubernetes.io/config.source";

pub struct DefaultEvictor {
    protections: Protections,
    priority_threshold: i32,
    pods: Selector,
    namespaces: Selector,
    /// Whether that selector goes by more than a namespace's name.
    needs_labels: bool,
    /// None for a namespace whose labels are needed and unknown.
    selected_namespaces: ByClass<Option<bool>>,
    min_replicas: u64,
    /// For each owner, a revision of the cluster and how many pods it had then.
    replicas: ByClass<Option<(u64, u32)>>,
    min_age: Option<Duration>,
    /// With nodeFit, where a pod may go. Upstream loads a bad selector, and then keeps every pod.
    destinations: Option<Result<NodeSet>>,
    evict_anyway: AnnotationKey,
    /// Set if the annotation is binding.
    no_eviction: Option<AnnotationKey>,
    mirror: AnnotationKey,
    source: AnnotationKey,
}

impl Plugin for DefaultEvictor {
    const DESCRIPTION: &str = "Keeps the pods that should not be evicted.";
    type Args = Args;

    fn new(args: Args, handle: &Handle) -> Result<Self> {
        let min_age = args.min_pod_age.as_ref().map(|text| {
            duration::parse(text).ok_or_else(|| {
                anyhow!("minPodAge: `{text}` is not a duration such as 90s, 30m or 48h")
            })
        });
        let protections = args.protections()?;
        Ok(Self {
            priority_threshold: threshold(handle, &args.priority_threshold, &protections)?,
            protections,
            pods: Selector::new(&args.label_selector).context("labelSelector")?,
            namespaces: Selector::new(&args.namespace_label_selector)
                .context("namespaceLabelSelector")?,
            needs_labels: keys(&args.namespace_label_selector).any(|key| key != NAMESPACE_NAME),
            selected_namespaces: ByClass::new(),
            min_replicas: args.min_replicas,
            replicas: ByClass::new(),
            min_age: min_age.transpose()?,
            destinations: args.node_fit.then(|| ready_nodes(&args.node_selector)),
            evict_anyway: "descheduler.alpha.kubernetes.io/evict".into(),
            no_eviction: (args.no_eviction_policy == NoEvictionPolicy::Mandatory)
                .then(|| PREFER_NO_EVICTION.into()),
            mirror: "kubernetes.io/config.mirror".into(),
            source: SOURCE.into(),
        })
    }
}

fn keys(selector: &LabelSelector) -> impl Iterator<Item = &str> {
    let of_expressions = selector.match_expressions.iter().map(|it| &*it.key);
    selector.match_labels.iter().map(|(key, _)| key).chain(of_expressions)
}

fn ready_nodes(selector: &str) -> Result<NodeSet> {
    // The host would read this as a LabelSelector, which upstream does not.
    ensure!(!selector.trim_start().starts_with('{'), "write it as key=value, not as JSON");
    Ok(Selector::parse(selector)?.nodes().iter().filter(|node| node.is_ready()).collect())
}

fn threshold(handle: &Handle, args: &PriorityThreshold, on: &Protections) -> Result<i32> {
    let PriorityThreshold { value, name } = args;
    ensure!(
        value.is_none() || name.is_empty(),
        "priorityThreshold: only one of value and name can be set"
    );
    if !on.system_critical && (value.is_some() || !name.is_empty()) {
        handle
            .log(LogLevel::Warn, "priorityThreshold has no effect while SystemCriticalPods is off");
    }
    handle.priority_of_threshold(*value, name).context("priorityThreshold")
}

impl EvictorFilter for DefaultEvictor {
    fn filter(&mut self, handle: &Handle, pod: Pod) -> Result<Verdict> {
        if pod.has_annotation(self.evict_anyway) {
            handle.remark(pod, || "has the evict annotation, which lifts every protection");
            return Ok(Verdict::Allow);
        }
        if let Some(reason) = self.protection_by_nature(pod) {
            return Ok(Verdict::keep(reason));
        }
        if let Some(reason) = self.protection_by_policy(handle, pod) {
            return Ok(Verdict::keep(reason));
        }
        self.judge_claims(handle, pod)
    }
}

impl DefaultEvictor {
    fn protection_by_nature(&self, pod: Pod) -> Option<&'static str> {
        let on = &self.protections;
        let reaches = |threshold| pod.priority().is_some_and(|priority| priority >= threshold);
        Some(if self.no_eviction.is_some_and(|key| pod.has_annotation(key)) {
            "has the prefer-no-eviction annotation"
        } else if pod.has_annotation(self.mirror) {
            "is a mirror pod"
        } else if pod.has_annotation(self.source) && pod.annotations().get(SOURCE) != Some("api") {
            "is a static pod"
        } else if pod.is_terminating() {
            "is terminating"
        } else if on.daemons && pod.is_daemon() {
            "belongs to a DaemonSet"
        } else if on.system_critical && reaches(SYSTEM_CRITICAL_PRIORITY) {
            "has a system-critical priority"
        } else if on.system_critical && reaches(self.priority_threshold) {
            "has a priority at or above priorityThreshold"
        } else if pod.owner_count() == 0 && (on.failed_bare || pod.phase() != Phase::Failed) {
            "has no owner to replace it"
        } else if on.local_storage && pod.has_local_storage() {
            "has local storage"
        } else if on.resource_claims && pod.resource_claim_count() > 0 {
            "has a resource claim"
        } else {
            return None;
        })
    }

    fn protection_by_policy(&mut self, handle: &Handle, pod: Pod) -> Option<&'static str> {
        let is_young = |min_age| pod.started().is_none_or(|time| handle.since(time) < min_age);
        Some(if !self.pods.matches(pod) {
            "does not match DefaultEvictor's labelSelector"
        } else if self.min_age.is_some_and(is_young) {
            "has not run for minPodAge"
        } else if self.has_too_few_replicas(handle, pod) {
            "has an owner with fewer than minReplicas pods"
        } else if self.protections.without_budget && handle.budgets_of(pod).is_empty() {
            "has no PodDisruptionBudget"
        } else {
            return None;
        })
    }

    fn has_too_few_replicas(&mut self, handle: &Handle, pod: Pod) -> bool {
        if self.min_replicas < 2 || pod.owner_count() != 1 {
            return false;
        }
        let revision = handle.revision();
        let known = self.replicas.get_or_insert_with(pod.class(PodValue::Owners), || None);
        known.take_if(|(counted_at, _)| *counted_at != revision);
        let (_, replicas) = known.get_or_insert_with(|| (revision, handle.replicas(&[pod])[0]));
        u64::from(*replicas) < self.min_replicas
    }

    fn judge_claims(&self, handle: &Handle, pod: Pod) -> Result<Verdict> {
        let Protections { claims, storage_classes, .. } = &self.protections;
        if !claims || pod.claim_count() == 0 {
            return Ok(Verdict::Allow);
        }
        if storage_classes.is_empty() {
            return Ok(Verdict::keep("has a PersistentVolumeClaim"));
        }
        for name in pod.claims().iter() {
            let claim = match handle.find_object("PersistentVolumeClaim", &pod.namespace(), name) {
                Err(error) if error.cause == ReadCause::NotInDump => {
                    return Ok(Verdict::keep("has a claim, and the dump has no claims"));
                }
                claim => claim?,
            };
            let Some(Claim { spec: ClaimSpec { storage_class_name: class } }) = claim else {
                return Ok(Verdict::keep("has a claim that does not exist"));
            };
            if class.is_empty() {
                return Ok(Verdict::keep("has a claim without a storage class"));
            }
            if lists(storage_classes, &class) {
                return Ok(Verdict::keep(format!("uses the protected storage class {class}")));
            }
        }
        Ok(Verdict::Allow)
    }

    fn selects_namespace_of(&mut self, handle: &Handle, pod: Pod) -> Option<bool> {
        if self.namespaces.as_str().is_empty() {
            return Some(true);
        }
        *self.selected_namespaces.get_or_insert_with(pod.class(PodValue::Namespace), || {
            let name = pod.namespace();
            let is_known = || matches!(handle.find_object::<IgnoredAny>("Namespace", "", &name), Ok(Some(_)));
            if self.needs_labels && !is_known() {
                let what = "namespaceLabelSelector needs each pod's Namespace; those that the dump lacks keep their pods";
                handle.note(what);
                return None;
            }
            Some(self.namespaces.matches_namespace(&name))
        })
    }
}

#[derive(Deserialize)]
struct Claim {
    #[serde(default)]
    spec: ClaimSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaimSpec {
    storage_class_name: String,
}

impl PreEvictionFilter for DefaultEvictor {
    fn pre_eviction_filter(&mut self, handle: &Handle, pod: Pod) -> Result<Verdict> {
        match self.selects_namespace_of(handle, pod) {
            None => return Ok(Verdict::keep("is in a Namespace that the dump lacks")),
            Some(false) => {
                return Ok(Verdict::keep(
                    "is in a namespace that namespaceLabelSelector leaves out",
                ));
            }
            Some(true) => {}
        }
        Ok(match &self.destinations {
            Some(Err(error)) => Verdict::keep(format!(
                "needs nodeFit, and DefaultEvictor's nodeSelector is invalid: {error}"
            )),
            Some(Ok(nodes)) if !handle.fits_any_other_node(pod, nodes) => {
                Verdict::keep("fits no other node")
            }
            _ => Verdict::Allow,
        })
    }
}
