//! A small Filter and Score plugin.

use kubetrial_guest::prelude::*;

/// Keeps some of each node's cpu and memory free, and prefers the node that stays coolest.
#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct CoolNodes {
    /// The percentage of a node's cpu or memory that its pods may request.
    max_percent: u8,
}

impl Default for CoolNodes {
    fn default() -> Self {
        Self { max_percent: 80 }
    }
}

/// How full the node's fuller resource would be with the pod on it, as a percentage.
fn heat(pod: Pod, node: Node) -> i64 {
    let percent = |resource| {
        (node.held(resource) + pod.request(resource)) * 100 / node.allocatable(resource).max(1)
    };
    percent(Resource::CPU).max(percent(Resource::MEMORY))
}

impl Filter for CoolNodes {
    fn filter(&mut self, _: &Handle, pod: Pod, node: Node) -> Result<Status> {
        if heat(pod, node) > self.max_percent.into() {
            // Not `unresolvable`, since preempting other pods would help.
            return Ok(Status::unschedulable("node(s) would run too hot"));
        }
        Ok(Status::SUCCESS)
    }
}

impl Score for CoolNodes {
    fn score(&mut self, _: &Handle, pod: Pod, node: Node) -> Result<i64> {
        Ok((MAX_SCORE - heat(pod, node)).max(0))
    }
}

kubetrial_guest::export!(CoolNodes: Filter + Score);
