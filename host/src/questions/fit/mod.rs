//! Will this release fit, and how many replicas would?

mod release;

use itertools::Itertools;
use serde::Serialize;

pub use self::release::Release;
use self::release::{Installation, Workload};
use super::Summary;
use crate::sandbox::{Failure, on_guest_thread};
use crate::simulation::Api;
use crate::simulation::controllers::{ControllerId, ControllerKind};
use crate::simulation::log::{Change, Removal};
use crate::text::{Plain, count, thousands};
use crate::trial::{self, Common, Detail, Finding, FindingKind, Played, Touched, Trial};
use crate::{Cluster, Result, progress};

/// Applies a release, and lets its workloads roll out.
#[derive(Clone, Debug)]
#[must_use = "nothing happens until `run`"]
pub struct Fit<'a> {
    trial: Trial<'a>,
    release: &'a Release,
}

/// How a release fits. It displays as the text report and serializes as the JSON one.
#[derive(Clone, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// It fails if a workload does not fit, or if the rollout does harm.
    #[serde(flatten)]
    pub summary: Summary,
    /// In the order of the manifests.
    pub workloads: Vec<WorkloadFit>,
    /// The pods that the release would preempt, and what becomes of them.
    pub preempted: Vec<trial::Displaced>,
    /// The whole trial of the rollout.
    #[serde(skip)]
    pub trial: trial::Report,
}

/// How one workload of a release fits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WorkloadFit {
    /// As `Kind namespace/name`.
    pub workload: String,
    /// The pods that it is to have.
    pub wanted: usize,
    /// Those that are of its new template and become ready.
    pub fits: usize,
    /// How many would if there were no end to them, beside the rest of the release.
    pub most: usize,
    /// If not, the search for that stopped early, and at least so many would.
    pub most_is_exact: bool,
    /// How many would before one more has to preempt, if that is fewer.
    pub most_before_preempting: Option<usize>,
    /// What keeps out one more than the most.
    pub limit: String,
    /// The pods that its wanted ones preempt.
    pub preempts: Vec<String>,
}

impl Report {
    /// The row of the workload `Kind namespace/name`.
    pub fn workload(&self, name: &str) -> Option<&WorkloadFit> {
        self.workloads.iter().find(|row| row.workload == name)
    }
}

impl<'a> Fit<'a> {
    /// For this release.
    pub fn new(trial: &Trial<'a>, release: &'a Release) -> Self {
        Self { trial: trial.for_question("the release"), release }
    }

    /// Plays out the rollout, and then looks for each workload's limit.
    ///
    /// # Errors
    /// If an object cannot be applied, or as [`Trial::run`].
    pub fn run(&self, cluster: &Cluster) -> Result<Report> {
        on_guest_thread(|| {
            let common = Common::new(self.trial.clone(), cluster)?;
            let installation =
                self.release.installation(cluster, &common.inventory().controllers)?;
            let (search, play) = (
                Search { common: &common, installation: &installation },
                (&installation.steps).into(),
            );
            // The search is worth its time only for the seed that is shown, which is mostly the first.
            let (mut trial, searched) = common.worst(play, |mut played| {
                let rows = search.rows(&played.simulation.api());
                common.add_findings(&mut played.report, search.findings(&rows));
                let is_first = played.report.scope.seed == common.first_seed();
                let searched = is_first.then(|| search.with_limits(&played)).transpose()?;
                Ok((played.report, searched))
            })?;
            let again = || {
                search.with_limits(&common.play_seed(play, Detail::Findings, trial.seeds.shown)?)
            };
            let (workloads, failures) = searched.map_or_else(again, Ok)?;
            common.add_failures(&mut trial, failures);
            trial.warnings.extend(search.warnings(&workloads));
            let preempted =
                trial.displaced.iter().filter(|it| it.preempted_by.is_some()).cloned().collect();
            Ok(Report {
                summary: Summary::of(&trial, common.timings()),
                workloads,
                preempted,
                trial,
            })
        })
    }
}

struct Search<'a> {
    common: &'a Common<'a>,
    installation: &'a Installation,
}

fn id_of(api: &Api, Workload { kind, namespace, name, .. }: &Workload) -> ControllerId {
    api.controllers.find(kind, namespace, name).expect("the release has been applied")
}

