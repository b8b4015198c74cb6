//! The bodies that kube-scheduler and an extender exchange.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::de::Error as _;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use super::{ExtenderError, Filtered, MetaVictims, Node, Pod, Victims};

/// How nodes and victims travel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    /// By name and UID: `nodeCacheCapable: true`.
    Names,
    /// As whole objects.
    Objects,
}

/// An object without `kind` and `apiVersion`, as kube-scheduler sends it.
struct Bare(Bytes);

impl Bare {
    fn pod(pod: Pod<'_>) -> Self {
        Self(pod.cluster.pod_json(pod.id))
    }

    fn node(node: &Node<'_>) -> Self {
        Self(node.cluster.node_record(node.id).json.clone())
    }
}

impl Serialize for Bare {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields: BTreeMap<String, &RawValue> =
            serde_json::from_slice(&self.0).map_err(serde::ser::Error::custom)?;
        serializer.collect_map(
            fields.iter().filter(|(key, _)| !matches!(key.as_str(), "kind" | "apiVersion")),
        )
    }
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct NodeArgs<'a> {
    pod: Bare,
    nodes: Option<NodeList>,
    node_names: Option<Vec<&'a str>>,
}

#[derive(Serialize)]
struct NodeList {
    metadata: BTreeMap<(), ()>,
    items: Vec<Bare>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct PreemptArgs<'a> {
    pod: Bare,
    node_name_to_victims: Option<BTreeMap<&'a str, VictimList<Bare>>>,
    node_name_to_meta_victims: Option<BTreeMap<&'a str, VictimList<MetaPod<'a>>>>,
}

#[derive(Serialize)]
struct VictimList<P> {
    #[serde(rename = "Pods")]
    pods: Vec<P>,
    #[serde(rename = "NumPDBViolations")]
    budget_violations: u32,
}

#[derive(Serialize)]
struct MetaPod<'a> {
    #[serde(rename = "UID")]
    uid: &'a str,
}

/// The request of `filter` and of `prioritize`.
pub(super) fn nodes_request<'a>(mode: Mode, pod: Pod<'_>, nodes: &[Node<'a>]) -> NodeArgs<'a> {
    let whole =
        || NodeList { metadata: BTreeMap::new(), items: nodes.iter().map(Bare::node).collect() };
    NodeArgs {
        pod: Bare::pod(pod),
        nodes: (mode == Mode::Objects).then(whole),
        node_names: (mode == Mode::Names).then(|| nodes.iter().map(|node| node.name()).collect()),
    }
}

pub(super) fn preempt_request<'a>(
    mode: Mode,
    pod: Pod<'a>,
    candidates: &[Victims<'a>],
) -> PreemptArgs<'a> {
    fn by_node<'a, T>(
        candidates: &[Victims<'a>],
        form: fn(Pod<'a>) -> T,
    ) -> BTreeMap<&'a str, VictimList<T>> {
        let entries = candidates.iter().map(|victims| {
            let pods = victims.pods.iter().copied().map(form).collect();
            (victims.node.name(), VictimList { pods, budget_violations: victims.budget_violations })
        });
        entries.collect()
    }
    PreemptArgs {
        pod: Bare::pod(pod),
        node_name_to_victims: (mode == Mode::Objects).then(|| by_node(candidates, Bare::pod)),
        node_name_to_meta_victims: (mode == Mode::Names)
            .then(|| by_node(candidates, |pod| MetaPod { uid: pod.uid() })),
    }
}

pub(super) fn bind_request<'a>(pod: Pod<'a>, node: Node<'a>) -> BTreeMap<&'a str, &'a str> {
    BTreeMap::from([
        ("PodName", pod.name()),
        ("PodNamespace", pod.namespace()),
        ("PodUID", pod.uid()),
        ("Node", node.name()),
    ])
}

/// An object of a reply, read as Go reads it: keys in any case, and `null` for the zero value.
#[derive(Default, Deserialize)]
struct Fields<'a>(#[serde(borrow)] Option<BTreeMap<String, &'a RawValue>>);

impl<'a> Fields<'a> {
    fn get<T: Deserialize<'a> + Default>(&self, key: &str) -> serde_json::Result<T> {
        let Some((_, value)) =
            self.0.iter().flatten().find(|(found, _)| found.eq_ignore_ascii_case(key))
        else {
            return Ok(T::default());
        };
        let value: Option<T> = serde_json::from_str(value.get())
            .map_err(|error| serde_json::Error::custom(format_args!("{key}: {error}")))?;
        Ok(value.unwrap_or_default())
    }

    fn refusal(&self) -> Result<(), ExtenderError> {
        let message: String = self.get("Error").map_err(malformed)?;
        if message.is_empty() { Ok(()) } else { Err(ExtenderError::new(message)) }
    }
}

/// Like Go's decoder, this ignores whatever follows the first value.
fn first_value<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, ExtenderError> {
    T::deserialize(&mut serde_json::Deserializer::from_slice(body)).map_err(malformed)
}

fn malformed(error: serde_json::Error) -> ExtenderError {
    ExtenderError::new(format_args!("the reply is malformed: {error}"))
}

pub(super) fn filter_reply(mode: Mode, body: &[u8]) -> Result<Filtered, ExtenderError> {
    let reply: Fields<'_> = first_value(body)?;
    reply.refusal()?;
    let read = || {
        let passed = match reply.get::<Option<Vec<String>>>("NodeNames")? {
            Some(names) if mode == Mode::Names => names,
            _ => {
                let items: Vec<Fields<'_>> = reply.get::<Fields<'_>>("Nodes")?.get("items")?;
                let names =
                    items.iter().map(|node| node.get::<Fields<'_>>("metadata")?.get("name"));
                names.collect::<serde_json::Result<_>>()?
            }
        };
        Ok(Filtered {
            passed,
            failed: reply.get("FailedNodes")?,
            unresolvable: reply.get("FailedAndUnresolvableNodes")?,
        })
    };
    read().map_err(malformed)
}

pub(super) fn prioritize_reply(body: &[u8]) -> Result<Vec<(String, i64)>, ExtenderError> {
    let reply: Option<Vec<Fields<'_>>> = first_value(body)?;
    let scores = reply.iter().flatten().map(|entry| Ok((entry.get("Host")?, entry.get("Score")?)));
    scores.collect::<serde_json::Result<_>>().map_err(malformed)
}

pub(super) fn preempt_reply(body: &[u8]) -> Result<Vec<MetaVictims>, ExtenderError> {
    let reply: Fields<'_> = first_value(body)?;
    let by_node: BTreeMap<String, Fields<'_>> =
        reply.get("NodeNameToMetaVictims").map_err(malformed)?;
    let candidates = by_node.into_iter().map(|(node, victims)| {
        let pods: Vec<Fields<'_>> = victims.get("Pods")?;
        let uids = pods.iter().map(|pod| pod.get("UID")).collect::<serde_json::Result<_>>()?;
        Ok(MetaVictims { node, uids, budget_violations: victims.get("NumPDBViolations")? })
    });
    candidates.collect::<serde_json::Result<_>>().map_err(malformed)
}

pub(crate) fn read_as_each_reply(body: &[u8]) -> [bool; 5] {
    [
        filter_reply(Mode::Names, body).is_ok(),
        filter_reply(Mode::Objects, body).is_ok(),
        prioritize_reply(body).is_ok(),
        preempt_reply(body).is_ok(),
        bind_reply(body).is_ok(),
    ]
}

pub(super) fn bind_reply(body: &[u8]) -> Result<(), ExtenderError> {
    first_value::<Fields<'_>>(body)?.refusal()
}
