//! A plugin that looks right and is not. Nothing stops the scheduler from using the drained node,
//! and by default it prefers the emptiest one, so the replacements come straight back.
//! `kubetrial trial` shows this.

use kubetrial_guest::prelude::*;

/// Drains the emptiest node, so that the autoscaler can remove it.
#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct PackTight {
    /// Drain a node only if less than this percentage of its cpu is requested.
    below_percent: i64,
}

impl Default for PackTight {
    fn default() -> Self {
        Self { below_percent: 50 }
    }
}

fn cpu_percent(node: Node) -> i64 {
    node.requested(Resource::CPU) * 100 / node.allocatable(Resource::CPU).max(1)
}

impl Balance for PackTight {
    fn balance(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()> {
        let evictor = handle.evictor();
        let mut underused = nodes.to_vec();
        underused
            .retain(|&node| !node.is_unschedulable() && cpu_percent(node) < self.below_percent);
        underused.sort_by_key(|&node| cpu_percent(node));
        let everywhere = NodeSet::from(nodes);
        for node in underused {
            let mut movable = evictor.allowed(&node.pods());
            movable
                .retain(|&pod| !pod.is_finished() && handle.fits_any_other_node(pod, &everywhere));
            if movable.is_empty() {
                continue;
            }
            let reason = format!("its node is the emptiest, at {}% of its cpu", cpu_percent(node));
            for pod in movable {
                evictor.evict(pod, Aim::Move, &reason);
            }
            return Ok(());
        }
        handle.note("no node is worth draining");
        Ok(())
    }
}

kubetrial_guest::export!(PackTight: Balance);
