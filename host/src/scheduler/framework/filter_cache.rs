//! The answers of a filter that has declared that it goes by some fields of a pod and by the nodes
//! alone. On a large cluster, looking them up costs far less than asking again.

use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Core;
use super::journal::Stopped;
use super::profile::Member;
use crate::cluster::{EquivalenceClass, PodFields, PodId};
use crate::sandbox::{NodeStatuses, Runner};

/// A smaller batch is no reason to ask about every node.
const LARGE_BATCH: usize = 100;
const MOST_CLASSES: usize = 512;

pub(super) struct FilterCache {
    fields: PodFields,
    answers: RefCell<Answers>,
}

#[derive(Default)]
struct Answers {
    /// How many changes to nodes there had been, and the cluster's generation.
    as_of: (usize, u64),
    /// With a code for each node's id. None for a class that has been met only once.
    by_class: FxHashMap<EquivalenceClass, Option<Rc<NodeStatuses>>>,
}

impl FilterCache {
    pub fn of(runner: &Runner) -> Option<Self> {
        let declared = runner.declarations();
        let goes_by_nodes_alone = declared.ignores_other_pods
            && declared.hints().is_empty()
            && runner.plugin().descriptor.grants.is_empty();
        let reads = declared.reads.as_ref().filter(|_| goes_by_nodes_alone)?;
        let fields = PodFields::named(reads.iter().map(String::as_str))?;
        Some(Self { fields, answers: RefCell::default() })
    }
}

impl Core {
    /// What the filter says of each node, by id, if that is known or worth finding out.
    pub(super) fn cached_statuses(
        &self,
        member: &Member,
        pod: PodId,
        batch: usize,
    ) -> Result<Option<Rc<NodeStatuses>>, Stopped> {
        let usable = member.filter_cache.as_ref().filter(|_| !member.runner.reads_clock());
        let Some(FilterCache { fields, answers }) = usable else { return Ok(None) };
        let (cluster, mut known) = (self.world.cluster(), answers.borrow_mut());
        let as_of = (cluster.changed_nodes().len(), cluster.generation());
        if known.as_of != as_of || known.by_class.len() > MOST_CLASSES {
            *known = Answers { as_of, ..Answers::default() };
        }
        let Some(class) = fields.class_of(cluster.pod_record(pod)) else { return Ok(None) };
        let answer = match known.by_class.entry(class) {
            Entry::Occupied(it) if it.get().is_some() || batch < LARGE_BATCH => {
                return Ok(it.get().clone());
            }
            Entry::Occupied(it) => it.into_mut(),
            Entry::Vacant(first) => {
                if batch >= LARGE_BATCH {
                    first.insert(None);
                }
                return Ok(None);
            }
        };
        let (nodes, mut by_id) = (cluster.node_ids().collect_vec(), vec![0; cluster.node_count()]);
        drop(cluster);
        // A filter cannot lead back here, so the cell may stay borrowed.
        let NodeStatuses { codes, table } = self.answer(member.runner.filter(pod, &nodes))?;
        nodes.iter().zip(codes).for_each(|(node, code)| by_id[node.index()] = code);
        Ok(Some(Rc::clone(answer.insert(Rc::new(NodeStatuses { codes: by_id, table })))))
    }
}
