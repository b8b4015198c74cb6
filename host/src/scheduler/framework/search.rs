//! PreFilter and Filter: finds the nodes that can run a pod.

use std::borrow::Cow;
use std::rc::Rc;

use itertools::Itertools;
use smallvec::SmallVec;

use super::attempt::Attempt;
use super::journal::Stopped;
use super::profile::{Member, Profile};
use super::rejections::{Objection, Rejections, Rest};
use super::{Core, nodes};
use crate::cluster::{NodeId, NodeSet, PodId};
use crate::sandbox::{Code, Point, Status};
use crate::scheduler::extender::Verb;

/// Whether a status turns the pod down, as opposed to being a failure.
pub(super) fn is_rejection(code: Code) -> bool {
    matches!(code, Code::Unschedulable | Code::UnschedulableAndUnresolvable | Code::Pending)
}

/// Whether a search leaves room for the pods that are nominated to each node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Nominees {
    /// That costs a what-if for each such node, and seldom bears on the node that wins.
    Ignored,
    Heeded,
}

#[derive(Default)]
pub(super) struct Search {
    pub feasible: Vec<NodeId>,
    pub rejections: Rejections,
    /// How many nodes the plugins judged, not counting a nominated one.
    pub searched: usize,
}

impl Core {
    /// Starts an attempt, and runs it up to and including the extenders' filters.
    pub(super) fn search(
        &self,
        profile: &Profile,
        pod: PodId,
        nominated: Option<NodeId>,
        nominees: Nominees,
    ) -> Result<Search, Stopped> {
        let rest = self.pre_filter(profile, pod)?;
        if matches!(rest, Rest::Everywhere(_)) {
            return Ok(Search {
                rejections: Rejections { rest, ..Rejections::default() },
                ..Search::default()
            });
        }
        let subset = self.attempt.borrow().subset.clone();
        let allowed = |node: &NodeId| subset.as_ref().is_none_or(|subset| subset.0.contains(*node));
        if let Some(node) = nominated.filter(allowed) {
            let mut search = Search { feasible: vec![node], ..Search::default() };
            self.filter(profile, pod, &mut search.feasible, &mut search.rejections)?;
            self.filter_with_nominees(profile, pod, &mut search.feasible, &mut search.rejections)?;
            self.filter_by_extenders(pod, &mut search)?;
            if !search.feasible.is_empty() {
                return Ok(search);
            }
        }
        let (start, all) = (self.next_start.get(), self.node_count());
        let ring = Rc::clone(&self.ring.borrow());
        let mut order = Cow::Borrowed(&ring[start..start + all]);
        if subset.is_some() {
            order.to_mut().retain(allowed);
        }
        let mut search = self.filter_until_enough(profile, pod, &order, nominees)?;
        search.rejections.rest = rest;
        self.filter_by_extenders(pod, &mut search)?;
        Ok(search)
    }

    /// Starts an attempt. The result is about the nodes that PreFilter rules out.
    pub(super) fn pre_filter(&self, profile: &Profile, pod: PodId) -> Result<Rest, Stopped> {
        self.check_selectors(pod)?;
        let mut attempt = Attempt::new(pod, profile.index);
        let unconcerned = profile.members.iter().filter(|member| !self.is_about(member, pod));
        attempt.skipped.extend(unconcerned.map(|member| member.index));
        self.attempt.replace(attempt);
        let (mut subset, mut narrowed_by) = (None::<NodeSet>, Vec::new());
        let mut rejection = None;
        for member in self.members_for(pod, profile, Point::PreFilter) {
            let (status, nodes) = self.answer(member.runner.pre_filter(pod))?;
            match (status.code, nodes) {
                (Code::Success, None) => {}
                (Code::Success, Some(mut nodes)) => {
                    subset.iter().for_each(|earlier| nodes.intersect(earlier));
                    narrowed_by.push(&member.name);
                    // One plugin's empty set is kube-scheduler's set of names that no node has.
                    if subset.insert(nodes).iter().next().is_none() && narrowed_by.len() > 1 {
                        return Ok(self.rule_out_all(unsatisfied(&narrowed_by, " simultaneously")));
                    }
                }
                (Code::Skip, _) => self.attempt.borrow_mut().skipped.push(member.index),
                // Preemption may yet help, and its what-ifs need every plugin's state.
                (Code::Unschedulable, _) => {
                    rejection = Some(Objection { by: Rc::clone(&member.name), status })
                }
                (Code::UnschedulableAndUnresolvable, _) => {
                    return Ok(self.rule_out_all(Objection { by: Rc::clone(&member.name), status }));
                }
                _ => return Err(self.refuse(member, Point::PreFilter, &status)),
            }
        }
        let left_out = subset.map(|nodes| {
            let objection = unsatisfied(&narrowed_by, "");
            self.attempt.borrow_mut().subset = Some(Rc::new((nodes, objection.clone())));
            Rest::LeftOut(objection)
        });
        Ok(rejection.map(Rest::Everywhere).or(left_out).unwrap_or_default())
    }

    /// Any plugin might fail on such a pod, and the fault would not be its own.
    fn check_selectors(&self, pod: PodId) -> Result<(), Stopped> {
        let cluster = self.world.cluster();
        cluster
            .pod_record(pod)
            .check_selectors()
            .map_err(|fault| Stopped(fault.in_object(format_args!("Pod {}", cluster.pod_key(pod)))))
    }

    fn rule_out_all(&self, objection: Objection) -> Rest {
        self.attempt.borrow_mut().subset = Some(Rc::new((NodeSet::default(), objection.clone())));
        Rest::Everywhere(objection)
    }

