//! What `compare` says.

use itertools::Itertools;

use super::{described, gravest};
use crate::questions::compare::{Report, Variant};
use crate::report::outline::{Check, Outline, Outlined, Table};
use crate::report::trial::course::span;
use crate::text::{count, thousands};
use crate::trial::Verdict;

const HEADINGS: [&str; 9] = [
    "variant",
    "verdict",
    "failed",
    "evictions",
    "downtime",
    "pending",
    "nodes",
    "imbalance",
    "findings",
];

impl Outlined for Report {
    fn outline(&self) -> Outline<'_> {
        let (summary, best) = (&self.summary, &self.best);
        let tied = self.variants.iter().min_set_by_key(|it| it.rank());
        let headline = match (summary.verdict, tied.len()) {
            (Verdict::Fail, _) => format!("Every variant fails, and {best} does the least harm."),
            (_, 1) => format!("{best} is the best of {}.", count(self.variants.len(), "variant")),
            _ => format!(
                "{} are as good as each other.",
                tied.iter().map(|it| &it.name).join(" and ")
            ),
        };
        let seeds = count(summary.seeds.tried, "seed");
        let story = format!(
            "Each ran on the same {seeds}, and shows its worst. They are ranked by verdict, failed \
             seeds, pending pods, downtime, nodes in use, balance and evictions."
        );
        let row = |it: &Variant| {
            let findings = it.findings.iter().filter(|it| it.counts());
            [
                it.name.clone(),
                it.verdict.to_string(),
                format!("{}/{}", it.seeds.failed, it.seeds.tried),
                thousands(it.evictions),
                span(it.down_seconds),
                thousands(it.pending),
                thousands(it.nodes_in_use),
                format!("{:.1}%", it.balance.cpu.midpoint(it.balance.memory)),
                findings.map(|it| it.kind).unique().join(", "),
            ]
        };
        let check = |it: &Variant| Check {
            name: it.name.clone(),
            verdict: it.verdict,
            details: it.findings.iter().filter(|it| it.counts()).flat_map(described).collect(),
        };
        let advice =
            gravest(&summary.findings).map(|it| format!("{} ", it.next_step)).unwrap_or_default();
        let outline = Outline {
            story: vec![story],
            findings: Vec::new(),
            next_step: Some(format!(
                "{advice}For all about one variant, run kubetrial trial with it."
            )),
            checks: self.variants.iter().map(check).collect(),
            ..Outline::of("comparison", summary, headline)
        };
        outline.with_tables([Table::new(
            "variants",
            "Variants",
            &HEADINGS,
            self.variants.iter().map(row),
        )
        .with_prose(1)])
    }
}
