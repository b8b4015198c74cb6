//! What a plugin can ask of the framework.

use std::rc::{Rc, Weak};

use indexmap::IndexSet;

use super::journal::{NOTE_BYTES, Stopped};
use super::post_filter::Filters;
use super::{Core, Gap};
use crate::claims::{self, Binding};
use crate::cluster::{NodeId, PodId};
use crate::sandbox::{Candidate, Code, Outgoing, Preemption, Scheduling, Status, Visibility};
use crate::text::shorten;

/// What plugins have asked of the queue, which acts once they have returned.
#[derive(Default)]
pub(super) struct Requests {
    pub activated: IndexSet<PodId>,
    /// An object was written on behalf of this pod.
    pub written_for: Option<PodId>,
}

impl From<Stopped> for Status {
    fn from(Stopped(message): Stopped) -> Self {
        Self::new(Code::Error, message)
    }
}

/// Serves one plugin of one profile.
pub(super) struct PluginServices {
    pub core: Weak<Core>,
    pub profile: usize,
    pub member: usize,
    pub name: Rc<str>,
}

impl PluginServices {
    fn with<T: Default>(&self, serve: impl FnOnce(&Core) -> T) -> T {
        self.core.upgrade().map(|core| serve(&core)).unwrap_or_default()
    }

    fn count_question(&self) {
        self.with(|core| core.questions.set(core.questions.get() + 1));
    }

    fn try_with<T>(&self, serve: impl FnOnce(&Core) -> Result<T, Stopped>) -> Result<T, Stopped> {
        serve(&*self.core.upgrade().ok_or_else(|| Stopped("the scheduler has stopped".into()))?)
    }
}

impl Scheduling for PluginServices {
    fn subject(&self) -> Option<PodId> {
        self.with(|core| Some(core.attempt.borrow().subject?.0))
    }

    fn read_state(&self, key: &str) -> Option<Vec<u8>> {
        self.with(|core| Some(core.attempt.borrow().read(self.member, key)?.0.to_vec()))
    }

    fn read_published_state(&self, plugin: &str, key: &str) -> Option<Vec<u8>> {
        self.with(|core| {
            let (writer, attempt) =
                (core.profiles().get(self.profile)?.member(plugin)?, core.attempt.borrow());
            let (value, visibility) = attempt.read(writer.index, key)?;
            (visibility == Visibility::Published).then(|| value.to_vec())
        })
    }

    fn write_state(&self, key: String, value: Vec<u8>, visibility: Visibility) -> usize {
        self.with(|core| {
            let of_waiting_pods = core.waiting.borrow().state_bytes(self.profile, self.member);
            of_waiting_pods + core.attempt.borrow_mut().write(self.member, key, value, visibility)
        })
    }

    fn preempt(&self, how: Preemption) -> (Status, Option<Candidate>) {
        self.count_question();
        match self.try_with(|core| core.preempt(how)) {
            Ok(Ok(candidate)) => {
                let reasons = self.with(|core| Vec::from_iter(core.announcement(&candidate)));
                (Status { code: Code::Success, reasons }, Some(candidate))
            }
            Ok(Err(refusal)) => (refusal, None),
            Err(stopped) => (stopped.into(), None),
        }
    }

    fn what_if(&self, node: NodeId, removed: &[PodId], added: &[PodId]) -> Status {
        self.count_question();
        self.try_with(|core| core.what_if(node, removed, added, Filters::All))
            .unwrap_or_else(Status::from)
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

    fn nominated_pods(&self, node: Option<NodeId>) -> Vec<(PodId, NodeId)> {
        self.with(|core| core.nominations.borrow().pending(&core.world.cluster(), node))
    }

    fn activate(&self, pods: &[PodId]) {
        self.with(|core| core.requests.borrow_mut().activated.extend(pods));
    }

    fn bind_claim(&self, claim: &str, binding: Binding) -> Result<(), String> {
        let (core, pod) =
            self.core.upgrade().zip(self.subject()).ok_or("no pod is being scheduled")?;
        let is_deallocation = matches!(binding, Binding::Deallocate);
        let undo = claims::bind(&mut core.world.cluster_mut(), pod, claim, binding)?;
        if is_deallocation {
            core.world.post(|| Outgoing::Deallocation { pod, claim: claim.into() });
        }
        core.attempt.borrow_mut().bound_claims.extend(undo);
        Ok(())
    }

    fn notice_write(&self) {
        let subject = self.subject();
        self.with(|core| {
            let written_for = &mut core.requests.borrow_mut().written_for;
            *written_for = subject.or(*written_for);
        });
    }

    fn not_modelled(&self, pod: PodId, what: String) {
        self.with(|core| core.note(pod, Gap::InChoice(shorten(what, NOTE_BYTES))));
    }
}
