//! What the plugins share.

pub mod containers;
pub mod order;
pub mod scope;
pub mod sweep;
pub mod words;

use std::time::Duration;

use kubetrial_guest::prelude::*;
use rustc_hash::FxHashMap;

/// Asks that a pod be evicted last, or under DefaultEvictor's Mandatory policy not at all.
pub const PREFER_NO_EVICTION: &str = "descheduler.alpha.kubernetes.io/prefer-no-eviction";

/// Passes a test's result on. If it failed for the explained pod, says why the pod is passed over.
#[inline(always)]
pub fn require<S: AsRef<str>>(
    handle: &Handle,
    pod: Pod,
    holds: bool,
    otherwise: impl FnOnce() -> S,
) -> bool {
    if !holds {
        handle.remark(pod, otherwise);
    }
    holds
}

/// Says something of the explained pod, if it is one of these.
pub fn remark_on<S: AsRef<str>>(handle: &Handle, pods: &[Pod], message: impl FnOnce() -> S) {
    if let Some(pod) = handle.explained_pod().filter(|pod| pods.contains(pod)) {
        handle.remark(pod, message);
    }
}

/// Refuses a word that is not in a list, in serde's wording, from which the host suggests one.
pub fn ensure_one_of(key: &str, word: &str, allowed: &[&str]) -> Result<()> {
    ensure!(
        allowed.contains(&word),
        "{key}: unknown variant `{word}`, expected one of `{}`",
        allowed.join("`, `")
    );
    Ok(())
}

/// Whether a list from the args has a word.
pub fn lists(list: &[String], word: &str) -> bool {
    list.iter().any(|entry| entry == word)
}

/// Whether one of the pod's owners is of one of these kinds.
pub fn has_owner_of_kind(pod: Pod, kinds: &[String]) -> bool {
    !kinds.is_empty() && pod.owners().iter().any(|owner| lists(kinds, &owner.kind))
}

/// A pod without a creation time is as old as can be, as it is to Go.
pub fn age_in_seconds(pod: Pod) -> u64 {
    pod.age().unwrap_or(Duration::MAX).as_secs()
}

/// The node of a pod that was listed by its node.
pub fn home(pod: Pod) -> Node {
    pod.node().expect("a pod that was listed on a node has one")
}

/// Cuts pods that are listed node by node into each node's run.
pub fn by_node(pods: &[Pod]) -> impl Iterator<Item = &[Pod]> {
    pods.chunk_by(|a, b| a.node() == b.node())
}

/// Numbers distinct texts from 0, in the order in which they are first seen.
#[derive(Default)]
pub struct Numbering(FxHashMap<String, usize>);

impl Numbering {
    pub fn number(&mut self, text: String) -> usize {
        let next = self.0.len();
        *self.0.entry(text).or_insert(next)
    }

    pub fn is_new(&mut self, text: String) -> bool {
        let next = self.0.len();
        self.number(text) == next
    }
}

/// A set of pods.
#[derive(Default)]
pub struct PodSet(Vec<bool>);

impl PodSet {
    pub fn of(pods: &[Pod]) -> Self {
        let mut set = Self::default();
        set.insert_all(pods);
        set
    }

    #[inline(always)]
    pub fn contains(&self, pod: Pod) -> bool {
        self.0.get(pod.index()) == Some(&true)
    }

    /// Adds a pod, and says whether it is new.
    #[inline(always)]
    pub fn insert(&mut self, pod: Pod) -> bool {
        if self.0.len() <= pod.index() {
            self.0.resize(pod.index() + 1, false);
        }
        !std::mem::replace(&mut self.0[pod.index()], true)
    }

    pub fn insert_all(&mut self, pods: &[Pod]) {
        for &pod in pods {
            self.insert(pod);
        }
    }

    /// Keeps the pods that pass a test, which sees them by id.
    #[inline]
    pub fn retain(&mut self, mut keeps: impl FnMut(Pod) -> bool) {
        for (id, is_in) in (0..).zip(&mut self.0) {
            *is_in = *is_in && keeps(Pod::from_id(id));
        }
    }
}
