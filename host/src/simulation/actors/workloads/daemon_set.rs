//! Keeps a pod on each node that its template suits.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::want;
use crate::cluster::object::Parsed;
use crate::cluster::{Draft, Effect, NodeId, NodeSet, PodId, Share};
use crate::simulation::api::{Api, PodIdentity};
use crate::simulation::controllers::spec::StrategyKind;
use crate::simulation::controllers::{ControllerId, ControllerKind, TemplateId};
use crate::simulation::log::Removal;

pub(super) struct DaemonSets {
    ids: BTreeSet<ControllerId>,
    /// A pod of each template for no node in particular, as it is before admission.
    models: FxHashMap<TemplateId, Option<Draft>>,
}

/// A DaemonSet's pods on one node.
#[derive(Clone, Copy, Default)]
struct Pods {
    updated: Option<PodId>,
    outdated: Option<PodId>,
    is_any_terminating: bool,
}

impl DaemonSets {
    pub fn start(api: &Api) -> Self {
        let mut this = Self { ids: BTreeSet::new(), models: FxHashMap::default() };
        api.controllers.ids().for_each(|id| this.follow(api, id));
        this
    }

    pub fn follow(&mut self, api: &Api, id: ControllerId) {
        if api.controllers[id].kind == ControllerKind::DaemonSet {
            self.ids.insert(id);
        }
    }

    pub fn ids(&self) -> Vec<ControllerId> {
        self.ids.iter().copied().collect()
    }

    /// The nodes that are to get a pod, and those on which one may stay.
    fn nodes(&mut self, api: &Api, id: ControllerId) -> Option<(NodeSet, NodeSet)> {
        let template = api.controllers[id].template;
        let model = self.models.entry(template).or_insert_with(|| model(api, id)).as_ref()?;
        let cluster = api.cluster();
        let mut may_stay = NodeSet::clone(&cluster.affine_nodes_of(&model.record));
        if !model.node_name.is_empty() {
            may_stay.intersect(&cluster.find_node(&model.node_name).into_iter().collect());
        }
        cluster.keep_tolerated(&mut may_stay, &model.record, [Effect::NoExecute]);
        let mut wanted = may_stay.clone();
        cluster.keep_tolerated(&mut wanted, &model.record, [Effect::NoSchedule]);
        wanted.subtract(&api.controllers[id].daemon_set.left_out);
        Some((wanted, may_stay))
    }

    pub fn sync(&mut self, api: &mut Api, id: ControllerId) {
        let Some((wanted, may_stay)) = self.nodes(api, id) else { return };
        want(api, id, wanted.iter().count());
        let (template, cause) = (api.controllers[id].template, api.controllers[id].cause);
        let knows_template = !api.controllers[template].is_missing();
        let mut by_node: BTreeMap<NodeId, Pods> =
            wanted.iter().map(|node| (node, Pods::default())).collect();
        for pod in api.controllers[id].pods.clone() {
            let (home, is_bound) = (api.cluster().home_of(pod), api.pod(pod).node.is_some());
            let Some(node) = home.filter(|node| api.cluster().has_node(*node)) else {
                if api.cluster().is_unscheduled(pod) && knows_template {
                    api.delete(pod, Removal::Surplus, cause);
                }
                continue;
            };
            if api.pod_record(pod).is_finished() {
                continue;
            }
            if knows_template && !may_stay.contains(node) || !is_bound && !wanted.contains(node) {
                api.delete(pod, Removal::Surplus, cause);
            }
            let pods = by_node.entry(node).or_default();
            match (api.is_active(pod), api.is_outdated(pod)) {
                (false, _) => pods.is_any_terminating |= !api.is_gone(pod),
                (true, true) => pods.outdated = Some(pod),
                (true, false) => pods.updated = Some(pod),
            }
        }
        let mut vacancies = std::mem::take(&mut api.controllers[id].vacancies);
        vacancies.retain(|lost| api.cluster().home_of(*lost).is_some_and(|it| wanted.contains(it)));
        api.controllers[id].vacancies = vacancies;

        let is_empty =
            |pods: &Pods| pods.updated.or(pods.outdated).is_none() && !pods.is_any_terminating;
        let mut empty =
            by_node.iter().filter(|(node, pods)| wanted.contains(**node) && is_empty(pods));
        if empty.all(|(node, _)| api.create_pod(id, template, &PodIdentity::Node(*node))) {
            api.controllers[id].refusal = None;
        }
        api.controllers[id].daemon_set.nodes = wanted;
        if api.controllers[id].spec.strategy.kind != StrategyKind::OnDelete {
            update(api, id, &by_node);
        }
    }
}

fn model(api: &Api, id: ControllerId) -> Option<Draft> {
    let template = api.controllers[id].template;
    let mut pod = api.manifest(id, template, &PodIdentity::Any, None, "any").ok()?;
    // In a pod, its own node has taken the place of whatever the template required.
    if (api.controllers[template].is_missing() || api.controllers[template].is_from_pod)
        && let Some(affinity) = pod.pointer_mut("/spec/affinity/nodeAffinity")
    {
        affinity.take();
    }
    match Parsed::parse(pod.to_string().into(), None).ok()? {
        Parsed::Pod(pod) => Some(api.world.cluster_mut().draft(*pod)),
        _ => None,
    }
}

fn update(api: &mut Api, id: ControllerId, by_node: &BTreeMap<NodeId, Pods>) {
    if by_node.values().all(|pods| pods.outdated.is_none()) {
        return;
    }
    let set = &api.controllers[id];
    let (rolling, all) = (&set.spec.strategy.rolling_update, set.wanted as i64);
    let surge = rolling.max_surge.map_or(0, |surge| surge.of(all)) as usize;
    let unavailable = rolling.max_unavailable.unwrap_or(Share::Pods(1)).of(all).max(1) as usize;
    let (template, cause) = (set.template, set.rollout);

    // An old pod that is not available is replaced whatever the bounds.
    let (mut busy, mut at_once, mut in_turn) = (0, Vec::new(), Vec::new());
    for (node, pods) in by_node {
        match (pods.outdated, pods.updated) {
            (Some(old), Some(new)) if api.is_available(new) => {
                api.delete(old, Removal::Surplus, cause)
            }
            (Some(_), Some(_)) => busy += 1,
            (Some(old), None) if api.is_available(old) => in_turn.push((*node, old)),
            (Some(old), None) => {
                busy += usize::from(surge == 0);
                at_once.push((*node, old));
            }
            (None, new) => {
                busy += usize::from(surge == 0 && !new.is_some_and(|it| api.is_available(it)))
            }
        }
    }
    in_turn.truncate(if surge == 0 { unavailable } else { surge }.saturating_sub(busy));
    for (node, old) in at_once.into_iter().chain(in_turn) {
        if surge == 0 || !api.controllers[id].daemon_set.nodes.contains(node) {
            api.delete(old, Removal::Outdated, cause);
        } else {
            api.create_pod(id, template, &PodIdentity::Node(node));
        }
    }
}
