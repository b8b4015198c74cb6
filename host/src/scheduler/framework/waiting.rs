//! The pods that wait at Permit, on the run's clock.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::attempt::Attempt;
use crate::cluster::{NodeId, PodId, Time};

/// One plugin's hold on a pod.
pub(super) struct Hold {
    /// A name, since a plugin may release a pod that its namesake in another profile holds.
    pub plugin: Rc<str>,
    pub timeout: Duration,
}

/// A pod that is reserved on a node.
pub(super) struct WaitingPod {
    pub pod: PodId,
    pub node: NodeId,
    pub profile: usize,
    pub attempt: Attempt,
    pub since: Time,
    pub holds: Vec<Hold>,
}

/// How a wait ended.
pub(super) enum Release {
    Allowed,
    Rejected { plugin: Rc<str>, reason: String },
}

/// When a wait runs out, and a ticket that keeps pods of one deadline in order.
type Expiry = (Time, u64);

#[derive(Default)]
pub(super) struct WaitingPods {
    by_expiry: BTreeMap<Expiry, WaitingPod>,
    expiries: FxHashMap<PodId, Expiry>,
    tickets: u64,
    /// Plugins only decide. The queue acts, once the plugin that decided has returned.
    released: VecDeque<(WaitingPod, Release)>,
    /// The size of the waiters' state, by profile and member.
    state_bytes: FxHashMap<(usize, usize), usize>,
}

impl WaitingPod {
    fn shortest_hold(&self) -> Option<&Hold> {
        self.holds.iter().min_by_key(|hold| hold.timeout)
    }
}

impl WaitingPods {
    pub fn admit(&mut self, waiter: WaitingPod) {
        for (member, bytes) in waiter.attempt.sizes() {
            *self.state_bytes.entry((waiter.profile, member)).or_default() += bytes;
        }
        self.tickets += 1;
        self.identity(waiter, self.tickets);
    }

    fn identity(&mut self, waiter: WaitingPod, ticket: u64) {
        let Some(hold) = waiter.shortest_hold() else {
            return self.released.push_back((waiter, Release::Allowed));
        };
        let expiry = (waiter.since.after(hold.timeout), ticket);
        self.expiries.insert(waiter.pod, expiry);
        self.by_expiry.insert(expiry, waiter);
    }

    fn unseat(&mut self, pod: PodId) -> Option<(WaitingPod, u64)> {
        let expiry = self.expiries.remove(&pod)?;
        Some((self.by_expiry.remove(&expiry)?, expiry.1))
    }

    /// Those whose time runs out first come first.
    pub fn pods(&self) -> Vec<PodId> {
        self.by_expiry.values().map(|waiter| waiter.pod).collect()
    }

    /// Also of those that have been released, and not yet acted on.
    pub fn attempts(&self) -> impl Iterator<Item = (PodId, &Attempt)> {
        let waiters = self.by_expiry.values().chain(self.released.iter().map(|(waiter, _)| waiter));
        waiters.map(|waiter| (waiter.pod, &waiter.attempt))
    }

    pub fn state_bytes(&self, profile: usize, member: usize) -> usize {
        self.state_bytes.get(&(profile, member)).copied().unwrap_or_default()
    }

    /// Ends one plugin's hold. False if the pod is not waiting.
    pub fn allow(&mut self, pod: PodId, plugin: &str) -> bool {
        let Some((mut waiter, ticket)) = self.unseat(pod) else { return false };
        waiter.holds.retain(|hold| &*hold.plugin != plugin);
        self.identity(waiter, ticket);
        true
    }

    /// False if the pod is not waiting.
    pub fn reject(&mut self, pod: PodId, plugin: &Rc<str>, reason: String) -> bool {
        let Some((waiter, _)) = self.unseat(pod) else { return false };
        self.released.push_back((waiter, Release::Rejected { plugin: Rc::clone(plugin), reason }));
        true
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.by_expiry.first_key_value().map(|((deadline, _), _)| *deadline)
    }

    /// Rejects the pod whose time runs out first.
    pub fn time_out_first(&mut self) {
        let first = self
            .by_expiry
            .values()
            .next()
            .and_then(|waiter| Some((waiter.pod, waiter.shortest_hold()?)));
        let Some((pod, Hold { plugin, timeout })) = first else { return };
        let reason = format!("timed out after waiting {}", humantime::format_duration(*timeout));
        self.reject(pod, &Rc::clone(plugin), reason);
    }

    pub fn next_released(&mut self) -> Option<(WaitingPod, Release)> {
        let (waiter, release) = self.released.pop_front()?;
        for (member, bytes) in waiter.attempt.sizes() {
            self.state_bytes.entry((waiter.profile, member)).and_modify(|held| *held -= bytes);
        }
        Some((waiter, release))
    }
}
