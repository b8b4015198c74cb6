use std::iter::successors;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Sub, SubAssign};

use serde::{Deserialize, Serialize};

use crate::Node;

/// A set of nodes, as a bitmap. `&`, `|` and `-` give intersection, union and difference.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct NodeSet(pub(crate) Vec<u64>);

impl NodeSet {
    /// The empty set. [`Handle::all_nodes`](crate::Handle::all_nodes) is the full one.
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    pub(crate) fn first(count: usize) -> Self {
        let mut words = vec![u64::MAX; count / 64];
        words.push((1 << (count % 64)) - 1);
        Self(words)
    }

    /// Whether the node is in the set.
    #[inline(always)]
    pub fn contains(&self, node: Node) -> bool {
        self.0.get(node.index() / 64).is_some_and(|word| word & bit(node) != 0)
    }

    /// Adds a node.
    #[inline]
    pub fn insert(&mut self, node: Node) {
        self.grow(node.index() / 64 + 1);
        self.0[node.index() / 64] |= bit(node);
    }

    /// Takes a node out.
    #[inline]
    pub fn remove(&mut self, node: Node) {
        if let Some(word) = self.0.get_mut(node.index() / 64) {
            *word &= !bit(node);
        }
    }

    /// How many nodes it has.
    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Whether it has no node.
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }

    /// Whether a node is in both sets.
    pub fn intersects(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).any(|(ours, theirs)| ours & theirs != 0)
    }

    /// Its nodes, by id.
    pub fn iter(&self) -> impl Iterator<Item = Node> + '_ {
        self.0.iter().enumerate().flat_map(|(place, &word)| {
            let nonzero = |bits: u64| (bits != 0).then_some(bits);
            successors(nonzero(word), move |bits| nonzero(bits & (bits - 1)))
                .map(move |bits| Node::from_id(place as u32 * 64 + bits.trailing_zeros()))
        })
    }

    #[inline(always)]
    fn grow(&mut self, words: usize) {
        if self.0.len() < words {
            self.0.resize(words, 0);
        }
    }

    fn trimmed(&self) -> &[u64] {
        &self.0[..self.0.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1)]
    }
}

#[inline(always)]
fn bit(node: Node) -> u64 {
    1 << (node.id() % 64)
}

impl PartialEq for NodeSet {
    fn eq(&self, other: &Self) -> bool {
        self.trimmed() == other.trimmed()
    }
}

impl Eq for NodeSet {}

impl BitAndAssign<&Self> for NodeSet {
    fn bitand_assign(&mut self, other: &Self) {
        self.0.truncate(other.0.len());
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| *ours &= theirs);
    }
}

impl BitOrAssign<&Self> for NodeSet {
    fn bitor_assign(&mut self, other: &Self) {
        self.grow(other.0.len());
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| *ours |= theirs);
    }
}

impl SubAssign<&Self> for NodeSet {
    fn sub_assign(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| *ours &= !theirs);
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $assign:ident,)*) => {$(
        impl $operator<&NodeSet> for NodeSet {
            type Output = NodeSet;

            fn $method(mut self, other: &NodeSet) -> NodeSet {
                self.$assign(other);
                self
            }
        }

        impl $operator for &NodeSet {
            type Output = NodeSet;

            fn $method(self, other: Self) -> NodeSet {
                self.clone().$method(other)
            }
        }
    )*};
}

operators! {
    BitAnd bitand bitand_assign,
    BitOr bitor bitor_assign,
    Sub sub sub_assign,
}

impl Extend<Node> for NodeSet {
    fn extend<I: IntoIterator<Item = Node>>(&mut self, nodes: I) {
        nodes.into_iter().for_each(|node| self.insert(node));
    }
}

impl FromIterator<Node> for NodeSet {
    fn from_iter<I: IntoIterator<Item = Node>>(nodes: I) -> Self {
        let mut set = Self::new();
        set.extend(nodes);
        set
    }
}

impl From<&[Node]> for NodeSet {
    fn from(nodes: &[Node]) -> Self {
        nodes.iter().copied().collect()
    }
}
