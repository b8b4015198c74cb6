//! Which nodes can go, and what does that save?

mod packing;
mod prices;

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use serde::Serialize;

use self::packing::{Order, Packing};
pub use self::prices::Prices;
use super::Summary;
use crate::cluster::{NodeId, PodId};
use crate::sandbox::{Failure, on_guest_thread};
use crate::simulation::log::{Change, Removal};
use crate::simulation::{DrainOptions, OnBlocked};
use crate::text::{Plain, count, nearest};
use crate::trial::{
    self, Common, FindingKind, Incident, Nodes, Play, Played, Scenario, Trial, Verdict,
    side_by_side,
};
use crate::{Cluster, Result, progress};

/// Nodes are tried one by one for as long as all of those trials simulate no more pods than this.
const PODS_OF_ALL_RETRIES: usize = 2_000_000;
/// On a larger cluster none is.
const MOST_PODS_FOR_RETRIES: usize = 20_000;
/// A plan that lacks room gives up one in so many of its nodes, and twice as many each time.
const FIRST_CUT: usize = 16;
/// After so many attempts any plan that fails does, so that the search ends soon.
const PATIENT_ATTEMPTS: usize = 6;
const LAST_NODE: &str = "it is the last node";

/// Looks for nodes that can be drained and removed.
#[derive(Clone, Debug)]
#[must_use = "nothing happens until `run`"]
pub struct Consolidate<'a> {
    trial: Trial<'a>,
    prices: Option<&'a Prices>,
}

/// A plan. It displays as the text report and serializes as the JSON one.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    /// That of the plan's trial.
    #[serde(flatten)]
    pub summary: Summary,
    /// In the order of their drains.
    pub removable: Vec<String>,
    /// Every other node, in the order of their names.
    pub kept: Vec<Kept>,
    /// What those of the removable nodes cost that have a price, if there are prices.
    pub saved_per_month: Option<f64>,
    /// It cordons them all, drains one after another, and removes them.
    pub scenario: Scenario,
    /// The whole trial of that.
    #[serde(skip)]
    pub trial: trial::Report,
}

/// A node that stays.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Kept {
    /// Its name.
    pub node: String,
    /// Why.
    pub why: String,
}

impl<'a> Consolidate<'a> {
    /// Without prices, larger nodes count for more. An autoscaler of the trial's takes no part.
    pub fn new(trial: &Trial<'a>) -> Self {
        Self { trial: trial.for_question("the plan").without_autoscaler(), prices: None }
    }

    /// Looks for the plan that saves the most at these prices.
    pub fn prices(self, prices: &'a Prices) -> Self {
        Self { prices: Some(prices), ..self }
    }

    /// Guesses at a plan, and changes it until its trial shows no harm under any seed.
    ///
    /// # Errors
    /// As [`Trial::run`].
    pub fn run(&self, cluster: &Cluster) -> Result<Report> {
        on_guest_thread(|| {
            let common = Common::new(self.trial.clone(), cluster)?;
            let (guess, kept, failures) = self.guess(&common)?;
            let mut search =
                Search { common: &common, plan: Vec::new(), kept, retries: Vec::new() };
            let mut trial = search.run(guess)?;
            common.add_failures(&mut trial, failures);
            let Search { plan, kept, .. } = search;
            trial.warnings.extend(self.unpriced(cluster, &plan));
            let name = |node: NodeId| cluster.node_record(node).name.clone();
            Ok(Report {
                summary: Summary::of(&trial, common.timings()),
                removable: plan.iter().copied().map(name).collect(),
                kept: kept.into_iter().map(|(node, why)| Kept { node: name(node), why }).collect(),
                saved_per_month: self
                    .prices
                    .map(|_| (self.saving(cluster, &plan) * 100.0).round().abs() / 100.0),
                scenario: scenario(cluster, &plan),
                trial,
            })
        })
    }

    fn price(&self, cluster: &Cluster, node: NodeId) -> Option<f64> {
        self.prices?.per_month(cluster, node)
    }

    fn saving(&self, cluster: &Cluster, nodes: &[NodeId]) -> f64 {
        nodes.iter().filter_map(|node| self.price(cluster, *node)).sum()
    }

