//! A gang scheduler. Each member holds its node and waits at Permit until enough others have one
//! too. If one of them loses its place, Unreserve releases the rest.

use std::time::Duration;

use kubetrial_guest::prelude::*;

const NAME: &str = "gang.example.com/name";
const SIZE: &str = "gang.example.com/size";

/// Binds the pods of a gang all together or not at all.
///
/// A gang is the pods of one namespace that have the same label `gang.example.com/name`. Their
/// label `gang.example.com/size` says how many must have a node before any is bound.
#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Gang {
    /// How long a member waits for the others.
    wait_seconds: u64,
}

impl Default for Gang {
    fn default() -> Self {
        Self { wait_seconds: 60 }
    }
}

/// The members of the pod's gang that have a node, be they bound or waiting. None outside a gang.
fn placed_members(handle: &Handle, pod: Pod) -> Option<Vec<Pod>> {
    let selector = Selector::parse(&format!("{NAME}={}", pod.labels().get(NAME)?)).ok()?;
    let mut members = handle.select_pods(&selector, Some(&pod.namespace()));
    members.retain(|it| it.node().is_some() && !it.is_finished() && !it.is_terminating());
    Some(members)
}

impl Permit for Gang {
    fn permit(&mut self, handle: &Handle, pod: Pod, _: Node) -> Result<Permission> {
        let Some(members) = placed_members(handle, pod) else { return Ok(Permission::Allow) };
        let Some(size) = pod.labels().get(SIZE).and_then(|size| size.parse().ok()) else {
            let reason = format!("the label {SIZE} must be a number");
            return Ok(Permission::Reject(Status::unresolvable(reason)));
        };
        if members.len() < size {
            return Ok(Permission::Wait(Duration::from_secs(self.wait_seconds)));
        }
        for member in members {
            handle.allow_waiting(member);
        }
        Ok(Permission::Allow)
    }
}

impl Reserve for Gang {
    fn reserve(&mut self, _: &Handle, _: Pod, _: Node) -> Result<Status> {
        Ok(Status::SUCCESS)
    }

    fn unreserve(&mut self, handle: &Handle, pod: Pod, _: Node) {
        for member in placed_members(handle, pod).unwrap_or_default() {
            handle.reject_waiting(member, &format!("{pod}, of the same gang, lost its place"));
        }
    }
}

kubetrial_guest::export!(Gang: Reserve + Permit);
