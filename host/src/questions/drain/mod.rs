//! Can these nodes be drained?

mod fixes;

use std::ops::ControlFlow;
use std::time::Duration;

use itertools::Itertools;
use serde::Serialize;

use self::fixes::Plan;
use super::no_such;
use crate::admission::json::{items, text};
use crate::cluster::Selector;
use crate::sandbox::on_guest_thread;
use crate::simulation::log::Cause;
use crate::simulation::{AfterDrain, DrainOptions, OnBlocked};
use crate::trial::{self, Blocker, Common, Detail, Nodes, Played, Scenario, Trial, Verdict};
use crate::{Cluster, Error, Result, progress};

const FIXES: usize = 4;
/// On a larger cluster each fix takes seconds, so by default none is tried.
const MOST_PODS_FOR_FIXES: usize = 50_000;

/// Drains nodes as kubectl does. Past a node that is blocked it goes on with the next.
#[derive(Clone, Debug)]
#[must_use = "nothing happens until `run`"]
pub struct Drain<'a> {
    trial: Trial<'a>,
    nodes: Vec<Nodes>,
    options: DrainOptions,
    cordons_first: bool,
    fixes: Option<usize>,
}

/// What a drain comes to. It displays as the text report and serializes as the JSON one.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    /// The trial of [`Self::scenario`], with the verdict.
    #[serde(flatten)]
    pub trial: trial::Report,
    /// The nodes, in the order of their drains.
    pub drained_nodes: Vec<String>,
    /// From the start to the last thing that the drain led to.
    pub seconds: u64,
    /// The drain as a scenario.
    pub scenario: Scenario,
    /// For a drain that fails, the fixes that were tried. Only the last can work.
    pub fixes: Vec<Fix>,
    /// The changes that would have been tried next, if the fixes ran out.
    pub untried_changes: Vec<String>,
    #[serde(skip)]
    pub(crate) options: DrainOptions,
}

/// Changes that were tried on a drain that fails.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Fix {
    /// Whether the drain then failed under no seed.
    pub works: bool,
    /// Each change in a few words.
    pub changes: Vec<String>,
    /// The changes, and then the drain.
    pub scenario: Scenario,
}

impl Report {
    /// Each pod that keeps its node from being emptied.
    pub fn blockers(&self) -> impl Iterator<Item = &Blocker> {
        self.trial.steps.iter().flat_map(|step| &step.blockers)
    }

    /// The fix that works, if the drain fails and one was found.
    pub fn fix(&self) -> Option<&Fix> {
        self.fixes.iter().find(|fix| fix.works)
    }
}

impl<'a> Drain<'a> {
    /// One node after another. Each stays cordoned.
    pub fn new(trial: &Trial<'a>, nodes: Nodes) -> Self {
        let options = DrainOptions { on_blocked: OnBlocked::Continue, ..DrainOptions::default() };
        Self {
            trial: trial.for_question("the drain"),
            nodes: vec![nodes],
            options,
            cordons_first: false,
            fixes: None,
        }
    }

    /// Drains these too, after the others.
    pub fn and(mut self, nodes: Nodes) -> Self {
        self.nodes.push(nodes);
        self
    }

    /// Adds a like node before each drain and removes the old one after it, with at most this many
    /// nodes more than at the start.
    pub fn surge(mut self, nodes: usize) -> Self {
        self.options.surge = nodes;
        self
    }

    /// Drains this many nodes at once.
    pub fn parallel(mut self, nodes: usize) -> Self {
        self.options.parallel = nodes;
        self
    }

    /// Puts each node back in service after its drain, as an upgrade in place does.
    pub fn uncordon(mut self) -> Self {
        self.options.then = AfterDrain::Uncordon;
        self
    }

    /// Sets how long a node takes to come, or to come back. The default is no time.
    pub fn node_startup(mut self, time: Duration) -> Self {
        self.options.startup = time;
        self
    }

    /// Cordons all of the nodes before the first drain, so that no pod moves twice.
    pub fn cordon_first(self) -> Self {
        Self { cordons_first: true, ..self }
    }

