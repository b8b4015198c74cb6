//! What `outage` says.

use itertools::Itertools;

use super::{as_clause, described, gravest, room};
use crate::questions::outage::{Case, Report};
use crate::report::outline::{Check, Outline, Outlined, Table, figure};
use crate::text::{count, some_of, thousands};
use crate::trial::{Severity, Verdict, WorkloadRow};

impl Outlined for Report {
    fn outline(&self) -> Outline<'_> {
        let (worst, each) = (&self.cases[0], &self.each);
        let with = |verdict| self.cases.iter().filter(|case| case.verdict == verdict).count();
        let (all, name) = (count(self.cases.len(), "case"), &worst.name);
        let headline = match (worst.verdict, gravest(&worst.findings)) {
            (Verdict::Fail, Some(first)) => format!(
                "The cluster does not survive the loss of {each} {name}: {}.",
                as_clause(first)
            ),
            (_, Some(first)) => format!(
                "The cluster survives the loss of any one {each}, but without {name}, {}.",
                as_clause(first)
            ),
            (Verdict::Pass, None) => format!("The cluster survives the loss of any one {each}."),
            (_, None) => format!("The loss of a {each} does no harm that the baseline lacks."),
        };
        let [failed, warned] = [Verdict::Fail, Verdict::Warn].map(with).map(thousands);
        let story = format!(
            "Of {all}, {failed} failed and {warned} warned. The findings are those of {name}."
        );
        let check = |case: &Case| Check {
            name: format!("{each} {}", case.name),
            verdict: case.verdict,
            details: case
                .findings
                .iter()
                .filter(|it| it.severity > Severity::Note)
                .flat_map(described)
                .collect(),
        };
        let outline = Outline {
            story: [story].into_iter().chain(worst.seeds.story(worst.verdict)).collect(),
            next_step: gravest(&worst.findings).map(|it| it.next_step.clone()),
            checks: self.cases.iter().map(check).collect(),
            trial: Some(&self.worst),
            ..Outline::of(&format!("outage of each {each}"), &self.summary, headline)
        };
        outline.with_tables([self.case_table()])
    }
}

impl Report {
    fn case_table(&self) -> Table {
        const HEADINGS: [&str; 8] =
            ["case", "verdict", "nodes", "hurt", "down", "pods lost", "worst hit", "room missing"];
        let state = |row: &WorkloadRow| match row.lowest_ready {
            0 => format!("{} (down)", row.workload),
            lowest => format!("{} ({lowest} of {})", row.workload, row.wanted),
        };
        let rows = self.cases.iter().map(|case| {
            let hit = case.workloads.iter().map(state).collect_vec();
            [
                case.name.clone(),
                case.verdict.to_string(),
                thousands(case.node_count),
                figure(case.workloads.len()),
                figure(case.down()),
                figure(case.lost()),
                some_of(hit.iter().map(String::as_str)),
                room(&case.missing_room),
            ]
        });
        Table::new("cases", "Cases, the worst first", &HEADINGS, rows).with_prose(2)
    }
}
