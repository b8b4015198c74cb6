//! Tries several seeds side by side, and keeps the worst run.

use std::cmp::Reverse;
use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;
use std::{panic, thread};

use super::run::{Ending, Ground};
use super::{Seeds, Trial, Verdict};
use crate::cluster::{Cluster, Time};
use crate::sandbox::{Bundle, on_guest_thread};
use crate::simulation::controllers::Inventory;
use crate::{Result, progress};

/// The runs of some seeds.
#[derive(Default)]
struct Tally {
    seeds: Seeds,
    /// With its seed's place among all.
    worst: Option<(usize, Ending)>,
}

impl Tally {
    fn of(place: usize, ending: Ending) -> Self {
        let is = |verdict| usize::from(ending.report.verdict == verdict);
        let seeds = Seeds {
            tried: 1,
            failed: is(Verdict::Fail),
            warned: is(Verdict::Warn),
            ..Seeds::default()
        };
        Self { seeds, worst: Some((place, ending)) }
    }

    /// The order of adding makes no difference, so the number of cores makes none.
    fn add(&mut self, other: Self) {
        self.seeds.tried += other.seeds.tried;
        self.seeds.failed += other.seeds.failed;
        self.seeds.warned += other.seeds.warned;
        let gravity = |(place, Ending { report, .. }): &(usize, Ending)| {
            (report.verdict, !report.failures.is_empty(), Reverse(*place))
        };
        self.worst = self.worst.take().into_iter().chain(other.worst).max_by_key(gravity);
    }
}

impl Trial<'_> {
    pub(super) fn run_seeds(&self, dump: &Cluster) -> Result<Ending> {
        let started = Instant::now();
        let steps = self.scenario.map(|scenario| scenario.steps()).transpose()?.unwrap_or_default();
        let setups = self.setups()?;
        self.host.bundle(Bundle::Scheduler)?;
        let compiled = Instant::now();

        let now = self.now.map_or_else(|| dump.default_now(), Time::from);
        let ground = Ground { dump, inventory: Inventory::of(dump), setups, steps, now };
        let first = self.run_seed(&ground, self.seed)?;
        // After a plugin's failure the verdict stands, and each seed might wait for its deadline.
        let goes_on = first.has_drawn_lot && first.report.failures.is_empty() && self.seeds > 1;
        let drew_lot = first.has_drawn_lot;
        let mut tally = Tally::of(0, first);
        if goes_on {
            self.run_other_seeds(&ground)?.into_iter().for_each(|more| tally.add(more));
        }

        let (_, mut ending) = tally.worst.expect("the first seed has run");
        let report = &mut ending.report;
        report.seeds = Seeds {
            shown: report.scope.seed,
            is_certain: !drew_lot && self.seeds > 1,
            ..tally.seeds
        };
        report.timings.compile_seconds = (compiled - started).as_secs_f64();
        report.timings.run_seconds = compiled.elapsed().as_secs_f64();
        Ok(ending)
    }

    fn run_other_seeds(&self, ground: &Ground) -> Result<Vec<Tally>> {
        let next = AtomicUsize::new(1);
        let work = || {
            let mut tally = Tally::default();
            while let Some(place) =
                Some(next.fetch_add(1, Ordering::Relaxed)).filter(|it| *it < self.seeds)
            {
                progress::step(format_args!("seed {} of {}", place + 1, self.seeds));
                let seed = self.seed.wrapping_add(place as u64);
                let ending = progress::unsaid(|| self.run_seed(ground, seed));
                tally.add(Tally::of(
                    place,
                    ending.inspect_err(|_| next.store(self.seeds, Ordering::Relaxed))?,
                ));
            }
            Ok(tally)
        };
        let helpers =
            thread::available_parallelism().map_or(1, NonZero::get).min(self.seeds - 1) - 1;
        thread::scope(|scope| {
            // A helper that cannot be started leaves its seeds to the others.
            let start =
                |_| thread::Builder::new().spawn_scoped(scope, || on_guest_thread(work)).ok();
            let helpers: Vec<_> = (0..helpers).filter_map(start).collect();
            let own = work();
            let joined = helpers
                .into_iter()
                .map(|it| it.join().unwrap_or_else(|it| panic::resume_unwind(it)));
            [own].into_iter().chain(joined).collect()
        })
    }
}
