//! The nodes on which room has been made for pods that are still pending.

use std::rc::Rc;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::journal::Stopped;
use super::post_filter::{Filters, Overlay};
use super::profile::Profile;
use super::rejections::{Objection, Rejections};
use super::{Core, Victims};
use crate::cluster::manifest::manifest;
use crate::cluster::{Cluster, NodeId, PodId};
use crate::sandbox::{Code, Point, Status};

/// So many cost less than asking the filters for their needs.
const FEW_WHAT_IFS: usize = 4;

manifest! {
    struct Pod {
        status: PodStatus,
    }

    struct PodStatus {
        nominated_node_name: String,
    }
}

struct Nominated {
    node: NodeId,
    /// By UID, which a pod keeps while it terminates.
    victims: Vec<Arc<str>>,
}

#[derive(Default)]
pub(super) struct Nominations {
    by_pod: FxHashMap<PodId, Nominated>,
    by_node: Vec<Vec<PodId>>,
}

impl Nominations {
    /// Those that the cluster's own scheduler has made.
    pub fn of(cluster: &Cluster) -> Self {
        let mut nominations = Self::default();
        for pod in cluster.pod_ids().filter(|pod| cluster.is_unscheduled(*pod)) {
            let object = serde_json::from_slice::<Pod>(&cluster.pod_json(pod)).unwrap_or_default();
            let Some(node) = cluster.find_node(&object.status.nominated_node_name) else {
                continue;
            };
            let victims = cluster.pods_on(node).iter().copied().filter(|other| {
                cluster.pod_record(*other).is_terminating()
                    && cluster.priority_of(*other) < cluster.priority_of(pod)
            });
            nominations.add(cluster, pod, node, &Vec::from_iter(victims));
        }
        nominations
    }

    pub fn add(&mut self, cluster: &Cluster, pod: PodId, node: NodeId, victims: &[PodId]) {
        self.remove(pod);
        let victims = victims.iter().map(|it| Arc::clone(&cluster.pod_record(*it).uid)).collect();
        self.by_pod.insert(pod, Nominated { node, victims });
        self.by_node.resize_with(cluster.node_count(), Vec::new);
        self.by_node[node.index()].push(pod);
    }

    /// Gives the node that the pod was nominated to.
    pub fn remove(&mut self, pod: PodId) -> Option<NodeId> {
        let Nominated { node, .. } = self.by_pod.remove(&pod)?;
        self.by_node[node.index()].retain(|other| *other != pod);
        Some(node)
    }

    pub fn node_of(&self, pod: PodId) -> Option<NodeId> {
        Some(self.by_pod.get(&pod)?.node)
    }

    pub fn pods_on(&self, node: NodeId) -> &[PodId] {
        self.by_node.get(node.index()).map_or(&[], Vec::as_slice)
    }

    /// Those that have no node yet, on one node or on all, in the order of their ids.
    pub fn pending(&self, cluster: &Cluster, node: Option<NodeId>) -> Vec<(PodId, NodeId)> {
        let nominated = match node {
            Some(node) => self.pods_on(node).iter().map(|pod| (*pod, node)).collect_vec(),
            None => self.by_pod.iter().map(|(pod, it)| (*pod, it.node)).collect(),
        };
        nominated.into_iter().filter(|it| cluster.is_unscheduled(it.0)).sorted_unstable().collect()
    }

    /// Whether any of the pod's victims is still on its nominated node.
    pub fn awaits_victims(&self, cluster: &Cluster, pod: PodId) -> bool {
        self.by_pod.get(&pod).is_some_and(|Nominated { node, victims }| {
            cluster.pods_on(*node).iter().any(|it| victims.contains(&cluster.pod_record(*it).uid))
        })
    }
}

impl Core {
    /// The pods nominated to a node whose room there this pod may not take.
    pub(super) fn nominees_before(&self, pod: PodId, node: NodeId) -> Vec<PodId> {
        if self.victims == Victims::LeaveAtOnce
            || self.nominations.borrow().pods_on(node).is_empty()
        {
            return Vec::new();
        }
        let (cluster, nominations) = (self.world.cluster(), self.nominations.borrow());
        let goes_first = |other: &PodId| {
            *other != pod
                && cluster.is_unscheduled(*other)
                && cluster.priority_of(*other) >= cluster.priority_of(pod)
        };
        nominations.pods_on(node).iter().copied().filter(goes_first).collect()
    }

    /// For a node that passes as it is: what the filters say once its nominees are there too.
    pub(super) fn objection_with_nominees(
        &self,
        profile: &Profile,
        pod: PodId,
        node: NodeId,
    ) -> Result<Option<Objection>, Stopped> {
        match self.nominees_before(pod, node).as_slice() {
            [] => Ok(None),
            added => {
                let overlay = Overlay { node, removed: &[], added };
                self.filter_under_overlay(profile, pod, overlay, Filters::OfPods)
            }
        }
    }

    pub(super) fn filter_with_nominees(
        &self,
        profile: &Profile,
        pod: PodId,
        standing: &mut Vec<NodeId>,
        rejections: &mut Rejections,
    ) -> Result<(), Stopped> {
        let nominees = standing.iter().map(|node| self.nominees_before(pod, *node)).collect_vec();
        let is_worth_it = nominees.iter().filter(|it| !it.is_empty()).count() > FEW_WHAT_IFS;
        let needs = is_worth_it.then(|| self.needs_as_things_stand(profile, pod)).transpose()?;
        for (node, nominees) in std::mem::take(standing).into_iter().zip(nominees) {
            let unmet = needs.as_ref().filter(|_| !nominees.is_empty()).and_then(|needs| {
                let (place, reasons) = needs.unmet_with(&self.world.cluster(), node, &nominees)?;
                let reasons = reasons.into_iter().map(String::from).collect();
                let by = Rc::clone(&profile.at(Point::Filter).nth(place)?.name);
                Some(Objection { by, status: Status { code: Code::Unschedulable, reasons } })
            });
            let objection = match unmet {
                None if !nominees.is_empty() => self.objection_with_nominees(profile, pod, node)?,
                unmet => unmet,
            };
            match objection {
                Some(objection) => rejections.add(node, objection),
                None => standing.push(node),
            }
        }
        Ok(())
    }
}
