//! Holds what plugins have declared against what they answer.

use itertools::Itertools;

use super::answers::in_words;
use super::{Auditor, End, PODS, Rule, violation};
use crate::cluster::{NodeId, PodFields, PodId};
use crate::sandbox::{Code, Need, Point, QueueingHint};
use crate::scheduler::framework::attempt::Attempt;
use crate::scheduler::framework::preemption::free_on;
use crate::scheduler::framework::profile::Member;
use crate::scheduler::framework::unschedulable::Event;

impl Auditor<'_> {
    pub(super) fn check_declarations(&self) -> Result<(), End> {
        for member in &self.audited {
            self.check_reads(member)?;
            self.check_needs(member)?;
            self.check_only_for(member)?;
        }
        let declares = |it: &&Member| {
            it.runner.declarations().ignores_other_pods
                || it.runner.declarations().queueing_hints.is_some()
        };
        if !self.audited.iter().any(declares) {
            return Ok(());
        }
        let (world, cluster) = (&self.core.world, self.core.world.cluster());
        let running = cluster.pod_ids().filter_map(|pod| Some((pod, cluster.active_node_of(pod)?)));
        let running = running.take(PODS).collect_vec();
        drop(cluster);
        for (pod, node) in running {
            world.cluster_mut().remove_pod(pod);
            self.check_turns(Event::Left, pod, node)?;
            world.cluster_mut().restore_pod(pod);
        }
        for (pod, answers) in &self.first {
            let Some(&node) = answers.feasible.last() else { continue };
            world.cluster_mut().bind(*pod, node);
            self.check_turns(Event::Bound, *pod, node)?;
            world.cluster_mut().unbind(*pod);
        }
        Ok(())
    }

    fn check_reads(&self, member: &Member) -> Result<(), End> {
        let Some(reads) = &member.runner.declarations().reads else { return Ok(()) };
        let Some(fields) = PodFields::named(reads.iter().map(String::as_str)) else {
            return Ok(());
        };
        let class = |pod: PodId| fields.class_of(self.core.world.cluster().pod_record(pod));
        for ((one, said), (other, also_said)) in self.first.iter().tuple_combinations() {
            let turn = said.turns(also_said).find(|(by, ..)| *by == member.index);
            if let Some((_, node, passes)) =
                turn.filter(|_| class(*one).is_some() && class(*one) == class(*other))
            {
                let message = format!(
                    "It declares `reads` [{}], in which {} and {} agree, but on {} it says {} to the first and {} to the second.",
                    reads.join(", "),
                    self.key(*one),
                    self.key(*other),
                    self.core.node_name(node),
                    in_words(!passes),
                    in_words(passes),
                );
                return Err(violation(Rule::Declarations, member, message));
            }
        }
        Ok(())
    }

    fn check_needs(&self, member: &Member) -> Result<(), End> {
        if !member.runner.declarations().states_needs || !self.runs_at(member, Point::Filter) {
            return Ok(());
        }
        for (pod, _) in self.first.iter().filter(|(pod, _)| self.core.is_about(member, *pod)) {
            let feasible = self.ask(*pod, &self.nodes, self.nodes.len())?.feasible;
            if feasible.is_empty() || self.core.attempt.borrow().skipped.contains(&member.index) {
                continue;
            }
            for need in self.core.answer(member.runner.needs(*pod))? {
                let Need::Room { resource, amount, .. } = need else { continue };
                let is_short = |node: &&NodeId| {
                    free_on(&self.core.world.cluster(), **node, &resource) < amount
                };
                if let Some(node) = feasible.iter().find(is_short) {
                    let (pod, node, resource) =
                        (self.key(*pod), self.core.node_name(*node), resource.name());
                    let message = format!(
                        "It states that {pod} needs {amount} of {resource}, but passes {node}, which has less free."
                    );
                    return Err(violation(Rule::Declarations, member, message));
                }
            }
        }
        Ok(())
    }

    /// A failure here is no fault, since a run never asks this.
    fn check_only_for(&self, member: &Member) -> Result<(), End> {
        let runner = &member.runner;
        for (pod, answers) in self.first.iter().filter(|(pod, _)| !self.core.is_about(member, *pod))
        {
            self.core.attempt.replace(Attempt::new(*pod, self.profile.index));
            let first = self.runs_at(member, Point::PreFilter).then(|| runner.pre_filter(*pod));
            let rejects = |code: Code| {
                matches!(code, Code::Unschedulable | Code::UnschedulableAndUnresolvable)
            };
            let objects = match first.map(|answer| answer.map(|(status, _)| status.code)) {
                None | Some(Ok(Code::Success)) if self.runs_at(member, Point::Filter) => {
                    runner.filter(*pod, &answers.feasible).is_ok_and(|it| {
                        it.codes
                            .iter()
                            .any(|code| *code > 0 && rejects(it.table[*code as usize - 1].code))
                    })
                }
                first => first.is_some_and(|code| code.is_ok_and(rejects)),
            };
            if objects {
                let message = format!(
                    "It declares `onlyFor`, which leaves out {}, but would turn that pod down.",
                    self.key(*pod)
                );
                return Err(violation(Rule::Declarations, member, message));
            }
        }
        Ok(())
    }

    /// Another pod has just come to a node or left it.
    fn check_turns(&self, event: Event, other: PodId, place: NodeId) -> Result<(), End> {
        for (pod, first) in self.first.iter().filter(|(pod, _)| *pod != other) {
            let now = self.ask(*pod, &self.nodes, self.nodes.len())?;
            for (member, node, passes) in first.turns(&now) {
                let (member, cluster) = (&self.profile.members[member], self.core.world.cluster());
                let declared = member.runner.declarations();
                let may_help = |hint: &QueueingHint| {
                    event.matches(*hint, cluster.pod_record(*pod), cluster.pod_record(other))
                        || (*hint, event, node) == (QueueingHint::PodLeftNode, Event::Left, place)
                };
                let key = match () {
                    () if declared.ignores_other_pods => "ignoresOtherPods",
                    () if passes && !declared.hints().iter().any(may_help) => "queueingHints",
                    () => continue,
                };
                let message = format!(
                    "Its answer for {} on {} turns to {} when {} {} {}, which its `{key}` rules out.",
                    self.key(*pod),
                    self.core.node_name(node),
                    in_words(passes),
                    self.key(other),
                    if event == Event::Left { "leaves" } else { "comes to" },
                    self.core.node_name(place),
                );
                return Err(violation(Rule::Declarations, member, message));
            }
        }
        Ok(())
    }
}