    /// kube-scheduler, taking one node at a time, stops at the first feasible one that it has no
    /// need of. This takes them in batches, and forgets what it learnt from that node on.
    fn filter_until_enough(
        &self,
        profile: &Profile,
        pod: PodId,
        order: &[NodeId],
        nominees: Nominees,
    ) -> Result<Search, Stopped> {
        let has_a_choice = profile.at(Point::Score).next().is_some()
            || self
                .extenders
                .iter()
                .any(|extender| extender.serves(Verb::Filter) || extender.serves(Verb::Prioritize));
        let enough =
            if has_a_choice { nodes::enough(profile.percentage(), order.len()) } else { 1 };
        let mut search = Search::default();
        while search.searched < order.len() {
            let (found, unvisited) = (search.feasible.len(), &order[search.searched..]);
            let batch = &unvisited[..nodes::next_batch(enough + 1 - found, search.searched, found)
                .min(unvisited.len())];
            let (mut standing, earlier_rejections) =
                (batch.to_vec(), search.rejections.nodes.len());
            self.filter(profile, pod, &mut standing, &mut search.rejections)?;
            if nominees == Nominees::Heeded {
                self.filter_with_nominees(profile, pod, &mut standing, &mut search.rejections)?;
            }
            search.feasible.append(&mut standing);
            let Some(&needless) = search.feasible.get(enough) else {
                search.searched += batch.len();
                continue;
            };
            let reached = batch.iter().rposition(|node| *node == needless).unwrap_or_default();
            if search.rejections.nodes.len() > earlier_rejections {
                let unreached: NodeSet = batch[reached..].iter().copied().collect();
                let forgotten = search
                    .rejections
                    .nodes
                    .extract_if(earlier_rejections.., |(node, _)| unreached.contains(*node));
                forgotten.for_each(drop);
            }
            search.feasible.truncate(enough);
            search.searched += reached;
            break;
        }
        Ok(search)
    }

    /// Gives each Filter plugin the nodes that are still standing.
    pub(super) fn filter(
        &self,
        profile: &Profile,
        pod: PodId,
        standing: &mut Vec<NodeId>,
        rejections: &mut Rejections,
    ) -> Result<(), Stopped> {
        self.running_filters(profile)
            .try_for_each(|(_, member)| self.run_filter(member, pod, standing, rejections))
    }

    /// The Filter plugins that PreFilter has not turned off, each with its place among all.
    pub(super) fn running_filters<'a>(
        &'a self,
        profile: &'a Profile,
    ) -> impl Iterator<Item = (usize, &'a Member)> {
        let filters = profile.at(Point::Filter).enumerate();
        filters.filter(|(_, member)| !self.attempt.borrow().skipped.contains(&member.index))
    }

    pub(super) fn run_filter(
        &self,
        member: &Member,
        pod: PodId,
        standing: &mut Vec<NodeId>,
        rejections: &mut Rejections,
    ) -> Result<(), Stopped> {
        if standing.is_empty() {
            return Ok(());
        }
        let first = rejections.nodes.len();
        let statuses = match self.cached_statuses(member, pod, standing.len())? {
            Some(by_id) => {
                sift(
                    standing,
                    &by_id.table,
                    |_, node| by_id.codes[node.index()],
                    &mut rejections.nodes,
                );
                by_id
            }
            None => {
                let asked = self.answer(member.runner.filter(pod, standing))?;
                sift(standing, &asked.table, |place, _| asked.codes[place], &mut rejections.nodes);
                Rc::new(asked)
            }
        };
        // For each code, its place among the objections, once a node has had it.
        let mut places = vec![None; statuses.table.len()];
        for (_, code) in &mut rejections.nodes[first..] {
            let entry = *code as usize - 1;
            *code = match (places[entry], &statuses.table[entry]) {
                (Some(place), _) => place,
                (None, status) if is_rejection(status.code) => {
                    rejections
                        .table
                        .push(Objection { by: Rc::clone(&member.name), status: status.clone() });
                    *places[entry].insert(rejections.table.len() as u32 - 1)
                }
                (None, status) => return Err(self.refuse(member, Point::Filter, status)),
            };
        }
        Ok(())
    }
}

/// Moves the nodes that do not pass to `rejected`, each with its code. The loop has no branch, which
/// the processor would often guess wrong.
fn sift(
    standing: &mut Vec<NodeId>,
    table: &[Status],
    code_of: impl Fn(usize, NodeId) -> u32,
    rejected: &mut Vec<(NodeId, u32)>,
) {
    if table.is_empty() {
        return;
    }
    let fails = table.iter().map(|status| status.code != Code::Success);
    let fails: SmallVec<[bool; 32]> = [false].into_iter().chain(fails).collect();
    let first = rejected.len();
    rejected.resize(first + standing.len(), (NodeId(0), 0));
    let (fails, nodes, out, mut lost) = (&fails[..], &mut standing[..], &mut rejected[first..], 0);
    for place in 0..nodes.len() {
        let (node, code) = (nodes[place], code_of(place, nodes[place]));
        (nodes[place - lost], out[lost]) = (node, (node, code));
        lost += usize::from(fails[code as usize]);
    }
    standing.truncate(standing.len() - lost);
    rejected.truncate(first + lost);
}

fn unsatisfied(plugins: &[&Rc<str>], manner: &str) -> Objection {
    let names = plugins.iter().sorted().join(" ");
    let reason = format!("node(s) didn't satisfy plugin(s) [{names}]{manner}");
    Objection::new(plugins[0], Code::UnschedulableAndUnresolvable, reason)
}
