//! Plugins that take part in preemption.

use kubetrial_guest::prelude::*;

use super::say;

/// Preempts any running pod that has the label `spare`, whatever its priority.
#[derive(Deserialize, JsonSchema)]
pub struct Reclaimer;

impl PostFilter for Reclaimer {
    fn post_filter(&mut self, handle: &Handle, _: Pod, _: &Statuses) -> Result<PostFilterResult> {
        for (pod, node) in handle.nominated_pods() {
            assert!(handle.nominated_pods_on(node).contains(&pod));
            say(handle, format!("{} is nominated to {node}", pod.name()));
        }
        let spare = handle.select_pods(&"spare".parse()?, None);
        Ok(handle.preempt(&Preemption::default().among(&spare)))
    }
}

/// Rejects a node that has a pod named `rival`, for the reason in its args.
#[derive(Deserialize, JsonSchema)]
pub struct Mimic {
    reason: String,
}

impl Filter for Mimic {
    fn filter(&mut self, _: &Handle, _: Pod, node: Node) -> Result<Status> {
        let has_rival = node.pods().iter().any(|pod| pod.name() == "rival");
        Ok(if has_rival { Status::unschedulable(self.reason.clone()) } else { Status::SUCCESS })
    }
}

/// Exported under a name that says that it needs nothing, which is untrue.
impl FilterNeeds for Mimic {
    fn needs(&mut self, _: &Handle, _: Pod) -> Result<Vec<Need>> {
        Ok(Vec::new())
    }
}
