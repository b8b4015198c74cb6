//! The WIT's `matching`.

use wasmtime::Result;

use crate::cluster::{
    self, Cluster, Effect, Misfit, NodeSelector, NodeSet, PodId, Preference, Taint, Targets,
    TermKind,
};
use crate::sandbox::bindings::wit::matching::{self as wit, DomainCounts, Effects, Host, TermPods};
use crate::sandbox::lookups::Lookup;
use crate::sandbox::state::{State, pod_ids};
use crate::sandbox::{FailureKind, Services};

/// Bounds the time of one query.
const NODE_SELECTOR_BYTES: usize = 256 << 10;

impl State {
    fn about<T>(&mut self, pod: u32, answer: impl FnOnce(&Cluster, PodId) -> T) -> Result<T> {
        self.enter()?;
        Ok(answer(&self.cluster(), self.pod(pod)?))
    }

    /// Likewise, with what this instance's earlier queries have found.
    fn about_affinity<T>(
        &mut self,
        pod: u32,
        answer: impl FnOnce(&Cluster, PodId, &mut Targets) -> T,
    ) -> Result<T> {
        let mut memo = std::mem::take(&mut self.targets);
        let found = self.about(pod, |cluster, pod| answer(cluster, pod, &mut memo));
        self.targets = memo;
        found
    }

    /// Lets the explanation of a pod show each NodeFit query, whichever plugin makes it.
    fn explain_node_fit(&self, pod: PodId, among: impl FnOnce() -> NodeSet) {
        if let Services::Descheduler(evictor) = &self.context.services
            && evictor.explained_pod() == Some(pod)
        {
            evictor.asked_node_fit(&among());
        }
    }
}

fn no_such_term(term: u32) -> wasmtime::Error {
    FailureKind::Invalid
        .stop(format!("asked for affinity term {term}, which the pod does not have"))
}

impl From<cluster::TermPods<'_>> for TermPods {
    fn from(cluster::TermPods { term, matches_subject, pods }: cluster::TermPods) -> Self {
        let kind = match term.kind {
            TermKind::RequiredAffinity => wit::TermKind::RequiredAffinity,
            TermKind::RequiredAntiAffinity => wit::TermKind::RequiredAntiAffinity,
            TermKind::PreferredAffinity => wit::TermKind::PreferredAffinity,
            TermKind::PreferredAntiAffinity => wit::TermKind::PreferredAntiAffinity,
        };
        let (pods, nodes) = pods.into_iter().map(|(pod, node)| (pod.0, node.0)).unzip();
        let topology_key = term.topology_key().into();
        Self { kind, weight: term.weight, topology_key, matches_subject, pods, nodes }
    }
}

impl From<Preference<'_>> for wit::Preference {
    fn from(Preference { term, is_own, counts }: Preference) -> Self {
        let sign = if term.kind == TermKind::PreferredAntiAffinity { -1 } else { 1 };
        let (domains, counts) = counts.into_iter().unzip();
        Self {
            weight: sign * i64::from(term.weight),
            topology_key: term.topology_key().into(),
            is_own,
            counts: DomainCounts { domains, counts },
        }
    }
}

impl From<Misfit> for wit::Misfit {
    fn from(misfit: Misfit) -> Self {
        let rule = match misfit {
            Misfit::Unschedulable => "unschedulable",
            Misfit::NodeSelector => "node-selector",
            Misfit::Taint(_) => "taint",
            Misfit::AntiAffinity => "anti-affinity",
            Misfit::Insufficient(_) => "resources",
        };
        Self { rule: rule.into(), message: misfit.to_string() }
    }
}

impl Host for State {
    fn tolerated_nodes(&mut self, pod: u32, effects: Effects) -> Result<Vec<u64>> {
        self.count(Lookup::Rule);
        let all = [
            (Effects::NO_SCHEDULE, Effect::NoSchedule),
            (Effects::PREFER_NO_SCHEDULE, Effect::PreferNoSchedule),
            (Effects::NO_EXECUTE, Effect::NoExecute),
        ];
        let chosen =
            all.into_iter().filter_map(|(flag, effect)| effects.contains(flag).then_some(effect));
        self.about(pod, |cluster, pod| cluster.tolerated_nodes(pod, chosen).into_words())
    }

    fn untolerated_taints(&mut self, pod: u32, node: u32) -> Result<Vec<u32>> {
        self.count(Lookup::Rule);
        let node = self.node(node)?;
        self.about(pod, |cluster, pod| {
            cluster.untolerated_taints(pod, node).map(|(at, _)| at).collect()
        })
    }

    fn tolerates(&mut self, pod: u32, key: String, value: String, effect: String) -> Result<bool> {
        let effect = serde_json::from_value(effect.into()).unwrap_or_default();
        let taint = Taint { key, value, effect };
        self.about(pod, |cluster, pod| cluster.pod_record(pod).tolerations.tolerate(&taint))
    }

