//! The `namespaces` and `labelSelector` args.

use kubetrial_guest::prelude::*;

use super::{lists, require};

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

    /// The pods in scope on these nodes, node by node, in any phase.
    pub fn all_pods(&mut self, handle: &Handle, nodes: &[Node]) -> Vec<Pod> {
        let mut pods = handle.pods_on(nodes);
        if !self.namespaces.is_empty() || !self.selector.as_str().is_empty() {
            pods.retain(|&pod| self.requires(handle, pod));
        }
        pods
    }

    /// The same without those that have Succeeded or Failed.
    pub fn unfinished_pods(&mut self, handle: &Handle, nodes: &[Node]) -> Vec<Pod> {
        let mut pods = self.all_pods(handle, nodes);
        pods.retain(|&pod| is_unfinished(handle, pod));
        pods
    }

    fn admits_namespace_of(&mut self, pod: Pod) -> bool {
        self.namespaces.is_empty()
            || *self.admitted.get_or_insert_with(pod.class(PodValue::Namespace), || {
                self.namespaces.admits(&pod.namespace())
            })
    }
}

#[inline]
pub fn is_unfinished(handle: &Handle, pod: Pod) -> bool {
    require(handle, pod, !pod.is_finished(), || "has finished")
}
