use std::cell::RefCell;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::cache;
use super::slot::{NODE_LABEL, Slot};
use crate::{Column, Node, NodeSet};

/// One value of a topology key, such as one zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Domain(pub(crate) u32);

impl Domain {
    /// Its number, which is below [`Topology::len`].
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The nodes, grouped by the value of one label. It is cheap to clone, and good for as
/// long as the nodes stay as they are.
#[derive(Clone, Debug)]
pub struct Topology {
    slot: Slot,
    domains: Column<Node>,
    groups: Rc<Groups>,
}

#[derive(Debug)]
struct Groups {
    by_domain: Vec<Vec<Node>>,
    labelled: NodeSet,
}

thread_local! {
    static KNOWN: RefCell<Vec<Topology>> = const { RefCell::new(Vec::new()) };
}

impl Topology {
    pub(crate) fn forget_all() {
        KNOWN.take();
    }

    pub(crate) fn of(key: &str) -> Self {
        let slot = cache::keyed(NODE_LABEL, key);
        KNOWN.with_borrow_mut(|known| {
            known.iter().find(|topology| topology.slot == slot).cloned().unwrap_or_else(|| {
                let topology = Self::read(slot);
                known.push(topology.clone());
                topology
            })
        })
    }

    fn read(slot: Slot) -> Self {
        let domains = Column::of(slot);
        let mut groups = Groups { by_domain: Vec::new(), labelled: NodeSet::new() };
        for node in (0..domains.as_slice().len() as u32).map(Node::from_id) {
            let Some(domain) = domains.get(node).map(|domain| domain as usize) else { continue };
            if groups.by_domain.len() <= domain {
                groups.by_domain.resize_with(domain + 1, Vec::new);
            }
            groups.by_domain[domain].push(node);
            groups.labelled.insert(node);
        }
        Self { slot, domains, groups: Rc::new(groups) }
    }

    /// The label's key.
    pub fn key(&self) -> &'static str {
        cache::key_of(self.slot)
    }

    /// How many domains there are.
    pub fn len(&self) -> usize {
        self.groups.by_domain.len()
    }

    /// Whether no node has the label.
    pub fn is_empty(&self) -> bool {
        self.groups.by_domain.is_empty()
    }

    /// Every domain.
    pub fn domains(&self) -> impl ExactSizeIterator<Item = Domain> + use<> {
        (0..self.len() as u32).map(Domain)
    }

    /// A node's domain, if it has the label.
    #[inline(always)]
    pub fn domain_of(&self, node: Node) -> Option<Domain> {
        self.domains.get(node).map(|domain| Domain(domain as u32))
    }

    /// The nodes of one of its domains.
    pub fn nodes_in(&self, domain: Domain) -> &[Node] {
        &self.groups.by_domain[domain.index()]
    }

    /// The nodes that have the label.
    pub fn nodes(&self) -> &NodeSet {
        &self.groups.labelled
    }

    /// The label's value in one of its domains.
    pub fn value(&self, domain: Domain) -> Rc<str> {
        cache::value::<String, _>(self.slot, self.nodes_in(domain)[0].id())
    }
}
