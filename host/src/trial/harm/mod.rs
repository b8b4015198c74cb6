//! What went wrong for each pod and workload in a run.

mod displaced;
mod excuse;
mod loops;
mod scaling;
mod unknown;
mod workloads;

use rustc_hash::FxHashSet;

pub(super) use self::excuse::excuse;
use super::FindingKind;
use super::availability::Availability;
use super::history::History;
use crate::cluster::PodId;
use crate::simulation::controllers::ControllerId;
use crate::simulation::log::Cause;

/// One thing that happened to one pod and its replacements, or to a workload or step as a whole.
#[derive(Clone, Debug)]
pub(super) struct Harm {
    pub kind: FindingKind,
    /// The title of the workload or step.
    pub owner: String,
    /// The name of the first pod of the line. Names, unlike ids, hold from run to run.
    pub pod: Option<String>,
    pub cause: String,
    /// Harms of one kind and class are reported in one line.
    pub class: String,
    pub weight: Weight,
    pub origin: Cause,
}

/// How a harm compares with others of its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Weight {
    Usual,
    /// At least a warning.
    Greater,
    /// At most a warning: nothing that was running is the worse for it.
    Lesser,
    /// At most a warning: a step does the same without the subject.
    AlsoWithout,
    /// At most a warning: a new node would fix it.
    AwaitsNode,
    /// At most a warning: the plugin has declared that it does this.
    ByDesign,
    /// It is there without the subject too.
    Prior,
}

impl Harm {
    fn class(self, class: impl Into<String>) -> Self {
        Self { class: class.into(), ..self }
    }

    /// For a cause whose numbers differ from pod to pod, as the scheduler's do.
    fn class_like(self, text: &str) -> Self {
        self.class(text.replace(|it: char| it.is_ascii_digit(), ""))
    }

    fn weight_if(self, applies: bool, weight: Weight) -> Self {
        if applies && self.weight == Weight::Usual { Self { weight, ..self } } else { self }
    }
}

/// Reads the harms off a run.
pub(super) struct HarmFinder<'a> {
    pub history: &'a History<'a>,
    pub availability: &'a Availability,
    /// The subject has a say in where pods go, so even what the dump began may be its doing.
    pub tries_scheduler: bool,
}

impl HarmFinder<'_> {
    /// At most one harm of a kind and class for each pod.
    pub fn harms(&self) -> Vec<Harm> {
        let mut harms = self.loops();
        harms.extend(self.autoscaler_loops());
        harms.extend(self.left_pending());
        self.of_displacements(&mut harms);
        self.of_workloads(&mut harms);
        harms.extend(self.unspread(&harms));
        harms.extend(self.refusals());
        harms.extend(self.unknowns());
        let mut seen = FxHashSet::default();
        let is_first: Vec<_> = harms
            .iter()
            .map(|it| seen.insert((it.kind, &it.owner, &it.pod, it.weight, &it.class)))
            .collect();
        harms
            .into_iter()
            .zip(is_first)
            .filter_map(|(harm, is_first)| is_first.then_some(harm))
            .collect()
    }

    fn of_owner(&self, kind: FindingKind, owner: String, origin: Cause, cause: String) -> Harm {
        let is_prior = origin == Cause::Dump && !self.tries_scheduler;
        let weight = if is_prior { Weight::Prior } else { Weight::Usual };
        Harm { kind, owner, pod: None, cause, class: self.history.author(origin), weight, origin }
    }

    fn of_workload(
        &self,
        kind: FindingKind,
        id: ControllerId,
        origin: Cause,
        cause: String,
    ) -> Harm {
        let controllers = &self.history.api.controllers;
        self.of_owner(kind, controllers[controllers.workload_of(id)].title(), origin, cause)
    }

    fn of_pod(&self, kind: FindingKind, pod: PodId, origin: Cause, cause: String) -> Harm {
        let History { api, cluster, .. } = self.history;
        let name = Some(cluster.pod_key(self.history.original(pod)));
        Harm { pod: name, ..self.of_workload(kind, api.workload_of(pod), origin, cause) }
    }
}
