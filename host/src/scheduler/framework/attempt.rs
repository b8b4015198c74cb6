//! What is carried from point to point for one pod.

use std::collections::BTreeMap;
use std::rc::Rc;

use smallvec::SmallVec;

use super::rejections::Objection;
use crate::claims::Undo;
use crate::cluster::{NodeSet, PodId};
use crate::sandbox::Visibility;

/// What an entry of the state costs beside its key and value.
const ENTRY_BYTES: usize = 96;

/// Cloning shares the plugins' bytes until one of them writes.
#[derive(Clone, Default)]
pub(super) struct Attempt {
    /// The pod and its profile's index. None between attempts.
    pub subject: Option<(PodId, usize)>,
    /// The members whose PreFilter said Skip, or that are not about such pods.
    pub skipped: SmallVec<[usize; 16]>,
    /// The only nodes that PreFilter allows, and what is said of the others.
    pub subset: Option<Rc<(NodeSet, Objection)>>,
    /// What is taken back if the pod is unreserved.
    pub bound_claims: Vec<Undo>,
    /// By member.
    states: SmallVec<[(usize, Rc<State>); 4]>,
}

#[derive(Clone, Default)]
struct State {
    entries: BTreeMap<String, (Rc<[u8]>, Visibility)>,
    bytes: usize,
}

impl Attempt {
    pub fn new(pod: PodId, profile: usize) -> Self {
        Self { subject: Some((pod, profile)), ..Self::default() }
    }

    pub fn read(&self, member: usize, key: &str) -> Option<(&[u8], Visibility)> {
        let (_, state) = self.states.iter().find(|(owner, _)| *owner == member)?;
        state.entries.get(key).map(|(value, visibility)| (&**value, *visibility))
    }

    /// Returns the size of the member's state.
    pub fn write(
        &mut self,
        member: usize,
        key: String,
        value: Vec<u8>,
        visibility: Visibility,
    ) -> usize {
        let place =
            self.states.iter().position(|(owner, _)| *owner == member).unwrap_or_else(|| {
                self.states.push((member, Rc::default()));
                self.states.len() - 1
            });
        let state = Rc::make_mut(&mut self.states[place].1);
        let overhead = ENTRY_BYTES + key.len();
        state.bytes += overhead + value.len();
        if let Some((old, _)) = state.entries.insert(key, (value.into(), visibility)) {
            state.bytes -= overhead + old.len();
        }
        state.bytes
    }

    /// The size of the state of each member that has any.
    pub fn sizes(&self) -> impl Iterator<Item = (usize, usize)> {
        self.states.iter().map(|(member, state)| (*member, state.bytes))
    }
}
