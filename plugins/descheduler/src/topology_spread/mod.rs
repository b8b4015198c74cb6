//! RemovePodsViolatingTopologySpreadConstraint.

mod constraint;
mod domains;

use kubetrial_guest::prelude::*;

use self::constraint::Constraint;
use self::domains::{Domains, Group};
use crate::common::order::{priority_rank, sort_by_rank};
use crate::common::scope::{Names, Scope, is_unfinished};
use crate::common::sweep::Sweep;
use crate::common::{PodSet, ensure_one_of, lists, remark_on, require};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Args {
    namespaces: Names,
    label_selector: LabelSelector,
    /// Any of DoNotSchedule, which is the default, and ScheduleAnyway.
    constraints: Vec<String>,
    /// Evict a pod only if it fits in a domain that is below the mean. The default is true.
    topology_balance_node_fit: Option<bool>,
}

pub struct RemovePodsViolatingTopologySpreadConstraint {
    scope: Scope,
    enforced: Vec<String>,
    needs_fit: bool,
}

impl Plugin for RemovePodsViolatingTopologySpreadConstraint {
    const DESCRIPTION: &str = "Evicts pods from domains that break a topology spread constraint.";
    type Args = Args;

    fn new(args: Args, _: &Handle) -> Result<Self> {
        let mut enforced = args.constraints;
        for action in &enforced {
            ensure_one_of("constraints", action, &["DoNotSchedule", "ScheduleAnyway"])?;
        }
        if enforced.is_empty() {
            enforced.push("DoNotSchedule".into());
        }
        let scope = Scope::new(args.namespaces, &args.label_selector)?;
        Ok(Self { scope, enforced, needs_fit: args.topology_balance_node_fit.unwrap_or(true) })
    }
}

/// The pods that count towards a constraint: those in scope that the evictor's filter passes.
#[derive(Default)]
struct CountedPods {
    in_scope: PodSet,
    asked: PodSet,
    passed: PodSet,
}

impl CountedPods {
    fn counted(&mut self, handle: &Handle, mut pods: Vec<Pod>) -> Vec<Pod> {
        pods.retain(|&pod| self.in_scope.contains(pod));
        let new: Vec<Pod> = pods.iter().copied().filter(|&pod| self.asked.insert(pod)).collect();
        self.passed.insert_all(&handle.evictor().filtered(&new));
        pods.retain(|&pod| self.passed.contains(pod));
        pods
    }
}

impl Balance for RemovePodsViolatingTopologySpreadConstraint {
    fn balance(&mut self, handle: &Handle, nodes: &[Node]) -> Result<()> {
        let mut counted = CountedPods::default();
        let mut constrained = ByClass::new();
        let pods = self.scope.pick(handle, nodes, &mut |pod| {
            if !is_unfinished(handle, pod) {
                return false;
            }
            counted.in_scope.insert(pod);
            let has_rule = *constrained.get_or_insert_with(pod.class(PodValue::Spread), || {
                pod.spread().iter().any(|rule| lists(&self.enforced, &rule.when_unsatisfiable))
            });
            require(handle, pod, has_rule, || {
                format!("has no {} spread constraint of its own", self.enforced.join(" or "))
            })
        });
        if pods.is_empty() {
            handle.note(&format!("no pod has a {} spread constraint", self.enforced.join(" or ")));
        }
        let holders = counted.counted(handle, pods);

        // Every constraint is worked out before the first eviction.
        let mut chosen = Vec::new();
        for constraint in constraint::distinct(handle, &holders, &self.enforced, &nodes.into()) {
            let matching = handle.select_pods(&constraint.selector, Some(&constraint.namespace));
            let mut counted = counted.counted(handle, matching);
            counted.retain(|pod| !pod.is_terminating());
            self.plan(handle, &constraint, counted, &mut chosen);
        }

        let mut sweep = Sweep::new(handle, Aim::Move);
        let mut tried = PodSet::default();
        for (pods, reason) in chosen {
            // One at a time, since each eviction may change what the filters say of the next pod.
            for pod in pods.into_iter().filter(|&pod| tried.insert(pod)) {
                sweep.evict_allowed(&[pod], &mut |_| reason.clone());
            }
        }
        Ok(())
    }
}

impl RemovePodsViolatingTopologySpreadConstraint {
    /// Adds the pods that should leave each domain, with the reason.
    fn plan(
        &self,
        handle: &Handle,
        constraint: &Constraint,
        counted: Vec<Pod>,
        chosen: &mut Vec<(Vec<Pod>, String)>,
    ) {
        let Constraint { topology, max_skew, .. } = constraint;
        let domains = Domains::new(constraint, counted);
        let (key, skew, fewest) = (topology.key(), domains.skew(), domains.fewest());
        if skew <= *max_skew {
            for Group { pods, .. } in &domains.groups {
                remark_on(handle, pods, || {
                    format!("the skew over {key} is {skew}, within maxSkew {max_skew}")
                });
            }
            return;
        }
        let destinations = domains.nodes_below_mean(constraint);
        for (Group { domain, pods }, surplus) in
            domains.groups.iter().zip(domains.surplus(*max_skew))
        {
            let leaving = self.choose(handle, pods, surplus, &destinations);
            if handle.explained_pod().is_some_and(|pod| !leaving.contains(&pod)) {
                remark_on(handle, pods, || {
                    let value = topology.value(*domain);
                    format!(
                        "the skew over {key} is {skew}, above maxSkew {max_skew}, but it is not \
                         among the {} chosen to leave {value}",
                        leaving.len()
                    )
                });
            }
            if !leaving.is_empty() {
                let (value, here) = (topology.value(*domain), pods.len());
                let reason = format!(
                    "{key}={value} has {here} matching pods and another domain {fewest}, \
                     which is over maxSkew {max_skew}"
                );
                chosen.push((leaving, reason));
            }
        }
    }

    /// Pods that fit a destination go first, then those free of node affinity, then, against
    /// upstream's comments but as its code has it, those of higher priority.
    fn choose(&self, handle: &Handle, pods: &[Pod], surplus: usize, to: &NodeSet) -> Vec<Pod> {
        if surplus == 0 {
            return Vec::new();
        }
        let mut pods = pods.to_vec();
        sort_by_rank(&mut pods, |pod| (i64::from(is_choosy(pod)) << 40) - priority_rank(pod));
        let (mut leaving, mut misfitting) = (Vec::new(), Vec::new());
        for pod in pods {
            if leaving.len() == surplus {
                break;
            }
            let fits = require(
                handle,
                pod,
                handle.fits_any_other_node(pod, to),
                || "fits no node in a domain below the mean",
            );
            if fits { leaving.push(pod) } else { misfitting.push(pod) }
        }
        if !self.needs_fit {
            misfitting.truncate(surplus - leaving.len());
            leaving.append(&mut misfitting);
        }
        leaving
    }
}

fn is_choosy(pod: Pod) -> bool {
    let affinity = pod.node_affinity();
    affinity.declared || affinity.node_selector.as_ref().is_some_and(|labels| !labels.is_empty())
}
