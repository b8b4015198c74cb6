//! The last checks before a pod is evicted, which no plugin or policy can turn off.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::eviction::{self, Outcome};
use super::ledger::Ledger;
use super::{Mode, Run, prometheus};
use crate::cluster::PodRecord;
use crate::descheduler::{Backend, Eviction};
use crate::live::cache::{Cache, View};
use crate::live::lease::{Lease, Term};
use crate::live::object::Object;
use crate::live::{kinds, lock};
use crate::sandbox::EventType;
use crate::sandbox::{Cause, Refusal};
use crate::text::Plain;

/// Longer than the 10 s for which the server itself retries a conflict.
const EVICTION_TIMEOUT: Duration = Duration::from_secs(15);
const STOPPING: &str = "kubetrial is stopping";

/// What a cycle hands to the next.
#[derive(Default)]
pub(super) struct Memory {
    pub ledger: Ledger,
    /// The UIDs of evicted pods that the cache may still show as they were.
    evicted: HashSet<String>,
}

/// Stands between one cycle and the cluster.
pub(super) struct Gate {
    run: Arc<Run>,
    cache: Arc<Cache>,
    term: Option<Term>,
    pub memory: Memory,
    listings: u64,
    view_taken: Instant,
    started: Timestamp,
    /// Why the rest of the cycle is refused.
    closed: Option<Refusal>,
    announcing: bool,
}

impl Backend for Mutex<Gate> {
    fn evict(&self, eviction: &Eviction, pod: &PodRecord) -> Result<(), Refusal> {
        lock(self).evict(eviction, &pod.uid)
    }

    fn query_prometheus(&self, query: &str) -> Option<Result<Vec<(String, f64)>, String>> {
        let run = lock(self).run.clone();
        let Run { session, settings, .. } = &*run;
        let Some(prometheus) = &settings.policy.prometheus else {
            return Some(Err("the policy's metricsProviders have no Prometheus".to_owned()));
        };
        let authority = settings.prometheus_authority.as_deref();
        let answer =
            session.until_stopped(prometheus::query(&session.api, prometheus, authority, query));
        Some(answer.unwrap_or_else(|| Err(STOPPING.to_owned())))
    }
}

impl Gate {
    /// Begins a cycle, and takes the pods that were evicted already out of its view.
    pub fn open(
        run: &Arc<Run>,
        cache: &Arc<Cache>,
        term: Option<&Term>,
        mut memory: Memory,
        view: &mut View,
    ) -> Self {
        let earlier = std::mem::take(&mut memory.evicted);
        if let Some(pods) = view.objects_mut(&kinds::POD) {
            let lags = |pod: &mut Arc<Object>| {
                pod.metadata.deletion_timestamp.is_none() && earlier.contains(&pod.metadata.uid)
            };
            memory.evicted.extend(pods.extract_if(.., lags).map(|pod| pod.metadata.uid.clone()));
        }

        let started = Timestamp::now();
        let pods = view.objects(&kinds::POD).iter().map(|pod| &**pod);
        let pending = memory.ledger.pending_replacements(pods, started);
        let pending: Vec<_> = pending.iter().map(|pod| &pod.key).collect();
        let closed = run.settings.safeguards.pause(&pending);
        closed.iter().for_each(|refusal| tracing::warn!("{}", Plain(&refusal.message)));
        Self {
            run: run.clone(),
            cache: cache.clone(),
            term: term.cloned(),
            memory,
            listings: view.mark.listings,
            view_taken: view.taken,
            started,
            closed,
            announcing: true,
        }
    }

    pub fn is_closed(&self) -> bool {
        self.closed.is_some()
    }

