//! Takes requests off the network, within bounds, and hands them to the workers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use futures::StreamExt;
use http::{StatusCode, header};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::protocol::{Fault, Verb};
use crate::text::{Plain, shorten};

const BODY_TIMEOUT: Duration = Duration::from_secs(10);

/// A request that waits for a worker.
pub(super) struct Job {
    pub verb: Verb,
    pub body: Vec<u8>,
    pub reply: oneshot::Sender<Result<Vec<u8>, Fault>>,
    /// Held here, so that a request whose sender hung up still counts until it is dropped.
    _permits: [OwnedSemaphorePermit; 2],
}

type Labels<const N: usize> = [(&'static str, &'static str); N];

struct Dispatcher {
    jobs: crossbeam_channel::Sender<Job>,
    /// For whole requests. One that is still arriving takes none, so that it cannot keep others out.
    places: Arc<Semaphore>,
    /// One for each byte of a body that may be held.
    bytes: Arc<Semaphore>,
    max_request_bytes: u64,
    requests: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram>,
}

pub(super) fn routes(
    jobs: crossbeam_channel::Sender<Job>,
    settings: &super::Settings,
    metrics: &mut Registry,
) -> Router {
    let bytes = settings.max_request_bytes.saturating_mul(settings.max_requests.get().into());
    let bytes = usize::try_from(bytes).unwrap_or(usize::MAX).min(Semaphore::MAX_PERMITS);
    let dispatcher = Arc::new(Dispatcher {
        bytes: Arc::new(Semaphore::new(bytes)),
        jobs,
        places: Arc::new(Semaphore::new(settings.max_requests.get().into())),
        max_request_bytes: settings.max_request_bytes,
        requests: Family::default(),
        durations: Family::new_with_constructor(|| {
            Histogram::new(exponential_buckets(0.0005, 2.0, 15))
        }),
    });
    metrics.register(
        "kubetrial_extender_requests",
        "Requests answered",
        dispatcher.requests.clone(),
    );
    metrics.register(
        "kubetrial_extender_request_duration_seconds",
        "Time to answer",
        dispatcher.durations.clone(),
    );
    [Verb::Filter, Verb::Prioritize].into_iter().fold(Router::new(), |router, verb| {
        let dispatcher = dispatcher.clone();
        router.route(
            &format!("/{}", verb.name()),
            post(move |body: Body| dispatcher.respond(verb, body)),
        )
    })
}

impl Dispatcher {
    async fn respond(self: Arc<Self>, verb: Verb, body: Body) -> Response {
        let started = Instant::now();
        let answer = self.answer(verb, body).await;
        let result = answer.as_ref().map_or_else(Fault::name, |_| "success");
        self.requests.get_or_create(&[("verb", verb.name()), ("result", result)]).inc();
        self.durations
            .get_or_create(&[("verb", verb.name())])
            .observe(started.elapsed().as_secs_f64());

        let (status, body) = match answer {
            Ok(body) => (StatusCode::OK, body),
            Err(fault) => {
                let error = shorten(Plain(&fault.to_string()).to_string(), 1000);
                tracing::warn!("{}: {error}", verb.name());
                (fault.status(verb), serde_json::json!({"Error": error}).to_string().into_bytes())
            }
        };
        (status, [(header::CONTENT_TYPE, "application/json")], body).into_response()
    }

    async fn answer(&self, verb: Verb, body: Body) -> Result<Vec<u8>, Fault> {
        let body = tokio::time::timeout(BODY_TIMEOUT, self.read(body)).await;
        let (body, bytes) =
            body.map_err(|_| Fault::Malformed("its body never ends".to_owned()))??;
        let place = self.places.clone().try_acquire_owned().map_err(|_| Fault::Busy)?;

        let (reply, answer) = oneshot::channel();
        // If nobody takes the job, dropping it ends the wait below.
        drop(self.jobs.send(Job { verb, body, reply, _permits: [place, bytes] }));
        answer.await.unwrap_or_else(|_| Err(Fault::Plugin("the worker has ended".to_owned())))
    }

    /// Reads to the end even what it will not keep: a client that is cut off while it sends sees a
    /// broken connection, and not the answer.
    async fn read(&self, body: Body) -> Result<(Vec<u8>, OwnedSemaphorePermit), Fault> {
        let reserve = |bytes: usize| {
            let bytes = bytes.try_into().map_err(|_| Fault::TooLarge)?;
            self.bytes.clone().try_acquire_many_owned(bytes).map_err(|_| Fault::Busy)
        };
        let (mut chunks, mut kept) =
            (body.into_data_stream(), reserve(0).map(|it| (Vec::new(), it)));
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|error| Fault::Malformed(error.to_string()))?;
            kept = kept.and_then(|(mut body, mut permit)| {
                if (body.len() + chunk.len()) as u64 > self.max_request_bytes {
                    return Err(Fault::TooLarge);
                }
                permit.merge(reserve(chunk.len())?);
                body.extend_from_slice(&chunk);
                Ok((body, permit))
            });
        }
        kept
    }
}
