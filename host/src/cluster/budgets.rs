//! PodDisruptionBudgets, held as the Eviction API holds them.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::manifest::manifest;
use super::selector::LabelSelector;
use super::{Cluster, Phase, PodId};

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

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "serde_json::Value")]
enum Share {
    Pods(i64),
    Percent(i64),
}

impl TryFrom<serde_json::Value> for Share {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        let percent = value.as_str().and_then(|text| text.strip_suffix('%')?.parse::<u8>().ok());
        let pods = value.as_u64().and_then(|pods| u32::try_from(pods).ok());
        (pods.map(|pods| Self::Pods(pods.into())))
            .or(percent.map(|percent| Self::Percent(percent.into())))
            .ok_or_else(|| {
                format!("{value} is neither a number of pods nor a share such as \"50%\"")
            })
    }
}

impl Share {
    fn of(self, total: i64) -> i64 {
        match self {
            Self::Pods(pods) => pods,
            Self::Percent(percent) => (total * percent + 99) / 100,
        }
    }
}

pub(super) struct Budget {
    namespace: String,
    name: String,
    spec: Spec,
    status: Status,
    /// The controller has not yet seen the latest spec, so the API server refuses evictions.
    stale: bool,
}

impl BudgetManifest {
    pub(super) fn narrow(self, namespace: &str, name: &str, generation: i64) -> Budget {
        let Self { spec, status } = self;
        let stale = status.disruptions_allowed.is_some() && status.observed_generation < generation;
        Budget { namespace: namespace.into(), name: name.into(), spec, status, stale }
    }
}

/// The part of a budget that moves as pods go and come.
#[derive(Clone, Copy)]
struct Tally {
    healthy: i64,
    desired: i64,
    /// Disruptions allowed, or below 0 by as many pods as the budget is short of.
    slack: i64,
}

#[derive(Clone)]
pub(super) struct Budgets {
    all: Arc<[Arc<Budget>]>,
    by_namespace: Arc<FxHashMap<String, Vec<usize>>>,
    tallies: Vec<Tally>,
}

impl Budgets {
    pub(super) fn new<'a>(budgets: impl Iterator<Item = &'a Arc<Budget>>) -> Self {
        let all: Arc<[Arc<Budget>]> = budgets.cloned().collect();
        let mut by_namespace = FxHashMap::<String, Vec<usize>>::default();
        for (id, budget) in all.iter().enumerate() {
            by_namespace.entry(budget.namespace.clone()).or_default().push(id);
        }
        let tallies = all.iter().map(|budget| {
            let healthy = i64::from(budget.status.current_healthy);
            let desired = i64::from(budget.status.desired_healthy);
            let slack = match budget.status.disruptions_allowed {
                Some(allowed @ 1..) => allowed.into(),
                _ => (healthy - desired).min(0),
            };
            Tally { healthy, desired, slack }
        });
        Self { tallies: tallies.collect(), by_namespace: Arc::new(by_namespace), all }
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
    Refused(String),
}

impl Cluster {
    fn budget_ids(&self, pod: PodId) -> impl Iterator<Item = usize> {
        let record = self.pod_record(pod);
        let nearby = self.budgets.by_namespace.get(record.namespace.as_str());
        nearby.into_iter().flatten().copied().filter(|id| {
            let selector = self.budgets.all[*id].spec.selector.as_ref();
            selector.is_some_and(|selector| selector.matches(record.labels()))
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
    pub(crate) fn budget_objection(&self, pod: PodId) -> Option<String> {
        match self.admission(pod) {
            Admission::Refused(why) => Some(why),
            Admission::Free | Admission::Charged => None,
        }
    }

    fn admission(&self, pod: PodId) -> Admission {
        let record = self.pod_record(pod);
        if record.is_finished() || record.phase == Phase::Pending || record.terminating {
            return Admission::Free;
        }
        let id = match self.budget_ids(pod).at_most_one() {
            Ok(None) => return Admission::Free,
            Ok(Some(id)) => id,
            Err(several) => {
                let names = several.map(|id| &self.budgets.all[id].name).join(", ");
                return Admission::Refused(format!(
                    "more than one disruption budget selects it ({names}), which the Eviction API does not support"
                ));
            }
        };
        let (budget, Tally { healthy, desired, slack }) =
            (&self.budgets.all[id], self.budgets.tallies[id]);
        let unhealthy_may_go = budget.spec.unhealthy_pod_eviction_policy
            == UnhealthyPolicy::AlwaysAllow
            || (healthy >= desired && desired > 0);
        let Budget { namespace, name, .. } = &**budget;
        if !record.ready && unhealthy_may_go {
            Admission::Free
        } else if budget.stale {
            Admission::Refused(format!(
                "disruption budget {namespace}/{name} has changed, and its controller has not caught up"
            ))
        } else if slack > 0 {
            Admission::Charged
        } else {
            Admission::Refused(format!(
                "disruption budget {namespace}/{name} allows no more disruptions"
            ))
        }
    }

    pub(super) fn charge_budgets(&mut self, pod: PodId) {
        let record = self.pod_record(pod);
        if record.ready && !record.terminating && record.phase == Phase::Running {
            self.shift_budgets(pod, -1, -1);
        } else if matches!(self.admission(pod), Admission::Charged) {
            self.shift_budgets(pod, 0, -1);
        }
    }

    pub(super) fn credit_budgets(&mut self, pod: PodId) {
        self.shift_budgets(pod, 1, 1);
    }

    fn shift_budgets(&mut self, pod: PodId, healthy: i64, slack: i64) {
        for id in self.budget_ids(pod).collect::<Vec<_>>() {
            self.budgets.tallies[id].healthy += healthy;
            self.budgets.tallies[id].slack += slack;
        }
    }

    /// Gives a budget that was typed by hand the status that its controller would.
    pub(super) fn compute_missing_budget_statuses(&mut self) {
        for (id, budget) in Arc::clone(&self.budgets.all).iter().enumerate() {
            let (None, Some(selector)) = (budget.status.disruptions_allowed, &budget.spec.selector)
            else {
                continue;
            };
            let pods =
                self.index.select(selector, &budget.namespace).map(|pod| self.pod_record(pod));
            let (expected, healthy) = pods
                .filter(|pod| !pod.is_finished() && !pod.terminating)
                .fold((0, 0), |(all, ready), pod| (all + 1, ready + i64::from(pod.ready)));
            let desired = match (budget.spec.max_unavailable, budget.spec.min_available) {
                (Some(unavailable), _) => (expected - unavailable.of(expected)).max(0),
                (None, available) => available.map_or(0, |available| available.of(expected)),
            };
            self.budgets.tallies[id] = Tally { healthy, desired, slack: healthy - desired };
        }
    }
}
