//! The WIT's `scheduling`.

use std::rc::Rc;

use wasmtime::Result;

use crate::cluster::Cluster;
use crate::sandbox::bindings::wit::scheduling::{Host, Preemption};
use crate::sandbox::bindings::wit::statuses as wit;
use crate::sandbox::meter::Charge;
use crate::sandbox::state::{State, bounded, pod_ids};
use crate::sandbox::{Candidate, Code, Point, Scheduling, Services, Status, Visibility};

const ONLY_POST_FILTER: &str = "only PostFilter may ask that";

impl State {
    pub(super) fn scheduling(&mut self) -> Result<Option<Rc<dyn Scheduling>>> {
        self.enter()?;
        Ok(match &self.context.services {
            Services::Scheduler(scheduling) => Some(Rc::clone(scheduling)),
            Services::Descheduler(_) | Services::None => None,
        })
    }

    /// A Filter that could ask for a what-if would nest without end.
    fn post_filter_scheduling(&mut self) -> Result<Option<Rc<dyn Scheduling>>> {
        Ok(self.scheduling()?.filter(|_| self.point == Some(Point::PostFilter)))
    }

    fn store(&mut self, key: String, value: Vec<u8>, visibility: Visibility) -> Result<()> {
        match self.scheduling()? {
            Some(it) => self.memory.hold_state(it.write_state(key, value, visibility)),
            None => Ok(()),
        }
    }
}

impl Host for State {
    fn read_state(&mut self, key: String) -> Result<Option<Vec<u8>>> {
        Ok(self.scheduling()?.and_then(|scheduling| scheduling.read_state(&key)))
    }

    fn write_state(&mut self, key: String, value: Vec<u8>) -> Result<()> {
        self.store(key, value, Visibility::Own)
    }

    fn publish_state(&mut self, key: String, value: Vec<u8>) -> Result<()> {
        self.store(key, value, Visibility::Published)
    }

    fn read_published_state(&mut self, plugin: String, key: String) -> Result<Option<Vec<u8>>> {
        Ok(self.scheduling()?.and_then(|it| it.read_published_state(&plugin, &key)))
    }

    fn preempt(&mut self, how: Preemption) -> Result<(wit::Status, Option<wit::Candidate>)> {
        let Some(scheduling) = self.post_filter_scheduling()? else {
            return Ok((Status::new(Code::Error, ONLY_POST_FILTER).into(), None));
        };
        let how = self.preemption(how)?;
        let (status, candidate) = self.apart(Charge::Nested, || scheduling.preempt(how));
        Ok((status.into(), candidate.map(wit::Candidate::from)))
    }

    fn what_if(&mut self, node: u32, removed: Vec<u32>, added: Vec<u32>) -> Result<wit::Status> {
        let Some(scheduling) = self.post_filter_scheduling()? else {
            return Ok(Status::new(Code::Error, ONLY_POST_FILTER).into());
        };
        let node = self.node(node)?;
        let removed = self.pods_of_node(removed, node)?;
        let added = self.pods_that(added, "unscheduled", Cluster::is_unscheduled)?;
        Ok(self.apart(Charge::Nested, || scheduling.what_if(node, &removed, &added)).into())
    }

    fn consult_extenders(
        &mut self,
        candidates: Vec<wit::Candidate>,
    ) -> Result<Result<Vec<wit::Candidate>, String>> {
        let Some(scheduling) = self.post_filter_scheduling()? else {
            return Ok(Err(ONLY_POST_FILTER.into()));
        };
        self.nodes(candidates.iter().map(|candidate| candidate.node).collect())?;
        let checked = candidates.into_iter().map(|candidate| Candidate::checked(candidate, self));
        let candidates = checked.collect::<Result<_>>()?;
        let kept = self.apart(Charge::Nested, || scheduling.consult_extenders(candidates));
        Ok(kept.map(|kept| kept.into_iter().map(wit::Candidate::from).collect()))
    }

    fn has_preemption_extenders(&mut self) -> Result<bool> {
        Ok(self.scheduling()?.is_some_and(|scheduling| scheduling.has_preemption_extenders()))
    }

    fn waiting_pods(&mut self) -> Result<Vec<u32>> {
        Ok(pod_ids(self.scheduling()?.iter().flat_map(|scheduling| scheduling.waiting_pods())))
    }

    fn allow_waiting(&mut self, pod: u32) -> Result<bool> {
        let pod = self.pod(pod)?;
        Ok(self.scheduling()?.is_some_and(|scheduling| scheduling.allow_waiting(pod)))
    }

    fn reject_waiting(&mut self, pod: u32, reason: String) -> Result<bool> {
        let pod = self.pod(pod)?;
        Ok(self
            .scheduling()?
            .is_some_and(|scheduling| scheduling.reject_waiting(pod, bounded(reason))))
    }

    fn unscheduled_pods(&mut self) -> Result<Vec<u32>> {
        Ok(pod_ids(self.scheduling()?.iter().flat_map(|scheduling| scheduling.unscheduled_pods())))
    }

    fn nominated_pods(&mut self, node: Option<u32>) -> Result<Vec<(u32, u32)>> {
        let node = node.map(|node| self.node(node)).transpose()?;
        let nominated = self.scheduling()?.into_iter().flat_map(|it| it.nominated_pods(node));
        Ok(nominated.map(|(pod, node)| (pod.0, node.0)).collect())
    }

    fn activate(&mut self, pods: Vec<u32>) -> Result<()> {
        let pods = self.pods(pods)?;
        self.scheduling()?.into_iter().for_each(|scheduling| scheduling.activate(&pods));
        Ok(())
    }

    fn not_modelled(&mut self, pod: u32, what: String) -> Result<()> {
        let pod = self.pod(pod)?;
        if let Some(scheduling) = self.scheduling()? {
            scheduling.not_modelled(pod, bounded(what));
        }
        Ok(())
    }
}
