//! Turns a run into findings.

use std::cmp::Reverse;

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::availability::Availability;
use super::baseline::Known;
use super::harm::{self, Harm, HarmFinder, Weight};
use super::history::History;
use super::run::Run;
use super::setup::Setups;
use super::{Comparison, Finding, FindingKind, Severity, Touched, Trial, wording};
use crate::Result;
use crate::cluster::{PodId, Resource};
use crate::sandbox::{Failure, PluginUsage};
use crate::scheduler::{Framework, Options, Outcome};
use crate::simulation::Bound;
use crate::simulation::log::Cause;
use crate::text::{count, thousands};

const DEFAULT_MAX_EVICTED_PERCENT: u8 = 25;
/// By default, so few evictions are never too many, however small the cluster.
const HANDFUL: usize = 5;

/// One run, with the subject or without, and what has been read off its log.
#[derive(Clone, Copy)]
pub(super) struct Side<'a> {
    pub run: &'a Run,
    pub history: &'a History<'a>,
    pub availability: &'a Availability,
}

/// All that is known of a trial once it has run.
pub(super) struct Case<'a> {
    pub trial: &'a Trial<'a>,
    pub setups: &'a Setups,
    pub known: Option<&'a Known>,
    pub with: Side<'a>,
    pub without: Option<Side<'a>>,
    pub comparison: Option<&'a Comparison>,
    pub plugins: &'a [PluginUsage],
    pub failures: &'a [Failure],
}

#[derive(Default)]
pub(super) struct Findings {
    pub added: Vec<Finding>,
    pub prior: Vec<Finding>,
}

impl Trial<'_> {
    pub(super) fn finding(&self, kind: FindingKind, message: String) -> Finding {
        Finding {
            kind,
            severity: self.severities.get(&kind).copied().unwrap_or(kind.default_severity()),
            message,
            pods: Vec::new(),
            workloads: Vec::new(),
            causes: Vec::new(),
            next_step: wording::next_step(kind).into(),
            known: false,
            incidents: Vec::new(),
        }
    }

    /// Whichever plugin it is, a run in which it failed shows nothing to be safe.
    pub(super) fn failure_findings(&self, failures: &[Failure]) -> Vec<Finding> {
        let plugins = failures.iter().map(|failure| &failure.plugin).unique();
        let of_plugin = |plugin: &String| {
            let own = failures.iter().filter(|failure| failure.plugin == *plugin);
            Finding {
                causes: own.map(ToString::to_string).collect(),
                ..self.finding(FindingKind::PluginFailed, format!("{plugin} failed."))
            }
        };
        plugins.map(of_plugin).collect()
    }
}

impl Findings {
    fn push(&mut self, finding: Finding, is_prior: bool) {
        if is_prior {
            let next_step = wording::PRIOR_NEXT_STEP.into();
            self.prior.push(Finding { severity: Severity::Note, next_step, ..finding });
        } else {
            self.added.push(finding);
        }
    }
}

