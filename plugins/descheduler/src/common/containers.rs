//! Matching the states of a pod's containers.

use kubetrial_guest::values::{ContainerState, Role, States};

use super::lists;

/// Which containers count besides the main ones.
#[derive(Clone, Copy)]
pub struct Counted {
    pub init: bool,
    pub ephemeral: bool,
}

impl Counted {
    pub fn of(self, states: &States) -> impl Iterator<Item = &ContainerState> {
        states.containers.iter().filter(move |container| match container.role {
            Role::Main => true,
            Role::Ephemeral => self.ephemeral,
            _ => self.init,
        })
    }

    /// The first listed reason among the pod's own and its containers' current ones.
    pub fn listed_reason(self, states: &States, listed: &[String]) -> Option<String> {
        let of_containers = self.of(states).flat_map(|container| {
            let waiting = container.waiting.as_ref().map(|state| &state.reason);
            waiting.into_iter().chain(container.terminated.as_ref().map(|state| &state.reason))
        });
        let mut reasons = [&states.reason].into_iter().chain(of_containers);
        reasons.find(|reason| !reason.is_empty() && lists(listed, reason)).cloned()
    }

    /// The first listed exit code. Upstream never looks for one in an ephemeral container.
    pub fn listed_exit_code(self, states: &States, listed: &[i32]) -> Option<i32> {
        Self { ephemeral: false, ..self }
            .of(states)
            .filter_map(|container| Some(container.terminated.as_ref()?.exit_code))
            .find(|code| listed.contains(code))
    }
}
