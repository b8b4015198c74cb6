package guest

import (
	"strings"
	"time"
)

// Phase is where a pod is in its life.
type Phase string

// A pod's phases.
const (
	PodPending   Phase = "Pending"
	PodRunning   Phase = "Running"
	PodSucceeded Phase = "Succeeded"
	PodFailed    Phase = "Failed"
	PodUnknown   Phase = "Unknown"
)

// QOSClass is a pod's quality of service.
type QOSClass string

// The classes, from the first to be evicted to the last.
const (
	BestEffort QOSClass = "BestEffort"
	Burstable  QOSClass = "Burstable"
	Guaranteed QOSClass = "Guaranteed"
)

// Effect is what a taint does to pods that do not tolerate it.
type Effect string

// A taint's effects.
const (
	NoSchedule       Effect = "NoSchedule"
	PreferNoSchedule Effect = "PreferNoSchedule"
	NoExecute        Effect = "NoExecute"
)

// Role is what a container is to its pod. In [States], a sidecar is an InitContainer.
type Role string

// A container's roles.
const (
	MainContainer      Role = "main"
	InitContainer      Role = "init"
	SidecarContainer   Role = "sidecar"
	EphemeralContainer Role = "ephemeral"
)

// TermKind says which of a pod's four lists an affinity term is in.
type TermKind string

// The four lists.
const (
	RequiredAffinity      TermKind = "required-affinity"
	RequiredAntiAffinity  TermKind = "required-anti-affinity"
	PreferredAffinity     TermKind = "preferred-affinity"
	PreferredAntiAffinity TermKind = "preferred-anti-affinity"
)

// An Owner is an owner reference.
type Owner struct {
	APIVersion, Kind, Name, UID string
	Controller                  bool
}

// ObjectMeta is the metadata of any object, for the structs that [Get] and [List] fill.
type ObjectMeta struct {
	Name, Namespace, UID string
	Labels, Annotations  map[string]string
	OwnerReferences      []Owner
	CreationTimestamp    time.Time
	DeletionTimestamp    *time.Time
}

// PodResources is what a pod's containers ask for, each for itself.
type PodResources struct {
	Containers []ContainerResources
	Overhead   map[Resource]int64
}

// ContainerResources is what one container asks for.
type ContainerResources struct {
	Name             string
	Role             Role
	Requests, Limits map[Resource]int64
}

// A Taint is a node's.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Effect Effect `json:"effect"`
}

// String gives key=value:Effect.
func (t Taint) String() string {
	return strings.TrimSuffix(t.Key+"="+t.Value, "=") + ":" + string(t.Effect)
}

// A Toleration with an empty key or effect tolerates any.
type Toleration struct {
	Key, Operator, Value string
	Effect               Effect
}

// A Disk is mounted without a claim. Its Kind is the volume's key, such as "iscsi".
type Disk struct {
	Kind, ID string
	ReadOnly bool
}

// A PodResourceClaim has a Template if the claim is made for the pod.
type PodResourceClaim struct{ Name, Template string }

// NodeAffinity says which nodes a pod asks for.
type NodeAffinity struct {
	NodeSelector map[string]string
	Required     *NodeSelector
	Preferred    []PreferredTerm
	// Declared says that the pod has a nodeAffinity, even an empty one.
	Declared bool
}

// A NodeSelector selects the nodes that match any of its terms.
type NodeSelector struct {
	NodeSelectorTerms []NodeSelectorTerm `json:"nodeSelectorTerms,omitempty"`
}

// A NodeSelectorTerm selects the nodes that meet all of its requirements; without any, no node.
type NodeSelectorTerm struct {
	MatchExpressions []Requirement `json:"matchExpressions,omitempty"`
	MatchFields      []Requirement `json:"matchFields,omitempty"`
}

// A PreferredTerm is a term of preferred node affinity.
type PreferredTerm struct {
	Weight     int32            `json:"weight"`
	Preference NodeSelectorTerm `json:"preference"`
}

// A Requirement is one expression of a selector.
type Requirement struct {
	Key      string   `json:"key" required:"true"`
	Operator string   `json:"operator" required:"true"`
	Values   []string `json:"values,omitempty"`
}

// A LabelSelector is plain data. [NewSelector] makes one that can match.
type LabelSelector struct {
	MatchLabels      map[string]string `json:"matchLabels,omitempty"`
	MatchExpressions []Requirement     `json:"matchExpressions,omitempty"`
}

// An AffinityTerm is a term of pod affinity or anti-affinity. A required one has no weight.
type AffinityTerm struct {
	Kind                             TermKind
	Weight                           int32
	TopologyKey                      string
	Namespaces                       []string
	LabelSelector, NamespaceSelector *LabelSelector
}

// A SpreadConstraint is a topology spread constraint. What the pod leaves out is zero.
type SpreadConstraint struct {
	MaxSkew, MinDomains                  int32
	TopologyKey, WhenUnsatisfiable       string
	LabelSelector                        *LabelSelector
	NodeAffinityPolicy, NodeTaintsPolicy string
	MatchLabelKeys                       []string
}

// A Container is as the pod's spec has it.
type Container struct {
	Name, Image string
	Role        Role
}

// A HostPort is a port that a pod takes on its node.
type HostPort struct {
	HostIP, Protocol string
	HostPort         int32
}

// States is what a pod's status says of it and its containers.
type States struct {
	Reason     string
	Containers []ContainerState
}

// A ContainerState has Waiting until the container runs, and Terminated once it has ended.
type ContainerState struct {
	Name         string
	Role         Role
	RestartCount int64
	Waiting      *struct{ Reason string }
	Terminated   *struct {
		Reason   string
		ExitCode int32
	}
}

// A Condition is a pod's or a node's.
type Condition struct {
	Type, Status, Reason string
	// LastTransitionTime is in milliseconds since 1970, or 0.
	LastTransitionTime int64
}
