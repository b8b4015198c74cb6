//! Scheduler plugins as an HTTP extender of kube-scheduler.

mod base;
mod protocol;
mod routes;
mod worker;

use std::num::NonZeroU16;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use prometheus_client::registry::Registry;
use tokio_util::sync::CancellationToken;

use self::base::Bases;
pub use self::protocol::answer_as_if_all_pass;
use self::worker::Worker;
use super::Session;
use super::cache::Watches;
use super::http::{Listen, Server, status_routes};
use crate::sandbox::on_guest_thread;
use crate::{Error, Host, Result, scheduler};

const MAINTENANCE: Duration = Duration::from_millis(100);

pub(crate) struct Settings {
    pub host: Host,
    /// One profile, of servable plugins.
    pub config: scheduler::Config,
    pub seed: u64,
    pub listen: Listen,
    pub instances: u16,
    pub max_requests: NonZeroU16,
    pub max_request_bytes: u64,
    pub stale_after: Duration,
}

/// Serves until a signal comes.
pub(crate) fn serve(session: &Session, settings: &Settings) -> Result<()> {
    let watches = Watches::start(
        session,
        &session.kinds_for(&settings.config.plugins(&settings.host)?)?,
        settings.stale_after,
    );
    session.stop_on_signal()?;
    let synced = watches.cache.synced(|error| session.api.blames_set_up(error));
    let Some(synced) = session.until_stopped(synced) else {
        return Ok(());
    };
    synced.map_err(|(kind, error)| session.failed(&format!("follow {kind}"), &error))?;
    let bases =
        Bases::new(watches.cache.clone()).map_err(|fault| Error::System(fault.to_string()))?;
    // Bad args end the process now, and not each request later.
    on_guest_thread(|| Worker::start(settings, bases.latest()).map(drop))?;

    let (sender, jobs) = crossbeam_channel::unbounded();
    let mut metrics = Registry::default();
    let cache = Arc::clone(&watches.cache);
    let routes = routes::routes(sender, settings, &mut metrics)
        .merge(status_routes(metrics, move || {
            cache.check().map(drop).map_err(|stale| stale.to_string())
        }));
    let server = Server::start(session, &settings.listen, routes)?;

    let finished = CancellationToken::new();
    thread::scope(|scope| {
        // The scope waits for the workers, so they must be told however it is left.
        let finish = finished.drop_guard_ref();
        // A worker ends early only if its thread fails, and then so does the process.
        let work = || {
            let _stop = session.stop.drop_guard_ref();
            on_guest_thread(|| {
                worker::work(settings, &bases, &jobs, &finished);
                Ok(())
            })
        };
        let workers = (0..settings.instances)
            .map(|_| thread::Builder::new().spawn_scoped(scope, work))
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| Error::System(format!("cannot start a thread: {error}")))?;
        tracing::info!("ready to serve");
        while session.until_stopped(async { tokio::time::sleep(MAINTENANCE).await }).is_some() {
            bases.maintain();
        }
        server.finish(session);
        drop(finish);
        let crashed = |_| Err(Error::System("a worker crashed".to_owned()));
        workers.into_iter().try_for_each(|worker| worker.join().unwrap_or_else(crashed))
    })
}
