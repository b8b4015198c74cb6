//! Asks plugins the same thing in several ways, to see whether they keep their side of the contract.
//!
//! A broken one seldom shows in a run as what it is: some pod merely lands elsewhere, or waits.

mod answers;
mod declarations;

use itertools::Itertools;

use self::answers::Answers;
use super::journal::Stopped;
use super::profile::{Member, Profile};
use super::search::is_rejection;
use super::{Core, Framework, pending_pods};
use crate::cluster::{NodeId, PodId};
use crate::sandbox::{Code, Point};

/// The most pods that are asked about, and the most that are moved.
const PODS: usize = 5;
/// One leaked reservation may be too little to change an answer.
const RESERVATIONS: usize = 8;
/// Up to so many nodes are also filtered one by one.
const FEW_NODES: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    /// Answers do not hang on the order or the batching of nodes.
    AnyOrder,
    /// Unreserve leaves the plugin as Reserve found it.
    Unreserve,
    Declarations,
}

pub(crate) struct Violation {
    pub rule: Rule,
    pub plugin: String,
    pub message: String,
}

#[derive(Default)]
pub(crate) struct Audit {
    pub violation: Option<Violation>,
    /// A plugin turned something down, told nodes apart, or had a pod to bind.
    pub has_acted: bool,
}

/// Why an audit ends early.
enum End {
    Violation(Violation),
    /// The framework has the failure.
    Failed,
    /// Answers that are left to chance prove nothing.
    Random,
}

impl From<Stopped> for End {
    fn from(_: Stopped) -> Self {
        Self::Failed
    }
}

struct Auditor<'a> {
    core: &'a Core,
    profile: &'a Profile,
    audited: Vec<&'a Member>,
    nodes: Vec<NodeId>,
    /// Pending pods, each with what was first said of it.
    first: Vec<(PodId, Answers)>,
    has_acted: bool,
}

impl Framework {
    /// Audits these plugins on the pending pods. They see only the nodes that the profile's others
    /// pass. One that has asked for random numbers must first answer alike `repeats` times.
    pub(crate) fn audit(&self, plugins: &[String], repeats: usize) -> Audit {
        let core = &*self.core;
        let members = |profile| plugins.iter().filter_map(move |it| Profile::member(profile, it));
        let Some(profile) = core.profiles().iter().find(|it| members(it).next().is_some()) else {
            return Audit::default();
        };
        let (audited, nodes) =
            (members(profile).collect(), core.world.cluster().node_ids().collect());
        let mut auditor =
            Auditor { core, profile, audited, nodes, first: Vec::new(), has_acted: false };
        let violation = match auditor.run(repeats) {
            Err(End::Violation(violation)) if !core.world.has_chosen_at_random() => Some(violation),
            _ => None,
        };
        Audit { violation, has_acted: auditor.has_acted }
    }
}

