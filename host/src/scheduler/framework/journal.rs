//! Failures, warnings and notes, kept without repeats and within bounds.

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::profile::Member;
use super::{Core, Gap, MESSAGE_BYTES, Outcome, Scheduled};
use crate::cluster::PodId;
use crate::sandbox::{Code, Failure, FailureKind, Point, Status};
use crate::text::{count, shorten};

/// For each plugin, so that a noisy one cannot crowd out another.
const MOST_FAILURES: usize = 20;
const MOST_WARNINGS: usize = 100;
const MOST_NOTES_FOR_A_POD: usize = 8;
pub(super) const NOTE_BYTES: usize = 300;
/// What the notes of one call may come to.
const ALL_NOTES_BYTES: usize = 32 << 20;

/// An attempt ended because the pod is invalid, or a plugin or an extender failed. A failure has
/// been recorded.
#[derive(Debug)]
pub(super) struct Stopped(pub String);

impl From<Stopped> for Outcome {
    fn from(stopped: Stopped) -> Self {
        Self::Error(stopped.0)
    }
}

#[derive(Default)]
pub(super) struct Journal {
    failures: Vec<Failure>,
    /// Repeats included.
    pub times_failed: u64,
    warnings: IndexSet<String>,
    notes: FxHashMap<PodId, Vec<Gap>>,
    note_bytes: usize,
    dropped: usize,
}

fn is_repeat(known: &[Failure], failure: &Failure) -> bool {
    let gist = |failure: &'_ Failure| (failure.point, failure.kind);
    known.iter().any(|old| {
        gist(old) == gist(failure) && old.plugin == failure.plugin && old.message == failure.message
    })
}

impl Journal {
    pub fn failures_with(&self, others: impl Iterator<Item = Failure>) -> Vec<Failure> {
        others.fold(self.failures.clone(), |mut all, failure| {
            if !is_repeat(&all, &failure) {
                all.push(failure);
            }
            all
        })
    }

    pub fn warnings(&self) -> Vec<String> {
        let dropped = (self.dropped > 0).then(|| {
            format!(
                "the report has no room for {} about failures and what is not modelled",
                count(self.dropped, "more line")
            )
        });
        self.warnings.iter().cloned().chain(dropped).collect()
    }
}

impl Core {
    pub(super) fn fail(&self, failure: Failure) -> Stopped {
        let at = failure.point.map_or_else(|| "to start".to_owned(), |point| format!("at {point}"));
        let stopped = Stopped(shorten(
            format!("{} failed {at}: {}", failure.plugin, failure.message),
            MESSAGE_BYTES,
        ));
        let mut journal = self.journal.borrow_mut();
        journal.times_failed += 1;
        if is_repeat(&journal.failures, &failure) {
            return stopped;
        }
        if journal.failures.iter().filter(|old| old.plugin == failure.plugin).count()
            < MOST_FAILURES
        {
            journal.failures.push(failure);
        } else {
            journal.dropped += 1;
        }
        stopped
    }

    /// Records a call that failed.
    pub(super) fn answer<T>(&self, answer: Result<T, Failure>) -> Result<T, Stopped> {
        answer.map_err(|failure| self.fail(failure))
    }

    /// Records an Error status, or one that has no meaning at its point.
    pub(super) fn refuse(&self, member: &Member, point: Point, status: &Status) -> Stopped {
        let reasons = status.reasons.join(", ");
        let (kind, message) = match status.code {
            Code::Error if reasons.is_empty() => {
                (FailureKind::Error, "it answered Error".to_owned())
            }
            Code::Error => (FailureKind::Error, reasons),
            code => {
                let colon = if reasons.is_empty() { "" } else { ": " };
                (
                    FailureKind::Invalid,
                    format!("it answered {code:?}, which has no meaning here{colon}{reasons}"),
                )
            }
        };
        self.fail(Failure::new(&member.name, point, kind, message))
    }

    pub(super) fn warn(&self, warning: String) {
        let (mut journal, warning) = (self.journal.borrow_mut(), shorten(warning, MESSAGE_BYTES));
        if journal.warnings.len() < MOST_WARNINGS || journal.warnings.contains(&warning) {
            journal.warnings.insert(warning);
        } else {
            journal.dropped += 1;
        }
    }

    /// Records something that is not modelled about a pod.
    pub(super) fn note(&self, pod: PodId, gap: Gap) {
        let journal = &mut *self.journal.borrow_mut();
        let notes = journal.notes.entry(pod).or_default();
        if notes.contains(&gap) {
            return;
        }
        if notes.len() < MOST_NOTES_FOR_A_POD && journal.note_bytes < ALL_NOTES_BYTES {
            journal.note_bytes += gap.text().len();
            notes.push(gap);
        } else {
            journal.dropped += 1;
        }
    }

    pub(super) fn notes_of(&self, pod: PodId) -> Vec<Gap> {
        self.journal.borrow().notes.get(&pod).cloned().unwrap_or_default()
    }

    pub(super) fn forget_notes(&self) {
        let mut journal = self.journal.borrow_mut();
        journal.note_bytes = 0;
        journal.notes.clear();
    }

    /// Moves the plugins' notes about a pod into its result, and adds the framework's own.
    pub(super) fn hand_out_notes_of(&self, result: &mut Scheduled) {
        let mut journal = self.journal.borrow_mut();
        let mut gaps = journal.notes.remove(&result.pod).unwrap_or_default();
        journal.note_bytes -= gaps.iter().map(|gap| gap.text().len()).sum::<usize>();
        gaps.extend(self.own_gaps(result.pod));
        result.not_modelled = gaps;
    }
}