impl Search<'_> {
    /// With the limits of those that do not fit.
    fn rows(&self, api: &Api) -> Vec<WorkloadFit> {
        let preemptions = api.log.iter().filter_map(|entry| match entry.change {
            Change::Deleted(it) if let Removal::PreemptedBy(preemptor, _) = it.removal => {
                Some((api.workload_of(preemptor), api.cluster().pod_key(it.pod)))
            }
            _ => None,
        });
        let mut victims = preemptions.into_group_map();
        let rows = self.installation.workloads.iter().map(|workload| {
            let id = id_of(api, workload);
            let wanted = api.controllers[id].wanted;
            let fits = api.unfinished_rollout(id).unwrap_or(wanted).min(wanted);
            WorkloadFit {
                workload: workload.title.clone(),
                wanted,
                fits,
                most: fits,
                most_is_exact: true,
                most_before_preempting: None,
                limit: if fits < wanted { obstacle(api, id) } else { String::new() },
                preempts: victims.remove(&id).unwrap_or_default(),
            }
        });
        rows.collect()
    }

    fn with_limits(&self, played: &Played) -> Result<(Vec<WorkloadFit>, Vec<Failure>)> {
        let api = played.simulation.api();
        let (mut rows, mut failures) = (self.rows(&api), Vec::new());
        for (row, workload) in
            rows.iter_mut().zip(&self.installation.workloads).filter(|it| it.0.fits == it.0.wanted)
        {
            let id = id_of(&api, workload);
            if api.controllers[id].kind == ControllerKind::DaemonSet {
                row.limit = "it has one pod for each node that it suits".into();
                continue;
            }
            progress::step(format_args!("looking for the limit of {}", Plain(&row.workload)));
            let found = progress::silently(|| {
                api.what_if(self.common.scheduler(), &mut failures, |it| it.headroom(id))
            })?;
            (row.most, row.most_is_exact) = (row.fits + found.more, found.limit.is_some());
            row.most_before_preempting = found
                .before_preempting
                .map(|more| row.fits + more)
                .filter(|_| row.preempts.is_empty());
            row.limit = found
                .limit
                .unwrap_or_else(|| format!("none was met by {}", count(row.most, "replica")));
        }
        Ok((rows, failures))
    }

    fn findings(&self, rows: &[WorkloadFit]) -> Vec<Finding> {
        let about = |kind,
                     (workload, pod_count): (&String, usize),
                     message: String,
                     cause: String| Finding {
            workloads: vec![Touched { workload: workload.clone(), pod_count }],
            causes: vec![cause],
            ..self.common.finding(kind, message)
        };
        let of_rows = rows.iter().filter_map(
            |WorkloadFit { workload, wanted, fits, limit, .. }| match wanted - fits {
                0 if *wanted == 0 => {
                    let message = format!("{workload} is to have no pod, so none was tried.");
                    let finding = about(
                        FindingKind::NotExercised,
                        (workload, 0),
                        message,
                        "it has no replicas, or suits no node".into(),
                    );
                    Some(Finding { next_step: "Check that this is meant.".into(), ..finding })
                }
                0 => None,
                missing => {
                    let message = format!(
                        "{workload} gets {} of {} ready.",
                        thousands(*fits),
                        count(*wanted, "replica")
                    );
                    Some(about(
                        FindingKind::DoesNotFit,
                        (workload, missing),
                        message,
                        limit.clone(),
                    ))
                }
            },
        );
        let of_unknown = self.installation.unknown.iter().map(|title| {
            let (message, cause) = (
                format!("The pods of {title} were not tried."),
                "its kind is not simulated".into(),
            );
            let finding = about(FindingKind::UnknownOutcome, (title, 0), message, cause);
            Finding { next_step: "Try its template as a Deployment.".into(), ..finding }
        });
        of_rows.chain(of_unknown).collect()
    }

    fn warnings(&self, rows: &[WorkloadFit]) -> Vec<String> {
        let capped = rows.iter().zip(&self.installation.workloads).filter_map(|(row, workload)| {
            let most =
                workload.max_replicas.filter(|most| row.most_is_exact && *most > row.most)?;
            Some(format!(
                "{} may be scaled to {most}, but {} would fit",
                row.workload,
                thousands(row.most)
            ))
        });
        self.installation.warnings.iter().cloned().chain(capped).collect()
    }
}

/// Why a workload ends with too few ready pods of its template.
fn obstacle(api: &Api, id: ControllerId) -> String {
    let mut members = api.controllers.members_of(id).into_iter().rev();
    let of_scheduler = api.log.iter().rev().find_map(|entry| match &entry.change {
        Change::Unschedulable { pod, why }
            if api.workload_of(*pod) == id && api.cluster().is_unscheduled(*pod) =>
        {
            Some(why.message().to_owned())
        }
        _ => None,
    });
    let of_admission =
        || members.find_map(|it| Some(api.controllers[it].refusal.as_ref()?.to_string()));
    of_scheduler.or_else(of_admission).unwrap_or_else(|| {
        "its pods do not become ready: they are on a node that is down, or are unready in the dump".into()
    })
}
