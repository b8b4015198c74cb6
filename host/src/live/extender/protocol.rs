//! What kube-scheduler sends to an extender, and what it expects back.

use std::collections::BTreeMap;
use std::sync::Arc;

use http::StatusCode;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::live::kinds::{self, Kind};
use crate::live::object::Object;

/// An extender's scores run from 0 to this.
const MAX_SCORE: i64 = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verb {
    Filter,
    Prioritize,
}

impl Verb {
    pub fn name(self) -> &'static str {
        match self {
            Self::Filter => "filter",
            Self::Prioritize => "prioritize",
        }
    }
}

/// Why a request gets an `Error`.
#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("the request is malformed: {0}")]
    Malformed(String),
    #[error("the request is longer than --max-request-size")]
    TooLarge,
    #[error("--max-requests requests are open already")]
    Busy,
    #[error("kubetrial's view of the cluster cannot be trusted: {0}")]
    Stale(String),
    #[error("{0}")]
    Plugin(String),
}

impl Fault {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Malformed(_) => "malformed",
            Self::TooLarge => "too-large",
            Self::Busy => "busy",
            Self::Stale(_) => "stale",
            Self::Plugin(_) => "plugin-failed",
        }
    }

    /// kube-scheduler reads a filter's `Error` only under status 200, and shows it on the pod.
    /// The reply to prioritize has no place for one.
    pub fn status(&self, verb: Verb) -> StatusCode {
        match self {
            Self::Malformed(_) => StatusCode::BAD_REQUEST,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Busy => StatusCode::TOO_MANY_REQUESTS,
            _ if verb == Verb::Filter => StatusCode::OK,
            Self::Stale(_) => StatusCode::SERVICE_UNAVAILABLE,
            Self::Plugin(_) => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }
}

/// Go matches keys without regard to case, and the types' documentation has them in lower case.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Args<'a> {
    #[serde(borrow, alias = "pod")]
    pod: Option<&'a RawValue>,
    #[serde(borrow, alias = "nodes")]
    nodes: Option<NodeList<'a>>,
    #[serde(alias = "nodenames", alias = "nodeNames")]
    node_names: Option<Vec<String>>,
}

#[derive(Deserialize, Serialize)]
struct NodeList<'a> {
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

pub(super) struct Request<'a> {
    pub pod: Object,
    /// The candidates, each once.
    pub names: Vec<String>,
    /// The same candidates whole, if kube-scheduler is not `nodeCacheCapable`.
    whole: Option<Vec<(Arc<Object>, &'a RawValue)>>,
}

/// Why a node was ruled out.
pub(super) struct Rejection {
    pub message: String,
    /// Preemption would not help.
    pub unresolvable: bool,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "PascalCase")]
struct FilterResult<'a> {
    nodes: Option<NodeList<'a>>,
    node_names: Option<Vec<&'a str>>,
    failed_nodes: BTreeMap<&'a str, String>,
    failed_and_unresolvable_nodes: BTreeMap<&'a str, String>,
    error: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct HostPriority<'a> {
    host: &'a str,
    score: i64,
}

