//! Findings about a subject that the dump gave too little to do.

use std::cmp::Reverse;

use itertools::Itertools;

use super::judge::Case;
use super::{Finding, FindingKind, Trial};
use crate::cluster::{Cluster, PodId};
use crate::text::count;

/// The most of a cycle's own notes that are given as causes.
const NOTES: usize = 5;

impl Case<'_> {
    fn is_on_trial(&self, plugin: &String) -> bool {
        self.trial.plugins.is_empty() || self.trial.plugins.contains(plugin)
    }

    pub(super) fn idle_subject(&self) -> Option<Finding> {
        let Trial { scenario, question, plugins, policy, config, .. } = self.trial;
        let has_acted = question.is_some()
            || plugins.is_empty() && (scenario.is_some() || policy.is_none() && config.is_none())
            || self.with.history.evictions().any(|(_, it)| self.is_on_trial(&it.plugin))
            || self.comparison.is_some_and(|comparison| !comparison.differences.is_empty())
            || self.failures.iter().any(|failure| self.is_on_trial(&failure.plugin));
        if has_acted {
            return None;
        }
        let mut causes = Vec::new();
        if let Some(report) = self.with.run.reports().next() {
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
                    "{}: {} keeps it, because it {}{}",
                    count(it.pod_count, "pod"),
                    it.plugin,
                    it.reason,
                    misfits(self.with.history.cluster, it.example).unwrap_or_default()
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
    pub(super) fn missing_kinds(&self) -> Option<Finding> {
        let deschedules = |name: &String| {
            self.with.run.reports().take(1).flat_map(|it| &it.plugins).any(|it| it.plugin == *name)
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
}

/// What rules out every other node for a pod, if NodeFit does, the commonest reason first.
fn misfits(cluster: &Cluster, pod: PodId) -> Option<String> {
    let others = cluster.node_ids().filter(|node| Some(*node) != cluster.node_of(pod));
    let misfits: Vec<_> = others
        .map(|node| cluster.misfit(pod, node).map(|it| it.to_string()))
        .collect::<Option<_>>()?;
    let counted = misfits
        .into_iter()
        .counts()
        .into_iter()
        .sorted_by_key(|(why, nodes)| (Reverse(*nodes), why.clone()));
    let reasons = counted
        .take(NOTES)
        .map(|(why, nodes)| format!("{why} on {}", count(nodes, "node")))
        .join(", ");
    (!reasons.is_empty())
        .then(|| format!(" (for {}, NodeFit finds: {reasons})", cluster.pod_key(pod)))
}
