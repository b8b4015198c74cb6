//! What was said against each node, kept as places in a small table.

use std::collections::BTreeMap;
use std::rc::Rc;

use itertools::Itertools;

use super::MESSAGE_BYTES;
use super::outcome::Diagnosis;
use crate::cluster::{Cluster, NodeId};
use crate::sandbox::{Code, NodeStatuses, Status};
use crate::scheduler::RejectedNodes;
use crate::text::shorten;

/// A plugin's or an extender's no.
#[derive(Clone, Debug)]
pub(super) struct Objection {
    pub by: Rc<str>,
    pub status: Status,
}

impl Objection {
    pub fn new(by: &Rc<str>, code: Code, reason: String) -> Self {
        Self { by: by.clone(), status: Status::new(code, reason) }
    }
}

/// How many nodes a plugin turned down for one reason.
pub(crate) struct Tally {
    pub plugin: String,
    pub reason: String,
    pub nodes: usize,
}

/// What stands for the nodes that have no objection of their own.
#[derive(Clone, Debug, Default)]
pub(super) enum Rest {
    /// Nothing: they passed, were not reached, or an extender dropped them without a word.
    #[default]
    Unexplained,
    /// PreFilter left them out of its subset.
    LeftOut(Objection),
    /// PreFilter rejected the pod, so no node was tried.
    Everywhere(Objection),
}

#[derive(Debug, Default)]
pub(super) struct Rejections {
    pub table: Vec<Objection>,
    /// Each rejected node with its place in the table.
    pub nodes: Vec<(NodeId, u32)>,
    pub rest: Rest,
}

impl Rest {
    pub fn objection(&self) -> Option<&Objection> {
        match self {
            Self::Unexplained => None,
            Self::LeftOut(objection) | Self::Everywhere(objection) => Some(objection),
        }
    }
}

impl Rejections {
    pub fn add(&mut self, node: NodeId, objection: Objection) {
        let last = self.table.last();
        if !last.is_some_and(|last| last.by == objection.by && last.status == objection.status) {
            self.table.push(objection);
        }
        self.nodes.push((node, self.table.len() as u32 - 1));
    }

    /// Each objection with the number of nodes that it is about.
    fn counted(&self, node_count: usize) -> Vec<(&Objection, usize)> {
        let mut tally = vec![0; self.table.len()];
        self.nodes.iter().for_each(|(_, place)| tally[*place as usize] += 1);
        let rest =
            self.rest.objection().map(|objection| (objection, node_count - self.nodes.len()));
        self.table.iter().zip(tally).chain(rest).filter(|(_, nodes)| *nodes > 0).collect()
    }

    /// For a pod that fits none of the cluster's nodes, the commonest first.
    pub fn tallies(&self, node_count: usize) -> Vec<Tally> {
        let reasons =
            self.counted(node_count).into_iter().flat_map(|(Objection { by, status }, nodes)| {
                let reasons = status.reasons.iter().map(String::as_str).pad_using(1, |_| "");
                reasons.map(move |reason| ((&**by, reason), nodes))
            });
        let sums = reasons.into_grouping_map().sum().into_iter();
        sums.sorted_by_key(|(said, nodes)| (std::cmp::Reverse(*nodes), *said))
            .map(|((plugin, reason), nodes)| Tally {
                plugin: plugin.into(),
                reason: reason.into(),
                nodes,
            })
            .collect()
    }

    /// For a pod that fits none of the cluster's nodes, in kube-scheduler's words.
    pub fn diagnose(&self, node_count: usize) -> Diagnosis {
        let counted = self.counted(node_count);
        let summary = match &self.rest {
            Rest::Everywhere(objection) => objection.status.reasons.join(", "),
            _ => {
                let reasons = counted.iter().flat_map(|(objection, nodes)| {
                    objection.status.reasons.iter().map(move |reason| (reason, *nodes))
                });
                let sums = reasons.into_grouping_map().sum();
                // Sorted as text, count included, so 12 comes before 2.
                sums.iter().map(|(reason, nodes)| format!("{nodes} {reason}")).sorted().join(", ")
            }
        };
        let message = match (node_count, summary.as_str()) {
            (0, _) => "no nodes available to schedule pods".to_owned(),
            (_, "") => format!("0/{node_count} nodes are available:"),
            _ => {
                format!("0/{node_count} nodes are available: {}.", shorten(summary, MESSAGE_BYTES))
            }
        };
        let plugins = counted.iter().map(|(objection, _)| &*objection.by).unique();
        let holder = match &self.rest {
            Rest::Everywhere(objection) => Some(objection.by.to_string()),
            _ => None,
        };
        Diagnosis { message, plugins: plugins.map(String::from).collect(), holder }
    }

    /// Whether removing pods could make a node pass.
    pub fn is_resolvable_on(&self, node: NodeId) -> bool {
        let own = self.nodes.iter().find(|(rejected, _)| *rejected == node);
        let objection =
            own.map(|(_, place)| &self.table[*place as usize]).or(self.rest.objection());
        objection.is_some_and(|it| it.status.code != Code::UnschedulableAndUnresolvable)
    }

    /// An entry for every node, as PostFilter gets them.
    pub fn of_every_node(&self, node_count: usize) -> NodeStatuses {
        let unexplained = Status { code: Code::UnschedulableAndUnresolvable, reasons: Vec::new() };
        let mut table = self.table.iter().map(|objection| objection.status.clone()).collect_vec();
        table.push(self.rest.objection().map_or(unexplained, |objection| objection.status.clone()));
        let mut codes = vec![table.len() as u32; node_count];
        self.nodes.iter().for_each(|(node, place)| codes[node.index()] = place + 1);
        NodeStatuses { codes, table }
    }

    /// `left_out` are the nodes that [`Self::rest`] is about.
    pub fn explain(
        &self,
        cluster: &Cluster,
        left_out: impl Iterator<Item = NodeId>,
    ) -> Vec<RejectedNodes> {
        let own = self.nodes.iter().map(|(node, place)| (&self.table[*place as usize], *node));
        let rest = left_out.filter_map(|node| Some((self.rest.objection()?, node)));
        let mut groups: BTreeMap<(&str, &[String]), Vec<NodeId>> = BTreeMap::new();
        for (objection, node) in own.chain(rest) {
            groups.entry((&objection.by, &objection.status.reasons)).or_default().push(node);
        }
        let largest_first = groups.into_iter().sorted_by(|a, b| b.1.len().cmp(&a.1.len()));
        largest_first
            .map(|((plugin, reasons), nodes)| RejectedNodes {
                plugin: plugin.to_owned(),
                reasons: reasons.to_vec(),
                nodes: nodes
                    .into_iter()
                    .sorted()
                    .map(|node| cluster.node_record(node).name.to_string())
                    .collect(),
            })
            .collect()
    }
}
