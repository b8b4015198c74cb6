//! PodDisruptionBudgets, held as the Eviction API holds them.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::manifest::manifest;
use super::selector::LabelSelector;
use super::selector_index::SelectorIndex;
use super::{Cluster, Phase, PodId, PodRecord};

manifest! {
    pub(super) struct BudgetManifest {
        spec: Spec,
        status: Status,
    }

    struct Spec {
        selector: Option<LabelSelector>,
        min_available: Option<Share>,
        max_unavailable: Option<Share>,
        unhealthy_pod_eviction_policy: UnhealthyPolicy,
    }

    struct Status {
        observed_generation: i64,
        disruptions_allowed: Option<i32>,
        current_healthy: i32,
        desired_healthy: i32,
        disrupted_pods: FxHashMap<String, IgnoredAny>,
    }
}

#[derive(Default, PartialEq, Deserialize)]
enum UnhealthyPolicy {
    #[default]
    IfHealthyBudget,
    AlwaysAllow,
}

/// A number of pods, or a percentage of them.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub(crate) enum Share {
    Pods(i64),
    Percent(i64),
}

impl TryFrom<serde_json::Value> for Share {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        let percent = value.as_str().and_then(|text| text.strip_suffix('%')?.parse::<u16>().ok());
        let pods = value.as_u64().and_then(|pods| u32::try_from(pods).ok());
        (pods.map(|pods| Self::Pods(pods.into())))
            .or(percent.map(|percent| Self::Percent(percent.into())))
            .ok_or_else(|| {
                format!("{value} is neither a number of pods nor a share such as \"50%\"")
            })
    }
}

impl Share {
    /// Rounded up.
    pub(crate) fn of(self, total: i64) -> i64 {
        match self {
            Self::Pods(pods) => pods,
            Self::Percent(percent) => (total * percent + 99) / 100,
        }
    }

    pub(crate) fn of_rounded_down(self, total: i64) -> i64 {
        match self {
            Self::Pods(pods) => pods,
            Self::Percent(percent) => total * percent / 100,
        }
    }
}

pub(super) struct Budget {
    namespace: String,
    name: String,
    spec: Spec,
    status: Status,
    generation: i64,
}

impl BudgetManifest {
    pub(super) fn narrow(self, namespace: &str, name: &str, generation: i64) -> Budget {
        let Self { spec, status } = self;
        Budget { namespace: namespace.into(), name: name.into(), spec, status, generation }
    }
}

/// The part of a budget that moves as pods go and come.
#[derive(Clone, Copy)]
struct Tally {
    healthy: i64,
    desired: i64,
    /// Disruptions allowed, or below 0 by as many pods as the budget is short of.
    slack: i64,
    /// The controller has not yet seen the latest spec, so the API server refuses evictions.
    stale: bool,
}

#[derive(Clone)]
pub(super) struct Budgets {
    all: Arc<[Arc<Budget>]>,
    index: Arc<SelectorIndex<usize>>,
    tallies: Vec<Tally>,
}

impl Budgets {
    pub(super) fn new<'a>(budgets: impl Iterator<Item = &'a Arc<Budget>>) -> Self {
        let all: Arc<[Arc<Budget>]> = budgets.cloned().collect();
        let mut index = SelectorIndex::default();
        for (id, budget) in all.iter().enumerate() {
            if let Some(selector) = &budget.spec.selector {
                index.insert(Some(&budget.namespace), selector, id);
            }
        }
        let tallies = all.iter().map(|budget| {
            let healthy = i64::from(budget.status.current_healthy);
            let desired = i64::from(budget.status.desired_healthy);
            let slack = match budget.status.disruptions_allowed {
                Some(allowed @ 1..) => allowed.into(),
                _ => (healthy - desired).min(0),
            };
            let Status { disruptions_allowed, observed_generation, .. } = budget.status;
            let stale = disruptions_allowed.is_some() && observed_generation < budget.generation;
            Tally { healthy, desired, slack, stale }
        });
        Self { tallies: tallies.collect(), index: Arc::new(index), all }
    }
}

/// A budget, as it concerns one pod.
pub(crate) struct PodBudget<'a> {
    pub id: usize,
    pub name: &'a str,
    pub allowed: i32,
    pub selects_all: bool,
    /// Its status already counts the pod as disrupted.
    pub counted: bool,
}

