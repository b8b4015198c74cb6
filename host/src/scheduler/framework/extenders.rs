//! The extenders' part in each step.

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::choice::Scores;
use super::journal::Stopped;
use super::rejections::Objection;
use super::search::Search;
use super::{Core, Gap};
use crate::cluster::{Cluster, Node, NodeId, NodeSet, Pod, PodId};
use crate::sandbox::{Candidate, Code, Failure, FailureKind, Point};
use crate::scheduler::extender::{Extender, ExtenderError, Filtered, Verb, Victims};
use crate::text::shorten;

/// An extender's best score is 10, and a plugin's is 100.
const SCORE_SCALE: i64 = 10;
const REASON_BYTES: usize = 500;

fn views<'a>(cluster: &'a Cluster, nodes: &[NodeId]) -> Vec<Node<'a>> {
    nodes.iter().map(|&id| Node { cluster, id }).collect()
}

impl Core {
    fn extenders_for<'a>(
        &'a self,
        verb: Verb,
        pod: Pod<'a>,
    ) -> impl Iterator<Item = &'a dyn Extender> {
        let all = self.extenders.iter().map(|extender| &**extender);
        all.filter(move |extender| extender.serves(verb) && extender.is_interested(pod))
    }

    /// Gives None for a failure that scheduling goes on after.
    fn heed<T>(
        &self,
        extender: &dyn Extender,
        verb: Verb,
        answer: Result<T, ExtenderError>,
    ) -> Result<Option<T>, Stopped> {
        let error = match answer {
            Ok(answer) => return Ok(Some(answer)),
            Err(error) => error,
        };
        let fatal_at = match verb {
            Verb::Filter => Some(Point::Filter),
            Verb::Prioritize => None,
            Verb::Preempt => Some(Point::PostFilter),
            Verb::Bind => Some(Point::Bind),
        };
        let name = format!("extender {}", extender.name());
        match fatal_at.filter(|_| !extender.is_ignorable()) {
            Some(point) => {
                Err(self.fail(Failure::new(&name, point, FailureKind::Error, error.to_string())))
            }
            None => {
                self.warn(format!("{name} failed at {verb} and was passed over: {error}"));
                Ok(None)
            }
        }
    }

    pub(super) fn filter_by_extenders(
        &self,
        pod: PodId,
        search: &mut Search,
    ) -> Result<(), Stopped> {
        let cluster = &*self.world.cluster();
        let pod = Pod { cluster, id: pod };
        for extender in self.extenders_for(Verb::Filter, pod) {
            if search.feasible.is_empty() {
                break;
            }
            let answer = extender.filter(pod, &views(cluster, &search.feasible));
            let answer = answer
                .and_then(|filtered| Ok((passed(cluster, &filtered, &search.feasible)?, filtered)));
            let Some((passed, filtered)) = self.heed(extender, Verb::Filter, answer)? else {
                continue;
            };
            let by: Rc<str> = extender.name().into();
            for node in search.feasible.extract_if(.., |node| !passed.contains(*node)) {
                let name = Node { cluster, id: node }.name();
                let unresolvable = filtered
                    .unresolvable
                    .get(name)
                    .map(|why| (Code::UnschedulableAndUnresolvable, why));
                if let Some((code, why)) =
                    unresolvable.or(filtered.failed.get(name).map(|why| (Code::Unschedulable, why)))
                {
                    search
                        .rejections
                        .add(node, Objection::new(&by, code, shorten(why.clone(), REASON_BYTES)));
                }
            }
        }
        Ok(())
    }

    pub(super) fn score_by_extenders(&self, pod: PodId, nodes: &[NodeId], scores: &mut Scores) {
        let cluster = &*self.world.cluster();
        let pod = Pod { cluster, id: pod };
        for extender in self.extenders_for(Verb::Prioritize, pod) {
            let nodes = views(cluster, nodes);
            let Ok(Some(given)) =
                self.heed(extender, Verb::Prioritize, extender.prioritize(pod, &nodes))
            else {
                continue;
            };
            let places: FxHashMap<&str, usize> =
                nodes.iter().map(|node| node.name()).zip(0..).collect();
            let mut weighted = vec![0_i64; nodes.len()];
            for (&place, score) in
                given.iter().filter_map(|(name, score)| Some((places.get(name.as_str())?, score)))
            {
                let gain = score.saturating_mul(extender.weight()).saturating_mul(SCORE_SCALE);
                weighted[place] = weighted[place].saturating_add(gain);
            }
            scores.add_weighted(extender.name(), &weighted);
        }
    }

    pub(super) fn has_preemption_extenders(&self, pod: PodId) -> bool {
        let cluster = &*self.world.cluster();
        self.extenders_for(Verb::Preempt, Pod { cluster, id: pod }).next().is_some()
    }

    pub(super) fn narrow_by_extenders(
        &self,
        pod: PodId,
        candidates: Vec<Candidate>,
    ) -> Result<Vec<Candidate>, Stopped> {
        let cluster = &*self.world.cluster();
        let pod = Pod { cluster, id: pod };
        let whole = candidates.into_iter().map(|candidate| Victims {
            node: Node { cluster, id: candidate.node },
            pods: candidate.victims.into_iter().map(|id| Pod { cluster, id }).collect(),
            budget_violations: candidate.budget_violations,
        });
        let mut candidates = whole.collect_vec();
        for extender in self.extenders_for(Verb::Preempt, pod) {
            if candidates.is_empty() {
                break;
            }
            let answer = extender.preempt(pod, &candidates).and_then(|kept| {
                let kept: Vec<_> =
                    kept.iter().map(|victims| victims.resolve(cluster)).try_collect()?;
                usable(kept, &candidates, extender.is_ignorable())
            });
            candidates = self.heed(extender, Verb::Preempt, answer)?.unwrap_or(candidates);
        }
        let by_id = candidates.into_iter().map(|victims| Candidate {
            node: victims.node.id,
            victims: victims.pods.iter().map(|pod| pod.id).collect(),
            budget_violations: victims.budget_violations,
        });
        Ok(by_id.collect())
    }

    /// Whether an extender bound the pod, so that the Bind plugins need not.
    pub(super) fn bind_by_extender(&self, pod: PodId, node: NodeId) -> Result<bool, Stopped> {
        let cluster = &*self.world.cluster();
        let (pod, node) = (Pod { cluster, id: pod }, Node { cluster, id: node });
        for extender in self.extenders_for(Verb::Bind, pod) {
            if !extender.binds_in_dry_run() {
                self.note(
                    pod.id,
                    Gap::InBinding(format!(
                        "binding by the extender {}, which a dry run never asks for",
                        extender.name()
                    )),
                );
                return Ok(true);
            }
            if self.heed(extender, Verb::Bind, extender.bind(pod, node))?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn not_offered(name: &str) -> ExtenderError {
    ExtenderError::new(format_args!("its answer names the node \"{name}\", which was not offered"))
}

fn passed(
    cluster: &Cluster,
    filtered: &Filtered,
    offered: &[NodeId],
) -> Result<NodeSet, ExtenderError> {
    let offered: NodeSet = offered.iter().copied().collect();
    let find = |name: &String| {
        cluster
            .find_node(name)
            .filter(|node| offered.contains(*node))
            .ok_or_else(|| not_offered(name))
    };
    filtered.passed.iter().map(find).collect()
}

/// The candidates that an extender kept, in the order in which they were offered.
fn usable<'a>(
    kept: Vec<Victims<'a>>,
    offered: &[Victims<'a>],
    ignorable: bool,
) -> Result<Vec<Victims<'a>>, ExtenderError> {
    let mut kept: FxHashMap<NodeId, Victims<'a>> =
        kept.into_iter().map(|victims| (victims.node.id, victims)).collect();
    let mut usable =
        offered.iter().filter_map(|victims| kept.remove(&victims.node.id)).collect_vec();
    if let Some(stranger) = kept.values().map(|victims| victims.node.name()).min() {
        return Err(not_offered(stranger));
    }
    let empty = usable.extract_if(.., |victims| victims.pods.is_empty()).last();
    match empty {
        Some(empty) if !ignorable => Err(ExtenderError::new(format_args!(
            "its answer has no victims for the node \"{}\"",
            empty.node.name()
        ))),
        _ => Ok(usable),
    }
}
