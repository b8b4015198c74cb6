//! The evictor that plugins reach through the handle: filters, limits, budgets and the guard.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::explain::{Explainer, KeptPods, Source};
use super::policy::EvictionLimits;
use super::{Eviction, Note, Refused, Report};
use crate::Point;
use crate::cluster::{NodeId, NodeSet, PodId, PodRecord};
use crate::sandbox::{
    Aim, Cause, Evictor, Failure, FilterPoint, Refusal, Runner, Trust, Verdicts, World,
};

/// More failures or notes than this from one plugin tell the operator nothing new.
const PER_PLUGIN: usize = 20;

/// Has a last word on an eviction, as by what would become of the replacement.
pub(crate) trait Guard {
    fn check(&self, pod: PodId, aim: Aim) -> Result<(), Refusal>;

    /// The pod that was last checked has been evicted.
    fn evicted(&self, pod: PodId);

    /// Those of the guard's own plugins, asked for at the end of the cycle.
    fn failures(&self) -> Vec<Failure> {
        Vec::new()
    }
}

/// Carries evictions out. It is called on the guest thread, once all else has let a pod go.
pub(crate) trait Backend: Send + Sync {
    /// With the cause `Gone`, the pod leaves the cycle's view all the same.
    fn evict(&self, eviction: &Eviction, pod: &PodRecord) -> Result<(), Refusal>;

    /// Values by node name. None if there is no Prometheus to ask.
    fn query_prometheus(&self, _query: &str) -> Option<Result<Vec<(String, f64)>, String>> {
        None
    }
}

/// What all plugins of a cycle share.
pub(super) struct Shared {
    pub world: Rc<World>,
    /// The nodes that the plugins work on.
    pub nodes: NodeSet,
    pub limits: EvictionLimits,
    pub holds_budgets: bool,
    pub metrics_providers: Vec<String>,
    pub guards: Vec<Rc<dyn Guard>>,
    pub backend: Option<Arc<dyn Backend>>,
    pub report: RefCell<Report>,
    pub kept: RefCell<KeptPods>,
    pub explainer: Option<RefCell<Explainer>>,
    pub counts: RefCell<Counts>,
}

/// Evictions so far.
#[derive(Default)]
pub(super) struct Counts {
    by_node: FxHashMap<NodeId, usize>,
    /// By the namespace's class.
    by_namespace: FxHashMap<u32, usize>,
    total: usize,
}

/// A running plugin, and its place in the profile.
#[derive(Clone)]
pub(super) struct Member {
    pub runner: Rc<Runner>,
    pub source: Source,
}

/// A profile's filter plugins. They are known only once all of its plugins have started.
pub(super) type Filters = OnceCell<Vec<(FilterPoint, Member)>>;

impl Shared {
    pub(super) fn fail(&self, failure: Failure) {
        let failures = &mut self.report.borrow_mut().failures;
        let earlier = failures.iter().filter(|it| it.plugin == failure.plugin).count();
        if earlier < PER_PLUGIN && !failures.contains(&failure) {
            failures.push(failure);
        }
    }

    pub(super) fn note(&self, plugin: Option<&str>, message: String) {
        let (notes, note) =
            (&mut self.report.borrow_mut().notes, Note { plugin: plugin.map(Into::into), message });
        if notes.iter().filter(|it| it.plugin == note.plugin).count() < PER_PLUGIN
            && !notes.contains(&note)
        {
            notes.push(note);
        }
    }

    pub(super) fn explained_pod(&self) -> Option<PodId> {
        Some(self.explainer.as_ref()?.borrow().pod)
    }

    /// Adds to the explanation, if it is this pod's.
    pub(super) fn explain(
        &self,
        pod: PodId,
        source: Option<&Source>,
        say: impl FnOnce() -> String,
    ) {
        if let Some(explainer) = self.explainer.as_ref().filter(|it| it.borrow().pod == pod) {
            explainer.borrow_mut().say(source, say());
        }
    }

