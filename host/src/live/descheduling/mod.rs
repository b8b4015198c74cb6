//! The descheduler on a live cluster.

mod cycle;
mod eviction;
mod gate;
mod ledger;
mod metrics;
mod prometheus;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use prometheus_client::registry::Registry;

use self::gate::Memory;
use self::ledger::Ledger;
use self::metrics::Metrics;
use super::api::ApiError;
use super::cache::{Cache, Watches};
use super::election::{Service, identity};
use super::http::{Listen, Server, status_routes};
use super::kinds::Kind;
use super::lease::{Election, Lease, Term};
use super::{Session, lock};
use crate::descheduler::{Policy, Report, Safeguards};
use crate::sandbox::Plugin;
use crate::{Host, Point, Result, scheduler};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mode {
    DryRun,
    Evict,
}

pub(crate) struct Settings {
    pub host: Host,
    pub policy: Policy,
    /// The scheduler to ask before each eviction.
    pub guard: Option<scheduler::Config>,
    pub seed: u64,
    pub mode: Mode,
    pub safeguards: Safeguards,
    /// None for a single cycle.
    pub interval: Option<Duration>,
    pub stale_after: Duration,
    pub election: Option<Election>,
    pub listen: Option<Listen>,
    pub prometheus_authority: Option<PathBuf>,
}

/// What lasts for as long as the process.
struct Run {
    session: Session,
    settings: Settings,
    identity: String,
    lease: Option<Arc<Lease>>,
    metrics: Metrics,
    /// Gone while this process stands by.
    cache: Mutex<Weak<Cache>>,
}

/// Runs cycles and hands each report over, until the single one is done or a signal comes.
pub(crate) fn run(
    session: Session,
    settings: Settings,
    on_report: &mut dyn FnMut(&Report) -> Result<()>,
) -> Result<()> {
    let mut kinds = session.kinds_for(&settings.plugins()?)?;
    if settings.guard.is_some() {
        session.add_kinds_for_guard(&mut kinds)?;
    }
    session.stop_on_signal()?;
    let identity = identity();
    let lease = (settings.election.as_ref())
        .map(|election| Arc::new(Lease::new(&session.api, election, &identity)));
    let mut registry = Registry::default();
    let metrics = Metrics::new(&mut registry, settings.mode);
    let run =
        Arc::new(Run { session, settings, identity, lease, metrics, cache: Mutex::default() });

    // Weak, because the run owns the runtime that serves these routes.
    let watched = Arc::downgrade(&run);
    let routes =
        status_routes(registry, move || watched.upgrade().map_or(Ok(()), |run| run.readiness()));
    let server =
        run.settings.listen.as_ref().map(|listen| Server::start(&run.session, listen, routes));
    let server = server.transpose()?;

    let mut work = Work { run: &run, kinds, on_report, has_cycled: false };
    let lease = run.lease.as_ref().filter(|_| run.settings.mode == Mode::Evict);
    let outcome = run.session.lead(lease, &mut work);
    if let Some(server) = server {
        server.finish(&run.session);
    }
    outcome
}

impl Lease {
    fn ledger_in(&self, note: &str) -> Result<Ledger, crate::InputError> {
        Ledger::from_note(note).map_err(|why| self.unreadable_note(why))
    }
}

impl Settings {
    /// All that will run, which also shows that the policy and the guard name none that is missing.
    fn plugins(&self) -> Result<Vec<Plugin>> {
        let mut plugins = Vec::new();
        for point in Point::ALL.iter().filter(|point| point.is_descheduler()) {
            for name in self.policy.enabled(&self.host, *point)? {
                plugins.extend(self.host.plugin(&name)?);
            }
        }
        if let Some(config) = &self.guard {
            plugins.extend(config.plugins(&self.host)?);
        }
        Ok(plugins)
    }
}

impl Run {
    fn readiness(&self) -> Result<(), String> {
        self.lease.iter().try_for_each(|lease| lease.readiness())?;
        let cache = lock(&self.cache).upgrade();
        cache.map_or(Ok(()), |cache| cache.check().map(drop).map_err(|stale| stale.to_string()))
    }

    fn during<T>(&self, term: Option<&Term>, work: impl Future<Output = T>) -> Option<T> {
        self.session.during(self.lease.as_ref().zip(term), work)
    }
}

/// The main loop.
struct Work<'a> {
    run: &'a Arc<Run>,
    kinds: Vec<Kind>,
    on_report: &'a mut dyn FnMut(&Report) -> Result<()>,
    has_cycled: bool,
}

impl Service for Work<'_> {
    fn is_over(&self) -> bool {
        self.has_cycled && self.run.settings.interval.is_none()
    }

    /// A run that has worked waits out any fault. One that never has is more likely set up wrongly.
    fn gives_up_on(&self, error: &ApiError) -> bool {
        let has_worked =
            self.has_cycled || self.run.lease.as_ref().is_some_and(|it| it.has_stood_by());
        self.run.settings.interval.is_none()
            || !has_worked && self.run.session.api.blames_set_up(error)
    }

    /// Each term has a cache of its own, listed after all that the leader before did.
    fn term(&mut self, term: Option<&Term>) -> Result<()> {
        let Run { session, settings, metrics, .. } = &**self.run;
        let watches = Watches::start(session, &self.kinds, settings.stale_after);
        *lock(&self.run.cache) = Arc::downgrade(&watches.cache);
        metrics.leader.set(1);
        let outcome = self.cycles(&watches.cache, term);
        metrics.leader.set(0);
        metrics.paused.set(0);
        *lock(&self.run.cache) = Weak::new();
        outcome
    }
}

impl Work<'_> {
    fn cycles(&mut self, cache: &Arc<Cache>, term: Option<&Term>) -> Result<()> {
        let run = self.run;
        let mut memory = Memory::default();
        if let Some((lease, term)) = run.lease.as_ref().zip(term) {
            memory.ledger = lease.ledger_in(&term.inherited_note)?;
        }
        while let Some(synced) = run.during(term, cache.synced(|error| self.gives_up_on(error))) {
            synced
                .map_err(|(kind, error)| run.session.failed(&format!("follow {kind}"), &error))?;
            match cycle::run(run, cache, term, &mut memory) {
                Ok(None) => continue,
                Ok(Some(report)) => (self.on_report)(&report)?,
                // The policy worked before, so it is the cluster that has changed.
                Err(error) if self.has_cycled => {
                    tracing::warn!("no cycle: {error}")
                }
                Err(error) => return Err(error),
            }
            self.has_cycled = true;
            let Some(interval) = run.settings.interval else { break };
            run.during(term, async { tokio::time::sleep(interval).await });
        }
        Ok(())
    }
}
