//! Looks for a plugin's faults on seeded clusters and scenarios, and cuts each down to a small case.

mod draft;
mod generate;
mod shrink;

use std::ops::ControlFlow;
use std::time::Instant;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

pub(crate) use self::draft::{Draft, Heading};
use self::generate::Generator;
use crate::cases::{Fault, FaultCheck, FaultKind, examine_here};
use crate::cluster::Time;
use crate::sandbox::{Failure, FailureKind, Timings, on_guest_thread};
use crate::text::count;
use crate::trial::{Trial, Verdict, side_by_side_until};
use crate::{Cluster, Error, Point, Result, progress};

/// The first cases show which labels and resources the plugin reads, and whether it takes its args.
const FIRST_CASES: usize = 40;
const CASES_AT_ONCE: usize = 500;
/// If cutting one case down leaves more nodes or pods than this, another with the fault is tried.
const SMALL: [usize; 2] = [3, 5];
const LARGE: usize = 20;
const CASES_TO_SHRINK: usize = 4;

pub(crate) struct Fuzzer<'a> {
    /// With the plugins, and without a scenario.
    pub trial: Trial<'a>,
    /// The same with a short deadline and a low bound on events, so that what never ends does not take
    /// hours. What it finds is checked on the other.
    pub hurried: Trial<'a>,
    pub dump: Option<&'a Cluster>,
    pub now: Option<Time>,
    pub seed: u64,
    pub cases: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Report {
    pub verdict: Verdict,
    pub plugins: Vec<String>,
    pub seed: u64,
    pub tried: usize,
    /// The cases in which the plugin had any say.
    pub exercised: usize,
    /// Those of the faults that are failures.
    pub failures: Vec<Failure>,
    pub found: Vec<Found>,
    pub warnings: Vec<String>,
    pub timings: Timings,
}

#[derive(Serialize)]
pub(crate) struct Found {
    #[serde(flatten)]
    pub fault: Fault,
    /// How many of the cases had it.
    pub cases: usize,
    pub nodes: usize,
    pub pods: usize,
    /// Empty until the case has been saved.
    pub file: String,
    #[serde(skip)]
    pub draft: Draft,
}

/// Faults that agree in this are reported as one.
type Sort = (FaultKind, String, Option<(FailureKind, Option<Point>)>);

impl Fault {
    fn sort(&self) -> Sort {
        (self.kind, self.plugin.clone(), self.failure.as_ref().map(|it| (it.kind, it.point)))
    }

    fn is_timeout(&self) -> bool {
        self.failure.as_ref().is_some_and(|it| it.kind == FailureKind::Timeout)
    }

    /// Cutting a case down must not lead from one crash to another.
    fn is_like(&self, other: &Self) -> bool {
        let trap = |it: &Self| {
            it.failure.clone().filter(|it| it.kind == FailureKind::Trap).map(|it| it.backtrace)
        };
        self.sort() == other.sort() && trap(self) == trap(other)
    }
}

#[derive(Default)]
struct Tally {
    tried: usize,
    exercised: usize,
    /// How many could not run, and why the first could not.
    refused: (usize, Option<Error>),
    /// Each with how many cases had it, and the smallest of those.
    faults: IndexMap<Sort, (usize, Vec<(Fault, Draft)>)>,
}

impl Tally {
    fn add(&mut self, draft: &Draft, checked: Result<FaultCheck>) {
        let checked = match checked {
            Ok(checked) => checked,
            Err(error) => {
                return self.refused = (self.refused.0 + 1, self.refused.1.take().or(Some(error)));
            }
        };
        self.tried += 1;
        self.exercised += usize::from(checked.is_exercised || !checked.faults.is_empty());
        for fault in checked.faults.into_iter().unique_by(Fault::sort) {
            let (cases, smallest) = self.faults.entry(fault.sort()).or_default();
            *cases += 1;
            smallest.push((fault, draft.clone()));
            smallest.sort_by_key(|(_, draft)| draft.objects.len());
            smallest.truncate(CASES_TO_SHRINK);
        }
    }

    fn has_timeout(&self) -> bool {
        self.faults.values().flat_map(|(_, cases)| cases).any(|(fault, _)| fault.is_timeout())
    }
}

