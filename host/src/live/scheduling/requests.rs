//! What a scheduler writes about pods and for plugins, in kube-scheduler's words.

use std::sync::Arc;

use http::Method;
use serde_json::{Value, json};

use super::client::{Client, Fault};
use super::mirror::Name;
use crate::admission::json::{items, text};
use crate::live::events::{Event, PodRef};
use crate::live::kinds;
use crate::sandbox::EventType;

/// A pod, and the scheduler that it names.
#[derive(Clone)]
pub(super) struct Subject {
    pub pod: PodRef,
    pub profile: String,
}

/// What a pod that has no node is told.
#[derive(Clone, PartialEq)]
pub(super) struct Notice {
    pub reason: Reason,
    pub message: String,
    pub nominated_node: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reason {
    Unschedulable,
    SchedulerError,
}

fn now() -> String {
    jiff::Timestamp::now().strftime("%FT%TZ").to_string()
}

/// The UID keeps it from a later pod of that name.
async fn patch_status(client: &Client, pod: &PodRef, status: Value) -> Result<(), Fault> {
    let patch = json!({"metadata": {"uid": pod.uid}, "status": status});
    client.send(Method::PATCH, &format!("{}/status", pod.path()), Some(&patch)).await.map(drop)
}

/// The API server gives the pod the annotations in the same write as its node.
pub(super) async fn bind(
    client: &Arc<Client>,
    Subject { pod, profile }: &Subject,
    node: &str,
    annotations: Value,
) -> Result<(), Fault> {
    let binding = json!({
        "apiVersion": "v1",
        "kind": "Binding",
        "metadata": {"namespace": pod.namespace, "name": pod.name, "uid": pod.uid, "annotations": annotations},
        "target": {"kind": "Node", "name": node},
    });
    client.send(Method::POST, &format!("{}/binding", pod.path()), Some(&binding)).await?;
    let note = &format!("Successfully assigned {} to {node}", pod.key());
    client.announce(
        pod,
        Event {
            kind: EventType::Normal,
            reason: "Scheduled",
            action: "Binding",
            note,
            controller: profile,
        },
    );
    Ok(())
}

pub(super) async fn tell(
    client: &Arc<Client>,
    Subject { pod, profile }: &Subject,
    notice: &Notice,
) -> Result<(), Fault> {
    let current =
        client.cache.find(&kinds::POD, &pod.key()).filter(|it| it.metadata.uid == pod.uid);
    let Some(current) =
        current.map(|it| it.value()).filter(|it| text(&it["spec"]["nodeName"]).is_empty())
    else {
        return Ok(());
    };
    let Notice { reason, message, nominated_node } = notice;
    let mut condition = json!({"type": "PodScheduled", "status": "False", "reason": format!("{reason:?}"), "message": message});
    let earlier = items(&current["status"]["conditions"]).find(|it| it["type"] == "PodScheduled");
    match earlier {
        Some(it)
            if it["message"] == *message
                && current["status"]["nominatedNodeName"].as_str() == nominated_node.as_deref() =>
        {
            return Ok(());
        }
        Some(it) if it["status"] == "False" => {}
        _ => condition["lastTransitionTime"] = now().into(),
    }
    let event = Event {
        kind: EventType::Warning,
        reason: "FailedScheduling",
        action: "Scheduling",
        note: message,
        controller: profile,
    };
    client.announce(pod, event);
    patch_status(
        client,
        pod,
        json!({"conditions": [condition], "nominatedNodeName": nominated_node}),
    )
    .await
}

pub(super) async fn preempt(
    client: &Arc<Client>,
    Subject { pod, profile }: &Subject,
    node: &str,
    victim: &PodRef,
) -> Result<(), Fault> {
    let condition = json!({
        "type": "DisruptionTarget",
        "status": "True",
        "reason": "PreemptionByScheduler",
        "message": format!("{profile}: preempting to accommodate a higher priority pod"),
        "lastTransitionTime": now(),
    });
    let deleted = async {
        patch_status(client, victim, json!({"conditions": [condition]})).await?;
        client
            .send(
                Method::DELETE,
                &victim.path(),
                Some(&json!({"preconditions": {"uid": victim.uid}})),
            )
            .await
    };
    match deleted.await {
        Err(fault) if fault.code() == Some(404) => return Ok(()),
        deleted => deleted?,
    };
    let note = &format!("Preempted by pod {} on node {node}", pod.uid);
    client.announce(
        victim,
        Event {
            kind: EventType::Normal,
            reason: "Preempted",
            action: "Preempting",
            note,
            controller: profile,
        },
    );
    Ok(())
}

pub(super) async fn set_status(client: &Client, object: &Name, status: Value) -> Result<(), Fault> {
    let patch = json!([{"op": "add", "path": "/status", "value": status}]);
    match client.write(object, Method::PATCH, "/status", &patch).await {
        // A custom resource need not have that subresource.
        Err(fault) if fault.code() == Some(404) => {
            client.write(object, Method::PATCH, "", &patch).await
        }
        written => written,
    }
    .map(drop)
}