    /// Asks one filter plugin, whose failure keeps every pod.
    pub(super) fn ask(
        &self,
        point: FilterPoint,
        filter: &Member,
        pods: &[PodId],
    ) -> (Verdicts, Option<Failure>) {
        let (verdicts, failure) = match filter.runner.filter_pods(point, pods) {
            Ok(verdicts) => (verdicts, None),
            Err(failure) => {
                let reasons = vec!["could not be judged, since the filter failed".into()];
                (Verdicts { codes: vec![1; pods.len()], reasons }, Some(failure))
            }
        };
        if let Some(place) =
            self.explained_pod().and_then(|pod| pods.iter().position(|it| *it == pod))
        {
            let point = Point::from(point);
            self.explain(pods[place], Some(&filter.source), || {
                match verdicts.codes[place] as usize {
                    0 => format!("{point} lets it go"),
                    code => format!("{point} keeps it, because it {}", verdicts.reasons[code - 1]),
                }
            });
        }
        (verdicts, failure)
    }
}

/// One plugin's way to the evictor.
pub(super) struct PluginEvictor {
    shared: Rc<Shared>,
    filters: std::rc::Weak<Filters>,
    source: Source,
    trust: Trust,
    reported: RefCell<FxHashSet<(PodId, Cause)>>,
}

impl PluginEvictor {
    pub(super) fn new(
        shared: &Rc<Shared>,
        filters: &Rc<Filters>,
        source: Source,
        trust: Trust,
    ) -> Self {
        let (shared, filters) = (Rc::clone(shared), Rc::downgrade(filters));
        Self { shared, filters, source, trust, reported: RefCell::default() }
    }

    /// The pod's node, if it is one that the cycle works on.
    fn node_in_reach(&self, pod: PodId) -> Result<NodeId, Refusal> {
        let cluster = self.shared.world.cluster();
        match cluster.node_of(pod) {
            _ if cluster.is_removed(pod) => Err(Refusal::new(Cause::Gone, "it has already left")),
            None => Err(Refusal::new(Cause::Gone, "it is on no node")),
            Some(node) if self.shared.nodes.contains(node) => Ok(node),
            Some(_) => Err(Refusal::new(
                Cause::Protected,
                "its node is not ready, or is outside the policy's nodeSelector",
            )),
        }
    }

    fn check_filters(&self, pod: PodId) -> Result<(), Refusal> {
        let points = [FilterPoint::Filter, FilterPoint::PreEviction];
        if self.trust == Trust::Trusted || points.iter().all(|point| self.filter(*point, &[pod])[0])
        {
            return Ok(());
        }
        let kept = self.shared.kept.borrow();
        let why =
            kept.why(pod).map(|(plugin, reason)| format!("{plugin} keeps it, because it {reason}"));
        Err(Refusal::new(Cause::Protected, why.unwrap_or_default()))
    }

    fn check_limits(&self, node: NodeId, namespace: u32) -> Result<(), Refusal> {
        let (limits, counts) = (self.shared.limits, self.shared.counts.borrow());
        let checks = [
            (limits.total, Some(&counts.total), Cause::TotalLimit, "maxNoOfPodsToEvictTotal"),
            (
                limits.per_node,
                counts.by_node.get(&node),
                Cause::NodeLimit,
                "maxNoOfPodsToEvictPerNode",
            ),
            (
                limits.per_namespace,
                counts.by_namespace.get(&namespace),
                Cause::NamespaceLimit,
                "maxNoOfPodsToEvictPerNamespace",
            ),
        ];
        checks.into_iter().try_for_each(|(limit, used, cause, key)| match limit {
            Some(limit) if *used.unwrap_or(&0) >= limit => {
                Err(Refusal::new(cause, format!("{key} ({limit}) is reached")))
            }
            _ => Ok(()),
        })
    }

