//! RemovePodsViolatingInterPodAntiAffinity.

use kubetrial_guest::prelude::*;

use crate::common::order::sort_least_important_first;
use crate::common::scope::{Names, Scope, is_unfinished};
use crate::common::sweep::Sweep;
use crate::common::{by_node, home, require};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Args {
    namespaces: Names,
    label_selector: LabelSelector,
}

pub struct RemovePodsViolatingInterPodAntiAffinity {
    scope: Scope,
}

impl Plugin for RemovePodsViolatingInterPodAntiAffinity {
    const DESCRIPTION: &str =
        "Evicts pods that are near a pod which their anti-affinity rules out.";
    type Args = Args;

    fn new(args: Args, _: &Handle) -> Result<Self> {
        Ok(Self { scope: Scope::new(args.namespaces, &args.label_selector)? })
    }
}

impl Deschedule for RemovePodsViolatingInterPodAntiAffinity {
    fn deschedule(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()> {
        let selected = NodeSet::from(nodes);
        let pods = self.scope.pick(handle, nodes, &mut |pod| {
            let has_rule = pod.required_anti_affinity_terms() > 0;
            require(handle, pod, has_rule, || "has no required pod anti-affinity")
                && is_unfinished(handle, pod)
        });
        let mut sweep = Sweep::new(handle, Aim::Move);
        for mut pods in by_node(&pods).map(<[Pod]>::to_vec) {
            sort_least_important_first(&mut pods);
            // One at a time, since an evicted pod is no longer anyone's rival.
            for pod in pods {
                if let Some(rival) = self.rival(handle, pod, &selected) {
                    sweep.evict_allowed(&[pod], &mut |_| {
                        format!("its anti-affinity rules out {rival} on node {}", home(rival))
                    });
                }
            }
        }
        Ok(())
    }
}

impl RemovePodsViolatingInterPodAntiAffinity {
    /// As upstream, this sees only rivals that are themselves in the plugin's scope.
    fn rival(&mut self, handle: &Handle, pod: Pod, selected: &NodeSet) -> Option<Pod> {
        let rivals = handle.anti_affinity_rivals(pod);
        let is_seen = |&rival: &Pod| selected.contains(home(rival)) && self.scope.covers(rival);
        let seen = rivals.iter().copied().find(is_seen);
        require(handle, pod, seen.is_some(), || match rivals.first() {
            Some(rival) => format!("its rival {rival} is outside the plugin's pods or nodes"),
            None => "is near no pod that its anti-affinity rules out".into(),
        });
        seen
    }
}
