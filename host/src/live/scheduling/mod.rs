//! A second scheduler on a live cluster, or the shadow of the first.
//!
//! It works on a mirror of the cache, which follows each change. The mirror and its plugins are made
//! anew from the cache after any fault, and when they have gathered too much that has gone.

mod binding;
mod claims;
mod client;
mod metrics;
mod mirror;
mod pods;
mod requests;
mod scheduler;
mod shadow;

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use prometheus_client::registry::Registry;

use self::metrics::Metrics;
use self::mirror::Mirror;
use self::scheduler::Scheduler;
pub(crate) use self::shadow::Comparison;
use super::api::ApiError;
use super::cache::{Cache, Watches};
use super::election::{Service, identity};
use super::http::{Listen, Server, status_routes};
use super::kinds::Kind;
use super::lease::{Election, Lease, Term};
use super::{Session, lock};
use crate::sandbox::on_guest_thread;
use crate::scheduler::{ClientConnection, Config};
use crate::{Host, Result};

/// The longest that a signal, a lost Lease or a stale cache goes unnoticed while nothing happens.
const TICK: Duration = Duration::from_millis(250);
const PAUSE_AFTER_FAULT: Duration = Duration::from_secs(5);

pub(crate) enum Mode {
    Shadow,
    Bind(Option<Election>),
}

pub(crate) struct Settings {
    pub host: Host,
    pub config: Config,
    pub mode: Mode,
    pub connection: ClientConnection,
    pub seed: u64,
    pub stale_after: Duration,
    pub listen: Listen,
}

type OnComparison<'a> = &'a (dyn Fn(&Comparison) -> Result<()> + Sync);

/// What lasts for as long as the process.
struct Run<'a> {
    session: &'a Session,
    settings: &'a Settings,
    on_comparison: OnComparison<'a>,
    kinds: Vec<Kind>,
    identity: String,
    lease: Option<Arc<Lease>>,
    metrics: Arc<Metrics>,
    /// Gone while this process stands by.
    cache: Arc<Mutex<Weak<Cache>>>,
    has_worked: bool,
}

/// Runs until a signal comes.
pub(crate) fn run(
    session: &Session,
    settings: &Settings,
    on_comparison: OnComparison,
) -> Result<()> {
    let kinds = session.kinds_for(&settings.config.plugins(&settings.host)?)?;
    session.stop_on_signal()?;
    let identity = identity();
    let lease = match &settings.mode {
        Mode::Bind(Some(election)) => Some(Arc::new(Lease::new(&session.api, election, &identity))),
        Mode::Bind(None) | Mode::Shadow => None,
    };
    let mut registry = Registry::default();
    let metrics = Arc::new(Metrics::new(&mut registry, &settings.mode));
    let cache = Arc::<Mutex<Weak<Cache>>>::default();
    let watched = (lease.clone(), Arc::clone(&cache));
    let routes = status_routes(registry, move || {
        watched.0.iter().try_for_each(|lease| lease.readiness())?;
        let cache = lock(&watched.1).upgrade();
        cache.map_or(Ok(()), |cache| cache.check().map(drop).map_err(|stale| stale.to_string()))
    });
    let server = Server::start(session, &settings.listen, routes)?;
    let mut run = Run {
        session,
        settings,
        on_comparison,
        kinds,
        identity,
        lease: lease.clone(),
        metrics,
        cache,
        has_worked: false,
    };
    let outcome = session.lead(lease.as_ref(), &mut run);
    server.finish(session);
    outcome
}

impl Service for Run<'_> {
    fn is_over(&self) -> bool {
        false
    }

    fn gives_up_on(&self, error: &ApiError) -> bool {
        let has_stood_by = self.lease.as_ref().is_some_and(|it| it.has_stood_by());
        !self.has_worked && !has_stood_by && self.session.api.blames_set_up(error)
    }

    /// Each term has a cache of its own, listed after all that the leader before did.
    fn term(&mut self, term: Option<&Term>) -> Result<()> {
        let watches = Watches::start(self.session, &self.kinds, self.settings.stale_after);
        *lock(&self.cache) = Arc::downgrade(&watches.cache);
        self.metrics.leader.set(1);
        let outcome = self.work(&watches.cache, term);
        self.metrics.stand_by();
        *lock(&self.cache) = Weak::new();
        outcome
    }
}

impl Run<'_> {
    fn work(&mut self, cache: &Arc<Cache>, term: Option<&Term>) -> Result<()> {
        let (session, lease) = (self.session, self.lease.clone());
        let held = lease.as_ref().zip(term);
        while let Some(synced) = session.during(held, cache.synced(|error| self.gives_up_on(error)))
        {
            synced.map_err(|(kind, error)| session.failed(&format!("follow {kind}"), &error))?;
            let followed = on_guest_thread(|| {
                let Some(mirror) = Mirror::of(cache, self.settings.seed)? else { return Ok(false) };
                match self.settings.mode {
                    Mode::Shadow => shadow::follow(self, mirror)?,
                    Mode::Bind(_) => Scheduler::start(self, mirror, term)?.run(),
                }
                Ok(true)
            });
            match followed {
                Ok(has_followed) => self.has_worked |= has_followed,
                // The configuration worked before, so it is the cluster that has changed.
                Err(error) if self.has_worked => {
                    tracing::warn!("cannot schedule: {error}");
                    session.during(held, async { tokio::time::sleep(PAUSE_AFTER_FAULT).await });
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
