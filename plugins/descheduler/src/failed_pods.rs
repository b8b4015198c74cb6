//! RemoveFailedPods.

use kubetrial_guest::prelude::*;

use crate::common::containers::Counted;
use crate::common::scope::{Names, Scope};
use crate::common::sweep::Sweep;
use crate::common::words::{age, span};
use crate::common::{age_in_seconds, has_owner_of_kind, require};

const DEFAULT_MIN_AGE_SECONDS: u64 = 3600;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Args {
    namespaces: Names,
    label_selector: LabelSelector,
    exclude_owner_kinds: Vec<String>,
    /// The pod must be at least this old. The default is 3600.
    min_pod_lifetime_seconds: Option<u64>,
    /// Its reason or a container's reason must be one of these.
    reasons: Vec<String>,
    /// A container must have ended with one of these.
    exit_codes: Vec<i32>,
    including_init_containers: bool,
}

pub struct RemoveFailedPods {
    scope: Scope,
    criteria: Criteria,
}

struct Criteria {
    args: Args,
    counted: Counted,
}

impl Plugin for RemoveFailedPods {
    const DESCRIPTION: &str = "Evicts pods that have failed.";
    type Args = Args;

    fn new(mut args: Args, _: &Handle) -> Result<Self> {
        let scope = Scope::new(std::mem::take(&mut args.namespaces), &args.label_selector)?;
        let counted = Counted { init: args.including_init_containers, ephemeral: false };
        Ok(Self { scope, criteria: Criteria { args, counted } })
    }
}

impl Deschedule for RemoveFailedPods {
    fn deschedule(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()> {
        let Self { scope, criteria } = self;
        let pods = scope.pick(handle, nodes, &mut |pod| {
            let has_failed = pod.is_finished() && pod.phase() == Phase::Failed;
            require(handle, pod, has_failed, || "has not failed") && criteria.are_met(handle, pod)
        });
        Sweep::new(handle, Aim::Restart)
            .evict_allowed_by_node(&pods, &mut |pod| criteria.reason(pod));
        Ok(())
    }
}

impl Criteria {
    fn are_met(&self, handle: &Handle, pod: Pod) -> bool {
        let Args { exclude_owner_kinds, reasons, exit_codes, .. } = &self.args;
        let min_age = self.args.min_pod_lifetime_seconds.unwrap_or(DEFAULT_MIN_AGE_SECONDS);
        require(handle, pod, age_in_seconds(pod) >= min_age, || {
            format!("{}, under minPodLifetimeSeconds of {}", age(pod), span(min_age))
        }) && require(
            handle,
            pod,
            !has_owner_of_kind(pod, exclude_owner_kinds),
            || "excludeOwnerKinds leaves it out",
        ) && require(
            handle,
            pod,
            reasons.is_empty() || self.listed_reason(pod).is_some(),
            || "failed for none of the listed reasons",
        ) && require(
            handle,
            pod,
            exit_codes.is_empty() || self.exit_code(pod).is_some(),
            || "has no container that ended with a listed exit code",
        )
    }

    fn listed_reason(&self, pod: Pod) -> Option<String> {
        self.counted.listed_reason(&pod.states(), &self.args.reasons)
    }

    fn exit_code(&self, pod: Pod) -> Option<i32> {
        self.counted.listed_exit_code(&pod.states(), &self.args.exit_codes)
    }

    fn reason(&self, pod: Pod) -> String {
        let why = self.listed_reason(pod).unwrap_or_else(|| pod.states().reason.clone());
        match (self.exit_code(pod), why.is_empty()) {
            (Some(code), true) => format!("has failed with exit code {code}"),
            (Some(code), false) => format!("has failed with exit code {code} ({why})"),
            (None, true) => "has failed".into(),
            (None, false) => format!("has failed ({why})"),
        }
    }
}
