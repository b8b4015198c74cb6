use kubetrial_guest::prelude::*;

/// Evicts pods that restart too often.
#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct NewPlugin {
    /// How many restarts a pod may have.
    max_restarts: u32,
}

impl Default for NewPlugin {
    fn default() -> Self {
        Self { max_restarts: 5 }
    }
}

impl Deschedule for NewPlugin {
    fn deschedule(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()> {
        for pod in handle.pods_on(nodes) {
            if pod.restarts() > self.max_restarts && handle.evictor().allows(pod) {
                let reason = format!("restarted {} times", pod.restarts());
                handle.evictor().evict(pod, Aim::Restart, &reason);
            }
        }
        Ok(())
    }
}

kubetrial_guest::export!(NewPlugin: Deschedule);