    /// Sets the most fixes to try, each with the changes of the one before. The default is 4, and
    /// 0 above 50,000 pods.
    pub fn fixes(self, most: usize) -> Self {
        Self { fixes: Some(most), ..self }
    }

    /// Plays out the drain, and if it fails, the likely fixes.
    ///
    /// # Errors
    /// If a name or a selector matches no node, if the options contradict each other, or as
    /// [`Trial::run`].
    pub fn run(&self, cluster: &Cluster) -> Result<Report> {
        if self.options.parallel == 0
            || self.options.surge > 0 && self.options.then == AfterDrain::Uncordon
        {
            let message =
                "a drain takes 1 or more nodes at once, and cannot both replace and uncordon them";
            return Err(Error::Invalid(message.into()));
        }
        let nodes: Vec<_> =
            self.nodes.iter().map(|it| names_of(cluster, it)).flatten_ok().try_collect()?;
        let plan =
            Plan::new(nodes.into_iter().unique().collect(), self.options, self.cordons_first);
        on_guest_thread(|| {
            let (common, scenario) = (Common::new(self.trial.clone(), cluster)?, plan.scenario());
            let (mut trial, (seconds, mut next)) =
                common.worst((&scenario.steps()?).into(), |played| {
                    let more = (duration(&played), plan.fixed(&common, &played));
                    Ok((played.report, more))
                })?;
            let by_size = if cluster.pod_count() > MOST_PODS_FOR_FIXES { 0 } else { FIXES };
            let fixes = try_fixes(&common, &mut next, self.fixes.unwrap_or(by_size))?;
            let untried_changes = next.as_ref().map(Plan::changes).unwrap_or_default();
            trial.timings = common.timings();
            let (drained_nodes, options) = (plan.nodes.clone(), self.options);
            Ok(Report { trial, drained_nodes, seconds, scenario, fixes, untried_changes, options })
        })
    }
}

fn names_of(cluster: &Cluster, Nodes(choice): &Nodes) -> Result<Vec<String>> {
    let Some(written) = choice["selector"].as_str() else {
        let known = || cluster.nodes().map(|node| node.name()).collect_vec().into_iter();
        let check = |name: &str| match cluster.find_node(name) {
            Some(_) => Ok(name.to_owned()),
            None => Err(no_such("node", name, known())),
        };
        return items(&choice["nodes"]).map(text).map(check).collect();
    };
    let selector: Selector = written.parse()?;
    let matching = cluster.select_nodes(&selector);
    match matching.iter().map(|node| cluster.node_record(node).name.clone()).sorted().collect_vec()
    {
        names if names.is_empty() => Err(Error::Invalid(format!(
            "no node matches {written}; {}",
            cluster.hint_for(&selector)
        ))),
        names => Ok(names),
    }
}

/// Unlike a step's own time, this leaves out the wait for what the dump had under way.
fn duration(Played { simulation, .. }: &Played) -> u64 {
    let api = simulation.api();
    let last = api.log.iter().rfind(|entry| matches!(entry.cause, Cause::Step(_)));
    last.map_or(0, |entry| entry.at.since(simulation.start).as_secs())
}

fn try_fixes(common: &Common, next: &mut Option<Plan>, most: usize) -> Result<Vec<Fix>> {
    let mut fixes = Vec::new();
    while let Some(plan) = next.take_if(|_| fixes.len() < most) {
        progress::step(format_args!("trying fix {}", fixes.len() + 1));
        let scenario = plan.scenario();
        let read = |played: Played| match played.report.verdict {
            Verdict::Fail => Ok(ControlFlow::Break(Some(plan.fixed(common, &played)))),
            _ => Ok(ControlFlow::Continue(None)),
        };
        let steps = scenario.steps()?;
        let last =
            progress::silently(|| common.each_seed((&steps).into(), Detail::Findings, read))?.pop();
        let failure = last.flatten();
        fixes.push(Fix { works: failure.is_none(), changes: plan.changes(), scenario });
        *next = failure.flatten();
    }
    Ok(fixes)
}