impl<'a> Request<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self, Fault> {
        let malformed = |why: &dyn ToString| Fault::Malformed(why.to_string());
        let object = |kind: &Kind, json: &RawValue| {
            Object::parse(kind, json.get()).map_err(|error| malformed(&format!("{kind}: {error}")))
        };
        let args: Args = serde_json::from_slice(body).map_err(|error| malformed(&error))?;
        let pod = object(&kinds::POD, args.pod.ok_or_else(|| malformed(&"there is no Pod"))?)?;
        match (args.nodes, args.node_names) {
            (Some(list), _) => {
                let items = list.items.into_iter().flatten();
                let whole = items.map(|json| Ok((Arc::new(object(&kinds::NODE, json)?), json)));
                let whole = whole.collect::<Result<Vec<_>, Fault>>()?.into_iter();
                let whole = whole.unique_by(|(node, _)| node.metadata.name.clone()).collect_vec();
                let names = whole.iter().map(|(node, _)| node.metadata.name.clone()).collect();
                Ok(Self { pod, names, whole: Some(whole) })
            }
            (None, Some(names)) => {
                Ok(Self { pod, names: names.into_iter().unique().collect(), whole: None })
            }
            (None, None) => Err(malformed(&"there are neither Nodes nor NodeNames")),
        }
    }

    pub fn whole_nodes(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.whole.iter().flatten().map(|(node, _)| node)
    }

    /// Answers in the form that was asked in: given names for whole nodes, kube-scheduler would
    /// silently reject them all. There is a verdict for each candidate.
    pub fn filtered(&self, verdicts: Vec<Option<Rejection>>) -> Vec<u8> {
        let (mut result, mut passed) = (FilterResult::default(), Vec::new());
        for (place, (name, verdict)) in self.names.iter().zip(verdicts).enumerate() {
            match verdict {
                None => passed.push(place),
                Some(Rejection { message, unresolvable: false }) => {
                    result.failed_nodes.insert(name, message);
                }
                Some(Rejection { message, unresolvable: true }) => {
                    result.failed_and_unresolvable_nodes.insert(name, message);
                }
            }
        }
        let passed = passed.into_iter();
        match &self.whole {
            Some(whole) => {
                let items = Some(passed.map(|place| whole[place].1).collect());
                result.nodes = Some(NodeList { items });
            }
            None => result.node_names = Some(passed.map(|place| &*self.names[place]).collect()),
        }
        serde_json::to_vec(&result).unwrap_or_default()
    }

    /// There is a total for each candidate, from 0 to `max_total`.
    pub fn prioritized(&self, totals: Vec<i64>, max_total: i64) -> Vec<u8> {
        let scores = self.names.iter().zip(totals);
        let scores =
            scores.map(|(host, total)| HostPriority { host, score: scale(total, max_total) });
        serde_json::to_vec(&scores.collect_vec()).unwrap_or_default()
    }
}

/// The replies of both verbs to a request, with no plugin asked.
pub fn answer_as_if_all_pass(body: &[u8]) -> Option<[Vec<u8>; 2]> {
    let request = Request::parse(body).ok()?;
    let verdicts = request.names.iter().map(|_| None).collect();
    Some([request.filtered(verdicts), request.prioritized(vec![1; request.names.len()], 1)])
}

/// To the nearest whole number, since one fraction would void the whole reply.
fn scale(total: i64, max_total: i64) -> i64 {
    (total * MAX_SCORE + max_total / 2).checked_div(max_total).unwrap_or(0).clamp(0, MAX_SCORE)
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn scores_are_rounded_into_the_extenders_range() {
        assert_eq!([0, 14, 15, 284, 285, 300].map(|total| scale(total, 300)), [0, 0, 1, 9, 10, 10]);
        assert_eq!(scale(0, 0), 0);
    }

    #[test]
    fn kube_schedulers_own_requests_are_answered_in_kind() {
        for (mode, list) in [("names", "/NodeNames"), ("full", "/Nodes/items")] {
            let file = format!("tests/conformance/extender/filter-{mode}.request.json");
            let body = std::fs::read(support::repository(&file)).unwrap();
            let request = Request::parse(&body).unwrap();
            let warm = Rejection { message: "warm".to_owned(), unresolvable: false };
            let reply = request.filtered(vec![None, Some(warm), None]);

            let [asked, reply] =
                [&body, &reply].map(|json| serde_json::from_slice::<Value>(json).unwrap());
            let offered = asked.pointer(list).unwrap();
            assert_eq!(reply.pointer(list), Some(&serde_json::json!([offered[0], offered[2]])));
            assert_eq!(reply["FailedNodes"][&request.names[1]], "warm");
        }
    }
}
