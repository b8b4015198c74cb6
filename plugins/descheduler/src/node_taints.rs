//! RemovePodsViolatingNodeTaints.

use kubetrial_guest::prelude::*;
use kubetrial_guest::values::Taint;

use crate::common::scope::{Names, Scope, is_unfinished};
use crate::common::sweep::Sweep;
use crate::common::{home, require};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Args {
    namespaces: Names,
    label_selector: LabelSelector,
    /// Count PreferNoSchedule taints as well as NoSchedule ones.
    include_prefer_no_schedule: bool,
    /// Taints to ignore, each as `key` or `key=value`.
    excluded_taints: Vec<String>,
    /// The only taints to count. An empty list counts none.
    included_taints: Option<Vec<String>>,
}

pub struct RemovePodsViolatingNodeTaints {
    scope: Scope,
    args: Args,
}

impl Plugin for RemovePodsViolatingNodeTaints {
    const DESCRIPTION: &str = "Evicts pods that do not tolerate a NoSchedule taint of their node.";
    type Args = Args;

    fn new(mut args: Args, _: &Handle) -> Result<Self> {
        ensure!(
            args.excluded_taints.is_empty()
                || args.included_taints.as_ref().is_none_or(Vec::is_empty),
            "only one of includedTaints and excludedTaints can be set"
        );
        let scope = Scope::new(std::mem::take(&mut args.namespaces), &args.label_selector)?;
        Ok(Self { scope, args })
    }
}

impl Deschedule for RemovePodsViolatingNodeTaints {
    fn deschedule(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()> {
        let mut tainted = nodes.to_vec();
        tainted.retain(|node| node.taints().iter().any(|taint| self.args.counts(taint)));
        if self.args.included_taints.as_ref().is_some_and(Vec::is_empty) {
            handle.note("includedTaints is an empty list, so no taint counts");
        } else if tainted.is_empty() {
            handle.note("no node has a taint that counts");
        }
        if let Some(pod) = handle.explained_pod()
            && pod.node().is_some_and(|node| nodes.contains(&node) && !tainted.contains(&node))
        {
            handle.remark(pod, || "its node has no taint that counts");
        }
        let mut known = ByClass::<ByClass<Option<String>>>::new();
        let mut violation = |pod: Pod| {
            let by_pod = known.get_or_insert_with(home(pod).class(NodeValue::Taints), ByClass::new);
            let class = pod.class(PodValue::Tolerations);
            by_pod.get_or_insert_with(class, || self.args.violation(handle, pod)).clone()
        };
        let pods = self.scope.pick(handle, &tainted, &mut |pod| {
            is_unfinished(handle, pod)
                && require(handle, pod, violation(pod).is_some(), || "tolerates its node's taints")
        });
        Sweep::new(handle, Aim::Move)
            .evict_allowed_by_node(&pods, &mut |pod| violation(pod).unwrap_or_default());
        Ok(())
    }
}

impl Args {
    fn counts(&self, taint: &Taint) -> bool {
        let is_in = |list: &Vec<String>| {
            list.iter().any(|entry| match entry.split_once('=') {
                Some((key, value)) => key == taint.key && value == taint.value && !value.is_empty(),
                None => *entry == taint.key,
            })
        };
        let is_soft = taint.effect == Effect::PreferNoSchedule;
        (taint.effect == Effect::NoSchedule || is_soft && self.include_prefer_no_schedule)
            && !is_in(&self.excluded_taints)
            && self.included_taints.as_ref().is_none_or(is_in)
    }

    fn violation(&self, handle: &Handle, pod: Pod) -> Option<String> {
        let untolerated = handle.untolerated_taints(pod, home(pod));
        let taint = untolerated.iter().find(|taint| self.counts(taint))?;
        Some(format!("does not tolerate taint {taint}"))
    }
}
