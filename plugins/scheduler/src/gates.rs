//! SchedulingGates.

use kubetrial_guest::prelude::*;

/// Keeps a pod out of the queue while it has scheduling gates.
#[derive(Deserialize, JsonSchema)]
pub struct SchedulingGates;

impl PreEnqueue for SchedulingGates {
    fn pre_enqueue(&mut self, _: &Handle, pod: Pod) -> Result<Status> {
        if pod.gate_count() == 0 {
            return Ok(Status::SUCCESS);
        }
        let gates = pod.gates().join(" ");
        Ok(Status::unresolvable(format!("waiting for scheduling gates: [{gates}]")))
    }
}
