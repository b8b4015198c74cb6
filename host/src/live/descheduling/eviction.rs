//! The Eviction API, and the Events about evictions.

use std::time::Duration;

use http::Method;
use kube::core::Status;
use serde_json::json;

use crate::live::api::{Api, ApiError, escape};
use crate::live::events::Event;
use crate::live::object::Object;
use crate::sandbox::EventType;
use crate::text::Plain;

const EVENT_TIMEOUT: Duration = Duration::from_secs(3);

/// How an eviction ended.
#[derive(Debug)]
pub(super) enum Outcome {
    Evicted,
    /// The pod has gone already, or another has taken its name.
    Gone,
    Budget(String),
    /// RBAC or an admission webhook said no.
    Denied(String),
    Failed(String),
    /// The pod may or may not have been evicted.
    Unknown(String),
}

/// Sends one eviction, once. The server is told the time limit too, so that it does not act later.
pub(super) async fn evict(
    api: &Api,
    pod: &Object,
    grace_seconds: Option<i64>,
    limit: Duration,
) -> Outcome {
    let (namespace, name) = (&pod.metadata.namespace, &pod.metadata.name);
    let eviction = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"namespace": namespace, "name": name},
        "deleteOptions": {
            "preconditions": {"uid": pod.metadata.uid},
            "gracePeriodSeconds": grace_seconds,
        },
    });
    let path = format!(
        "/api/v1/namespaces/{}/pods/{}/eviction?timeout={}ms",
        escape(namespace),
        escape(name),
        limit.as_millis().max(1),
    );
    match api.send(Method::POST, &path, Some(&eviction), limit).await {
        Ok(answer) if serde_json::from_str::<Status>(&answer).is_ok_and(|it| it.is_success()) => {
            Outcome::Evicted
        }
        Ok(_) => Outcome::Unknown("the answer is not the API server's".to_owned()),
        Err(error) => classify(error),
    }
}

fn classify(error: ApiError) -> Outcome {
    let ApiError::Refused(status) = &error else { return Outcome::Unknown(error.to_string()) };
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    if let Some(cause) = causes.find(|cause| cause.reason == "DisruptionBudget") {
        return Outcome::Budget(cause.message.clone());
    }
    let about = status.details.as_ref().map_or("", |details| details.kind.as_str());
    match (status.code, told_by_text(status)) {
        // With no budget behind it, this is a busy server or a webhook that asks for patience.
        (429, _) => Outcome::Failed(error.to_string()),
        // Webhooks are asked before anything changes, and may deny with any code that they like.
        (_, Some(RefusalKind::WebhookDenied)) => Outcome::Denied(error.to_string()),
        (500, Some(RefusalKind::WebhookFailed)) => Outcome::Failed(error.to_string()),
        (404, _) | (409, Some(RefusalKind::OtherUid)) => Outcome::Gone,
        (500, Some(RefusalKind::SeveralBudgets)) => Outcome::Budget(status.message.clone()),
        // The budget's status makes no sense.
        (403, _) if about == "poddisruptionbudget" => Outcome::Budget(status.message.clone()),
        (400 | 401 | 403 | 422, _) => Outcome::Denied(error.to_string()),
        (..500, _) => Outcome::Failed(error.to_string()),
        _ => Outcome::Unknown(error.to_string()),
    }
}

/// The refusals that have no reason or details of their own.
#[derive(Clone, Copy)]
enum RefusalKind {
    WebhookDenied,
    WebhookFailed,
    SeveralBudgets,
    /// A conflict with another writer has the same reason and details.
    OtherUid,
}

/// The only place that reads an API server's words. `tests/live` has a real one say each.
fn told_by_text(status: &Status) -> Option<RefusalKind> {
    let phrases = [
        ("failed calling webhook", RefusalKind::WebhookFailed),
        ("more than one PodDisruptionBudget", RefusalKind::SeveralBudgets),
        ("UID", RefusalKind::OtherUid),
    ];
    let denied =
        status.message.starts_with("admission webhook").then_some(RefusalKind::WebhookDenied);
    denied.or_else(|| Some(phrases.iter().find(|(phrase, _)| status.message.contains(phrase))?.1))
}

/// Posts an Event about a pod. A failure is only logged, and gives `false`.
pub(super) async fn announce(
    api: &Api,
    identity: &str,
    pod: &Object,
    (kind, reason): (EventType, &str),
    note: &str,
) -> bool {
    let event = Event { kind, reason, action: "Descheduled", note, controller: "kubetrial" };
    let (path, event) = event.about(&pod.reference(), identity);
    let sent = api.send(Method::POST, &path, Some(&event), EVENT_TIMEOUT).await;
    sent.inspect_err(|error| {
        tracing::warn!("cannot post an Event for {}: {error}", Plain(&pod.key))
    })
    .is_ok()
}
