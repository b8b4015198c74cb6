//! Joins objects, in any order, into a cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::budgets::Budgets;
use super::changes::{Journal, Load};
use super::node::{Nodes, ParsedNode};
use super::object::Parsed;
use super::others::Others;
use super::pod::Parts;
use super::{Cluster, Kind, PodRecord};

#[derive(Default)]
pub(crate) struct Builder {
    parts: Parts,
    pods: Vec<LoosePod>,
    nodes: BTreeMap<String, ParsedNode>,
    others: Others,
    repeated: usize,
}

/// A pod, with the names of objects that may not have been read yet.
struct LoosePod {
    record: Arc<PodRecord>,
    node_name: String,
    priority_class: String,
}

impl Builder {
    /// Of two objects with one kind, namespace and name, the later stays.
    pub(crate) fn add(&mut self, object: Parsed) {
        let repeated = match object {
            Parsed::Pod(mut pod) => {
                self.pods.push(LoosePod {
                    node_name: std::mem::take(&mut pod.node_name),
                    priority_class: std::mem::take(&mut pod.priority_class),
                    record: Arc::new(pod.into_record(&mut self.parts)),
                });
                false
            }
            Parsed::Node(node) => self.nodes.insert(node.name().into(), *node).is_some(),
            Parsed::Other(other) => self.others.add(*other),
        };
        self.repeated += usize::from(repeated);
    }

    /// Records that a kind was listed, even if there was no such object.
    pub(crate) fn note_listed(&mut self, kind: Kind) {
        self.others.note_listed(kind);
    }

    /// Ids follow the order of names, so the order of a dump has no say in any result.
    pub(crate) fn finish(self) -> Cluster {
        let Self { parts, mut pods, nodes, others, mut repeated } = self;
        pods.reverse();
        pods.sort_by(|a, b| a.record.sort_key().cmp(&b.record.sort_key()));
        repeated += pods.len();
        pods.dedup_by(|a, b| a.record.sort_key() == b.record.sort_key());
        repeated -= pods.len();
        if repeated > 0 {
            let objects = crate::text::count(repeated, "object");
            tracing::warn!("the dump repeats {objects}; the later copy of each is used");
        }

        let nodes = Nodes::new(nodes.into_values(), &others);
        let mut cluster = Cluster {
            loads: vec![Load::default(); nodes.records.len()],
            nodes: Arc::new(nodes),
            budgets: Budgets::new(others.budgets()),
            others: Arc::new(others),
            parts: Arc::new(parts),
            index: Arc::default(),
            pods: Vec::with_capacity(pods.len()),
            places: Vec::with_capacity(pods.len()),
            journal: Journal::default(),
        };
        for LoosePod { mut record, node_name, priority_class } in pods {
            Arc::make_mut(&mut record).complete(&priority_class, &cluster.others);
            cluster.insert_pod(record, &node_name);
        }
        cluster.compute_missing_budget_statuses();
        cluster.begin_history();
        cluster
    }
}