/// What the Eviction API makes of a pod under its budgets.
enum Admission {
    Free,
    /// It uses up one disruption.
    Charged,
    Refused(BudgetObjection),
}

/// Why the Eviction API refuses a pod.
#[derive(Clone)]
pub(crate) struct BudgetObjection {
    pub rule: BudgetRule,
    /// The names of the budgets that select the pod.
    pub budgets: Vec<String>,
    /// How many healthy pods the first of them has, and how many it needs.
    pub counts: (i64, i64),
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BudgetRule {
    /// More than one budget selects the pod, which no waiting fixes.
    Several,
    Stale,
    Spent,
}

impl PodRecord {
    /// Whether its budgets count it.
    pub(super) fn is_healthy(&self) -> bool {
        self.is_ready() && !self.is_terminating() && self.status.phase == Phase::Running
    }
}

impl Cluster {
    pub(crate) fn budget_ids(&self, pod: PodId) -> impl Iterator<Item = usize> {
        let record = self.pod_record(pod);
        self.budgets.index.near(&record.namespace, record.labels()).into_iter().filter(|id| {
            let Budget { namespace, spec, .. } = &*self.budgets.all[*id];
            *namespace == *record.namespace
                && spec.selector.as_ref().is_some_and(|selector| selector.matches(record.labels()))
        })
    }

    pub(crate) fn budgets_of(&self, pod: PodId) -> impl Iterator<Item = PodBudget<'_>> {
        self.budget_ids(pod).map(move |id| {
            let budget = &self.budgets.all[id];
            PodBudget {
                id,
                name: &budget.name,
                allowed: self.budgets.tallies[id].slack.clamp(0, i32::MAX.into()) as i32,
                selects_all: budget.spec.selector.as_ref().is_some_and(LabelSelector::is_empty),
                counted: budget.status.disrupted_pods.contains_key(&*self.pod_record(pod).name),
            }
        })
    }

    /// Why the Eviction API would refuse this pod now, if it would.
    pub(crate) fn budget_objection(&self, pod: PodId) -> Option<BudgetObjection> {
        match self.admission(pod) {
            Admission::Refused(why) => Some(why),
            Admission::Free | Admission::Charged => None,
        }
    }

    fn admission(&self, pod: PodId) -> Admission {
        let record = self.pod_record(pod);
        if !record.is_active() || record.status.phase == Phase::Pending {
            return Admission::Free;
        }
        let refuses = |rule, message| {
            let ids = self.budget_ids(pod).collect_vec();
            let budgets = ids.iter().map(|id| self.budgets.all[*id].name.clone()).collect();
            let Tally { healthy, desired, .. } = self.budgets.tallies[ids[0]];
            Admission::Refused(BudgetObjection {
                rule,
                budgets,
                counts: (healthy, desired),
                message,
            })
        };
        let id = match self.budget_ids(pod).at_most_one() {
            Ok(None) => return Admission::Free,
            Ok(Some(id)) => id,
            Err(several) => {
                let names = several.map(|id| &self.budgets.all[id].name).join(", ");
                return refuses(
                    BudgetRule::Several,
                    format!(
                        "more than one disruption budget selects it ({names}), which the Eviction API does not support"
                    ),
                );
            }
        };
        let (budget, Tally { healthy, desired, slack, stale }) =
            (&self.budgets.all[id], self.budgets.tallies[id]);
        let unhealthy_may_go = budget.spec.unhealthy_pod_eviction_policy
            == UnhealthyPolicy::AlwaysAllow
            || (healthy >= desired && desired > 0);
        let Budget { namespace, name, .. } = &**budget;
        if !record.is_ready() && unhealthy_may_go {
            Admission::Free
        } else if stale {
            refuses(
                BudgetRule::Stale,
                format!(
                    "disruption budget {namespace}/{name} has changed, and its controller has not caught up"
                ),
            )
        } else if slack > 0 {
            Admission::Charged
        } else {
            refuses(
                BudgetRule::Spent,
                format!("disruption budget {namespace}/{name} allows no more disruptions"),
            )
        }
    }

