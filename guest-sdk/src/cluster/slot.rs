//! Where each of the contract's fields lives in the cache.

/// Whose field it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Subject {
    Pods,
    Nodes,
}

/// Whether a field can change for a pod or node that already exists.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Change {
    Fixed,
    Live,
}

/// A field's name, or the part of it before a key or a resource.
#[derive(Clone, Copy)]
pub(crate) struct Field {
    pub name: &'static str,
    pub subject: Subject,
    pub change: Change,
}

/// A place in the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Slot(pub u32);

impl Slot {
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

macro_rules! fields {
    ($(#[$doc:meta])* $set:ident { $($variant:ident $subject:ident $change:ident $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub(crate) enum $set {
            $($variant,)*
        }

        impl $set {
            pub const ALL: &[Field] =
                &[$(Field { name: $name, subject: Subject::$subject, change: Change::$change },)*];
        }
    };
}

fields! {
    /// The fields without a parameter. They take the first slots, in this order.
    Plain {
        Node Pods Live "node",
        Removed Pods Live "removed",
        Terminating Pods Fixed "terminating",
        Ready Pods Live "ready",
        Finished Pods Fixed "finished",
        Priority Pods Fixed "priority",
        Created Pods Fixed "created",
        Started Pods Live "started",
        Restarts Pods Fixed "restarts",
        InitRestarts Pods Fixed "init-restarts",
        OwnerCount Pods Fixed "owner-count",
        Daemon Pods Fixed "daemon",
        LocalStorage Pods Fixed "local-storage",
        ClaimCount Pods Fixed "claim-count",
        ResourceClaimCount Pods Fixed "resource-claim-count",
        VolumeCount Pods Fixed "volume-count",
        HostPortCount Pods Fixed "host-port-count",
        GateCount Pods Fixed "gate-count",
        PodAffinityTerms Pods Fixed "pod-affinity-terms",
        RequiredAntiAffinityTerms Pods Fixed "required-anti-affinity-terms",
        Namespace Pods Fixed "namespace",
        Phase Pods Live "phase",
        QosClass Pods Fixed "qos-class",
        SchedulerName Pods Fixed "scheduler-name",
        PreemptionPolicy Pods Fixed "preemption-policy",
        Labels Pods Fixed "labels",
        Annotations Pods Fixed "annotations",
        CurrentAnnotations Pods Live "current-annotations",
        ContainerResources Pods Fixed "container-resources",
        Owners Pods Fixed "owners",
        Tolerations Pods Fixed "tolerations",
        NodeAffinity Pods Fixed "node-affinity",
        PodAffinity Pods Fixed "pod-affinity",
        Spread Pods Fixed "spread",
        Containers Pods Fixed "containers",
        HostPorts Pods Fixed "host-ports",
        Resources Pods Fixed "resources",
        Claims Pods Fixed "claims",
        EphemeralClaims Pods Fixed "ephemeral-claims",
        ResourceClaims Pods Fixed "resource-claims",
        Disks Pods Fixed "disks",
        ImageVolumes Pods Fixed "image-volumes",
        Gates Pods Fixed "gates",
        States Pods Live "states",
        Conditions Pods Live "conditions",
        NodeUnschedulable Nodes Fixed "unschedulable",
        NodeRemoved Nodes Fixed "removed",
        NodePodsRevision Nodes Live "pods-revision",
        NodeUsageTime Nodes Fixed "usage-time",
        NodeReady Nodes Fixed "ready",
        NodeCreated Nodes Fixed "created",
        NodeLabels Nodes Fixed "labels",
        NodeAnnotations Nodes Fixed "annotations",
        NodeTaints Nodes Fixed "taints",
        NodeConditions Nodes Fixed "conditions",
    }
}

fields! {
    /// The fields of a resource. Each resource has a run of slots, in this order.
    Amount {
        Request Pods Fixed "request:",
        Held Pods Fixed "held:",
        Scored Pods Fixed "scored:",
        Usage Pods Live "usage:",
        NodeAllocatable Nodes Fixed "allocatable:",
        NodeCapacity Nodes Fixed "capacity:",
        NodeRequested Nodes Live "requested:",
        NodeHeld Nodes Live "held:",
        NodeScored Nodes Live "scored:",
        NodeUsage Nodes Live "usage:",
        NodeUsageAverage Nodes Live "usage-average:",
        NodeUsageDeviation Nodes Fixed "usage-deviation:",
    }
}

pub(crate) const HAS_ANNOTATION: &[Field] =
    &[Field { name: "has-annotation:", subject: Subject::Pods, change: Change::Fixed }];
pub(crate) const NODE_LABEL: &[Field] =
    &[Field { name: "label:", subject: Subject::Nodes, change: Change::Fixed }];

/// The resources whose runs follow the plain fields, so that they can be constants.
pub(crate) const COMMON_RESOURCES: [&str; 4] = ["cpu", "memory", "pods", "ephemeral-storage"];

impl Plain {
    #[inline(always)]
    pub fn slot(self) -> Slot {
        Slot(self as u32)
    }
}
