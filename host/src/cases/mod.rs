//! Tests as data: files that each hold a cluster, what runs on it, and what is expected.

mod check;
mod expected;
mod faults;
mod file;
mod observe;
mod update;

use serde::Serialize;

pub(crate) use self::check::{Mismatch, Outcome};
pub(crate) use self::faults::{Fault, FaultCheck, FaultKind, examine, examine_here};
pub(crate) use self::file::{Case, KIND, Plugins};
pub(crate) use self::update::Rewrite;

/// How cases went, in the order of their files' names.
#[derive(Serialize)]
pub(crate) struct Report {
    pub passed: usize,
    pub failed: usize,
    pub updated: usize,
    pub cases: Vec<Outcome>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Passed,
    Failed,
    /// Its file now expects what happened.
    Updated,
}

impl Report {
    pub(crate) fn of(cases: Vec<Outcome>) -> Self {
        let count = |status| cases.iter().filter(|case| case.status == status).count();
        let [passed, failed, updated] =
            [Status::Passed, Status::Failed, Status::Updated].map(count);
        Self { passed, failed, updated, cases }
    }
}