    /// An unready pod uses up a disruption until the budget's controller next counts.
    pub(super) fn charge_budgets(&mut self, pod: PodId) {
        if self.pod_record(pod).is_healthy() {
            self.shift_budgets(pod, -1, -1);
        } else if matches!(self.admission(pod), Admission::Charged) {
            self.shift_budgets(pod, 0, -1);
        }
    }

    /// Removes a pod for good, and leaves its budgets as their controller would count them.
    pub(crate) fn discard_pod(&mut self, pod: PodId) {
        if self.pod_record(pod).is_healthy() {
            self.shift_budgets(pod, -1, -1);
        }
        self.remove_pod(pod);
    }

    pub(super) fn shift_budgets(&mut self, pod: PodId, healthy: i64, slack: i64) {
        for id in self.budget_ids(pod).collect::<Vec<_>>() {
            self.budgets.tallies[id].healthy += healthy;
            self.budgets.tallies[id].slack += slack;
        }
    }

    /// Gives a budget that was typed by hand the status that its controller would.
    pub(super) fn compute_missing_budget_statuses(&mut self) {
        for id in self.budgets_without_status() {
            self.recount_budget(id, |cluster, pods| {
                Some(pods.iter().filter(|pod| cluster.pod_record(**pod).is_active()).count())
            });
        }
    }

    pub(crate) fn budgets_without_status(&self) -> Vec<usize> {
        self.budgets.all.iter().positions(|it| it.status.disruptions_allowed.is_none()).collect()
    }

    /// The budgets whose controller had work left when the dump was taken.
    pub(crate) fn lagging_budgets(&self) -> Vec<usize> {
        let Budgets { all, tallies, .. } = &self.budgets;
        let lags = |id: &usize| tallies[*id].stale || !all[*id].status.disrupted_pods.is_empty();
        (0..all.len()).filter(lags).collect()
    }

    /// Counts as the budget's controller does. `scale_of` sums the replicas of the pods'
    /// controllers, and is None if one has no such number, for which the budget allows nothing.
    pub(crate) fn recount_budget(
        &mut self,
        id: usize,
        scale_of: impl FnOnce(&Self, &[PodId]) -> Option<usize>,
    ) {
        let Budget { namespace, spec, .. } = &*self.budgets.all[id];
        let selected = spec.selector.iter().flat_map(|it| self.index.select(it, namespace));
        let pods = selected.filter(|pod| !self.is_removed(*pod)).collect_vec();
        let healthy = pods.iter().filter(|pod| self.pod_record(**pod).is_healthy()).count() as i64;
        let expected = || scale_of(self, &pods).filter(|scale| *scale > 0).map(|it| it as i64);
        let desired = match (spec.max_unavailable, spec.min_available) {
            (Some(unavailable), _) => expected().map(|all| (all - unavailable.of(all)).max(0)),
            (None, Some(Share::Pods(available))) => Some(available),
            (None, Some(available)) => expected().map(|all| available.of(all)),
            (None, None) => Some(0),
        };
        let desired = desired.unwrap_or(pods.len() as i64);
        self.budgets.tallies[id] =
            Tally { healthy, desired, slack: healthy - desired, stale: false };
    }

    /// Follows a change to the PodDisruptionBudget objects. The others keep their counts.
    pub(super) fn reload_budgets(&mut self) {
        let earlier = std::mem::replace(&mut self.budgets, Budgets::new(self.others.budgets()));
        let tallies: FxHashMap<_, _> =
            earlier.all.iter().map(Arc::as_ptr).zip(earlier.tallies.iter().copied()).collect();
        for (budget, tally) in self.budgets.all.iter().zip(&mut self.budgets.tallies) {
            *tally = tallies.get(&Arc::as_ptr(budget)).copied().unwrap_or(*tally);
        }
    }

    /// The namespace, name and `status` of each budget as it stands.
    pub(crate) fn budget_statuses(&self) -> impl Iterator<Item = (&str, &str, serde_json::Value)> {
        self.budgets.all.iter().zip(&self.budgets.tallies).map(|(budget, tally)| {
            let status = serde_json::json!({
                "observedGeneration": budget.generation - i64::from(tally.stale),
                "currentHealthy": tally.healthy,
                "desiredHealthy": tally.desired,
                "disruptionsAllowed": tally.slack.max(0),
            });
            (budget.namespace.as_str(), budget.name.as_str(), status)
        })
    }
}
