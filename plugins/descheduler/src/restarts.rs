//! RemovePodsHavingTooManyRestarts.

use kubetrial_guest::prelude::*;

use crate::common::containers::Counted;
use crate::common::order::sort_by_rank;
use crate::common::scope::{Names, Scope};
use crate::common::sweep::Sweep;
use crate::common::words::count;
use crate::common::{by_node, ensure_one_of, lists, require};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Args {
    namespaces: Names,
    label_selector: LabelSelector,
    /// Evict at this many restarts, summed over the containers. Required.
    pod_restart_threshold: i32,
    including_init_containers: bool,
    /// Any of Running and CrashLoopBackOff.
    states: Vec<String>,
}

pub struct RemovePodsHavingTooManyRestarts {
    scope: Scope,
    criteria: Criteria,
}

struct Criteria {
    threshold: u32,
    counted: Counted,
    states: Vec<String>,
}

impl Plugin for RemovePodsHavingTooManyRestarts {
    const DESCRIPTION: &str = "Evicts pods whose containers have restarted too often.";
    type Args = Args;

    fn new(args: Args, _: &Handle) -> Result<Self> {
        ensure!(args.pod_restart_threshold >= 1, "podRestartThreshold: must be set, to 1 or more");
        for state in &args.states {
            ensure_one_of("states", state, &["Running", "CrashLoopBackOff"])?;
        }
        Ok(Self {
            scope: Scope::new(args.namespaces, &args.label_selector)?,
            criteria: Criteria {
                threshold: args.pod_restart_threshold.unsigned_abs(),
                counted: Counted { init: args.including_init_containers, ephemeral: false },
                states: args.states,
            },
        })
    }
}

impl Deschedule for RemovePodsHavingTooManyRestarts {
    fn deschedule(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()> {
        let Self { scope, criteria } = self;
        let pods = scope.pick(handle, nodes, &mut |pod| {
            require(handle, pod, criteria.restarts(pod) >= criteria.threshold, || {
                criteria.tally(pod)
            }) && require(
                handle,
                pod,
                criteria.has_state(pod),
                || "is in none of the listed states",
            )
        });
        let mut sweep = Sweep::new(handle, Aim::Restart);
        for mut pods in by_node(&pods).map(<[Pod]>::to_vec) {
            sort_by_rank(&mut pods, |pod| -i64::from(criteria.restarts(pod)));
            sweep.evict_allowed(&pods, &mut |pod| criteria.tally(pod));
        }
        Ok(())
    }
}

impl Criteria {
    fn restarts(&self, pod: Pod) -> u32 {
        pod.restarts().saturating_add(if self.counted.init { pod.init_restarts() } else { 0 })
    }

    fn tally(&self, pod: Pod) -> String {
        let times = count(self.restarts(pod) as usize, "time");
        format!("has restarted {times}, and the threshold is {}", self.threshold)
    }

    fn has_state(&self, pod: Pod) -> bool {
        self.states.is_empty()
            || lists(&self.states, pod.phase().as_str())
            || (self.counted.of(&pod.states()))
                .filter_map(|container| container.waiting.as_ref())
                .any(|waiting| lists(&self.states, &waiting.reason))
    }
}
