//! A trial's outline, and the tables of its steps and workloads.

use std::cmp::Reverse;
use std::time::Duration;

use itertools::Itertools;

use crate::report::outline::{Outline, Outlined, Table, figure};
use crate::text::thousands;
use crate::trial::{Event, EventKind, Report, StepStatus, WorkloadRow};

pub(super) const STEP_HEADINGS: [&str; 4] = ["step", "status", "began at", "took"];
pub(in crate::report) const WORKLOAD_HEADINGS: [&str; 6] =
    ["workload", "ready", "lowest", "down for", "pending", "preempted"];

pub(in crate::report) fn span(seconds: u64) -> String {
    humantime::format_duration(Duration::from_secs(seconds)).to_string()
}

impl WorkloadRow {
    pub(in crate::report) fn cells(&self) -> [String; 6] {
        [
            self.workload.clone(),
            format!("{} of {}", thousands(self.ready), thousands(self.wanted)),
            thousands(self.lowest_ready),
            if self.down_seconds == 0 { String::new() } else { span(self.down_seconds) },
            figure(self.pending),
            figure(self.preempted),
        ]
    }
}

impl Outlined for Report {
    fn outline(&self) -> Outline<'_> {
        let outline = Outline {
            title: format!("trial of {}", self.subject.name),
            verdict: self.verdict,
            headline: self.headline(),
            story: [self.story()].into_iter().chain(self.seeds.story(self.verdict)).collect(),
            tables: Vec::new(),
            findings: self.findings.iter().collect(),
            next_step: None,
            checks: Vec::new(),
            failures: &self.failures,
            coverage: self.coverage(),
            trial: Some(self),
        };
        outline.with_tables([
            Table::new("steps", "Steps", &STEP_HEADINGS, self.step_rows()),
            self.hurt_table(),
        ])
    }
}

impl Report {
    pub(super) fn step_rows(&self) -> impl ExactSizeIterator<Item = [String; 4]> {
        self.steps.iter().enumerate().map(|(index, step)| {
            let status = if step.status == StepStatus::Done { "done" } else { "blocked" };
            [
                format!("{}. {}", index + 1, step.step),
                status.into(),
                span(step.start_seconds),
                span(step.seconds),
            ]
        })
    }

    /// Those that the run did something to, the worst hit first.
    pub(in crate::report) fn touched_workloads(
        &self,
    ) -> impl ExactSizeIterator<Item = &WorkloadRow> {
        let harm = |row: &&WorkloadRow| {
            Reverse((
                row.is_hurt(),
                row.down_seconds,
                row.wanted.saturating_sub(row.ready),
                Reverse(row.lowest_ready),
            ))
        };
        self.workloads.iter().filter(|row| row.is_touched).sorted_by_key(harm)
    }

    pub(in crate::report) fn hurt_table(&self) -> Table {
        let rows = self.hurt_workloads().map(WorkloadRow::cells);
        Table::new(
            "workloads",
            "Workloads that were hurt, the worst first",
            &WORKLOAD_HEADINGS,
            rows,
        )
    }

    /// By anything: a plugin, a step, the autoscaler or a taint.
    pub(in crate::report) fn evicted(&self) -> impl Iterator<Item = &Event> + Clone {
        self.events.iter().filter(|event| event.kind == EventKind::Evicted)
    }

    /// How many evictions the steps asked for and got.
    pub(in crate::report) fn step_evictions(&self) -> usize {
        self.steps.iter().map(|step| step.evictions).sum()
    }
}
