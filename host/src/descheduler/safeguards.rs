//! What the host enforces from cycle to cycle, whatever the policy and its plugins do.

use crate::sandbox::{Cause, Refusal};
use crate::text::count;

/// The same in a trial and on a live cluster, each of which keeps its own count.
#[derive(Clone, Debug, Default)]
pub(crate) struct Safeguards {
    /// Empty for all.
    pub namespaces: Vec<String>,
    pub evictions_per_hour: Option<u32>,
    pub pause_while_pending: bool,
}

impl Safeguards {
    /// Whether they depend on what earlier cycles did.
    pub fn need_ledger(&self) -> bool {
        self.evictions_per_hour.is_some() || self.pause_while_pending
    }

    /// Whether the pod `namespace/name` is in scope.
    pub fn covers(&self, pod: &str) -> bool {
        let namespace = pod.split('/').next().unwrap_or_default();
        self.namespaces.is_empty() || self.namespaces.iter().any(|own| own == namespace)
    }

    pub fn check_scope(&self, pod: &str) -> Result<(), Refusal> {
        let outside = || Refusal::new(Cause::Denied, "it is outside the scope of --namespace");
        self.covers(pod).then_some(()).ok_or_else(outside)
    }

    pub fn check_rate(&self, in_last_hour: impl FnOnce() -> u64) -> Result<(), Refusal> {
        match self.evictions_per_hour {
            Some(ceiling) if in_last_hour() >= ceiling.into() => {
                let message = format!("--max-evictions-per-hour is reached ({ceiling})");
                Err(Refusal::new(Cause::TotalLimit, message))
            }
            _ => Ok(()),
        }
    }

    /// The refusal for a whole cycle that begins while these replacements are pending.
    pub fn pause(&self, pending: &[impl AsRef<str>]) -> Option<Refusal> {
        let first = pending.first().filter(|_| self.pause_while_pending)?.as_ref();
        let number = count(pending.len(), "earlier replacement");
        let message = format!("evictions are paused for {number} still pending, such as {first}");
        Some(Refusal::new(Cause::TotalLimit, message))
    }

    /// Whether an eviction is one of the last hour's. Times are seconds since 1970. Whole minutes
    /// are counted, so it stays in for between 60 and 61 of them.
    pub fn still_counts(evicted: i64, now: i64) -> bool {
        now < Self::counts_until(evicted)
    }

    pub fn counts_until(evicted: i64) -> i64 {
        evicted.div_euclid(60) * 60 + 3600 + 60
    }
}