    fn try_evict(&self, pod: PodId, aim: Aim, reason: String) -> Result<(), Refusal> {
        let Shared { world, guards, backend, .. } = &*self.shared;
        let node = self.node_in_reach(pod)?;
        self.check_filters(pod)?;
        let namespace = world.cluster().pod_record(pod).namespace.class();
        self.check_limits(node, namespace)?;
        if self.shared.holds_budgets
            && let Some(objection) = world.cluster().budget_objection(pod)
        {
            return Err(Refusal::new(Cause::Budget, objection.message));
        }
        guards.iter().try_for_each(|guard| guard.check(pod, aim))?;

        let Source { plugin, profile } = self.source.clone();
        let (key, node_name) = {
            let cluster = world.cluster();
            (cluster.pod_key(pod), cluster.node_record(node).name.clone())
        };
        let eviction =
            Eviction { pod: key, node: node_name, plugin, profile, reason, aim, id: pod };
        let outcome =
            backend.as_ref().map(|it| it.evict(&eviction, world.cluster().pod_record(pod)));
        if let Some(Err(refusal)) = outcome {
            if refusal.cause == Cause::Gone {
                world.cluster_mut().delete_pod(pod);
            }
            return Err(refusal);
        }

        world.cluster_mut().delete_pod(pod);
        guards.iter().for_each(|guard| guard.evicted(pod));
        let mut counts = self.shared.counts.borrow_mut();
        *counts.by_node.entry(node).or_default() += 1;
        *counts.by_namespace.entry(namespace).or_default() += 1;
        counts.total += 1;
        self.shared.explain(pod, Some(&self.source), || format!("evicts it: {}", eviction.reason));
        self.shared.report.borrow_mut().evictions.push(eviction);
        Ok(())
    }

    fn report_refusal(&self, pod: PodId, Refusal { cause, message }: &Refusal) {
        if !self.reported.borrow_mut().insert((pod, *cause)) {
            return;
        }
        self.shared.explain(pod, Some(&self.source), || format!("asks to evict it, but {message}"));
        let Source { plugin, profile } = self.source.clone();
        let key = self.shared.world.cluster().pod_key(pod);
        let refused =
            Refused { pod: key, plugin, profile, cause: *cause, message: message.clone(), id: pod };
        self.shared.report.borrow_mut().refused.push(refused);
    }
}

impl Evictor for PluginEvictor {
    fn filter(&self, point: FilterPoint, pods: &[PodId]) -> Vec<bool> {
        let filters = self.filters.upgrade();
        let Some(filters) = filters.as_ref().and_then(|filters| filters.get()) else {
            return vec![false; pods.len()];
        };
        let mut allowed = vec![true; pods.len()];
        for (_, filter) in filters.iter().filter(|(at, _)| *at == point) {
            // As upstream, a filter never sees a pod that an earlier one has kept.
            let standing = (0..pods.len()).filter(|place| allowed[*place]);
            let (places, batch): (Vec<_>, Vec<_>) =
                standing.map(|place| (place, pods[place])).unzip();
            if batch.is_empty() {
                break;
            }
            let (Verdicts { codes, reasons }, failure) = self.shared.ask(point, filter, &batch);
            failure.into_iter().for_each(|failure| self.shared.fail(failure));

            let (mut kept, mut ids) = (self.shared.kept.borrow_mut(), vec![None; reasons.len()]);
            for (place, code) in places.into_iter().zip(codes) {
                let Some(reason) = (code as usize).checked_sub(1) else { continue };
                let id = ids[reason]
                    .get_or_insert_with(|| kept.reason(&filter.source.plugin, &reasons[reason]));
                kept.keep(pods[place], *id);
                allowed[place] = false;
            }
        }
        allowed
    }

    fn evict(&self, pod: PodId, aim: Aim, reason: String) -> Result<(), Refusal> {
        self.try_evict(pod, aim, reason).inspect_err(|refusal| self.report_refusal(pod, refusal))
    }

    fn note(&self, message: String) {
        self.shared.note(Some(&self.source.plugin), message);
    }

    fn explained_pod(&self) -> Option<PodId> {
        self.shared.explained_pod()
    }

    fn remark(&self, message: String) {
        if let Some(explainer) = &self.shared.explainer {
            explainer.borrow_mut().say(Some(&self.source), message);
        }
    }

    fn asked_node_fit(&self, among: &NodeSet) {
        if let Some(explainer) = &self.shared.explainer {
            explainer.borrow_mut().node_fit(&self.source, &self.shared.world.cluster(), among);
        }
    }

    fn metrics_providers(&self) -> Vec<String> {
        self.shared.metrics_providers.clone()
    }

    fn query_prometheus(&self, query: &str) -> Result<Vec<(String, f64)>, String> {
        let answer =
            self.shared.backend.as_ref().and_then(|backend| backend.query_prometheus(query));
        answer.unwrap_or_else(|| Err("a dump holds no time series to query".into()))
    }
}
