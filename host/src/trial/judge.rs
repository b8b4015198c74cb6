//! Turns a run into findings.

use std::cmp::Reverse;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::controllers::Workloads;
use super::harm::{self, Assessor, Harm};
use super::setup::Setups;
use super::simulation::Simulation;
use super::{Comparison, Finding, FindingKind, Severity, Trial, wording};
use crate::Result;
use crate::cluster::{Cluster, PodId};
use crate::sandbox::{Failure, PluginUsage};
use crate::text::{count, thousands};

const DEFAULT_MAX_EVICTED_PERCENT: u8 = 25;
/// By default, so few evictions are never too many, however small the cluster.
const HANDFUL: usize = 5;
/// The most of a cycle's own notes that are given as causes.
const NOTES: usize = 5;

/// All that is known of a trial once it has run.
pub(super) struct Case<'a> {
    pub trial: &'a Trial<'a>,
    pub setups: &'a Setups,
    pub dump: &'a Cluster,
    pub workloads: &'a Workloads,
    pub run: &'a Simulation,
    pub baseline: Option<&'a Simulation>,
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
    fn finding(&self, kind: FindingKind, message: String) -> Finding {
        Finding {
            kind,
            severity: self.severities.get(&kind).copied().unwrap_or(kind.default_severity()),
            message,
            pods: Vec::new(),
            causes: Vec::new(),
            next_step: wording::next_step(kind).into(),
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
        let assess =
            |run| Assessor::harms(self.dump, self.workloads, run, self.setups.tries_scheduler);
        let mut harms = assess(self.run);
        if let Some(baseline) = self.baseline {
            harm::excuse(&mut harms, &assess(baseline), self.workloads);
        }
        let mut findings = Findings::default();
        findings.added.extend(self.trial.failure_findings(self.failures));
        self.add_harms(&harms, &mut findings)?;
        self.add_mass_eviction(&mut findings);
        findings.added.extend(self.idle_subject().into_iter().chain(self.missing_kinds()));
        findings.added.extend(self.unmodelled_plugins());
        if !harms.iter().any(|harm| harm.kind == FindingKind::EvictionLoop) {
            findings.added.extend(self.unsettled());
        }
        for list in [&mut findings.added, &mut findings.prior] {
            list.sort_by_key(|finding| (Reverse(finding.severity), finding.kind));
        }
        Ok(findings)
    }

    fn names(&self, pods: impl IntoIterator<Item = PodId>) -> Vec<String> {
        pods.into_iter().unique().map(|pod| self.dump.pod_key(pod)).collect()
    }

    fn add_harms(&self, harms: &[Harm], findings: &mut Findings) -> Result<()> {
        let short_of_room = match self.trial.autoscaled {
            true => self.run.short_of_room_alone(self.trial, &self.setups.with.config)?,
            false => FxHashSet::default(),
        };
        let groups = harms.iter().into_group_map_by(|harm| {
            let awaits_node = harm.kind == FindingKind::LeftPending
                && !harm.is_prior
                && short_of_room.contains(&harm.pod);
            (harm.kind, harm.is_prior, awaits_node)
        });
        for ((kind, is_prior, awaits_node), harms) in groups.into_iter().sorted_by_key(|it| it.0) {
            let pods = self.names(harms.iter().map(|harm| harm.pod));
            let workloads = harms.iter().map(|harm| self.workloads.of(harm.pod)).unique().count();
            let message = wording::message(kind, pods.len(), workloads);
            let causes = wording::causes(self.dump, &harms);
            let mut finding = Finding { pods, causes, ..self.trial.finding(kind, message) };
            if awaits_node {
                finding.severity = finding.severity.min(Severity::Warn);
                finding.message.insert_str(finding.message.len() - 1, " until the cluster grows");
                finding.next_step = "Check that the autoscaler may add the nodes for them.".into();
            } else if kind == FindingKind::LeftPending && self.setups.tries_scheduler {
                finding.next_step = "Check that these pods are meant to be turned away.".into();
            } else if kind == FindingKind::WorkloadDown
                && !self.dump.has_kind(&"PodDisruptionBudget".into())
            {
                finding.next_step += " The dump has no budgets; if the cluster has, dump them too.";
            }
            findings.push(finding, is_prior);
        }
        Ok(())
    }

    /// The pods of the dump that were evicted at least once, finished ones apart.
    fn evicted(&self, run: &Simulation) -> Vec<PodId> {
        let history = run.history();
        let originals = run.evictions().map(|(_, eviction)| history.original_of(eviction.id));
        originals.filter(|pod| self.workloads.of(*pod).is_some()).unique().collect()
    }

    fn add_mass_eviction(&self, findings: &mut Findings) {
        let all: usize = self.workloads.iter().map(|workload| workload.replicas.len()).sum();
        let (percent, floor) = match self.trial.max_evicted_percent {
            Some(percent) => (percent, 0),
            None => (DEFAULT_MAX_EVICTED_PERCENT, HANDFUL),
        };
        let is_too_many = |pods: usize| pods > floor && pods * 100 > all * usize::from(percent);
        let evicted = self.evicted(self.run);
        if !is_too_many(evicted.len()) {
            return;
        }
        let anyway = self.baseline.map_or(0, |baseline| self.evicted(baseline).len());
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
            causes: by_plugin(self.run.evictions().map(|(_, eviction)| &eviction.plugin)),
            ..self.trial.finding(FindingKind::MassEviction, message)
        };
        findings.push(finding, is_prior);
    }

    fn is_on_trial(&self, plugin: &String) -> bool {
        self.trial.plugins.is_empty() || self.trial.plugins.contains(plugin)
    }

    fn idle_subject(&self) -> Option<Finding> {
        let has_acted = self.run.evictions().any(|(_, it)| self.is_on_trial(&it.plugin))
            || self.comparison.is_some_and(|comparison| !comparison.differences.is_empty())
            || self.failures.iter().any(|failure| self.is_on_trial(&failure.plugin));
        if has_acted {
            return None;
        }
        let mut causes = Vec::new();
        if let Some(report) = self.run.reports().next() {
            let refused = report.refused.iter().filter(|it| self.is_on_trial(&it.plugin));
            causes.extend(refused.clone().next().map(|_| {
                let causes = refused.map(|it| it.cause.name()).unique().join(", ");
                format!("every eviction that it asked for was refused ({causes})")
            }));
            let was_refused = !causes.is_empty();
            let notes = report.notes.iter().filter_map(|note| match &note.plugin {
                Some(plugin) => {
                    self.is_on_trial(plugin).then(|| format!("{plugin}: {}", note.message))
                }
                None => Some(note.message.clone()),
            });
            causes.extend(notes.take(NOTES));
            let kept = report.kept.iter().filter(|_| self.comparison.is_none() && !was_refused);
            let kept = kept.take(NOTES);
            causes.extend(kept.map(|it| {
                format!(
                    "{}: {} keeps it, because it {}",
                    count(it.pod_count, "pod"),
                    it.plugin,
                    it.reason
                )
            }));
        }
        if causes.is_empty() {
            causes.push(match self.comparison {
                Some(_) => "every pod fares the same without it".into(),
                None => "it picked no pod".into(),
            });
        }
        let message = format!("Nothing was changed by {}.", self.setups.subject.name);
        Some(Finding { causes, ..self.trial.finding(FindingKind::NotExercised, message) })
    }

    /// The bundled scheduler plugins say for themselves, pod by pod, what they miss.
    fn missing_kinds(&self) -> Option<Finding> {
        let deschedules = |name: &String| {
            self.run.reports().take(1).flat_map(|it| &it.plugins).any(|it| it.plugin == *name)
        };
        let readers = self.plugins.iter().filter(|it| {
            self.trial.plugins.contains(&it.plugin)
                || (self.trial.plugins.is_empty() && (it.file.is_some() || deschedules(&it.plugin)))
        });
        let reads =
            readers.flat_map(|it| it.missing_kinds.iter().map(move |kind| (&it.plugin, kind)));
        let reads = reads.unique().collect_vec();
        let kinds = reads.iter().map(|(_, kind)| kind).unique().join(", ");
        (!reads.is_empty()).then(|| Finding {
            causes: reads.iter().map(|(plugin, kind)| format!("{plugin} read {kind}")).collect(),
            next_step: "Take a dump that has those objects, and run the trial again.".into(),
            ..self.trial.finding(
                FindingKind::NotExercised,
                format!("The dump lacks {kinds}, so a live cluster may give another result."),
            )
        })
    }

    fn unmodelled_plugins(&self) -> Option<Finding> {
        let names = self.run.framework().unmodelled_plugins().to_vec();
        let message = "The configuration has plugins that do nothing here.".into();
        (!names.is_empty()).then(|| Finding {
            causes: names.iter().map(|name| format!("{name} is not simulated")).collect(),
            next_step: "Check by other means the pods that those plugins judge.".into(),
            ..self.trial.finding(FindingKind::NotModelled, message)
        })
    }

    fn unsettled(&self) -> Option<Finding> {
        let last = &self.run.cycles.last().filter(|_| !self.run.has_converged())?.report;
        let history = self.run.history();
        let (round, pods) = (self.run.cycles.len(), count(last.evictions.len(), "pod"));
        let message = format!("Round {round}, the last, still evicted {pods}.");
        Some(Finding {
            pods: self.names(last.evictions.iter().map(|it| history.original_of(it.id))),
            causes: by_plugin(last.evictions.iter().map(|eviction| &eviction.plugin)),
            ..self.trial.finding(FindingKind::NotConverged, message)
        })
    }
}

/// How many evictions each plugin made, the most first.
fn by_plugin<'a>(plugins: impl Iterator<Item = &'a String>) -> Vec<String> {
    let counts = plugins.counts().into_iter().sorted_by_key(|(name, made)| (Reverse(*made), *name));
    counts.map(|(name, made)| format!("{name} made {}", count(made, "eviction"))).collect()
}
