//! A trial's report as text.

mod changes;
pub(super) mod course;
pub(super) mod summary;

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use self::summary::USAGE_HEADINGS;
use super::layout::{self, heading, paragraph, table};
use crate::sandbox::Bundle;
use crate::text::{Plain, count, some_of};
use crate::trial::{Finding, Report};

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        paragraph(f, &format!("{}  ", self.verdict.name().to_uppercase()), &self.headline())?;
        paragraph(f, "      ", &self.story())?;
        self.seeds.story(self.verdict).iter().try_for_each(|it| paragraph(f, "      ", it))?;
        for finding in &self.findings {
            writeln!(f)?;
            self::finding(f, finding)?;
        }
        if !self.already_wrong.is_empty() {
            heading(f, "Already wrong, and not held against it")?;
            self.already_wrong.iter().try_for_each(|it| prior_finding(f, it))?;
        }
        if self.failures.iter().any(|failure| !failure.backtrace.is_empty()) {
            layout::failures(f, &self.failures)?;
        }
        changes::all(f, self)?;
        plugins(f, self)?;
        layout::traces(f, &self.plugins)?;
        if let Some(policy) = &self.subject.made_policy {
            heading(f, "The policy that was made for it")?;
            policy.lines().try_for_each(|line| writeln!(f, "  {}", Plain(line)))?;
        }
        writeln!(f)?;
        paragraph(f, "", &self.coverage())
    }
}

fn finding(f: &mut Formatter<'_>, finding: &Finding) -> fmt::Result {
    let Finding { kind, message, pods, causes, next_step, .. } = finding;
    paragraph(f, &format!("{}  ", finding.label()), &format!("{kind}: {message}"))?;
    if pods.len() > 1 {
        paragraph(f, "      pods  ", &some_of(pods.iter().map(String::as_str)))?;
    }
    causes.iter().try_for_each(|cause| paragraph(f, "      why   ", cause))?;
    if finding.counts() { paragraph(f, "      next  ", next_step) } else { Ok(()) }
}

fn prior_finding(f: &mut Formatter<'_>, finding: &Finding) -> fmt::Result {
    paragraph(f, "  ", &format!("{}: {}", finding.kind, finding.message))?;
    finding.causes.iter().try_for_each(|cause| paragraph(f, "      ", cause))
}

/// The scheduler's bundled plugins are the same in every trial, and are left out.
fn plugins(f: &mut Formatter<'_>, report: &Report) -> fmt::Result {
    let (shown, others): (Vec<_>, Vec<_>) = report.plugins_by_interest().partition(|it| {
        report.is_on_trial(it) || it.file.is_some() || !Bundle::is_of_kube_scheduler(&it.plugin)
    });
    if shown.is_empty() {
        return Ok(());
    }
    heading(f, "Plugins, with their limits")?;
    let rows = shown.iter().map(|usage| usage.beside_limits());
    table(f, [USAGE_HEADINGS.map(String::from)].into_iter().chain(rows))?;
    if !others.is_empty() {
        writeln!(
            f,
            "  ... and {} (-o json has them all)",
            count(others.len(), "scheduler plugin")
        )?;
    }
    for usage in shown.iter().unique_by(|it| &it.plugin) {
        let Some(file) = &usage.file else { continue };
        let grants = match usage.grants.as_slice() {
            [] => "no grants".into(),
            grants => format!("the grants {}", grants.iter().join(", ")),
        };
        paragraph(f, "  ", &format!("{} ran from {file}, with {grants}.", usage.plugin))?;
        writeln!(f, "  {}", usage.digest)?;
    }
    Ok(())
}
