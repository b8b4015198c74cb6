//! Reuses a node's result for the next pod, while pods that request the same follow each other.

use kubetrial_guest::prelude::*;

/// No node has this revision.
const UNKNOWN: i64 = -1;

/// What a plugin last said of each node. It must go by the requests and by the node's pods alone,
/// and be replaced when nodes change.
#[derive(Default)]
pub struct LastResults {
    requests: Vec<(Resource, i64)>,
    /// How many nodes have been judged for those requests.
    judged: usize,
    /// By node, the revision of its pods and the result.
    known: Vec<(i64, i64)>,
    /// Room for the places in a batch whose results are out of date.
    outdated: Vec<usize>,
}

impl LastResults {
    /// A result for each node. `work_out` gets those that have none, and only results that
    /// `is_kept` passes are used again.
    pub fn get(
        &mut self,
        handle: &Handle,
        requests: &[(Resource, i64)],
        nodes: &[Node],
        is_kept: fn(i64) -> bool,
        work_out: impl FnOnce(&[Node]) -> Vec<i64>,
    ) -> Vec<i64> {
        if self.requests != requests {
            requests.clone_into(&mut self.requests);
            self.known.clear();
            self.judged = 0;
        }
        // No node comes up twice before the searches have gone round the cluster, and a what-if
        // has just changed its one node.
        let is_early = self.known.is_empty() && self.judged < handle.node_count();
        if is_early || nodes.len() == 1 {
            self.judged = self.judged.saturating_add(nodes.len());
            return work_out(nodes);
        }
        if self.known.is_empty() {
            self.known.resize(handle.node_count(), (UNKNOWN, 0));
        }
        let revisions = NodeNumber::PodsRevision.column();
        let (revisions, mut results) = (revisions.as_slice(), vec![0; nodes.len()]);
        self.outdated.resize(self.outdated.len().max(nodes.len()), 0);
        let count = look_up(&self.known, revisions, nodes, &mut results, &mut self.outdated);
        let places = &self.outdated[..count];
        if !places.is_empty() {
            let changed: Vec<_> = places.iter().map(|&place| nodes[place]).collect();
            for ((&place, node), result) in places.iter().zip(&changed).zip(work_out(&changed)) {
                results[place] = result;
                if is_kept(result) {
                    self.known[node.index()] = (revisions[node.index()], result);
                }
            }
        }
        results
    }
}

/// Fills in the results, and lists and counts the places of those that are out of date.
#[inline(never)]
fn look_up(
    known: &[(i64, i64)],
    revisions: &[i64],
    nodes: &[Node],
    results: &mut [i64],
    outdated: &mut [usize],
) -> usize {
    let (revisions, mut count) = (&revisions[..known.len()], 0);
    for (place, (result, node)) in results.iter_mut().zip(nodes).enumerate() {
        let revision;
        (revision, *result) = known[node.index()];
        if revision != revisions[node.index()] {
            outdated[count] = place;
            count += 1;
        }
    }
    count
}
