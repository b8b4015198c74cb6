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

const BODY_TIMEOUT: Duration = Duration::from_secs(30);

/// A request that waits for a worker.
pub(super) struct Job {
    pub verb: Verb,
    pub body: Vec<u8>,
    pub reply: oneshot::Sender<Result<Vec<u8>, Fault>>,
    /// Held here, so that a request whose sender hung up still counts until it is dropped.
    _place: OwnedSemaphorePermit,
}

type Labels<const N: usize> = [(&'static str, &'static str); N];

struct Desk {
    jobs: crossbeam_channel::Sender<Job>,
    places: Arc<Semaphore>,
    max_request_bytes: u64,
    requests: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram>,
}

pub(super) fn routes(
    jobs: crossbeam_channel::Sender<Job>,
    settings: &super::Settings,
    metrics: &mut Registry,
) -> Router {
    let desk = Arc::new(Desk {
        jobs,
        places: Arc::new(Semaphore::new(settings.max_requests.get().into())),
        max_request_bytes: settings.max_request_bytes,
        requests: Family::default(),
        durations: Family::new_with_constructor(|| {
            Histogram::new(exponential_buckets(0.0005, 2.0, 15))
        }),
    });
    metrics.register("kubetrial_extender_requests", "Requests answered", desk.requests.clone());
    metrics.register(
        "kubetrial_extender_request_duration_seconds",
        "Time to answer",
        desk.durations.clone(),
    );
    [Verb::Filter, Verb::Prioritize].into_iter().fold(Router::new(), |router, verb| {
        let desk = desk.clone();
        router.route(&format!("/{}", verb.name()), post(move |body: Body| desk.respond(verb, body)))
    })
}

impl Desk {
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
        let place = self.places.clone().try_acquire_owned();
        let room = if place.is_ok() { self.max_request_bytes } else { 0 };
        let body = tokio::time::timeout(BODY_TIMEOUT, read(body, room)).await;
        let place = place.map_err(|_| Fault::Busy)?;
        let body = body.map_err(|_| Fault::Malformed("its body never ends".to_owned()))??;

        let (reply, answer) = oneshot::channel();
        // If nobody takes the job, dropping it ends the wait below.
        drop(self.jobs.send(Job { verb, body, reply, _place: place }));
        answer.await.unwrap_or_else(|_| Err(Fault::Plugin("the worker has ended".to_owned())))
    }
}

/// Reads to the end even what it will not keep: a client that is cut off while it sends sees a
/// broken connection, and not the answer.
async fn read(body: Body, room: u64) -> Result<Vec<u8>, Fault> {
    let (mut chunks, mut kept) = (body.into_data_stream(), Some(Vec::new()));
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|error| Fault::Malformed(error.to_string()))?;
        kept = kept.filter(|kept| (kept.len() + chunk.len()) as u64 <= room);
        if let Some(kept) = &mut kept {
            kept.extend_from_slice(&chunk);
        }
    }
    kept.ok_or(Fault::TooLarge)
}
