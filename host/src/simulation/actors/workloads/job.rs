//! Keeps a Job's pods running, counts those that it loses, and gives up after too many. No pod ever
//! finishes by itself.

use std::time::Duration;

use serde_json::json;

use super::{active_pods, keep_vacancies, replica_set, want};
use crate::admission::json::put;
use crate::cluster::PodId;
use crate::simulation::api::{Api, PodIdentity, Timer};
use crate::simulation::controllers::spec::{ExitCodeOperator, FailureAction, FailureRule};
use crate::simulation::controllers::{Controller, ControllerId, ControllerKind, JobEnd};
use crate::simulation::log::{Cause, Change, Entry, Removal};

const FIRST_BACK_OFF: Duration = Duration::from_secs(10);
const LONGEST_BACK_OFF: Duration = Duration::from_mins(10);
/// A pod that uses its whole grace period is killed.
const EXIT_CODE: i32 = 137;

pub(super) fn observe(api: &mut Api, entry: &Entry) {
    let (pod, has_ended) = match entry.change {
        Change::Deleted(deletion) => (deletion.pod, false),
        Change::Gone(pod) => (pod, true),
        _ => return,
    };
    let (tracked, job) = (*api.pod(pod), &api.controllers[api.pod(pod).controller]);
    if job.kind == ControllerKind::Job
        && job.job.end.is_none()
        && job.spec.awaits_end_of_pods() == has_ended
        && job.vacancies.contains(&pod)
        && let Some(removal) = tracked.removal
    {
        count_failure(api, tracked.controller, pod, removal, tracked.cause);
    }
}

impl FailureRule {
    fn matches(&self, removal: Removal, has_run: bool) -> bool {
        let by_code = self.on_exit_codes.as_ref().is_some_and(|codes| {
            has_run && codes.values.contains(&EXIT_CODE) == (codes.operator == ExitCodeOperator::In)
        });
        let mut conditions = self.on_pod_conditions.iter();
        by_code || removal.is_disruption() && conditions.any(|it| it.is_true("DisruptionTarget"))
    }
}

fn count_failure(api: &mut Api, id: ControllerId, pod: PodId, removal: Removal, cause: Cause) {
    let has_run = api.pod(pod).node.is_some() && removal != Removal::Collected;
    let losses = std::iter::successors(Some(pod), |pod| api.pod(*pod).replaces).count() as u32;
    let (now, job) = (api.now(), &mut api.controllers[id]);
    let rules = job.spec.pod_failure_policy.iter().flat_map(|policy| &policy.rules);
    let mut matching = rules.filter(|rule| rule.matches(removal, has_run));
    let action = matching.next().map(|rule| rule.action).unwrap_or_default();
    let back_off = FIRST_BACK_OFF.saturating_mul(2_u32.saturating_pow(job.job.setbacks));
    job.job.backs_off_until = Some(now.after(back_off.min(LONGEST_BACK_OFF)));
    job.job.setbacks += 1;
    if action == FailureAction::Ignore {
        return;
    }
    job.job.failed = job.job.failed.saturating_add(1);
    let is_index_spent = job.spec.backoff_limit_per_index.is_some_and(|limit| losses > limit);
    let why = if action == FailureAction::FailJob {
        Some("its podFailurePolicy fails it for that".to_owned())
    } else if action == FailureAction::FailIndex || is_index_spent {
        // The other indexes may go on, but the Job can no longer succeed.
        job.job.failed_indexes += 1;
        Some("one of its indexes has failed for good".to_owned())
    } else {
        let (failed, limit) = (job.job.failed, job.backoff_limit());
        (failed > limit)
            .then(|| format!("that is failure {failed}, with a backoffLimit of {limit}"))
    };
    let mut status = json!({"failed": job.job.failed});
    if let Some(why) = why {
        let goes_on = job.job.failed_indexes > 0
            && action != FailureAction::FailJob
            && job.spec.max_failed_indexes.is_none_or(|most| job.job.failed_indexes <= most);
        job.vacancies.retain(|lost| *lost != pod);
        if !goes_on {
            (job.job.end, job.cause) = (Some(JobEnd::Failed), cause);
            status["conditions"] = json!([{"type": "Failed", "status": "True"}]);
        }
        api.record(Change::JobFailed { job: id, pod, why: why.into() }, cause);
    }
    api.edit_controller(id, |job| put(job, &["status"], &status));
}

/// How many pods it would run if nothing had failed.
fn parallelism(job: &Controller) -> usize {
    let spec = &job.spec;
    let most = spec
        .parallelism
        .map_or(if job.cause == Cause::Dump { job.replicas.max(1) } else { 1 }, |it| it as usize);
    match spec.completions {
        _ if !job.has_object => job.replicas,
        _ if spec.suspend || job.job.end == Some(JobEnd::Complete) => 0,
        Some(all) => most.min(all.saturating_sub(job.job.succeeded) as usize),
        // Once one pod has emptied the queue, the others only finish.
        None if job.job.succeeded > 0 => job.replicas,
        None => most,
    }
}

pub(super) fn sync(api: &mut Api, id: ControllerId) {
    let wanted = parallelism(&api.controllers[id]);
    want(api, id, wanted);
    let (job, active) = (&api.controllers[id], active_pods(api, id));
    let left = job
        .spec
        .completions
        .map(|all| all.saturating_sub(job.job.succeeded + job.job.failed_indexes));
    let running =
        if job.job.end.is_some() { 0 } else { left.map_or(wanted, |it| wanted.min(it as usize)) };
    let unfinished = job.pods.iter().filter(|pod| !api.pod_record(**pod).is_finished());
    let counted = if job.spec.awaits_end_of_pods() { unfinished.count() } else { active.len() };
    let (template, back_off) = (job.template, job.job.backs_off_until.filter(|at| *at > api.now()));

    keep_vacancies(api, id, running.saturating_sub(active.len()));
    match back_off.filter(|_| counted < running) {
        Some(at) => api.timeline.set(Timer::Sync(id), at, api.controllers[id].cause),
        None => {
            api.timeline.cancel(Timer::Sync(id));
            _ = (counted..running).all(|_| api.create_pod(id, template, &PodIdentity::Any));
        }
    }
    replica_set::delete_surplus(api, id, active, running);
}
