//! Tries several seeds side by side, and keeps the worst run.

use std::cmp::Reverse;
use std::ops::ControlFlow;
use std::sync::{Mutex, PoisonError};

use super::baseline::Tallies;
use super::cores::side_by_side_until;
use super::run::{Common, Detail, Play, Played};
use super::{Report, Seeds, Verdict};
use crate::{Result, progress};

/// The runs of some seeds.
struct Tally<T> {
    seeds: Seeds,
    found: Tallies,
    /// With its seed's place among all.
    worst: Option<(usize, Report, T)>,
}

impl<T> Tally<T> {
    /// The order of adding makes no difference, so the number of cores makes none.
    fn add(&mut self, place: usize, report: Report, more: T) {
        self.seeds.tried += 1;
        self.seeds.failed += usize::from(report.verdict == Verdict::Fail);
        self.seeds.warned += usize::from(report.verdict == Verdict::Warn);
        self.found.add_findings(&report.findings);
        let gravity = |(place, report, _): &(usize, Report, T)| {
            (report.verdict, !report.failures.is_empty(), Reverse(*place))
        };
        self.worst =
            self.worst.take().into_iter().chain([(place, report, more)]).max_by_key(gravity);
    }
}

impl Common<'_> {
    /// Plays out the steps under each seed, and gives the first run that has the worst verdict.
    /// `read` takes what else is wanted of a run, and may add findings.
    pub(crate) fn worst<T: Send>(
        &self,
        play: Play,
        read: impl Fn(Played) -> Result<(Report, T)> + Sync,
    ) -> Result<(Report, T)> {
        let tally =
            Mutex::new(Tally { seeds: Seeds::default(), found: Tallies::default(), worst: None });
        self.each_seed(play, Detail::Whole, |played| {
            let place = played.report.scope.seed.wrapping_sub(self.trial.seed) as usize;
            let (report, more) = read(played)?;
            // After a plugin's failure the verdict stands, and each seed might wait for its deadline.
            let stands = place == 0 && !report.failures.is_empty()
                || play.ends_at_failure && report.verdict == Verdict::Fail;
            tally.lock().unwrap_or_else(PoisonError::into_inner).add(place, report, more);
            Ok(if stands { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        let Tally { seeds, found, worst } =
            tally.into_inner().unwrap_or_else(PoisonError::into_inner);
        let (_, mut report, more) = worst.expect("the first seed has run");
        let is_certain = seeds.tried < self.trial.seeds && report.failures.is_empty();
        report.seeds = Seeds { shown: report.scope.seed, is_certain, ..seeds };
        report.in_other_seeds = found.beyond(&report.findings);
        report.timings = self.timings();
        Ok((report, more))
    }

    /// What `read` makes of each seed's run, in order, until it breaks off.
    pub(crate) fn each_seed<T: Send>(
        &self,
        play: Play,
        detail: Detail,
        read: impl Fn(Played) -> Result<ControlFlow<T, T>> + Sync,
    ) -> Result<Vec<T>> {
        let (first_seed, seeds) = (self.trial.seed, self.trial.seeds);
        let played = self.play_seed(play, detail, first_seed)?;
        let could_differ = played.has_chosen_at_random || self.trial.tries_every_seed;
        let first = match read(played)? {
            ControlFlow::Continue(first) if could_differ => first,
            ControlFlow::Continue(only) | ControlFlow::Break(only) => return Ok(vec![only]),
        };
        let is_shown = progress::is_shown();
        let others = side_by_side_until(seeds - 1, |place| {
            if is_shown {
                progress::step(format_args!("seed {} of {seeds}", place + 2));
            }
            let seed = first_seed.wrapping_add(place as u64 + 1);
            progress::silently(|| read(self.play_seed(play, detail, seed)?))
        })?;
        Ok([first].into_iter().chain(others).collect())
    }
}