impl Auditor<'_> {
    fn run(&mut self, repeats: usize) -> Result<(), End> {
        self.ask_first()?;
        // A language's runtime draws its seed as it starts, and may draw from that unseen.
        let has_seed = self.core.world.forget_random_choices();
        for _ in 0..if has_seed { repeats } else { 0 } {
            let is_steady = self.compare(Rule::AnyOrder, "", &self.nodes, self.nodes.len());
            is_steady.map_err(|end| if let End::Failed = end { end } else { End::Random })?;
        }
        let (all, reversed) = (self.nodes.len(), self.nodes.iter().rev().copied().collect_vec());
        self.compare(Rule::AnyOrder, "when asked again", &self.nodes, all)?;
        self.compare(Rule::AnyOrder, "with the nodes in reverse", &reversed, all)?;
        let batch = if all <= FEW_NODES { 1 } else { all.div_ceil(FEW_NODES) };
        self.compare(Rule::AnyOrder, "with the nodes in smaller batches", &self.nodes, batch)?;
        self.check_declarations()?;
        self.check_unreserve()
    }

    fn ask_first(&mut self) -> Result<(), Stopped> {
        let core = self.core;
        let pods = pending_pods(&core.world.cluster());
        self.has_acted = pods.len() > 1 && self.audited_at(Point::QueueSort).next().is_some();
        let binds = [Point::Reserve, Point::Permit, Point::PreBind, Point::Bind, Point::PostBind];
        for pod in pods.into_iter().take(PODS) {
            let gates = self.audited_at(Point::PreEnqueue).filter(|it| core.is_about(it, pod));
            let gates: Vec<_> =
                gates.map(|it| core.answer(it.runner.pre_enqueue(pod))).try_collect()?;
            if gates.iter().any(|status| !status.is_success()) {
                self.has_acted = true;
                continue;
            }
            if !core.world.cluster().pod_record(pod).traits.gates.is_empty() {
                continue;
            }
            let answers = self.ask(pod, &self.nodes, self.nodes.len())?;
            let mut binders = binds.into_iter().flat_map(|point| self.audited_at(point));
            let is_bound = !answers.feasible.is_empty() && binders.any(|it| core.is_about(it, pod));
            drop(binders);
            self.has_acted |= is_bound || answers.tell_nodes_apart();
            self.first.push((pod, answers));
        }
        Ok(())
    }

    fn is_audited(&self, member: &Member) -> bool {
        self.audited.iter().any(|it| it.index == member.index)
    }

    fn audited_at(&self, point: Point) -> impl Iterator<Item = &Member> {
        self.profile.at(point).filter(|member| self.is_audited(member))
    }

    fn key(&self, pod: PodId) -> String {
        self.core.world.cluster().pod_key(pod)
    }

    /// Asks about every pod again, and expects the first answers.
    fn compare(&self, rule: Rule, how: &str, nodes: &[NodeId], batch: usize) -> Result<(), End> {
        for (pod, first) in &self.first {
            let again = self.ask(*pod, nodes, batch)?;
            if let Some((member, node, [before, after])) = first.difference(&again) {
                let (pod, node) = (self.key(*pod), self.core.node_name(node));
                let message =
                    format!("For {pod} on {node} it answers {before}, but {after} {how}.");
                return Err(violation(rule, &self.profile.members[member], message));
            }
        }
        Ok(())
    }

    fn check_unreserve(&self) -> Result<(), End> {
        if self.audited_at(Point::Reserve).chain(self.audited_at(Point::Permit)).next().is_none() {
            return Ok(());
        }
        let placeable =
            self.first.iter().filter_map(|(pod, it)| Some((*pod, *it.feasible.first()?)));
        for (pod, node) in placeable.take(2) {
            let place = format!("{} on {}", self.key(pod), self.core.node_name(node));
            let mut first = None;
            for _ in 0..RESERVATIONS {
                let objector = self.with_pod_on(pod, node, || self.reserve(pod, node))?;
                let before = *first.get_or_insert(objector.map(|it| it.index));
                if let Some(member) = objector.filter(|_| before.is_none()) {
                    let message = format!("It takes {place} at first, but not after Unreserve.");
                    return Err(violation(Rule::Unreserve, member, message));
                }
                let how = format!("once it has reserved and unreserved {place}");
                self.compare(Rule::Unreserve, &how, &self.nodes, self.nodes.len())?;
            }
            // So it goes when an earlier Reserve plugin fails.
            self.with_pod_on(pod, node, || Ok(()))?;
            let how = format!("after an Unreserve of {place} that no Reserve came before");
            self.compare(Rule::Unreserve, &how, &self.nodes, self.nodes.len())?;
        }
        Ok(())
    }

    /// Gives the pod its place for the length of some work, and then unreserves it.
    fn with_pod_on<T>(
        &self,
        pod: PodId,
        node: NodeId,
        work: impl FnOnce() -> Result<T, Stopped>,
    ) -> Result<T, Stopped> {
        self.ask(pod, &self.nodes, self.nodes.len())?;
        self.core.world.cluster_mut().bind(pod, node);
        let outcome = work();
        self.core.unreserve(self.profile, pod, node);
        outcome
    }

    /// Runs Reserve and Permit, and gives the plugin that turns the pod down.
    fn reserve(&self, pod: PodId, node: NodeId) -> Result<Option<&Member>, Stopped> {
        for point in [Point::Reserve, Point::Permit] {
            for member in self.audited_at(point).filter(|it| self.core.is_about(it, pod)) {
                let status = self.core.answer(match point {
                    Point::Reserve => member.runner.reserve(pod, node),
                    _ => member.runner.permit(pod, node).map(|(status, _)| status),
                })?;
                match (status.code, point) {
                    (Code::Success, _) | (Code::Wait, Point::Permit) => {}
                    (code, _) if is_rejection(code) => return Ok(Some(member)),
                    _ => return Err(self.core.refuse(member, point, &status)),
                }
            }
        }
        Ok(None)
    }
}

fn violation(rule: Rule, member: &Member, message: String) -> End {
    End::Violation(Violation { rule, plugin: member.name.to_string(), message })
}
