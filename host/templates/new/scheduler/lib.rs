use kubetrial_guest::prelude::*;

/// Keeps some cpu free on every node, and prefers the node with the most left.
#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct NewPlugin {
    /// The percentage of a node's cpu that must stay free.
    reserve_percent: u8,
}

impl Default for NewPlugin {
    fn default() -> Self {
        Self {
            reserve_percent: 20,
        }
    }
}

/// How much of the node's cpu would be free with the pod on it.
fn free_percent(pod: Pod, node: Node) -> i64 {
    let allocatable = node.allocatable(Resource::CPU);
    let free = allocatable - node.requested(Resource::CPU) - pod.request(Resource::CPU);
    free.max(0) * 100 / allocatable.max(1)
}

impl Filter for NewPlugin {
    fn filter(&mut self, _: &Handle, pod: Pod, node: Node) -> Result<Status> {
        if free_percent(pod, node) < self.reserve_percent.into() {
            return Ok(Status::unschedulable("node(s) had too little cpu to spare"));
        }
        Ok(Status::SUCCESS)
    }
}

impl Score for NewPlugin {
    fn score(&mut self, _: &Handle, pod: Pod, node: Node) -> Result<i64> {
        Ok(free_percent(pod, node))
    }
}

kubetrial_guest::export!(NewPlugin: Filter + Score);
