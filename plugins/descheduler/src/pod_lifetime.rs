//! PodLifeTime.

use std::time::SystemTime;

use kubetrial_guest::prelude::*;
use kubetrial_guest::values::Condition;

use crate::common::containers::Counted;
use crate::common::order::sort_by_rank;
use crate::common::scope::{Names, Scope};
use crate::common::sweep::Sweep;
use crate::common::words::{age, span};
use crate::common::{age_in_seconds, ensure_one_of, has_owner_of_kind, lists, require};

const STATES: &[&str] = &[
    // Phases.
    "Running",
    "Pending",
    "Succeeded",
    "Failed",
    "Unknown",
    // A pod's reasons.
    "NodeAffinity",
    "NodeLost",
    "Shutdown",
    "UnexpectedAdmissionError",
    // Why a container waits.
    "PodInitializing",
    "ContainerCreating",
    "ImagePullBackOff",
    "CrashLoopBackOff",
    "CreateContainerConfigError",
    "ErrImagePull",
    "CreateContainerError",
    "InvalidImageName",
    // How a container ended.
    "OOMKilled",
    "Error",
    "Completed",
    "DeadlineExceeded",
    "Evicted",
    "ContainerCannotRun",
    "StartError",
];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Args {
    namespaces: Names,
    label_selector: LabelSelector,
    owner_kinds: Names,
    /// The pod must be older than this.
    max_pod_life_time_seconds: Option<u64>,
    /// Its phase, its reason or a container's reason must be one of these.
    states: Vec<String>,
    /// One of its conditions must match one of these.
    conditions: Vec<ConditionFilter>,
    /// A container must have ended with one of these.
    exit_codes: Vec<i32>,
    including_init_containers: bool,
    including_ephemeral_containers: bool,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct ConditionFilter {
    #[serde(rename = "type")]
    kind: String,
    status: String,
    reason: String,
    min_time_since_last_transition_seconds: Option<u64>,
}

impl ConditionFilter {
    fn matches(&self, condition: &Condition, now: SystemTime) -> bool {
        let fits = |wanted: &str, found: &str| wanted.is_empty() || wanted == found;
        let held_for = || now.duration_since(condition.last_transition()?).ok();
        fits(&self.kind, &condition.kind)
            && fits(&self.status, &condition.status)
            && fits(&self.reason, &condition.reason)
            && (self.min_time_since_last_transition_seconds)
                .is_none_or(|least| held_for().is_some_and(|time| time.as_secs() >= least))
    }
}

pub struct PodLifeTime {
    scope: Scope,
    criteria: Criteria,
}

struct Criteria {
    args: Args,
    /// Whether each class of states has a listed reason.
    verdicts: ByClass<bool>,
}

impl Plugin for PodLifeTime {
    const DESCRIPTION: &str = "Evicts pods by age, state, condition or exit code, oldest first.";
    type Args = Args;

    fn new(mut args: Args, _: &Handle) -> Result<Self> {
        let scope = Scope::new(std::mem::take(&mut args.namespaces), &args.label_selector)?;
        args.owner_kinds.validate("ownerKinds")?;
        args.states.iter().try_for_each(|state| ensure_one_of("states", state, STATES))?;
        if let Some(place) = args.conditions.iter().position(|c| *c == ConditionFilter::default()) {
            bail!(
                "conditions[{place}]: set one of type, status, reason and \
                 minTimeSinceLastTransitionSeconds"
            );
        }
        ensure!(
            args.max_pod_life_time_seconds.is_some()
                || !args.states.is_empty()
                || !args.conditions.is_empty()
                || !args.exit_codes.is_empty(),
            "set at least one of maxPodLifeTimeSeconds, states, conditions and exitCodes"
        );
        Ok(Self { scope, criteria: Criteria { args, verdicts: Default::default() } })
    }
}

impl Deschedule for PodLifeTime {
    fn deschedule(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()> {
        let Self { scope, criteria } = self;
        let mut pods = scope.pick(handle, nodes, &mut |pod| criteria.are_met(handle, pod));
        let created = PodNumber::Created.column();
        sort_by_rank(&mut pods, |pod| created.get(pod).unwrap_or(i64::MIN));
        Sweep::new(handle, Aim::Restart)
            .evict_allowed(&pods, &mut |pod| criteria.reason(handle, pod));
        Ok(())
    }
}

impl Criteria {
    fn are_met(&mut self, handle: &Handle, pod: Pod) -> bool {
        let has_state = self.args.states.is_empty() || self.has_state(pod);
        let Args { owner_kinds, conditions, exit_codes, .. } = &self.args;
        let is_owned_right = || {
            (owner_kinds.include.is_empty() || has_owner_of_kind(pod, &owner_kinds.include))
                && !has_owner_of_kind(pod, &owner_kinds.exclude)
        };
        require(handle, pod, has_state, || "is in none of the listed states")
            && self.args.max_pod_life_time_seconds.is_none_or(|limit| {
                require(handle, pod, age_in_seconds(pod) > limit, || {
                    format!("{}, within the limit of {}", age(pod), span(limit))
                })
            })
            && require(handle, pod, is_owned_right(), || "ownerKinds leaves it out")
            && require(
                handle,
                pod,
                exit_codes.is_empty() || self.exit_code(pod).is_some(),
                || "has no container that ended with a listed exit code",
            )
            && require(
                handle,
                pod,
                conditions.is_empty() || self.condition(handle, pod).is_some(),
                || "has none of the listed conditions",
            )
    }

    fn reason(&self, handle: &Handle, pod: Pod) -> String {
        let too_old = (self.args.max_pod_life_time_seconds)
            .map(|limit| format!("{}, over the limit of {}", age(pod), span(limit)));
        let state = self.state(pod).map(|state| format!("is in state {state}"));
        let exit =
            self.exit_code(pod).map(|code| format!("has a container that exited with {code}"));
        let condition = self.condition(handle, pod).map(|found| format!("has condition {found}"));
        [too_old, state, exit, condition].into_iter().flatten().collect::<Vec<_>>().join(", and ")
    }

    fn counted(&self) -> Counted {
        Counted {
            init: self.args.including_init_containers,
            ephemeral: self.args.including_ephemeral_containers,
        }
    }

    fn has_state(&mut self, pod: Pod) -> bool {
        let (counted, states) = (self.counted(), &self.args.states);
        let has_reason = || counted.listed_reason(&pod.states(), states).is_some();
        lists(states, pod.phase().as_str())
            || *self.verdicts.get_or_insert_with(pod.class(PodValue::States), has_reason)
    }

    fn state(&self, pod: Pod) -> Option<String> {
        match pod.phase().as_str() {
            phase if lists(&self.args.states, phase) => Some(phase.into()),
            _ => self.counted().listed_reason(&pod.states(), &self.args.states),
        }
    }

    fn exit_code(&self, pod: Pod) -> Option<i32> {
        self.counted().listed_exit_code(&pod.states(), &self.args.exit_codes)
    }

    /// The first condition that matches, as `Type=Status`.
    fn condition(&self, handle: &Handle, pod: Pod) -> Option<String> {
        self.args.conditions.iter().find_map(|filter| {
            let conditions = pod.conditions();
            let found = conditions.iter().find(|found| filter.matches(found, handle.now()))?;
            Some(format!("{}={}", found.kind, found.status))
        })
    }
}
