//! The descheduler's points.

use super::node_ids;
use crate::cluster::{NodeId, PodId};
use crate::sandbox::state::{bounded, pod_ids};
use crate::sandbox::status::check_codes;
use crate::sandbox::{Failure, FilterPoint, Point, Runner};

/// A filter's answer for a batch of pods.
pub(crate) struct Verdicts {
    /// For each pod, 0 to let it go, or n to keep it because of `reasons[n - 1]`.
    pub codes: Vec<u32>,
    pub reasons: Vec<String>,
}

impl Runner {
    pub(crate) fn deschedule(&self, nodes: &[NodeId]) -> Result<(), Failure> {
        self.call(Point::Deschedule, |exports, store| {
            exports.deschedule()?.call_deschedule(store, &node_ids(nodes))
        })?
        .map_err(|message| self.error(Point::Deschedule, message))
    }

    pub(crate) fn balance(&self, nodes: &[NodeId]) -> Result<(), Failure> {
        self.call(Point::Balance, |exports, store| {
            exports.balance()?.call_balance(store, &node_ids(nodes))
        })?
        .map_err(|message| self.error(Point::Balance, message))
    }

    pub(crate) fn filter_pods(
        &self,
        point: FilterPoint,
        pods: &[PodId],
    ) -> Result<Verdicts, Failure> {
        let ids = pod_ids(pods.iter().copied());
        let answer = self.call(point.into(), |exports, store| {
            let answer = match point {
                FilterPoint::Filter => exports.evictor_filter()?.call_filter(store, &ids)?,
                FilterPoint::PreEviction => {
                    exports.pre_eviction_filter()?.call_pre_eviction_filter(store, &ids)?
                }
            };
            if let Ok(verdicts) = &answer {
                check_codes(&verdicts.codes, ids.len(), verdicts.reasons.len())?;
            }
            Ok(answer)
        })?;
        let verdicts = answer.map_err(|message| self.error(Point::from(point), message))?;
        let reasons = verdicts.reasons.into_iter().map(bounded).collect();
        Ok(Verdicts { codes: verdicts.codes, reasons })
    }
}
