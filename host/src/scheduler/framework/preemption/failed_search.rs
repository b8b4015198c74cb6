//! What a search that found no victims has learnt. It stays true until an event that the plugins
//! have named as a queueing hint, so a pod need not be asked about each node on which room is freed.

use super::summaries::{Eligible, PodSummary};
use crate::cluster::{NodeId, NodeSet, PodId, Resource};
use crate::sandbox::{Point, QueueingHint};
use crate::scheduler::framework::Core;
use crate::scheduler::framework::profile::Profile;

/// By the place of each filter.
#[derive(Debug, Default)]
pub(crate) struct FailedSearch(Vec<Obstacles>);

#[derive(Debug, Default)]
pub(super) struct Obstacles {
    /// What must be free on a node.
    pub room: Vec<(Resource, i64)>,
    /// The nodes that fail even without all pods of lower priority.
    pub nodes: NodeSet,
}

impl FailedSearch {
    pub(super) fn at(&mut self, place: usize) -> &mut Obstacles {
        self.0.resize_with(self.0.len().max(place + 1), Obstacles::default);
        &mut self.0[place]
    }
}

impl Core {
    /// Those of the freed nodes that the search does not rule out. No event among `hints` has taken
    /// place since it was made, but for pods leaving those nodes.
    pub(in crate::scheduler::framework) fn not_ruled_out(
        &self,
        profile: &Profile,
        pod: PodId,
        (failed_search, hints): (&FailedSearch, &[QueueingHint]),
        freed: &[NodeId],
    ) -> Vec<NodeId> {
        let (cluster, mut summaries) = (self.world.cluster(), self.summaries.borrow_mut());
        let (eligible, mut nodes) = (Eligible::new(&cluster, pod, None), freed.to_vec());
        for (member, obstacles) in profile.at(Point::Filter).zip(&failed_search.0) {
            let own = member.runner.declarations().hints();
            if member.runner.reads_clock() || !own.iter().all(|hint| hints.contains(hint)) {
                continue;
            }
            if !own.contains(&QueueingHint::PodLeftNode) {
                nodes.retain(|node| !obstacles.nodes.contains(*node));
            }
            nodes.retain(|&node| {
                obstacles.room.is_empty() || {
                    let removable = eligible.among(&cluster, summaries.on(&cluster, node));
                    let nominees = self.nominees_before(pod, node);
                    obstacles.room.iter().all(|(resource, amount)| {
                        let taken = nominees
                            .iter()
                            .map(|it| PodSummary::of(&cluster, *it).held(&cluster, resource));
                        let most = removable
                            .free(&cluster, node, resource)
                            .saturating_add(removable.held(&cluster, resource));
                        taken.fold(*amount, i64::saturating_add) <= most
                    })
                }
            });
        }
        nodes
    }
}