    /// With why each node stays that is no candidate.
    fn guess(&self, common: &Common) -> Result<(Packing, BTreeMap<NodeId, String>, Vec<Failure>)> {
        let orders = if self.prices.is_some() {
            &[Order::Emptiest, Order::MostExpensive][..]
        } else {
            &[Order::Emptiest]
        };
        let guesses = side_by_side(orders, |_, order| {
            Ok(common.settled()?.what_if(|what_if| {
                let (candidates, kept) = packing::candidates(what_if.api);
                let candidates = order.sort(&candidates, |node| self.price(common.dump, node));
                let packing = packing::pack(what_if, &candidates, kept.keys().copied().collect());
                (packing, kept, what_if.framework.failures())
            }))
        })?;
        let worth = |it: &Packing| {
            ((self.saving(common.dump, &it.removable) * 100.0) as u64, it.removable.len())
        };
        Ok(guesses.into_iter().rev().max_by_key(|(packing, ..)| worth(packing)).unwrap_or_default())
    }

    fn unpriced(&self, cluster: &Cluster, plan: &[NodeId]) -> Vec<String> {
        let Some(prices) = self.prices else { return Vec::new() };
        let unpriced = plan.iter().filter(|node| prices.per_month(cluster, **node).is_none());
        let types =
            unpriced.counts_by(|node| cluster.node_record(*node).labels.get(prices::INSTANCE_TYPE));
        let warnings = types.into_iter().sorted().map(|(name, nodes)| {
            let meant = name
                .and_then(|name| nearest(name, prices.names()))
                .map(|it| format!("; is {it} meant for it?"));
            let lack = name.map_or(format!("the label {}", prices::INSTANCE_TYPE), |it| {
                format!("a price for {it}")
            });
            format!(
                "the saving leaves out {}, for lack of {lack}{}",
                count(nodes, "node"),
                meant.unwrap_or_default()
            )
        });
        warnings.collect()
    }
}

fn scenario(cluster: &Cluster, plan: &[NodeId]) -> Scenario {
    let nodes = Nodes::named(plan.iter().map(|node| &cluster.node_record(*node).name));
    let options = DrainOptions { on_blocked: OnBlocked::Continue, ..DrainOptions::default() };
    match plan {
        // A scenario has at least one step.
        [] => Scenario::new().wait(Duration::ZERO),
        _ => Scenario::new().cordon(&nodes).drain_with(&nodes, options).remove(&nodes),
    }
}

/// Something wrong with a plan.
struct Objection {
    /// The one whose drain did it, if that is known.
    node: Option<NodeId>,
    why: String,
    /// Keeping that node may then only pass the trouble on to another.
    is_about_room: bool,
}

struct Search<'a> {
    common: &'a Common<'a>,
    plan: Vec<NodeId>,
    kept: BTreeMap<NodeId, String>,
    /// Nodes that stay for now, the likeliest to go first.
    retries: Vec<NodeId>,
}

