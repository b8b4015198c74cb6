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
use crate::{
    Candidate, Error, Handle, Node, Pod, PostFilterResult, Preemption, ReadCause, ReadError,
    Result, Status,
};

thread_local! {
    /// The state that was read during this call, so that reading it for each node is cheap.
    static STATE: RefCell<Vec<(String, Rc<dyn Any>)>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn forget_state() {
    STATE.with_borrow_mut(Vec::clear);
}

fn forget_key(key: &str) {
    STATE.with_borrow_mut(|state| state.retain(|(known, _)| known != key));
}

fn encode<T: Serialize + ?Sized>(key: &str, value: &T) -> Result<Vec<u8>> {
    postcard::to_allocvec(value).map_err(|error| anyhow!("state `{key}`: {error}"))
}

fn decode<T: DeserializeOwned>(key: &str, bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|error| anyhow!("state `{key}`: {error}"))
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
        let value: Rc<T> = Rc::new(decode(key, &bytes)?);
        STATE.with_borrow_mut(|state| state.push((key.into(), value.clone())));
        Ok(Some(value))
    }

    /// Stores a value until the pod's attempt ends. It counts against the memory limit.
    ///
    /// The encoding does not describe itself, so serde's `flatten`, `untagged` and
    /// `skip_serializing_if` do not work in it.
    pub fn write_state<T: Serialize + ?Sized>(&self, key: &str, value: &T) -> Result<()> {
        self.write_state_bytes(key, &encode(key, value)?);
        Ok(())
    }

    /// Like [`write_state`](Self::write_state), and lets the profile's other plugins read it.
    pub fn publish_state<T: Serialize + ?Sized>(&self, key: &str, value: &T) -> Result<()> {
        forget_key(key);
        scheduling::publish_state(key, &encode(key, value)?);
        Ok(())
    }

    /// Reads what the plugin of this name has published for the pod being scheduled.
    pub fn read_published_state<T: DeserializeOwned>(
        &self,
        plugin: &str,
        key: &str,
    ) -> Result<Option<T>> {
        scheduling::read_published_state(plugin, key).map(|bytes| decode(key, &bytes)).transpose()
    }

    /// Reads state that has an encoding of your own.
    pub fn read_state_bytes(&self, key: &str) -> Option<Vec<u8>> {
        scheduling::read_state(key)
    }

    /// Stores state that has an encoding of your own.
    pub fn write_state_bytes(&self, key: &str, bytes: &[u8]) {
        forget_key(key);
        scheduling::write_state(key, bytes);
    }

    /// For PostFilter: finds the node and victims as kube-scheduler's preemption does, extenders
    /// included. Nobody is removed unless PostFilter answers with this.
    pub fn preempt(&self, how: &Preemption) -> PostFilterResult {
        let (status, candidate) = scheduling::preempt(&how.0);
        cache::invalidate();
        let candidate = candidate.map(Candidate::from_wire);
        PostFilterResult { status: Status::from_wire(status), candidate }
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

    /// The pending pods for which room is held, each with its node.
    pub fn nominated_pods(&self) -> Vec<(Pod, Node)> {
        let nominated = scheduling::nominated_pods(None).into_iter();
        nominated.map(|(pod, node)| (Pod::from_id(pod), Node::from_id(node))).collect()
    }

    /// Those of one node.
    pub fn nominated_pods_on(&self, node: Node) -> Vec<Pod> {
        let nominated = scheduling::nominated_pods(Some(node.id())).into_iter();
        nominated.map(|(pod, _)| Pod::from_id(pod)).collect()
    }

    /// Has pods that were turned down tried again, as a gang does for its siblings. Any other pod
    /// is passed over.
    pub fn activate(&self, pods: &[Pod]) {
        scheduling::activate(&pod_ids(pods));
    }

    /// Tells the operator that the plugin could not model something about a pod, such as a claim
    /// that is not in the dump.
    pub fn not_modelled(&self, pod: Pod, what: &str) {
        scheduling::not_modelled(pod.id(), what);
    }

    /// For an error that is the dump's fault and not the plugin's: an object that cannot be decoded
    /// keeps the pod pending, with the object and its key as the reason, and the outcome is unknown.
    ///
    /// # Errors
    /// Any other error is passed on.
    pub fn blame_object(&self, pod: Pod, error: Error) -> Result<Status> {
        match error.downcast_ref() {
            Some(ReadError { cause: ReadCause::Undecodable, message }) => {
                self.not_modelled(pod, &format!("a malformed object: {message}"));
                Ok(Status::unresolvable(message.clone()))
            }
            _ => Err(error),
        }
    }
}
