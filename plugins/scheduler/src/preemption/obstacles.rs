//! What arithmetic alone says of a node.
//!
//! It goes only by the reasons that the node was rejected for, since nothing else shows that the
//! profile checks a thing. A reason that it does not know is left to the what-ifs.

use kubetrial_guest::prelude::*;
use kubetrial_guest::values::TermKind;

use super::cost::Ranking;
use super::prospect::{Prospect, Shortage};
use super::refusals::Refusals;
use crate::common::surplus::{Surplus, count_by_node};
use crate::pod_affinity::{Rule, Ties};
use crate::resources::resource_named_by;
use crate::{node_ports, spread};

enum Obstacle {
    Scarce(Resource),
    /// With how many of those pods on each node may be victims.
    Crowd(Surplus, Vec<u32>),
}

pub struct Obstacles<'a> {
    handle: &'a Handle,
    pod: Pod,
    ranking: &'a Ranking,
    nodes: &'a [Node],
    by_reason: Vec<(&'a str, Vec<Obstacle>)>,
    /// The nodes where a victim might be a pod that the preemptor must be near.
    anchors: NodeSet,
    /// How often what-ifs have refused a node for each of [`hideable`].
    hidden: [usize; 3],
}

/// A node's own reason hides those of later filters. After so many what-ifs have brought one to
/// light, arithmetic answers for it, though a what-if might name yet another.
const WHAT_IFS_PER_REASON: usize = 16;

fn hideable() -> [&'static str; 3] {
    [spread::TOO_SKEWED, Rule::Shunned.reason(), Rule::Barred.reason()]
}

impl<'a> Obstacles<'a> {
    pub fn new(handle: &'a Handle, pod: Pod, ranking: &'a Ranking, nodes: &'a [Node]) -> Self {
        let needs_company =
            pod.pod_affinity().iter().any(|term| term.kind == TermKind::RequiredAffinity);
        let terms = if needs_company { handle.affinity_targets(pod) } else { Vec::new() };
        let required = terms.iter().filter(|term| term.kind == TermKind::RequiredAffinity);
        let lower = required.flat_map(|term| &term.pods).filter(|&&it| ranking.is_below(it, pod));
        let anchors = lower.filter_map(|it| it.node()).collect();
        Self { handle, pod, ranking, nodes, by_reason: Vec::new(), anchors, hidden: [0; 3] }
    }

    /// A what-if has refused a node that arithmetic had passed.
    pub fn notice(&mut self, reason: &str) {
        let place = hideable().iter().position(|known| *known == reason);
        place.into_iter().for_each(|place| self.hidden[place] += 1);
    }

