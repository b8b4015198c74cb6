//! What `consolidate` says.

use super::{as_clause, gravest};
use crate::questions::consolidate::Report;
use crate::report::outline::{Outline, Outlined, Table};
use crate::report::trial::course::span;
use crate::text::{count, some_of, thousands};
use crate::trial::Verdict;

impl Outlined for Report {
    fn outline(&self) -> Outline<'_> {
        let (summary, trial, going) = (&self.summary, &self.trial, self.removable.len());
        let saving = self
            .saved_per_month
            .map(|it| format!(", which saves {it:.2} a month"))
            .unwrap_or_default();
        let all = count(going + self.kept.len(), "node");
        let headline = match gravest(&summary.findings).filter(|_| summary.verdict == Verdict::Fail)
        {
            Some(first) => format!("No plan can be trusted: {}.", as_clause(first)),
            None if going == 0 => format!("None of {all} can go."),
            None => format!("{} of {all} can go{saving}.", thousands(going)),
        };
        let drains = trial.steps.get(1).map(|drain| {
            let (nodes, pods) = (
                some_of(self.removable.iter().map(String::as_str)),
                count(trial.step_evictions(), "pod"),
            );
            format!("Draining {nodes} evicts {pods} in {}.", span(drain.seconds))
        });
        let next_step = "Cordon them all, and drain them in this order; -o json has that as a scenario. \
            The plan leaves no room for an outage, so try one on the cluster that it leaves.";
        let removable =
            self.removable.iter().zip(1..).map(|(node, place)| [thousands(place), node.clone()]);
        let kept = self.kept.iter().map(|it| [it.node.clone(), it.why.clone()]);
        let outline = Outline {
            story: drains
                .into_iter()
                .chain(summary.seeds.story(summary.verdict).filter(|_| going > 0))
                .collect(),
            next_step: (going > 0).then(|| next_step.into()),
            trial: Some(trial),
            ..Outline::of("consolidation", summary, headline)
        };
        outline.with_tables([
            Table::new("removable", "Nodes that can go", &["order", "node"], removable),
            Table::new("kept", "Nodes that stay", &["node", "why"], kept).with_prose(1),
        ])
    }
}
