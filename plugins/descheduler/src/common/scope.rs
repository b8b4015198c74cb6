//! The `namespaces` and `labelSelector` args.

use kubetrial_guest::prelude::*;

use super::{PodSet, lists, require};

/// Names to include, or names to exclude, but not both.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Names {
    pub include: Vec<String>,
    pub exclude: Vec<String>,
}

impl Names {
    pub fn validate(&self, key: &str) -> Result<()> {
        ensure!(
            self.include.is_empty() || self.exclude.is_empty(),
            "{key}: only one of include and exclude can be set"
        );
        Ok(())
    }

    fn is_empty(&self) -> bool {
        self.include.is_empty() && self.exclude.is_empty()
    }

    fn admits(&self, name: &str) -> bool {
        (self.include.is_empty() || lists(&self.include, name)) && !lists(&self.exclude, name)
    }
}

/// The pods that a plugin is about.
pub struct Scope {
    namespaces: Names,
    admitted: ByClass<bool>,
    selector: Selector,
}

impl Scope {
    pub fn new(namespaces: Names, selector: &LabelSelector) -> Result<Self> {
        namespaces.validate("namespaces")?;
        let selector = Selector::new(selector).context("labelSelector")?;
        Ok(Self { namespaces, admitted: ByClass::new(), selector })
    }

    /// Tests a pod without a remark.
    pub fn covers(&mut self, pod: Pod) -> bool {
        self.admits_namespace_of(pod) && self.selector.matches(pod)
    }

    /// Tests a pod, and says why the explained one fails.
    pub fn requires(&mut self, handle: &Handle, pod: Pod) -> bool {
        require(handle, pod, self.admits_namespace_of(pod), || {
            format!("the plugin's args leave out namespace {}", pod.namespace())
        }) && require(
            handle,
            pod,
            self.selector.matches(pod),
            || "does not match the plugin's labelSelector",
        )
    }

    /// The pods in scope on these nodes, in any phase, that pass a test; node by node.
    ///
    /// The test sees them by id, so that it reads each column from end to end. In the nodes' order
    /// nearly every read would miss the processor's cache.
    pub fn pick(
        &mut self,
        handle: &Handle,
        nodes: &[Node],
        picks: &mut dyn FnMut(Pod) -> bool,
    ) -> Vec<Pod> {
        let mut pods = handle.pods_on(nodes);
        let mut picked = PodSet::of(&pods);
        if !self.namespaces.is_empty() || !self.selector.as_str().is_empty() {
            picked.retain(|pod| self.requires(handle, pod));
        }
        picked.retain(picks);
        pods.retain(|&pod| picked.contains(pod));
        pods
    }

    fn admits_namespace_of(&mut self, pod: Pod) -> bool {
        self.namespaces.is_empty()
            || *self.admitted.get_or_insert_with(pod.class(PodValue::Namespace), || {
                self.namespaces.admits(&pod.namespace())
            })
    }
}

#[inline(always)]
pub fn is_unfinished(handle: &Handle, pod: Pod) -> bool {
    require(handle, pod, !pod.is_finished(), || "has finished")
}
