//! Runs as much as is needed to see what a case asks about.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::examine;
use super::expected::{Key, Results};
use crate::descheduler::Descheduler;
use crate::sandbox::{Failure, PluginUsage};
use crate::scheduler::{Placement, Scheduler};
use crate::text::some_of;
use crate::trial::{EventKind, Parts, Severity, State, Trial};
use crate::{Cluster, Error, Result};

/// The most pods that a cycle is run again for, to learn why it kept them.
const EXPLAINED_PODS: usize = 5;

#[derive(Default)]
pub(super) struct Observed {
    pub results: Results,
    /// By what they are about: a pod, or for the other keys nothing.
    pub reasons: BTreeMap<(Key, String), Vec<String>>,
    pub failures: Vec<Failure>,
    /// Of the first run.
    pub plugins: Vec<PluginUsage>,
}

impl Observed {
    pub fn of(
        trial: &Trial,
        cluster: &Cluster,
        keys: &BTreeSet<Key>,
        expected: &Results,
    ) -> Result<Self> {
        let (mut observed, parts) = (Self::default(), trial.parts(cluster)?);
        let wants = |any: &[Key]| any.iter().any(|key| keys.contains(key));
        if trial.has_scenario() {
            if wants(&[Key::Scores]) {
                return Err(Error::Invalid(
                    "scores come from one pass of the scheduler, so remove them or the scenario"
                        .into(),
                ));
            }
            if wants(&[Key::Evictions, Key::Placements]) {
                observed.play(trial, cluster)?;
            }
        } else {
            if wants(&[Key::Evictions]) {
                observed.deschedule(&parts, cluster, expected)?;
            }
            if wants(&[Key::Placements, Key::Scores]) {
                observed.schedule(&parts, cluster)?;
            }
        }
        if wants(&[Key::Findings, Key::Verdict]) {
            let report = trial.run(cluster)?;
            let grave = report.findings.iter().filter(|it| it.severity > Severity::Note);
            for (finding, key) in grave.clone().cartesian_product([Key::Findings, Key::Verdict]) {
                let cause = finding.causes.first().map_or("", String::as_str);
                observed.note(key, "", format!("{}: {} {cause}", finding.kind, finding.message));
            }
            observed.results.findings = Some(grave.map(|it| it.kind).collect());
            observed.results.verdict = Some(report.verdict);
            observed.add_run(report.failures, report.plugins);
        }
        if wants(&[Key::Faults]) {
            let checked = examine(trial, cluster)?;
            for fault in &checked.faults {
                observed.note(
                    Key::Faults,
                    "",
                    format!("{}: {}: {}", fault.kind, fault.plugin, fault.message),
                );
            }
            observed.results.faults = Some(checked.faults.iter().map(|it| it.kind).collect());
            observed.add_run(
                checked.faults.into_iter().filter_map(|it| it.failure).collect(),
                checked.plugins,
            );
        }
        Ok(observed)
    }

    fn note(&mut self, key: Key, about: &str, reason: String) {
        self.reasons.entry((key, about.into())).or_default().push(reason);
    }

    fn add_run(&mut self, mut failures: Vec<Failure>, plugins: Vec<PluginUsage>) {
        failures.retain(|it| !self.failures.contains(it));
        self.failures.extend(failures);
        if self.plugins.is_empty() {
            self.plugins = plugins;
        }
    }

    fn deschedule(&mut self, parts: &Parts, cluster: &Cluster, expected: &Results) -> Result<()> {
        let Some(policy) = &parts.policy else {
            let why = "nothing here evicts, so `evictions` tests nothing; give a descheduler plugin, a policy or a scenario";
            return Err(Error::Invalid(why.into()));
        };
        let descheduler =
            Descheduler::new(parts.host, policy).now(parts.now.into()).seed(parts.seed);
        let report = descheduler.run(cluster)?;
        for it in &report.evictions {
            self.note(Key::Evictions, &it.pod, format!("{}: {}", it.plugin, it.reason));
        }
        let evicted = report.evictions.iter().map(|it| it.pod.clone()).sorted().collect_vec();
        let kept =
            expected.evictions.iter().flatten().filter(|pod| evicted.binary_search(pod).is_err());
        for pod in kept.take(EXPLAINED_PODS) {
            if cluster.pod(pod).is_err() {
                self.note(Key::Evictions, pod, "the cluster has no such pod".into());
                continue;
            }
            let explanation = descheduler.clone().explain(pod).run(cluster)?.explanation;
            for it in explanation.into_iter().flat_map(|it| it.remarks) {
                self.note(
                    Key::Evictions,
                    pod,
                    it.plugin.into_iter().chain([it.message]).join(": "),
                );
            }
        }
        self.results.evictions = Some(evicted);
        self.add_run(report.failures, report.plugins);
        Ok(())
    }

