use kubetrial_guest::prelude::*;

/// Evicts pods that restart too often.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Restarts {
    /// How many restarts a pod may have. The default is 5.
    max_restarts: Option<u32>,
}

impl Deschedule for Restarts {
    fn deschedule(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()> {
        for pod in handle.pods_on(nodes) {
            if pod.restarts() > self.max_restarts.unwrap_or(5) && handle.evictor().allows(pod) {
                let reason = format!("restarted {} times", pod.restarts());
                handle.evictor().evict(pod, Aim::Restart, &reason);
            }
        }
        Ok(())
    }
}

kubetrial_guest::export!(Restarts: Deschedule);
