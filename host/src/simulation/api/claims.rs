//! Has a pod's claims made when it comes, and freed when it goes.

use itertools::Itertools;
use serde_json::Value;

use super::Api;
use crate::claims::{self, Freed, TieBreak};
use crate::cluster::PodId;
use crate::scheduler::pending_pods;
use crate::simulation::controllers::ControllerId;
use crate::simulation::log::{Assumption, Cause, Change};

impl Api {
    pub(in crate::simulation) fn make_claims(&self, pod: PodId, controller: ControllerId) {
        let templates = &self.controllers[controller].spec.volume_claim_templates;
        let mut tie_break = TieBreak::new(self.world.seed());
        claims::make_for(&mut self.world.cluster_mut(), pod, templates, &mut tie_break);
        if tie_break.is_used {
            self.world.note_random_choice();
        }
    }

    /// At the start, and whenever objects have come that a claim may have been waiting for.
    pub(super) fn make_claims_of_pending_pods(&self) -> Vec<PodId> {
        let mut pods = pending_pods(&self.cluster());
        pods.retain(|pod| !self.pod_record(*pod).claims.is_empty());
        pods.iter().for_each(|pod| self.make_claims(*pod, self.pod(*pod).controller));
        pods
    }

    pub(super) fn release_claims(&mut self, pod: PodId, cause: Cause) {
        let freed = claims::release(&mut self.world.cluster_mut(), pod);
        if freed == Freed::Storage {
            self.record(Change::Objects, cause);
        }
    }

    /// Nothing here evicts for a device's taint, so any pod with a device is in doubt.
    pub(super) fn doubt_device_taints(&mut self, applied: &Value, cause: Cause) {
        if applied["kind"] != "DeviceTaintRule" || applied["spec"]["taint"]["effect"] != "NoExecute"
        {
            return;
        }
        let has_devices = |pod: &PodId| !self.pod_record(*pod).claims.resources.is_empty();
        let pods = self.cluster().active_pod_ids().filter(has_devices).collect_vec();
        for pod in pods {
            self.record(
                Change::Assumed { pod, assumption: Assumption::StaysOnTaintedDevice },
                cause,
            );
        }
    }
}
