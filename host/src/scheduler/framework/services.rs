//! What a plugin can ask of the framework.

use std::rc::{Rc, Weak};

use super::journal::{NOTE_BYTES, Stopped};
use super::{Core, Gap};
use crate::cluster::{NodeId, PodId};
use crate::sandbox::{Candidate, Code, Scheduling, Status};
use crate::text::shorten;

/// Serves one plugin of one profile.
pub(super) struct Desk {
    pub core: Weak<Core>,
    pub profile: usize,
    pub member: usize,
    pub name: Rc<str>,
}

impl Desk {
    fn with<T: Default>(&self, serve: impl FnOnce(&Core) -> T) -> T {
        self.core.upgrade().map(|core| serve(&core)).unwrap_or_default()
    }
}

impl Scheduling for Desk {
    fn read_state(&self, key: &str) -> Option<Vec<u8>> {
        self.with(|core| core.attempt.borrow().read(self.member, key).map(<[u8]>::to_vec))
    }

    fn write_state(&self, key: String, value: Vec<u8>) -> usize {
        self.with(|core| {
            let of_waiting_pods = core.waiting.borrow().state_bytes(self.profile, self.member);
            of_waiting_pods + core.attempt.borrow_mut().write(self.member, key, value)
        })
    }

    fn what_if(&self, node: NodeId, removed: &[PodId], added: &[PodId]) -> Status {
        let status = self.with(|core| Some(core.what_if(node, removed, added)));
        status.unwrap_or_else(|| Status::new(Code::Error, "the scheduler has stopped"))
    }

    fn consult_extenders(&self, candidates: Vec<Candidate>) -> Result<Vec<Candidate>, String> {
        let narrowed = self.with(|core| {
            let (pod, _) = core.attempt.borrow().subject?;
            Some(core.narrow_by_extenders(pod, candidates).map_err(|Stopped(message)| message))
        });
        narrowed.unwrap_or_else(|| Err("no pod is being scheduled".to_owned()))
    }

    fn has_preemption_extenders(&self) -> bool {
        self.with(|core| {
            let subject = core.attempt.borrow().subject;
            subject.is_some_and(|(pod, _)| core.has_preemption_extenders(pod))
        })
    }

    fn waiting_pods(&self) -> Vec<PodId> {
        self.with(|core| core.waiting.borrow().pods())
    }

    fn allow_waiting(&self, pod: PodId) -> bool {
        self.with(|core| core.waiting.borrow_mut().allow(pod, &self.name))
    }

    fn reject_waiting(&self, pod: PodId, reason: String) -> bool {
        self.with(|core| core.waiting.borrow_mut().reject(pod, &self.name, reason))
    }

    fn unscheduled_pods(&self) -> Vec<PodId> {
        self.with(|core| {
            let cluster = core.world.cluster();
            cluster.pod_ids().filter(|pod| cluster.is_unscheduled(*pod)).collect()
        })
    }

    fn not_modelled(&self, pod: PodId, what: String) {
        self.with(|core| core.note(pod, Gap::InChoice(shorten(what, NOTE_BYTES))));
    }
}
