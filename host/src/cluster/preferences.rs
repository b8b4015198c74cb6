//! Preferred affinity terms, for which only the number of pods in each domain matters. One term may
//! be about most of the cluster, so large counts are kept up to date and not made again.

use rustc_hash::FxHashMap;

use super::index::TermPlace;
use super::pod_affinity::Term;
use super::{Cluster, NodeId, PodId};

/// Counting so many afresh is as quick as a pass over the nodes.
const FEW_PODS: usize = 256;
const MOST_KEPT_PODS: usize = 1 << 20;

/// A preferred term, with how many of the pods that it ties to the subject each domain has.
pub(crate) struct Preference<'a> {
    pub term: &'a Term,
    /// Whether it is the subject's term, or that of the counted pods.
    pub is_own: bool,
    /// A domain may come more than once.
    pub counts: Vec<(u32, u32)>,
}

/// Which pods are counted.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Counted {
    /// Those that a term matches: by the classes of its pod's namespace and terms, and its place.
    Targets((u32, u32), usize),
    Holders(TermPlace),
}

#[derive(Default)]
pub(super) struct Counts {
    kept: FxHashMap<Counted, ByNode>,
    pods: usize,
}

#[derive(Default)]
struct ByNode {
    /// Every counted pod, with the node on which it is counted.
    places: FxHashMap<PodId, Option<NodeId>>,
    counts: Vec<u32>,
    revision: u64,
}

impl ByNode {
    fn follow(&mut self, cluster: &Cluster, pod: PodId) {
        let node = cluster.active_node_of(pod);
        if let Some(Some(earlier)) = self.places.insert(pod, node) {
            self.counts[earlier.index()] -= 1;
        }
        node.into_iter().for_each(|node| self.counts[node.index()] += 1);
    }
}

impl Counts {
    /// `pods` are all that are counted, removed ones too. Only newcomers are put to `is_counted`.
    pub(super) fn by_domain(
        &mut self,
        cluster: &Cluster,
        (subject, term): (PodId, &Term),
        (counted, pods): (Counted, &[PodId]),
        is_counted: impl Fn(PodId) -> bool,
    ) -> Vec<(u32, u32)> {
        let topology = cluster.topology(term.topology_key());
        if pods.len() <= FEW_PODS {
            let nodes = pods
                .iter()
                .filter(|pod| **pod != subject)
                .filter_map(|pod| cluster.active_node_of(*pod));
            return nodes.filter_map(|node| Some((topology.domain_of(node)?, 1))).collect();
        }
        if self.pods > MOST_KEPT_PODS {
            *self = Self::default();
        }
        let kept = self.kept.entry(counted).or_default();
        let before = kept.places.len();
        kept.counts.resize(cluster.node_count(), 0);
        let is_recent = before > 0 && cluster.revision() - kept.revision < pods.len() as u64;
        match cluster.journal.since(kept.revision).filter(|_| is_recent) {
            Some(changes) => {
                for (pod, _) in changes {
                    if kept.places.contains_key(&pod) || is_counted(pod) {
                        kept.follow(cluster, pod);
                    }
                }
            }
            None => pods.iter().for_each(|pod| kept.follow(cluster, *pod)),
        }
        kept.revision = cluster.revision();
        self.pods += kept.places.len() - before;
        let own = kept.places.get(&subject).copied().flatten();
        let on_nodes = (0..).map(NodeId).zip(&kept.counts);
        let counts = on_nodes.map(|(node, count)| (node, count - u32::from(Some(node) == own)));
        let counts = counts.filter(|(_, count)| *count > 0);
        counts.filter_map(|(node, count)| Some((topology.domain_of(node)?, count))).collect()
    }
}
