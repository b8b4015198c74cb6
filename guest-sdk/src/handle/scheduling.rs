//! What a scheduler plugin can ask of its framework.

use std::any::Any;
use std::cell::RefCell;
use std::rc::Rc;

use anyhow::anyhow;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::bindings::scheduling;
use crate::cluster::cache;
use crate::cluster::pod::{pod_ids, pods};
use crate::{Candidate, Error, Handle, Node, Pod, Result, Status};

thread_local! {
    /// The state that was read during this call, so that reading it for each node is cheap.
    static STATE: RefCell<Vec<(String, Rc<dyn Any>)>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn forget_state() {
    STATE.with_borrow_mut(Vec::clear);
}

fn decoded_state(key: &str) -> Option<Rc<dyn Any>> {
    STATE.with_borrow(|state| {
        state.iter().rfind(|(known, _)| known == key).map(|(_, value)| Rc::clone(value))
    })
}

/// For scheduler plugins.
impl Handle {
    /// Reads what this plugin stored under a key for the pod being scheduled. It is decoded once
    /// for each call from the host.
    ///
    /// Whatever a plugin carries from point to point belongs here and not in its fields, because
    /// a what-if runs on a copy of the state, and perhaps in a second instance.
    pub fn read_state<T: DeserializeOwned + 'static>(&self, key: &str) -> Result<Option<Rc<T>>> {
        if let Some(Ok(value)) = decoded_state(key).map(Rc::downcast) {
            return Ok(Some(value));
        }
        let Some(bytes) = self.read_state_bytes(key) else { return Ok(None) };
        let value = postcard::from_bytes(&bytes);
        let value: Rc<T> = Rc::new(value.map_err(|error| anyhow!("state `{key}`: {error}"))?);
        STATE.with_borrow_mut(|state| state.push((key.into(), value.clone())));
        Ok(Some(value))
    }

    /// Stores a value until the pod's attempt ends. It counts against the memory limit.
    ///
    /// The encoding does not describe itself, so serde's `flatten`, `untagged` and
    /// `skip_serializing_if` do not work in it.
    pub fn write_state<T: Serialize + ?Sized>(&self, key: &str, value: &T) -> Result<()> {
        let bytes = postcard::to_allocvec(value);
        self.write_state_bytes(key, &bytes.map_err(|error| anyhow!("state `{key}`: {error}"))?);
        Ok(())
    }

    /// Reads state that has an encoding of your own.
    pub fn read_state_bytes(&self, key: &str) -> Option<Vec<u8>> {
        scheduling::read_state(key)
    }

    /// Stores state that has an encoding of your own.
    pub fn write_state_bytes(&self, key: &str, bytes: &[u8]) {
        STATE.with_borrow_mut(|state| state.retain(|(known, _)| known != key));
        scheduling::write_state(key, bytes);
    }

    /// For PostFilter: would the pod pass the filters on this node, without some of the node's
    /// pods and with some unscheduled ones added to it? Elsewhere this is an Error.
    pub fn what_if(&self, node: Node, removed: &[Pod], added: &[Pod]) -> Status {
        let status = scheduling::what_if(node.id(), &pod_ids(removed), &pod_ids(added));
        cache::invalidate();
        Status::from_wire(status)
    }

    /// For PostFilter: lets the extenders that take part in preemption narrow the candidates.
    pub fn consult_extenders(&self, candidates: &[Candidate]) -> Result<Vec<Candidate>> {
        let offered: Vec<_> = candidates.iter().map(Candidate::to_wire).collect();
        let kept = scheduling::consult_extenders(&offered).map_err(Error::msg)?;
        Ok(kept.into_iter().map(Candidate::from_wire).collect())
    }

    /// Whether an extender takes part in preemption for the pod being scheduled. If none does, a
    /// plugin need not work out the victims of a candidate that cannot win.
    pub fn has_preemption_extenders(&self) -> bool {
        scheduling::has_preemption_extenders()
    }

    /// The pods that wait at Permit. Each holds its place on its node.
    pub fn waiting_pods(&self) -> Vec<Pod> {
        pods(scheduling::waiting_pods())
    }

    /// Ends this plugin's wait for a pod. False if the pod is not waiting.
    pub fn allow_waiting(&self, pod: Pod) -> bool {
        let was_waiting = scheduling::allow_waiting(pod.id());
        cache::invalidate();
        was_waiting
    }

    /// Rejects a waiting pod, which is then unreserved. False if the pod is not waiting.
    pub fn reject_waiting(&self, pod: Pod, reason: &str) -> bool {
        let was_waiting = scheduling::reject_waiting(pod.id(), reason);
        cache::invalidate();
        was_waiting
    }

    /// The pods that have no node and are not waiting, the current one included until it is
    /// reserved.
    pub fn unscheduled_pods(&self) -> Vec<Pod> {
        pods(scheduling::unscheduled_pods())
    }

    /// Tells the operator that the plugin could not model something about a pod, such as a claim
    /// that is not in the dump.
    pub fn not_modelled(&self, pod: Pod, what: &str) {
        scheduling::not_modelled(pod.id(), what);
    }
}
