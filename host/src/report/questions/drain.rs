//! What `drain` says.

use itertools::Itertools;

use super::{as_clause, gravest, room};
use crate::questions::drain::Report;
use crate::report::layout::grouped;
use crate::report::outline::{Outline, Outlined, Table};
use crate::report::trial::course::span;
use crate::simulation::AfterDrain;
use crate::text::{count, some_of, thousands};
use crate::trial::{Blocker, FindingKind, Verdict};

/// The most changes of a fix that are spelled out in a sentence.
const CHANGES: usize = 4;

impl Outlined for Report {
    fn outline(&self) -> Outline<'_> {
        let (trial, blockers) = (&self.trial, self.blocker_table());
        let is_tabled = |kind| kind == FindingKind::BlockedStep && !blockers.rows.is_empty();
        let outline = Outline {
            title: format!("drain of {}", self.nodes()),
            headline: self.headline(),
            story: self.story(),
            findings: trial.findings.iter().filter(|it| !is_tabled(it.kind) || it.known).collect(),
            tables: Vec::new(),
            next_step: self.next_step(),
            ..trial.outline()
        };
        outline.with_tables([blockers, trial.hurt_table()])
    }
}

impl Report {
    fn nodes(&self) -> String {
        match self.drained_nodes.as_slice() {
            [only] => only.clone(),
            several => count(several.len(), "node"),
        }
    }

    fn headline(&self) -> String {
        let (nodes, time, findings) = (self.nodes(), span(self.seconds), &self.trial.findings);
        let blocked = self.blockers().map(|it| &it.node).unique().count();
        match (self.trial.verdict, gravest(findings)) {
            (Verdict::Fail, Some(first))
                if blocked > 0 && first.kind != FindingKind::PluginFailed =>
            {
                let (pods, nodes_blocked) =
                    (count(self.blockers().count(), "pod"), count(blocked, "node"));
                format!("Do not drain {nodes} yet: {pods} cannot leave {nodes_blocked}.")
            }
            (Verdict::Fail, Some(first)) => {
                format!("Do not drain {nodes} yet: {}.", as_clause(first))
            }
            (_, Some(first)) => {
                format!("You can drain {nodes} in {time}, but {}.", as_clause(first))
            }
            (Verdict::Pass, None) => format!("You can drain {nodes}, which takes {time}."),
            (_, None) => format!("Draining {nodes} does no harm that the baseline lacks."),
        }
    }

    fn story(&self) -> Vec<String> {
        let (trial, options) = (&self.trial, self.options);
        let moves =
            format!("It evicts {} in {}", count(trial.step_evictions(), "pod"), span(self.seconds));
        let untimed = (options.then == AfterDrain::Uncordon || options.surge > 0)
            && options.startup.is_zero();
        let missing = &trial.end.missing_room;
        let story = [
            Some(
                moves
                    + if untimed {
                        ", if nodes take no time to start (--node-startup)."
                    } else {
                        "."
                    },
            ),
            (!missing.is_empty()).then(|| format!("Room is missing for {}.", room(missing))),
            trial.seeds.story(trial.verdict),
        ];
        story.into_iter().flatten().collect()
    }

    fn blocker_table(&self) -> Table {
        let obstacle = |it: &Blocker| match (
            it.budgets.as_slice(),
            it.current_healthy.zip(it.desired_healthy),
        ) {
            ([only], Some((healthy, desired))) => {
                format!("budget {only} ({healthy} healthy, needs {desired})")
            }
            ([], _) => format!("pods that never end on {}", it.node),
            (several, _) => format!("overlapping budgets {}", several.join(", ")),
        };
        let key =
            |it: &'_ Blocker| (it.budgets.clone(), it.budgets.is_empty().then(|| it.node.clone()));
        let rows = grouped(self.blockers().map(|it| (key(it), it))).into_values().map(|alike| {
            let nodes = alike.iter().map(|it| it.node.as_str()).unique().collect_vec();
            let pods = if alike.len() == 1 { alike[0].pod.clone() } else { thousands(alike.len()) };
            [obstacle(alike[0]), pods, some_of(nodes.into_iter())]
        });
        Table::new("blockers", "What blocks it", &["blocker", "pods", "on"], rows)
    }

    fn next_step(&self) -> Option<String> {
        match (self.fixes.last(), self.untried_changes.as_slice()) {
            (Some(fix), _) if fix.works => {
                Some(format!("This was tried, and works: {}.", listed(&fix.changes)))
            }
            (Some(fix), []) => {
                Some(format!("No fix was found. This was not enough: {}.", listed(&fix.changes)))
            }
            (None, []) => gravest(&self.trial.findings).map(|it| it.next_step.clone()),
            (_, changes) => {
                let flag = self.fixes.len() + 4;
                Some(format!("This may work, and --fixes {flag} tries it: {}.", listed(changes)))
            }
        }
    }
}

fn listed(changes: &[String]) -> String {
    let more = changes.len().saturating_sub(CHANGES);
    let more =
        (more > 0).then(|| format!("and {} (-o json has them all)", count(more, "more change")));
    changes.iter().take(CHANGES).chain(&more).join("; ")
}
