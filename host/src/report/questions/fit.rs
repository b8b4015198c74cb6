//! What `fit` says.

use super::{as_clause, gravest, room};
use crate::questions::fit::{Report, WorkloadFit};
use crate::report::outline::{Check, Outline, Outlined, Table};
use crate::text::{count, thousands};
use crate::trial::{Displaced, FindingKind, Verdict};

impl WorkloadFit {
    fn most_in_words(&self) -> String {
        format!("{}{}", if self.most_is_exact { "" } else { "at least " }, thousands(self.most))
    }
}

impl Outlined for Report {
    fn outline(&self) -> Outline<'_> {
        let (summary, missing) = (&self.summary, &self.trial.end.missing_room);
        let misfit =
            summary.findings.iter().find(|it| it.kind == FindingKind::DoesNotFit && it.counts());
        let first = misfit.or(gravest(&summary.findings));
        let preempting = (!self.preempted.is_empty())
            .then(|| format!(" by preempting {}", count(self.preempted.len(), "pod")));
        let fits = format!("The release fits{}", preempting.unwrap_or_default());
        let headline = match (summary.verdict, first, self.workloads.as_slice()) {
            (_, Some(first), _) if misfit.is_some() => {
                format!("The release does not fit: {}.", as_clause(first))
            }
            (Verdict::Fail, Some(first), _) => {
                format!("Do not apply the release yet: {}.", as_clause(first))
            }
            (_, Some(first), _) => format!("{fits}, but {}.", as_clause(first)),
            (Verdict::Pass, None, [only]) => {
                format!("{fits}, and {} replicas would.", only.most_in_words())
            }
            (Verdict::Pass, None, _) => format!("{fits}."),
            (_, None, _) => "The release does no harm that the baseline lacks.".into(),
        };
        let story =
            (!missing.is_empty()).then(|| format!("Room is missing for {}.", room(missing)));
        let check = |row: &WorkloadFit| Check {
            name: row.workload.clone(),
            verdict: if row.fits == row.wanted { Verdict::Pass } else { summary.verdict },
            details: vec![
                format!("{} of {} fit, and {} would", row.fits, row.wanted, row.most_in_words()),
                row.limit.clone(),
            ],
        };
        let mut outline = Outline {
            story: story.into_iter().chain(summary.seeds.story(summary.verdict)).collect(),
            next_step: first.map(|it| it.next_step.clone()),
            checks: self.workloads.iter().map(check).collect(),
            trial: Some(&self.trial),
            ..Outline::of("fit of a release", summary, headline)
        };
        outline.findings.retain(|it| it.kind != FindingKind::DoesNotFit);
        outline.with_tables([self.workload_table(), self.victim_table()])
    }
}

impl Report {
    fn workload_table(&self) -> Table {
        let mut rows: Vec<_> = self.workloads.iter().collect();
        rows.sort_by_key(|row| row.fits == row.wanted);
        let rows = rows.into_iter().map(|row| {
            let unpreempting = row.most_before_preempting.map(thousands).unwrap_or_default();
            [
                row.workload.clone(),
                thousands(row.wanted),
                thousands(row.fits),
                row.most_in_words(),
                unpreempting,
                row.limit.clone(),
            ]
        });
        const HEADINGS: [&str; 6] =
            ["workload", "wanted", "fits", "most", "without preempting", "limit"];
        Table::new("fits", "Workloads", &HEADINGS, rows).with_prose(1)
    }

    fn victim_table(&self) -> Table {
        let row = |it: &Displaced| {
            let fate =
                it.to.as_ref().map_or(it.outcome.words().into(), |node| format!("on {node}"));
            [
                it.pod.clone(),
                it.node.clone().unwrap_or_default(),
                it.preempted_by.clone().unwrap_or_default(),
                fate,
            ]
        };
        Table::new(
            "victims",
            "Preempted",
            &["pod", "from", "for", "ends"],
            self.preempted.iter().map(row),
        )
    }
}