    fn affine_nodes(&mut self, pod: u32) -> Result<Vec<u64>> {
        self.count(Lookup::Rule);
        self.about(pod, |cluster, pod| NodeSet::clone(&cluster.affine_nodes(pod)).into_words())
    }

    fn nodes_matching(&mut self, node_selector: String) -> Result<Result<Vec<u64>, String>> {
        self.enter()?;
        if node_selector.len() > NODE_SELECTOR_BYTES {
            return Ok(Err(format!(
                "a node selector may have at most {NODE_SELECTOR_BYTES} bytes"
            )));
        }
        Ok(match serde_json::from_str::<NodeSelector>(&node_selector) {
            Ok(selector) => Ok(self.cluster().nodes_matching(&selector).into_words()),
            Err(error) => Err(format!("invalid node selector: {error}")),
        })
    }

    fn node_fit(&mut self, pod: u32, node: u32) -> Result<Option<wit::Misfit>> {
        self.count(Lookup::Rule);
        let node = self.node(node)?;
        self.explain_node_fit(self.pod(pod)?, || NodeSet::from_iter([node]));
        self.about(pod, |cluster, pod| cluster.misfit(pod, node).map(wit::Misfit::from))
    }

    fn fits_any_node(&mut self, pod: u32, among: Vec<u64>) -> Result<bool> {
        let among = self.node_set(among)?;
        self.explain_node_fit(self.pod(pod)?, || among.clone());
        self.about(pod, |cluster, pod| cluster.fits_any_node(pod, among))
    }

    fn fits_any_other_node(&mut self, pod: u32, among: Vec<u64>) -> Result<bool> {
        let (id, among) = (self.pod(pod)?, self.node_set(among)?);
        self.explain_node_fit(id, || {
            let own = self.cluster().node_of(id);
            among.iter().filter(|node| Some(*node) != own).collect()
        });
        self.about(pod, |cluster, pod| cluster.fits_any_other_node(pod, among))
    }

    fn anti_affinity_rivals(&mut self, pod: u32) -> Result<Vec<u32>> {
        self.about(pod, |cluster, pod| pod_ids(cluster.anti_affinity_rivals(pod)))
    }

    fn term_namespaces(&mut self, pod: u32, term: u32) -> Result<Vec<String>> {
        let namespaces = self.about(pod, |cluster, pod| {
            let pod = cluster.pod_record(pod);
            Some(
                pod.terms
                    .get(term as usize)?
                    .namespaces(&pod.namespace)
                    .map(String::from)
                    .collect(),
            )
        });
        namespaces?.ok_or_else(|| no_such_term(term))
    }

    fn term_matches(&mut self, pod: u32, term: u32, other: u32) -> Result<bool> {
        let other = self.pod(other)?;
        let matches = self.about(pod, |cluster, pod| {
            let pod = cluster.pod_record(pod);
            Some(pod.terms.get(term as usize)?.matches(&pod.namespace, cluster.pod_record(other)))
        });
        matches?.ok_or_else(|| no_such_term(term))
    }

    fn affinity_targets(&mut self, pod: u32) -> Result<Vec<TermPods>> {
        self.about_affinity(pod, |cluster, pod, memo| {
            cluster.affinity_targets(pod, memo).into_iter().map(TermPods::from).collect()
        })
    }

    fn affinity_holders(&mut self, pod: u32) -> Result<Vec<TermPods>> {
        self.about_affinity(pod, |cluster, pod, memo| {
            cluster.affinity_holders(pod, memo).into_iter().map(TermPods::from).collect()
        })
    }

    fn affinity_summary(
        &mut self,
        pod: u32,
    ) -> Result<(Vec<TermPods>, Vec<TermPods>, Vec<wit::Preference>)> {
        self.about_affinity(pod, |cluster, pod, memo| {
            let (required, preferred) = cluster.affinity_summary(pod, memo);
            let [targets, holders] =
                required.map(|terms| terms.into_iter().map(TermPods::from).collect());
            (targets, holders, preferred.into_iter().map(wit::Preference::from).collect())
        })
    }

    fn affinity_among(
        &mut self,
        pod: u32,
        others: Vec<u32>,
    ) -> Result<(Vec<TermPods>, Vec<TermPods>)> {
        let others = self.pods_that(others, "a pod", |_, _| true)?;
        self.about(pod, |cluster, pod| {
            let both = cluster.affinity_among(pod, &others);
            both.map(|terms| terms.into_iter().map(TermPods::from).collect()).into()
        })
    }

    fn count_by_domain(
        &mut self,
        selector: String,
        namespace: String,
        topology_key: String,
        among: Vec<u64>,
    ) -> Result<Result<DomainCounts, String>> {
        self.count(Lookup::Selection);
        self.enter()?;
        let among = self.node_set(among)?;
        Ok(self.selector(selector).map(|selector| {
            let counted =
                self.cluster().count_by_domain(&selector, &namespace, &topology_key, &among);
            let (domains, counts) = counted.into_iter().unzip();
            DomainCounts { domains, counts }
        }))
    }
}
