//! Gives a scheduler that has nothing to place something to do.

use itertools::Itertools;

use super::{Bound, Simulation};
use crate::cluster::PodId;
use crate::progress;

/// The most pods that a replay schedules. Of more, it takes workloads at even steps.
const REPLAYED_PODS: usize = 5000;

impl Simulation {
    /// Schedules the running pods anew, one workload at a time, as rolling restarts would.
    pub(crate) fn replay(&mut self) {
        progress::step(format_args!("scheduling the running pods anew"));
        let plane = &mut self.plane.borrow_mut();
        let (api, framework) = (&plane.api, plane.framework());
        self.replayed_from = Some(api.log.len());
        let is_movable = |pod: &PodId| {
            api.pod(*pod).node.is_some()
                && api.is_active(*pod)
                && !api.controllers[api.pod(*pod).controller].kind.is_per_node()
                && framework.has_profile_for(*pod)
        };
        let pods =
            api.cluster().pod_ids().map(|pod| api.identity(pod)).filter(is_movable).collect_vec();
        let step = pods.len().div_ceil(REPLAYED_PODS).max(1);
        let workloads = pods.into_iter().into_group_map_by(|pod| api.workload_of(*pod));

        let mut left = REPLAYED_PODS;
        for pods in workloads.into_values().sorted().step_by(step) {
            plane.api.renew_allowance();
            let taken = &pods[..pods.len().min(left)];
            left -= taken.len();
            for pod in taken {
                if plane.api.is_active(*pod) {
                    plane.api.replay(*pod);
                }
            }
            let bound = loop {
                plane.react();
                if plane.api.is_exhausted() {
                    break Some(Bound::Events);
                }
                if let Err(bound) = plane.pass_time(self.horizon) {
                    break bound;
                }
            };
            if bound.is_some() {
                self.bound = bound;
                break;
            }
        }
    }
}
