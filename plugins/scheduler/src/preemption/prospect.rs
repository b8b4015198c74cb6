//! What arithmetic alone says of a node.
//!
//! It goes only by the resources that the node was rejected for, since nothing else shows that
//! the profile checks a resource.

use kubetrial_guest::Column;
use kubetrial_guest::prelude::*;

use super::cost::{Cost, Rank, Ranking};
use super::refusals::{NO_VICTIMS, Refusals};
use crate::resources::resource_named_by;

/// A node whose pods of lower priority hold enough of whatever it is short of.
pub struct Prospect {
    pub node: Node,
    /// Those pods, from the one that matters most.
    pub pods: Vec<(Rank, Pod)>,
    pub shortages: Vec<Shortage>,
    /// No set of victims that ends the shortages costs less.
    pub least_cost: Cost,
}

pub struct Shortage {
    /// What each pod holds. None for pod slots, of which each holds one.
    holdings: Option<Column<Pod>>,
    /// What would be left over if all of the pods went.
    pub spare: i64,
}

impl Shortage {
    #[inline(always)]
    pub fn held_by(&self, pod: Pod) -> i64 {
        self.holdings.as_ref().map_or(1, |holdings| holdings.or_zero(pod))
    }
}

/// A resource that some node was rejected for.
struct Scarce<'a> {
    reason: &'a str,
    request: i64,
    holdings: Option<Column<Pod>>,
    resource: Resource,
}

pub struct Survey<'a> {
    pod: Pod,
    rejections: &'a Statuses,
    ranking: &'a Ranking,
    scarce: Vec<Scarce<'a>>,
}

impl<'a> Survey<'a> {
    pub fn new(pod: Pod, rejections: &'a Statuses, ranking: &'a Ranking) -> Self {
        Self { pod, rejections, ranking, scarce: Vec::new() }
    }

    fn scarce(&mut self, reason: &'a str) -> Option<&Scarce<'a>> {
        if let Some(place) = self.scarce.iter().position(|known| known.reason == reason) {
            return Some(&self.scarce[place]);
        }
        let resource = resource_named_by(reason)?;
        let (request, holdings) = match resource {
            Resource::PODS => (1, None),
            _ => (self.pod.request(resource), Some(PodNumber::Held(resource).column())),
        };
        self.scarce.push(Scarce { reason, request, holdings, resource });
        self.scarce.last()
    }

    pub fn prospect(&mut self, node: Node, refusals: &mut Refusals) -> Option<Prospect> {
        let (ranking, mut lower) = (self.ranking, node.pods());
        let own = ranking.priority(self.pod);
        lower.retain(|&pod| ranking.priority(pod) < own && !pod.is_finished());
        if lower.is_empty() {
            refusals.add(NO_VICTIMS);
            return None;
        }
        let (mut shortages, mut fewest, mut hopeless) = (Vec::new(), 1, false);
        for reason in self.rejections.get(node.index()).reasons() {
            let Some(scarce) = self.scarce(reason) else { continue };
            let free = node.allocatable(scarce.resource).saturating_sub(node.held(scarce.resource));
            let lacking = scarce.request.saturating_sub(free);
            if lacking <= 0 {
                continue;
            }
            let mut shortage = Shortage { holdings: scarce.holdings.clone(), spare: -lacking };
            let mut largest = 1;
            for &pod in &lower {
                let held = shortage.held_by(pod);
                (shortage.spare, largest) =
                    (shortage.spare.saturating_add(held), held.max(largest));
            }
            if shortage.spare < 0 {
                refusals.add(reason);
                hopeless = true;
            }
            fewest = fewest.max((lacking - 1) / largest + 1);
            shortages.push(shortage);
        }
        if hopeless {
            return None;
        }
        let starts = PodNumber::Started.column();
        let mut pods: Vec<_> = lower.iter().map(|&pod| (ranking.rank(pod, &starts), pod)).collect();
        pods.sort_unstable();
        let least_cost = least_cost(&pods, &shortages, fewest);
        Some(Prospect { node, pods, shortages, least_cost })
    }
}

/// If the pods up to some place cannot all stay, one of them is a victim. The others are at least
/// `fewest` less one, and none has a lower priority than the last pod.
fn least_cost(pods: &[(Rank, Pod)], shortages: &[Shortage], fewest: i64) -> Cost {
    let last = pods.len() - 1;
    let first_too_many = |shortage: &Shortage| {
        let mut spare = shortage.spare;
        pods.iter().position(|&(_, pod)| {
            spare = spare.saturating_sub(shortage.held_by(pod));
            spare < 0
        })
    };
    let top = shortages.iter().filter_map(first_too_many).min().unwrap_or(last);
    Cost::new(pods[top].0, fewest as usize, (fewest - 1) * pods[last].0.priority())
}
