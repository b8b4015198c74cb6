//! The steps and workloads of a trial, as rows that the text and the page share.

use std::cmp::Reverse;
use std::time::Duration;

use itertools::Itertools;

use crate::text::thousands;
use crate::trial::{Report, StepStatus, WorkloadRow};

pub(in crate::report) const STEP_HEADINGS: [&str; 4] = ["step", "status", "began at", "took"];
pub(in crate::report) const WORKLOAD_HEADINGS: [&str; 6] =
    ["workload", "ready", "lowest", "down for", "pending", "preempted"];

pub(super) fn span(seconds: u64) -> String {
    humantime::format_duration(Duration::from_secs(seconds)).to_string()
}

impl Report {
    pub(in crate::report) fn step_rows(&self) -> impl ExactSizeIterator<Item = [String; 4]> {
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
    pub(in crate::report) fn workload_rows(&self) -> impl ExactSizeIterator<Item = [String; 6]> {
        let harm = |row: &&WorkloadRow| {
            Reverse((
                row.down_seconds,
                row.wanted.saturating_sub(row.ready),
                Reverse(row.lowest_ready),
            ))
        };
        let figure = |number: usize| if number == 0 { String::new() } else { thousands(number) };
        self.workloads.iter().filter(|row| row.is_touched).sorted_by_key(harm).map(move |row| {
            [
                row.workload.clone(),
                format!("{} of {}", thousands(row.ready), thousands(row.wanted)),
                thousands(row.lowest_ready),
                if row.down_seconds == 0 { String::new() } else { span(row.down_seconds) },
                figure(row.pending),
                figure(row.preempted),
            ]
        })
    }
}