impl Search<'_> {
    /// Gives the trial of the plan that it ends with.
    fn run(&mut self, Packing { removable, kept }: Packing) -> Result<trial::Report> {
        self.plan = removable;
        if let Some(last) = self.leaves_no_node(&self.plan).then(|| self.plan.pop()).flatten() {
            self.kept.insert(last, LAST_NODE.into());
        }
        let mut trial = self.cut_until_sound()?;
        self.retries.extend(kept.iter().map(|(node, _)| *node));
        self.kept.extend(kept);

        let pods = self.common.dump.pod_count() + 10 * self.common.dump.node_count();
        let affordable = if pods > MOST_PODS_FOR_RETRIES {
            0
        } else {
            PODS_OF_ALL_RETRIES / (pods * self.common.seeds()).max(1)
        };
        let retries = std::mem::take(&mut self.retries).into_iter().take(affordable);
        for (place, node) in
            retries.clone().enumerate().take_while(|_| trial.failures.is_empty()).collect_vec()
        {
            let name = Plain(&self.common.dump.node_record(node).name);
            progress::step(format_args!(
                "trying node {} of {} by itself: {name}",
                place + 1,
                retries.len()
            ));
            let plan = [&self.plan[..], &[node]].concat();
            if self.leaves_no_node(&plan) {
                let is_empty = self.common.dump.pods_on(node).is_empty();
                self.kept.extend(is_empty.then(|| (node, LAST_NODE.into())));
                continue;
            }
            let (report, objections) = self.attempt(&plan)?;
            match objections.into_iter().find_or_first(|it| it.node == Some(node)) {
                Some(Objection { why, .. }) => _ = self.kept.insert(node, why),
                None => (self.plan, trial, _) = (plan, report, self.kept.remove(&node)),
            }
        }
        Ok(trial)
    }

    fn leaves_no_node(&self, plan: &[NodeId]) -> bool {
        plan.len() == self.common.dump.node_ids().count()
    }

    fn cut_until_sound(&mut self) -> Result<trial::Report> {
        let (mut one_in, mut attempts) = (FIRST_CUT, 0);
        loop {
            progress::step(format_args!(
                "trying a plan without {}",
                count(self.plan.len(), "node")
            ));
            let (report, objections) = self.attempt(&self.plan)?;
            let (Some(first), Some(&last)) = (objections.first(), self.plan.last()) else {
                return Ok(report);
            };
            let (before, first) = (self.plan.len(), first.why.clone());
            attempts += 1;
            tracing::debug!("a plan without {before} nodes fails: {first}");
            let mut needs_cut = attempts >= PATIENT_ATTEMPTS;
            for Objection { node, why, is_about_room } in objections {
                needs_cut |= is_about_room;
                node.into_iter().for_each(|node| self.keep(node, why.clone()));
            }
            if self.plan.len() == before {
                needs_cut = true;
                self.keep(last, first);
            }
            if needs_cut {
                for node in
                    self.plan.iter().rev().take(self.plan.len() / one_in).copied().collect_vec()
                {
                    self.keep(node, "it is left as room, since a tighter plan failed".into());
                }
                one_in = (one_in / 2).max(2);
            }
        }
    }

    fn keep(&mut self, node: NodeId, why: String) {
        if let Some(place) = self.plan.iter().position(|other| *other == node) {
            self.retries.push(self.plan.remove(place));
            self.kept.insert(node, why);
        }
    }

    fn attempt(&self, plan: &[NodeId]) -> Result<(trial::Report, Vec<Objection>)> {
        let steps = scenario(self.common.dump, plan).steps()?;
        let play = Play { steps: &steps, ends_at_failure: true, ..Play::default() };
        progress::silently(|| {
            self.common.worst(play, |mut played| {
                let objections = self.objections(&played, plan);
                if !objections.is_empty() && !plan.is_empty() {
                    played.report.verdict = Verdict::Fail;
                }
                Ok((played.report, objections))
            })
        })
    }

    /// A plan has to do better than not to fail: it preempts nothing, and leaves no pod in doubt.
    fn objections(
        &self,
        Played { report, simulation, .. }: &Played,
        plan: &[NodeId],
    ) -> Vec<Objection> {
        use FindingKind::{
            ConfigRefused, MassEviction, NotExercised, PodLost, ProtectedPod, RestartLoop, SameNode,
        };
        let (dump, api) = (self.common.dump, simulation.api());
        let places: BTreeMap<_, _> =
            plan.iter().enumerate().map(|(place, node)| (*node, place)).collect();
        let home = |pod: PodId| {
            let node = (pod.index() < dump.pod_count()).then(|| dump.node_of(pod))??;
            Some((*places.get(&node)?, node))
        };
        let mut objections = Vec::new();
        let is_accepted = |kind| {
            matches!(
                kind,
                ConfigRefused
                    | MassEviction
                    | NotExercised
                    | PodLost
                    | ProtectedPod
                    | RestartLoop
                    | SameNode
            )
        };
        for finding in report
            .findings
            .iter()
            .filter(|it| self.common.fails_on(it) || it.counts() && !is_accepted(it.kind))
        {
            let is_about_room = finding.kind == FindingKind::LeftPending;
            objections.extend(finding.incidents.iter().map(|Incident { pods, cause }| {
                let last = pods.iter().filter_map(|pod| home(dump.pod(pod).ok()?.id)).max();
                Objection { node: last.map(|(_, node)| node), why: cause.clone(), is_about_room }
            }));
            objections.push(Objection { node: None, why: finding.message.clone(), is_about_room });
        }
        for entry in &api.log {
            if let Change::Deleted(it) = entry.change
                && let Removal::PreemptedBy(preemptor, _) = it.removal
                && let Some((_, node)) = home(api.pod(preemptor).original)
            {
                let [pod, victim] =
                    [api.pod(preemptor).original, it.pod].map(|pod| api.cluster().pod_key(pod));
                let why = format!("{pod} would preempt {victim}");
                objections.push(Objection { node: Some(node), why, is_about_room: true });
            }
        }
        objections
    }
}
