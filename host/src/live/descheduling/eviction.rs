//! The Eviction API, and the Events that tell a pod's owners what happened.

use std::time::Duration;

use http::Method;
use kube::core::Status;
use serde_json::json;

use crate::live::api::{Api, ApiError, escape};
use crate::live::object::Object;
use crate::text::{Plain, shorten};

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
    match status.code {
        // With no budget behind it, this is a busy server or a webhook that asks for patience.
        429 => Outcome::Failed(error.to_string()),
        // Webhooks are asked before anything changes, and may deny with any code that they like.
        _ if status.message.starts_with("admission webhook") => Outcome::Denied(error.to_string()),
        500 if status.message.contains("failed calling webhook") => {
            Outcome::Failed(error.to_string())
        }
        404 => Outcome::Gone,
        409 if status.message.contains("UID") => Outcome::Gone,
        // Two budgets on one pod, or one with a status that makes no sense.
        403 | 500 if status.message.to_lowercase().contains("poddisruptionbudget") => {
            Outcome::Budget(status.message.clone())
        }
        400 | 401 | 403 | 422 => Outcome::Denied(error.to_string()),
        ..500 => Outcome::Failed(error.to_string()),
        _ => Outcome::Unknown(error.to_string()),
    }
}

/// Whether an Event tells of success or of failure.
#[derive(Clone, Copy, Debug)]
pub(super) enum EventType {
    Normal,
    Warning,
}

/// Posts an Event about a pod. A failure is only logged, and gives `false`.
pub(super) async fn announce(
    api: &Api,
    identity: &str,
    pod: &Object,
    (event_type, reason): (EventType, &str),
    note: &str,
) -> bool {
    let (namespace, name) = (&pod.metadata.namespace, &pod.metadata.name);
    let stem = name[..name.floor_char_boundary(200)].trim_end_matches(['-', '.']);
    let event = json!({
        "metadata": {"name": format!("{stem}.{:016x}", fastrand::u64(..))},
        "eventTime": format!("{:.6}", jiff::Timestamp::now()),
        "type": format!("{event_type:?}"),
        "action": "Descheduled",
        "reason": reason,
        "note": shorten(Plain(note).to_string(), 1024),
        "regarding": {
            "apiVersion": "v1",
            "kind": "Pod",
            "namespace": namespace,
            "name": name,
            "uid": pod.metadata.uid,
        },
        "reportingController": "kubetrial",
        "reportingInstance": identity,
    });
    let path = format!("/apis/events.k8s.io/v1/namespaces/{}/events", escape(namespace));
    let sent = api.send(Method::POST, &path, Some(&event), EVENT_TIMEOUT).await;
    sent.inspect_err(|error| {
        tracing::warn!("cannot post an Event for {}: {error}", Plain(&pod.key))
    })
    .is_ok()
}