impl Case<'_> {
    pub(super) fn findings(&self) -> Result<Findings> {
        let tries_scheduler = self.setups.tries_scheduler;
        let assess = |Side { history, availability, .. }| {
            HarmFinder { history, availability, tries_scheduler }.harms()
        };
        let mut harms = assess(self.with);
        if let Some(without) = self.without {
            harm::excuse(&mut harms, &assess(without));
        }
        let short_of_room = self.short_of_room_alone()?;
        for harm in harms
            .iter_mut()
            .filter(|it| it.kind == FindingKind::LeftPending && it.weight != Weight::Prior)
        {
            if harm.pod.as_ref().is_some_and(|pod| short_of_room.contains(pod)) {
                harm.weight = Weight::AwaitsNode;
            }
        }
        let mut findings = Findings::default();
        findings.added.extend(self.trial.failure_findings(self.failures));
        self.add_mass_eviction(&mut findings);
        findings.added.extend(self.idle_subject().into_iter().chain(self.missing_kinds()));
        findings.added.extend(self.unmodelled_plugins().into_iter().chain(self.bound()));
        findings.added.extend(self.refused_config());
        if !harms.iter().any(|harm| harm.kind == FindingKind::EvictionLoop) {
            findings.added.extend(self.unsettled());
        }
        findings.added = findings.added.into_iter().map(|it| it.held_against(self.known)).collect();
        // No baseline makes this one known.
        findings.added.extend(self.incomplete_dump());
        self.add_harms(&harms, &mut findings);
        for list in [&mut findings.added, &mut findings.prior] {
            list.sort_by_key(Finding::rank);
        }
        Ok(findings)
    }

    fn names(&self, pods: impl IntoIterator<Item = PodId>) -> Vec<String> {
        pods.into_iter().unique().map(|pod| self.with.history.cluster.pod_key(pod)).collect()
    }

    fn add_harms(&self, harms: &[Harm], findings: &mut Findings) {
        let groups = harms.iter().into_group_map_by(|harm| (harm.kind, harm.weight));
        for ((_, weight), harms) in groups.into_iter().sorted_by_key(|it| it.0) {
            let whole = self.finding_of(&harms);
            let Some(known) = self.known.filter(|_| weight != Weight::Prior) else {
                findings.push(whole, weight == Weight::Prior);
                continue;
            };
            let mut owners = pods_by_owner(&harms);
            owners.retain(|owner, pods| known.has(&whole, (Some(owner), pods.len()), pods));
            let (old, new): (Vec<_>, Vec<_>) =
                harms.iter().partition(|it| owners.contains_key(&it.owner));
            for (harms, known) in
                [(new, false), (old, true)].into_iter().filter(|it| !it.0.is_empty())
            {
                findings.added.push(Finding { known, ..self.finding_of(&harms) });
            }
        }
    }

    /// For one or more harms of one kind and weight.
    fn finding_of(&self, harms: &[&Harm]) -> Finding {
        let (Harm { kind, weight, .. }, owners) = (harms[0], pods_by_owner(harms));
        let pods =
            harms.iter().filter_map(|harm| harm.pod.as_ref()).unique().cloned().collect_vec();
        let subjects = match kind {
            FindingKind::BlockedStep => harms.iter().map(|harm| harm.origin).unique().count(),
            _ => owners.len(),
        };
        let mut finding = self.trial.finding(*kind, wording::message(*kind, pods.len(), subjects));
        let touched = owners
            .into_iter()
            .map(|(it, pods)| Touched { workload: it.clone(), pod_count: pods.len() });
        (finding.pods, finding.workloads, finding.causes) =
            (pods, touched.collect(), wording::causes(harms));
        self.weigh(&mut finding, *weight);
        if finding.severity > Severity::Note {
            finding.incidents = wording::incidents(harms);
        }
        let is_by_steps = harms.iter().all(|harm| matches!(harm.origin, Cause::Step(_)));
        let advice = match kind {
            _ if *weight == Weight::AwaitsNode => {
                Some("Check that the autoscaler may add the nodes for them.")
            }
            _ if is_by_steps && (*weight != Weight::Usual || !self.setups.tries_scheduler) => {
                wording::next_step_in_scenario(*kind)
            }
            FindingKind::LeftPending if self.setups.tries_scheduler => {
                Some("Check that these pods are meant to be turned away.")
            }
            _ => None,
        };
        finding.next_step = advice.map_or(finding.next_step, Into::into);
        if *kind == FindingKind::WorkloadDown
            && !self.with.history.dump.has_kind(&"PodDisruptionBudget".into())
        {
            finding.next_step += " The dump has no budgets; if the cluster has, dump them too.";
        }
        finding
    }

    fn weigh(&self, finding: &mut Finding, weight: Weight) {
        let is_default = !self.trial.severities.contains_key(&finding.kind);
        let (at_most_warn, end) = (finding.severity.min(Severity::Warn), finding.message.len() - 1);
        let (severity, clause) = match weight {
            Weight::Greater if is_default => (finding.severity.max(Severity::Warn), String::new()),
            Weight::Lesser if is_default => (at_most_warn, String::new()),
            Weight::Usual | Weight::Prior | Weight::Greater | Weight::Lesser => return,
            Weight::AlsoWithout => {
                (at_most_warn, format!(", with {} or without", self.setups.subject.name))
            }
            Weight::ByDesign => (at_most_warn, ", as the plugin declares that it may".into()),
            Weight::AwaitsNode => (at_most_warn, " until the cluster grows".into()),
        };
        finding.severity = severity;
        finding.message.insert_str(end, &clause);
    }

    /// The originals of the waiting pods that a further node, like one that there is, would take.
    fn short_of_room_alone(&self) -> Result<FxHashSet<String>> {
        if !self.trial.autoscaled {
            return Ok(FxHashSet::default());
        }
        let history @ History { api, cluster, .. } = self.with.history;
        let short =
            history.waiting().filter(|(_, why)| why.diagnosis().is_some_and(|it| it.lacks_room()));
        let short = short.map(|(pod, _)| pod).collect_vec();
        if short.is_empty() {
            return Ok(FxHashSet::default());
        }
        let roomless = self.setups.with.config.clone().without_plugin("NodeResourcesFit");
        let framework = Framework::new(self.trial.host, &api.world, &roomless, Options::default())?;
        let fits_empty_node = |pod: PodId| {
            let demands = cluster
                .pod_record(pod)
                .demands
                .iter()
                .map(|(resource, it)| (resource, it.requested));
            let wanted = demands.chain([(&Resource::Pods, 1)]).collect_vec();
            cluster.node_ids().map(|node| &cluster.node_record(node).allocatable).any(|room| {
                wanted
                    .iter()
                    .all(|(resource, amount)| *amount <= room.get(resource).copied().unwrap_or(0))
            })
        };
        let would_fit = |pod: &PodId| {
            fits_empty_node(*pod) && matches!(framework.preview(*pod).outcome, Outcome::Placed(_))
        };
        Ok(short
            .into_iter()
            .filter(would_fit)
            .map(|pod| cluster.pod_key(history.original(pod)))
            .collect())
    }

    /// The pods of the dump that were evicted at least once, finished ones apart.
    fn evicted(Side { history, .. }: Side) -> Vec<PodId> {
        let originals = history.evictions().map(|(_, eviction)| history.original(eviction.id));
        let counts =
            |pod: &PodId| history.is_of_dump(*pod) && history.dump.pod_record(*pod).is_active();
        originals.filter(counts).unique().collect()
    }

    fn add_mass_eviction(&self, findings: &mut Findings) {
        let all = self.with.history.dump.active_pod_ids().count();
        let (percent, floor) = match self.trial.max_evicted_percent {
            Some(percent) => (percent, 0),
            None => (DEFAULT_MAX_EVICTED_PERCENT, HANDFUL),
        };
        let is_too_many = |pods: usize| pods > floor && pods * 100 > all * usize::from(percent);
        let evicted = Self::evicted(self.with);
        if !is_too_many(evicted.len()) {
            return;
        }
        let anyway = self.without.map_or(0, |without| Self::evicted(without).len());
        let message = format!(
            "{} of {} ({}%) {} evicted, which is more than {percent}%.",
            thousands(evicted.len()),
            count(all, "pod"),
            (evicted.len() * 100).div_ceil(all),
            if evicted.len() == 1 { "was" } else { "were" },
        );
        let is_prior = is_too_many(anyway) && !is_too_many(evicted.len().saturating_sub(anyway));
        let finding = Finding {
            pods: self.names(evicted),
            causes: by_plugin(self.with.history.evictions().map(|(_, eviction)| &eviction.plugin)),
            ..self.trial.finding(FindingKind::MassEviction, message)
        };
        findings.push(finding, is_prior);
    }

    fn unmodelled_plugins(&self) -> Option<Finding> {
        let names = self.with.run.simulation.framework().unmodelled_plugins().to_vec();
        let message = "The configuration has plugins that do nothing here.".into();
        (!names.is_empty()).then(|| Finding {
            causes: names.iter().map(|name| format!("{name} is not simulated")).collect(),
            next_step: "Check by other means the pods that those plugins judge.".into(),
            ..self.trial.finding(FindingKind::NotModelled, message)
        })
    }

    fn incomplete_dump(&self) -> Option<Finding> {
        let unread = self.with.history.cluster.unread();
        let files = count(unread.len(), "file");
        let message = format!("The dump is incomplete: {files} of it could not be read.");
        (!unread.is_empty()).then(|| Finding {
            causes: unread
                .iter()
                .map(|it| format!("{} is malformed", it.file()))
                .take(20)
                .collect(),
            next_step: "Fix those files, or remove them if they hold no pods, nodes or budgets."
                .into(),
            ..self.trial.finding(FindingKind::UnknownOutcome, message)
        })
    }

    fn refused_config(&self) -> Option<Finding> {
        let causes = self.with.run.simulation.framework().refusals().to_vec();
        let message = "kube-scheduler would not start with this configuration.".into();
        (!causes.is_empty())
            .then(|| Finding { causes, ..self.trial.finding(FindingKind::ConfigRefused, message) })
    }

    fn bound(&self) -> Option<Finding> {
        let history = self.with.history;
        let message =
            match history.run.bound.or(self.without.and_then(|it| it.history.run.bound))? {
                Bound::Events => format!(
                    "The run was stopped after {}, with no end in sight.",
                    count(history.api.log.len(), "event")
                ),
                Bound::Time => {
                    "The run was stopped with something still due more than a year ahead.".into()
                }
                Bound::Rounds => {
                    "The descheduler's rounds were used up before the scenario ended.".into()
                }
            };
        Some(self.trial.finding(FindingKind::BoundReached, message))
    }

    fn unsettled(&self) -> Option<Finding> {
        let history = self.with.history;
        let last = &history.run.cycles.last().filter(|_| !history.has_converged())?.report;
        let (round, pods) = (history.run.cycles.len(), count(last.evictions.len(), "pod"));
        let message = format!("Round {round}, the last, still evicted {pods}.");
        Some(Finding {
            pods: self.names(last.evictions.iter().map(|it| history.original(it.id))),
            causes: by_plugin(last.evictions.iter().map(|eviction| &eviction.plugin)),
            ..self.trial.finding(FindingKind::NotConverged, message)
        })
    }
}

fn pods_by_owner<'a>(harms: &[&'a Harm]) -> IndexMap<&'a String, Vec<&'a String>> {
    let mut owners = IndexMap::<_, Vec<_>>::new();
    for harm in harms.iter().unique_by(|harm| (&harm.owner, &harm.pod)) {
        owners.entry(&harm.owner).or_default().extend(&harm.pod);
    }
    owners
}

/// How many evictions each plugin made, the most first.
fn by_plugin<'a>(plugins: impl Iterator<Item = &'a String>) -> Vec<String> {
    let counts = plugins.counts().into_iter().sorted_by_key(|(name, made)| (Reverse(*made), *name));
    counts.map(|(name, made)| format!("{name} made {}", count(made, "eviction"))).collect()
}