impl Fuzzer<'_> {
    pub(crate) fn run(&self) -> Result<Report> {
        on_guest_thread(|| {
            let (started, nothing) = (Instant::now(), Cluster::from_objects([(); 0])?);
            let parts = self.trial.parts(&nothing)?;
            let tally = self.search(Generator::new(&parts, self.dump, self.now, self.seed)?)?;
            let run_seconds = started.elapsed().as_secs_f64();
            let mut warnings = Vec::new();
            if let (refused, Some(why)) = tally.refused {
                warnings.push(format!(
                    "{} could not run; the first: {why}",
                    count(refused, "more case")
                ));
            }
            if tally.exercised == 0 {
                warnings.push("no case exercised the plugin; give it other --args, or a --cluster that it acts on".into());
            }
            let found = tally
                .faults
                .into_values()
                .filter_map(|(cases, smallest)| self.cut_down(cases, smallest));
            let found = found.sorted_by_key(|it| it.fault.kind).collect_vec();
            Ok(Report {
                verdict: match (found.is_empty(), tally.exercised) {
                    (false, _) => Verdict::Fail,
                    (true, 0) => Verdict::Warn,
                    (true, _) => Verdict::Pass,
                },
                plugins: parts.plugins,
                seed: self.seed,
                tried: tally.tried,
                exercised: tally.exercised,
                failures: found.iter().filter_map(|it| it.fault.failure.clone()).collect(),
                found,
                warnings,
                timings: Timings { run_seconds, ..Timings::default() },
            })
        })
    }

    /// It ends at a timeout, since more would each wait for their deadline.
    fn search(&self, mut generator: Generator) -> Result<Tally> {
        let (mut tally, mut done) = (Tally::default(), 0);
        while done < self.cases && !tally.has_timeout() {
            progress::step(format_args!("case {done} of {}", self.cases));
            let cases =
                (self.cases - done).min(if done == 0 { FIRST_CASES } else { CASES_AT_ONCE });
            let outcomes = side_by_side_until(cases, |place| {
                let draft = generator.draft(done + place);
                let has_timeout = |it: &Result<FaultCheck>| {
                    it.iter().flat_map(|it| &it.faults).any(Fault::is_timeout)
                };
                let mut checked = examine(&self.hurried, &draft);
                if has_timeout(&checked) {
                    checked = examine(&self.trial.clone().impatient(), &draft);
                }
                let flow =
                    if has_timeout(&checked) { ControlFlow::Break } else { ControlFlow::Continue };
                Ok(flow((draft, checked)))
            })?;
            for (draft, checked) in outcomes {
                checked.iter().flat_map(|it| &it.plugins).for_each(|usage| generator.learn(usage));
                tally.add(&draft, checked);
            }
            done += cases;
            if let Some(error) = tally.refused.1.take_if(|_| tally.tried == 0) {
                return Err(error);
            }
        }
        Ok(tally)
    }

    fn cut_down(&self, cases: usize, smallest: Vec<(Fault, Draft)>) -> Option<Found> {
        let cut = smallest.into_iter().filter_map(|(fault, draft)| {
            progress::step(format_args!("cutting down a case of {}", fault.kind));
            let same_in = |trial: &Trial, draft: &Draft| {
                examine(trial, draft).ok()?.faults.into_iter().find(|it| it.is_like(&fault))
            };
            let small =
                shrink::shrink(draft.clone(), |draft| same_in(&self.hurried, draft).is_some());
            let (fault, draft) =
                [small, draft].into_iter().find_map(|it| Some((same_in(&self.trial, &it)?, it)))?;
            let [nodes, pods] = ["Node", "Pod"].map(|kind| draft.of_kind(kind).count());
            Some(Found { fault, cases, nodes, pods, file: String::new(), draft })
        });
        // Another case may hold a smaller one. One that needs a large cluster does so in any case.
        let tried = cut.take_while_inclusive(|it| {
            (it.nodes > SMALL[0] || it.pods > SMALL[1]) && it.nodes < LARGE
        });
        tried.min_by_key(|it| it.nodes + it.pods)
    }
}

fn examine(trial: &Trial, draft: &Draft) -> Result<FaultCheck> {
    let (cluster, scenario) = (draft.cluster()?, draft.scenario()?);
    let trial =
        scenario.iter().fold(trial.clone().now(draft.now.into()).seed(draft.seed), Trial::scenario);
    progress::silently(|| examine_here(&trial, &cluster))
}