    fn evict(&mut self, eviction: &Eviction, uid: &str) -> Result<(), Refusal> {
        let Eviction { pod: key, node, plugin, reason, .. } = eviction;
        let pod = self.admit(key, uid)?;
        // Counted first, so that a crash in the middle cannot lose count of an eviction.
        let before = self.memory.ledger.clone();
        self.memory.ledger.count_eviction(Timestamp::now());
        if let Some(owner) =
            pod.controller().filter(|_| self.run.settings.safeguards.pause_while_pending)
        {
            self.memory.ledger.expect_replacement(owner, self.started);
        }
        if self.run.settings.mode == Mode::DryRun {
            return Ok(());
        }

        let refusal = match self.send(&pod) {
            Ok(Outcome::Evicted) => {
                self.memory.evicted.insert(pod.metadata.uid.clone());
                tracing::info!(
                    "{}",
                    Plain(&format!("evicted {key} from {node} for {plugin}: {reason}"))
                );
                let note = format!("evicted from {node} by kubetrial: {reason}");
                self.announce(&pod, EventType::Normal, plugin, &note);
                return Ok(());
            }
            Ok(Outcome::Unknown(why)) => {
                self.cache.distrust();
                self.close(format!("the eviction of {key} had no clear end: {why}"));
                return Err(Refusal::new(Cause::Error, format!("it may have been evicted: {why}")));
            }
            Ok(Outcome::Gone) => gone(),
            Ok(Outcome::Budget(why)) => Refusal::new(Cause::Budget, why),
            Ok(Outcome::Denied(why)) => Refusal::new(Cause::Denied, why),
            Ok(Outcome::Failed(why)) => Refusal::new(Cause::Error, why),
            Err(why) => self.close(why),
        };
        self.memory.ledger = before;
        if let Some((lease, term)) = self.leadership() {
            self.run.session.runtime.block_on(lease.amend(term, self.memory.ledger.to_note()));
        }
        Err(refusal)
    }

    /// Tells of a refused eviction in an Event.
    pub fn announce_failure(&mut self, key: &str, why: &str) {
        if let Some(pod) = self.cache.find(&kinds::POD, key) {
            let note = format!("not evicted by kubetrial: {why}");
            self.announce(&pod, EventType::Warning, "EvictionFailed", &note);
        }
    }

    /// Gives the pod as the cache has it now.
    fn admit(&mut self, key: &str, uid: &str) -> Result<Arc<Object>, Refusal> {
        let safeguards = &self.run.settings.safeguards;
        safeguards.check_scope(key)?;
        if let Some(refusal) = &self.closed {
            return Err(refusal.clone());
        }
        safeguards.check_rate(|| self.memory.ledger.in_last_hour(Timestamp::now()))?;
        self.check_view().map_err(|why| self.close(why))?;
        let is_there = |pod: &Arc<Object>| {
            pod.metadata.uid == uid && pod.metadata.deletion_timestamp.is_none()
        };
        self.cache.find(&kinds::POD, key).filter(is_there).ok_or_else(gone)
    }

    fn check_view(&self) -> Result<(), String> {
        if self.run.session.stop.is_cancelled() {
            return Err(STOPPING.to_owned());
        }
        if self.cache.check().map_err(|stale| stale.to_string())?.listings != self.listings {
            return Err("the watches broke during this cycle".to_owned());
        }
        if self.view_taken.elapsed() > self.cache.stale_after {
            return Err("this cycle has taken longer than --stale-after".to_owned());
        }
        Ok(())
    }

    /// An error means that nothing was sent, because we may no longer lead.
    fn send(&self, pod: &Object) -> Result<Outcome, String> {
        let Run { session, settings, .. } = &*self.run;
        session.runtime.block_on(async {
            let mut limit = EVICTION_TIMEOUT;
            if let Some((lease, term)) = self.leadership() {
                let end = lease.confirm(term, self.memory.ledger.to_note()).await?;
                let left = end.checked_duration_since(Instant::now());
                limit = limit.min(left.ok_or("the Lease ran out while it was being renewed")?);
            }
            Ok(eviction::evict(&session.api, pod, settings.policy.grace_period_seconds, limit)
                .await)
        })
    }

    fn leadership(&self) -> Option<(&Lease, &Term)> {
        self.run.lease.as_deref().zip(self.term.as_ref())
    }

    /// Refuses the rest of the cycle. Plugins take a total limit as the cue to stop asking.
    fn close(&mut self, why: String) -> Refusal {
        let message = format!("no more evictions in this cycle: {why}");
        tracing::warn!("{}", Plain(&message));
        self.closed.insert(Refusal::new(Cause::TotalLimit, message)).clone()
    }

    /// After one failure the cycle's other Events are dropped, so that they cannot hold it up.
    fn announce(&mut self, pod: &Object, event_type: EventType, reason: &str, note: &str) {
        let Run { session, identity, settings, .. } = &*self.run;
        if self.announcing && settings.mode == Mode::Evict {
            let posted =
                eviction::announce(&session.api, identity, pod, (event_type, reason), note);
            self.announcing = session.runtime.block_on(posted);
        }
    }
}

fn gone() -> Refusal {
    Refusal::new(Cause::Gone, "it is terminating or gone already")
}
