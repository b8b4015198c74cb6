//! One cycle: start every plugin, run all Deschedule plugins, then all Balance plugins.

use std::cell::RefCell;
use std::rc::Rc;

use super::evictor::{Filters, Member, PluginEvictor, Shared};
use super::explain::{Explainer, KeptPods, Source};
use super::plan::{Plan, PlannedProfile};
use super::{Descheduler, Guard, NodeOrder, Policy, Report};
use crate::cluster::{Cluster, NodeId};
use crate::sandbox::{FilterPoint, Runner, Services, Setup, World};
use crate::text::{Plain, count};
use crate::{Point, Result, progress};

/// A profile whose plugins have started.
struct RunningProfile<'a> {
    plan: &'a PlannedProfile,
    /// In the order of the plan's plugins.
    members: Vec<Member>,
    filters: Rc<Filters>,
}

pub(super) fn run(
    options: &Descheduler,
    plan: &Plan,
    world: &Rc<World>,
    guards: Vec<Rc<dyn Guard>>,
) -> Result<Report> {
    let policy = options.policy;
    let mut nodes = working_nodes(&world.cluster(), policy, world.seed());
    if options.node_order == NodeOrder::Reversed {
        nodes.reverse();
    }
    let explained = options.explain.as_ref().map(|key| world.cluster().pod(key).map(|pod| pod.id));
    let report = Report {
        warnings: plan.warnings.iter().map(ToString::to_string).collect(),
        kubernetes_version: world.cluster().kubernetes_version(),
        node_count: nodes.len(),
        pod_count: nodes.iter().map(|node| world.cluster().pods_on(*node).len()).sum(),
        ..Report::default()
    };
    let shared = Rc::new(Shared {
        world: Rc::clone(world),
        nodes: nodes.iter().copied().collect(),
        limits: policy.limits,
        holds_budgets: options.holds_budgets,
        metrics_providers: usable_metrics_providers(options, &world.cluster()),
        explainer: explained.transpose()?.map(|pod| RefCell::new(Explainer::new(pod))),
        guards,
        backend: options.backend.clone(),
        report: RefCell::new(report),
        kept: RefCell::new(KeptPods::new(world.cluster().pod_count())),
        counts: RefCell::default(),
    });
    let profiles =
        plan.profiles.iter().enumerate().map(|(number, plan)| start(number, plan, &shared));
    let profiles = profiles.collect::<Result<Vec<_>>>()?;

    if nodes.len() < 2 {
        shared.note(None, too_few_nodes(nodes.len(), policy));
    } else {
        for point in [Point::Deschedule, Point::Balance] {
            for profile in &profiles {
                for (place, _) in profile.plan.enabled_at(point) {
                    run_strategy(&profile.members[place], point, &nodes, &shared);
                    if profile.plan.is_enabled_once(place) {
                        profile.members[place].runner.end_instances();
                    }
                }
            }
        }
    }
    Ok(finish(&profiles, &shared))
}

/// The ready nodes that the policy selects. Upstream visits them in no fixed order.
fn working_nodes(cluster: &Cluster, policy: &Policy, seed: u64) -> Vec<NodeId> {
    let selected =
        policy.node_selector.as_ref().map(|(_, selector)| cluster.select_nodes(selector));
    let mut nodes: Vec<_> = (cluster.node_ids())
        .filter(|node| cluster.node_record(*node).ready)
        .filter(|node| selected.as_ref().is_none_or(|selected| selected.contains(*node)))
        .collect();
    if seed != 0 {
        fastrand::Rng::with_seed(seed).shuffle(&mut nodes);
    }
    nodes
}

/// A dump can answer only for the metrics that it holds. On a live cluster every provider counts,
/// so that an outage fails the plugin that asks, and not the whole policy.
fn usable_metrics_providers(options: &Descheduler, cluster: &Cluster) -> Vec<String> {
    let mut providers = options.policy.metrics_providers();
    if options.backend.is_none() {
        let is_measured = cluster.node_ids().any(|node| cluster.node_record(node).usage.is_some());
        providers.retain(|provider| provider == "KubernetesMetrics" && is_measured);
    }
    providers
}

fn too_few_nodes(nodes: usize, policy: &Policy) -> String {
    let selector = policy.node_selector.as_ref();
    let matching =
        selector.map(|(text, _)| format!(" matching the nodeSelector {text}")).unwrap_or_default();
    format!(
        "the cycle was skipped, as upstream skips it with fewer than two ready nodes: there {} {}{matching}",
        if nodes == 1 { "is" } else { "are" },
        count(nodes, "ready node"),
    )
}

