//! Sends a scheduler's writes: within its limits, and only while it leads and its cache is fresh.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use http::Method;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::{sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::Run;
use super::mirror::{Mirror, Name};
use crate::live::api::{Api, ApiError};
use crate::live::cache::Cache;
use crate::live::events::{Event, PodRef};
use crate::live::lease::{Lease, Term};
use crate::live::lock;
use crate::scheduler::ClientConnection;
use crate::text::Plain;

const TIMEOUT: Duration = Duration::from_secs(10);
/// With less of the Lease left, a request would only run out.
const SHORTEST_TIMEOUT: Duration = Duration::from_millis(300);
const CONNECTIONS: usize = 32;
const EVENT_CONNECTIONS: usize = 8;
/// Further Events are dropped, as client-go drops them.
const MOST_QUEUED_EVENTS: usize = 5000;
const BUSY_ATTEMPTS: u32 = 10;

/// Why a write did not happen.
#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("it was not sent")]
    Withheld,
    #[error("{0}")]
    Refused(ApiError),
    /// The cluster is no longer as the choice assumed.
    #[error("{0}")]
    Overtaken(String),
    /// It may have happened, but no longer can.
    #[error("{0}")]
    Unknown(ApiError),
}

impl Fault {
    pub fn code(&self) -> Option<u16> {
        if let Self::Refused(error) = self { error.code() } else { None }
    }
}

/// A token bucket, and a bound on open requests.
struct Limits {
    pause: Duration,
    burst: Duration,
    /// When the bucket will be full again.
    full_at: Mutex<Instant>,
    connections: Semaphore,
}

impl Limits {
    fn new(connection: &ClientConnection, connections: usize) -> Self {
        let pause = Duration::from_secs_f64((1.0 / connection.qps()).clamp(0.0, 3600.0));
        let (full_at, connections) = (Mutex::new(Instant::now()), Semaphore::new(connections));
        Self { pause, burst: pause * connection.burst(), full_at, connections }
    }

    async fn turn(&self) -> impl Drop {
        let delay = {
            let (mut full_at, now) = (lock(&self.full_at), Instant::now());
            *full_at = now.max(*full_at) + self.pause;
            (*full_at - now).saturating_sub(self.burst)
        };
        if !delay.is_zero() {
            sleep(delay).await;
        }
        self.connections.acquire().await.expect("nothing closes it")
    }
}

pub(super) struct Client {
    pub cache: Arc<Cache>,
    /// Nothing more is sent.
    pub closed: CancellationToken,
    api: Api,
    identity: String,
    listings: u64,
    term: Option<(Arc<Lease>, Term)>,
    limits: Limits,
    event_limits: Limits,
    queued_events: Arc<Semaphore>,
    runtime: tokio::runtime::Handle,
}

impl Client {
    pub fn new(run: &Run, mirror: &Mirror, term: Option<&Term>) -> Self {
        Self {
            cache: Arc::clone(&mirror.cache),
            closed: run.session.stop.child_token(),
            api: run.session.api.clone(),
            identity: run.identity.clone(),
            listings: mirror.listings,
            term: run.lease.clone().zip(term.cloned()),
            limits: Limits::new(&run.settings.connection, CONNECTIONS),
            event_limits: Limits::new(&run.settings.connection, EVENT_CONNECTIONS),
            queued_events: Arc::new(Semaphore::new(MOST_QUEUED_EVENTS)),
            runtime: run.session.runtime.handle().clone(),
        }
    }

    pub fn is_over(&self) -> bool {
        self.closed.is_cancelled()
            || self.term.as_ref().is_some_and(|(lease, term)| lease.has_passed_on(term))
    }

    /// How long a request that is sent now may take. None if none may be sent.
    pub fn time_to_act(&self) -> Option<Duration> {
        self.cache
            .check()
            .ok()
            .filter(|mark| mark.listings == self.listings && !self.closed.is_cancelled())?;
        let Some((lease, term)) = &self.term else { return Some(TIMEOUT) };
        let left = lease.deadline(term)?.saturating_duration_since(Instant::now());
        (left >= SHORTEST_TIMEOUT).then_some(left.min(TIMEOUT))
    }

    /// The server is told the time limit too, so that it does not act later.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Value, Fault> {
        let mut attempts = 0;
        loop {
            let turn = self.closed.run_until_cancelled(self.limits.turn()).await;
            let (limit, sent) = (self.time_to_act().ok_or(Fault::Withheld)?, Instant::now());
            let timed = format!("{path}?timeout={}ms", limit.as_millis());
            let answer = self.api.send(method.clone(), &timed, body, limit).await;
            drop(turn);
            attempts += 1;
            let error = match answer.and_then(|text| Ok(serde_json::from_str(&text)?)) {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            match error.code() {
                Some(429) if attempts < BUSY_ATTEMPTS => {
                    self.closed
                        .run_until_cancelled(sleep(error.retry_after(1).unwrap_or_default()))
                        .await;
                }
                Some(..500) => return Err(Fault::Refused(error)),
                _ if method == Method::GET => return Err(Fault::Refused(error)),
                _ => {
                    sleep_until((sent + limit).into()).await;
                    return Err(Fault::Unknown(error));
                }
            }
        }
    }

    /// Waits until the cache shows something, which is not for long if the watch is alive.
    pub async fn until<T>(&self, mut look: impl FnMut(&Cache) -> Option<T>) -> Result<T, Fault> {
        let mut pause = Duration::from_millis(2);
        loop {
            if let Some(found) = look(&self.cache) {
                return Ok(found);
            }
            self.closed.run_until_cancelled(sleep(pause)).await.ok_or(Fault::Withheld)?;
            pause = (pause * 2).min(Duration::from_secs(1));
        }
    }

    /// Writes an object, and waits until the cache has that version or a later one.
    pub async fn write(
        &self,
        (kind, key): &Name,
        method: Method,
        subresource: &str,
        body: &Value,
    ) -> Result<Value, Fault> {
        let written =
            self.send(method, &format!("{}{subresource}", kind.path_of(key)), Some(body)).await?;
        let number = |version: &str| version.parse::<u128>().ok();
        let version = written["metadata"]["resourceVersion"].as_str().and_then(number);
        let shown = self.until(|cache| {
            cache
                .find(kind, key)
                .is_none_or(|it| number(&it.metadata.resource_version) >= version)
                .then_some(())
        });
        // It has happened, and the cache may not show it.
        shown
            .await
            .map_err(|_| Fault::Unknown(ApiError::Unanswered("the watch has ended".into())))?;
        Ok(written)
    }

    /// Nothing waits for it, and a failure is only logged.
    pub fn announce(self: &Arc<Self>, pod: &PodRef, event: Event) {
        let Ok(place) = Arc::clone(&self.queued_events).try_acquire_owned() else { return };
        let ((path, event), client, key) =
            (event.about(pod, &self.identity), Arc::clone(self), pod.key());
        self.runtime.spawn(async move {
            let _held = (place, client.event_limits.turn().await);
            if let Err(error) = client.api.send(Method::POST, &path, Some(&event), TIMEOUT).await {
                let log = if error.is_lasting() {
                    |it| tracing::warn!("{it}")
                } else {
                    |it: String| tracing::debug!("{it}")
                };
                log(format!("cannot post an Event for {}: {error}", Plain(&key)));
            }
        });
    }
}
