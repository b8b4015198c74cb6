//! What a plugin lets the host assume of it.

use serde_json::{Value, json};

/// What a scheduler plugin lets the host assume of it, given to [`export!`](crate::export) as
/// `declares`.
///
/// A plugin that declares nothing is right but slow: it is asked about every pod, and its pods are
/// tried again after any change. A false declaration spoils only that plugin's own answers.
///
/// ```
/// use kubetrial_guest::{Declarations, PodField, QueueingHint};
///
/// const COUNTS_ROOM: Declarations =
///     Declarations::new().reads(&[PodField::Requests]).queueing_hints(&[QueueingHint::PodLeftNode]);
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Declarations {
    reads: Option<&'static [PodField]>,
    queueing_hints: Option<&'static [QueueingHint]>,
    only_for: Option<PodsWith>,
    ignores_other_pods: bool,
    ignores_priority: bool,
    never_holds_back: bool,
}

impl Declarations {
    /// Nothing yet.
    pub const fn new() -> Self {
        Self {
            reads: None,
            queueing_hints: None,
            only_for: None,
            ignores_other_pods: false,
            ignores_priority: false,
            never_holds_back: false,
        }
    }

    /// PreFilter, Filter and PostFilter read only these fields of the pod being scheduled, and go by
    /// no clock, chance or count of calls. When one pod fits nowhere, those that agree with it are then
    /// not asked about. Leave this out if a reason names the pod.
    pub const fn reads(self, fields: &'static [PodField]) -> Self {
        Self { reads: Some(fields), ..self }
    }

    /// A pod that it turned down is worth another try only after one of these, or after a change to
    /// a node or another object.
    pub const fn queueing_hints(self, hints: &'static [QueueingHint]) -> Self {
        Self { queueing_hints: Some(hints), ..self }
    }

    /// From PreFilter to PreBind, it has nothing to say of other pods, and is not called for them.
    pub const fn only_for(self, pods: PodsWith) -> Self {
        Self { only_for: Some(pods), ..self }
    }

    /// No pod's coming or going changes what its Filter says, so preemption cannot help.
    pub const fn ignores_other_pods(self) -> Self {
        Self { ignores_other_pods: true, ..self }
    }

    /// Its PostFilter picks victims whatever their priority, as when a quota is reclaimed. A trial
    /// then warns of that instead of failing, unless a victim is system-critical.
    pub const fn ignores_priority(self) -> Self {
        Self { ignores_priority: true, ..self }
    }

    /// It turns a pod down as a whole only for a fault, so a trial does not excuse that as it does a
    /// gang's or a quota's.
    pub const fn never_holds_back(self) -> Self {
        Self { never_holds_back: true, ..self }
    }

    pub(crate) fn to_json(self, states_needs: bool, watches: &[&str]) -> String {
        let reads = self.reads.map(|fields| Value::from_iter(fields.iter().map(|it| it.name())));
        let hints =
            self.queueing_hints.map(|hints| Value::from_iter(hints.iter().map(|it| it.name())));
        let declared = json!({
            "reads": reads,
            "queueingHints": hints,
            "onlyFor": self.only_for.map(PodsWith::name),
            "ignoresOtherPods": self.ignores_other_pods,
            "statesNeeds": states_needs,
            "ignoresPriority": self.ignores_priority,
            "holdsBack": !self.never_holds_back,
            "watches": watches,
        });
        declared.to_string()
    }
}

macro_rules! named {
    ($($(#[$doc:meta])* $set:ident { $($(#[$case_doc:meta])* $case:ident = $name:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum $set {
            $($(#[$case_doc])* $case,)*
        }

        impl $set {
            fn name(self) -> &'static str {
                match self {
                    $(Self::$case => $name,)*
                }
            }
        }
    )*};
}

named! {
    /// A field that the replicas of a workload share. What a query on the handle reads counts too:
    /// `tolerated_nodes` reads the tolerations.
    PodField {
        /// Its namespace.
        Namespace = "namespace",
        /// Its labels.
        Labels = "labels",
        /// Its annotations.
        Annotations = "annotations",
        /// Its owners.
        Owners = "owners",
        /// Its priority.
        Priority = "priority",
        /// What it requests, holds and is scored for, of any resource.
        Requests = "request:",
        /// Its quality-of-service class.
        QosClass = "qos-class",
        /// Its tolerations.
        Tolerations = "tolerations",
        /// Its `nodeSelector` and node affinity.
        NodeAffinity = "node-affinity",
        /// Its pod affinity and anti-affinity.
        PodAffinity = "pod-affinity",
        /// Its topology spread constraints.
        Spread = "spread",
        /// Its containers' names and images.
        Containers = "containers",
        /// Its host ports.
        HostPorts = "host-ports",
        /// Its claims of any kind, and its disks.
        Claims = "ephemeral-claims",
    }

    /// The pods that a plugin is about.
    PodsWith {
        /// A claim, an ephemeral volume or a disk.
        Volumes = "volumes",
        /// A ResourceClaim.
        ResourceClaims = "resource-claims",
        /// A host port.
        HostPorts = "host-ports",
    }

    /// An event that may turn a plugin's no into a yes: kube-scheduler's queueing hint.
    QueueingHint {
        /// A pod left a node, which helps on that node alone.
        PodLeftNode = "pod-left-node",
        /// A pod left a node, which may help anywhere.
        PodLeft = "pod-left",
        /// A pod was bound.
        PodPlaced = "pod-placed",
        /// A pod came or went that the rejected one's spread constraints count.
        SpreadChanged = "spread-changed",
        /// A pod came or went that the rejected one must be near, or one went that it must not.
        AffinityChanged = "affinity-changed",
    }
}