fn start<'a>(
    number: usize,
    plan: &'a PlannedProfile,
    shared: &Rc<Shared>,
) -> Result<RunningProfile<'a>> {
    let filters = Rc::new(Filters::new());
    let members = plan.plugins.iter().enumerate().map(|(place, planned)| {
        let (plugin, name) = (&planned.plugin, planned.plugin.name());
        let source = Source { plugin: name.into(), profile: plan.name.clone() };
        let evictor = PluginEvictor::new(shared, &filters, source.clone(), plugin.trust);
        let setup = Setup {
            world: Rc::clone(&shared.world),
            services: Services::Descheduler(Rc::new(evictor)),
            profile: plan.name.clone(),
            instance_id: format!("{number}-{place}-{name}"),
            // With its nulls: one in a map, such as `matchLabels`, is an entry all the same.
            args: planned.args.value().clone(),
            restarts: 0,
        };
        let runner = Runner::start(plugin, setup)
            .map_err(|bad| bad.into_error(&planned.args, &plan.name, name))?;
        runner.fatal_failure().into_iter().for_each(|failure| shared.fail(failure));
        Ok(Member { runner: Rc::new(runner), source })
    });
    let members = members.collect::<Result<Vec<_>>>()?;
    filters.get_or_init(|| {
        let at = |point: FilterPoint| {
            let members = &members;
            plan.enabled_at(point.into()).map(move |(place, _)| (point, members[place].clone()))
        };
        at(FilterPoint::Filter).chain(at(FilterPoint::PreEviction)).collect()
    });
    Ok(RunningProfile { plan, members, filters })
}

fn run_strategy(member: &Member, point: Point, nodes: &[NodeId], shared: &Shared) {
    progress::step(format_args!("running {}", Plain(member.runner.name())));
    let heard = || shared.explainer.as_ref().map(|explainer| explainer.borrow().heard());
    let heard_before = heard();
    let outcome = match point {
        Point::Balance => member.runner.balance(nodes),
        _ => member.runner.deschedule(nodes),
    };
    if let Some(pod) = shared.explained_pod()
        && heard() == heard_before
        && !shared.world.cluster().is_removed(pod)
    {
        let message =
            if outcome.is_ok() { "does not pick it" } else { "failed before it came to it" };
        shared.explain(pod, Some(&member.source), || message.into());
    }
    outcome.unwrap_or_else(|failure| shared.fail(failure));
}

fn finish(profiles: &[RunningProfile], shared: &Shared) -> Report {
    let enabled = profiles.iter().flat_map(|profile| {
        profile.members.iter().enumerate().filter(|(place, _)| profile.plan.is_enabled(*place))
    });
    for (_, member) in enabled {
        member.runner.denials().into_iter().for_each(|denial| shared.fail(denial));
        let mut report = shared.report.borrow_mut();
        report.plugins.push(member.runner.usage());
        report.reads_clock |= member.runner.reads_clock();
    }
    shared
        .guards
        .iter()
        .flat_map(|guard| guard.failures())
        .for_each(|failure| shared.fail(failure));

    // The report is taken first, so that these last questions change nothing else in it.
    let mut report = shared.report.take();
    complete_explanation(profiles, shared);
    let cluster = shared.world.cluster();
    report.kept = shared.kept.borrow().counts(&cluster);
    report.explanation =
        shared.explainer.as_ref().map(|explainer| explainer.borrow().finish(&cluster));
    report
}

/// Asks every filter about a pod that stayed, since no strategy may have got as far as asking.
fn complete_explanation(profiles: &[RunningProfile], shared: &Shared) {
    let Some(pod) = shared.explained_pod().filter(|pod| !shared.world.cluster().is_removed(*pod))
    else {
        return;
    };
    let node = shared.world.cluster().node_of(pod);
    let out_of_reach = match node {
        None => "it is on no node of this cluster, so no plugin sees it",
        Some(node) if !shared.world.cluster().node_record(node).ready => {
            "its node is not ready, so no plugin sees it"
        }
        Some(node) if !shared.nodes.contains(node) => {
            "its node is outside the policy's nodeSelector, so no plugin sees it"
        }
        Some(_) => {
            for (point, filter) in
                profiles.iter().filter_map(|profile| profile.filters.get()).flatten()
            {
                shared.ask(*point, filter, &[pod]);
            }
            return;
        }
    };
    shared.explain(pod, None, || out_of_reach.into());
}