    /// A reason that what-ifs keep giving, and that would stand on this node too.
    pub fn hidden_on(&mut self, node: Node) -> Option<&'static str> {
        let (preemptor, counted) = (self.pod, hideable().into_iter().zip(self.hidden));
        let mut frequent =
            counted.filter_map(|(reason, times)| (times >= WHAT_IFS_PER_REASON).then_some(reason));
        frequent.find(|reason| {
            self.behind(reason).iter().any(|it| it.outlasts_preemption(node, preemptor))
        })
    }

    /// For a node that has pods of lower priority. None if they do not hold enough.
    pub fn prospect(
        &mut self,
        node: Node,
        rejection: &'a Status,
        refusals: &mut Refusals,
    ) -> Option<Prospect> {
        let (preemptor, ranking) = (self.pod, self.ranking);
        let (mut pods, mut shortages, mut standing) = (None, Vec::new(), Vec::new());
        let ranked = || {
            let mut pods = node.pods();
            pods.retain(|&pod| ranking.is_below(pod, preemptor));
            ranking.sort(&mut pods);
            pods
        };
        for reason in rejection.reasons() {
            let obstacles = self.behind(reason);
            let mut stands = obstacles.iter().any(|it| it.outlasts_preemption(node, preemptor));
            for obstacle in obstacles {
                if !stands && let lacking @ 1.. = obstacle.lacking(node, preemptor) {
                    let held = obstacle.held_by(pods.get_or_insert_with(ranked));
                    let shortage = Shortage::new(lacking, held);
                    stands = shortage.spare < 0;
                    shortages.push(shortage);
                }
            }
            if stands {
                standing.push(reason);
            }
        }
        if standing.is_empty() {
            return Some(Prospect::new(node, pods.unwrap_or_else(ranked), shortages, ranking));
        }
        if self.anchors.contains(node) {
            // With those pods gone, the preemptor's affinity may be the first to fail.
            let status = self.handle.what_if(node, &pods.unwrap_or_else(ranked), &[]);
            status.reasons().for_each(|reason| refusals.add(reason));
        } else {
            standing.into_iter().for_each(|reason| refusals.add(reason));
        }
        None
    }

    fn behind(&mut self, reason: &'a str) -> &[Obstacle] {
        let known = self
            .by_reason
            .iter()
            .position(|&(known, _)| std::ptr::eq(known, reason) || known == reason);
        let place = known.unwrap_or_else(|| {
            self.learn(reason);
            self.by_reason.iter().position(|&(known, _)| known == reason).unwrap_or_default()
        });
        &self.by_reason[place].1
    }

    fn learn(&mut self, reason: &'a str) {
        let (handle, pod, ranking) = (self.handle, self.pod, self.ranking);
        let crowd = |surplus: Surplus| {
            let mut lower = surplus.pods().iter().filter(|&&it| ranking.is_below(it, pod));
            let removable = count_by_node(handle, &mut lower);
            Obstacle::Crowd(surplus, removable)
        };
        let anti_affinity = [Rule::Shunned.reason(), Rule::Barred.reason()];
        let obstacles = match reason {
            spread::TOO_SKEWED => spread::surpluses(handle, pod).into_iter().map(crowd).collect(),
            node_ports::TAKEN => {
                let rivals = node_ports::rivals(handle, pod, self.nodes);
                vec![crowd(Surplus::new(None, count_by_node(handle, &mut rivals.iter()), rivals))]
            }
            _ if anti_affinity.contains(&reason) => {
                let mut both = anti_affinity.map(|reason| (reason, Vec::new()));
                for (reason, surplus) in Ties::of(handle, pod, 0).into_surpluses() {
                    both[usize::from(reason != anti_affinity[0])].1.push(crowd(surplus));
                }
                return self.by_reason.extend(both);
            }
            _ => resource_named_by(reason).map(Obstacle::Scarce).into_iter().collect(),
        };
        self.by_reason.push((reason, obstacles));
    }
}

impl Obstacle {
    /// A quick test, which may miss that it does.
    fn outlasts_preemption(&self, node: Node, preemptor: Pod) -> bool {
        match self {
            Self::Scarce(_) => false,
            Self::Crowd(_, removable) => {
                i64::from(removable[node.index()]) < self.lacking(node, preemptor)
            }
        }
    }

    /// How much has to be freed on the node.
    fn lacking(&self, node: Node, preemptor: Pod) -> i64 {
        match *self {
            Self::Scarce(resource) => {
                let free = node.allocatable(resource).saturating_sub(node.held(resource));
                let request =
                    if resource == Resource::PODS { 1 } else { preemptor.request(resource) };
                request.saturating_sub(free)
            }
            Self::Crowd(ref surplus, _) => surplus.around(node).into(),
        }
    }

    fn held_by(&self, pods: &[Pod]) -> Vec<i64> {
        let held = |&pod: &Pod| match *self {
            Self::Scarce(Resource::PODS) => 1,
            Self::Scarce(resource) => pod.held(resource),
            Self::Crowd(ref surplus, _) => surplus.share_of(pod) as i64,
        };
        pods.iter().map(held).collect()
    }
}