    fn schedule(&mut self, parts: &Parts, cluster: &Cluster) -> Result<()> {
        let scheduler =
            Scheduler::new(parts.host, &parts.config).now(parts.now.into()).seed(parts.seed);
        let (report, plan) =
            (scheduler.explain().run(cluster)?, parts.config.plan_for(parts.host, cluster)?);
        let (mut placements, mut scores) = (BTreeMap::new(), BTreeMap::new());
        for Placement { pod, node, message, explanation, .. } in report.placements {
            let explanation = explanation.unwrap_or_default();
            let rejections = explanation.rejected.iter().map(|it| {
                format!(
                    "{} rules out {}: {}",
                    it.plugin,
                    some_of(it.nodes.iter().map(String::as_str)),
                    it.reasons.join(", ")
                )
            });
            let scored = explanation.feasible.iter().filter(|it| !it.scores.is_empty());
            let totals = scored.clone().take(3).map(|it| {
                let shares =
                    explanation.scorers.iter().zip(&it.scores).filter(|(_, score)| **score != 0);
                format!(
                    "{} scores {}: {}",
                    it.node,
                    it.total,
                    shares.map(|(by, score)| format!("{by} {score}")).join(", ")
                )
            });
            let alone = (explanation.feasible.len() == 1)
                .then(|| "one node passes, so none is scored".to_owned());
            let reasons = Some(message)
                .filter(|it| !it.is_empty())
                .into_iter()
                .chain(rejections)
                .chain(alone)
                .chain(totals);
            for (reason, key) in reasons.cartesian_product([Key::Placements, Key::Scores]) {
                self.note(key, &pod, reason);
            }
            // The plugins on trial give their own scores, and a configuration its weighted sum.
            let name =
                pod.split_once('/').and_then(|(namespace, name)| cluster.find_pod(namespace, name));
            let profile = name.and_then(|id| {
                plan.profiles
                    .iter()
                    .find(|it| it.name == *cluster.pod_record(id).traits.scheduler_name)
            });
            let own = profile
                .into_iter()
                .flat_map(|it| &it.plugins)
                .filter(|it| parts.is_on_trial(it.plugin.name()));
            let score = |node: &str| {
                let each = own.clone().filter_map(|it| {
                    Some(explanation.score(node, it.plugin.name())? / i64::from(it.weight.max(1)))
                });
                each.reduce(i64::saturating_add)
            };
            let by_node: BTreeMap<_, _> = match parts.plugins.is_empty() {
                true => scored.map(|it| (it.node.clone(), it.total)).collect(),
                false => {
                    scored.filter_map(|it| Some((it.node.clone(), score(&it.node)?))).collect()
                }
            };
            scores.extend((!by_node.is_empty()).then(|| (pod.clone(), by_node)));
            placements.insert(pod, node);
        }
        (self.results.placements, self.results.scores) = (Some(placements), Some(scores));
        self.add_run(report.failures, report.plugins);
        Ok(())
    }

    fn play(&mut self, trial: &Trial, cluster: &Cluster) -> Result<()> {
        let (report, fates) = trial.run_to_fates(cluster)?;
        let originals = report.evictions().map(|it| (&it.pod, &it.original));
        let originals: BTreeMap<_, _> =
            originals.chain(report.displaced.iter().map(|it| (&it.pod, &it.original))).collect();
        let mut evicted = Vec::new();
        for event in report.events.iter().filter(|it| it.kind == EventKind::Evicted) {
            let Some(pod) =
                event.pod.as_ref().map(|pod| originals.get(pod).copied().unwrap_or(pod))
            else {
                continue;
            };
            self.note(
                Key::Evictions,
                pod,
                format!(
                    "after {} s, by {}",
                    event.seconds,
                    event.by.as_ref().unwrap_or(&event.cause)
                ),
            );
            evicted.push(pod.clone());
        }
        let pending = report.start.placements.iter().map(|it| (&it.pod, &it.message));
        let displaced = report.displaced.iter().map(|it| (&it.original, &it.message));
        for (pod, message) in
            pending.chain(displaced).chain(report.evictions().map(|it| (&it.original, &it.message)))
        {
            message.iter().for_each(|it| self.note(Key::Placements, pod, it.clone()));
        }
        evicted.sort();
        self.results.evictions = Some(evicted);
        let known = fates.into_iter().filter(|(_, fate)| fate.state != State::Unknown);
        self.results.placements = Some(known.map(|(pod, fate)| (pod, fate.node)).collect());
        self.add_run(report.failures, report.plugins);
        Ok(())
    }
}
