package guest

// Declarations are what a scheduler plugin lets the host assume of it. One that declares nothing is
// right but slow. A false declaration spoils only that plugin's own answers.
type Declarations struct {
	// Reads, unless it is nil, lists the only fields of the pod being scheduled that PreFilter, Filter
	// and PostFilter go by. When one pod fits nowhere, those that agree with it are not asked about.
	Reads []PodField
	// QueueingHints, unless it is nil, lists the only events after which a rejected pod is worth another
	// try, beside a change to a node or another object.
	QueueingHints []QueueingHint
	// OnlyFor, if set, says that from PreFilter to PreBind it has nothing to say of other pods.
	OnlyFor PodsWith
	// IgnoresOtherPods says that no pod's coming or going changes what its Filter says.
	IgnoresOtherPods bool
	// IgnoresPriority says that its PostFilter picks victims whatever their priority, by design.
	IgnoresPriority bool
	// NeverHoldsBack says that it turns a pod down as a whole only for a fault, unlike a gang or a quota.
	NeverHoldsBack bool
}

// A PodField is a field that the replicas of a workload share. What a query reads counts too:
// ToleratedNodes reads the tolerations.
type PodField string

// The fields. FieldRequests covers Request, Held and Scored, and FieldClaims all claims and disks.
const (
	FieldNamespace    PodField = "namespace"
	FieldLabels       PodField = "labels"
	FieldAnnotations  PodField = "annotations"
	FieldOwners       PodField = "owners"
	FieldPriority     PodField = "priority"
	FieldRequests     PodField = "request:"
	FieldQOSClass     PodField = "qos-class"
	FieldTolerations  PodField = "tolerations"
	FieldNodeAffinity PodField = "node-affinity"
	FieldPodAffinity  PodField = "pod-affinity"
	FieldSpread       PodField = "spread"
	FieldContainers   PodField = "containers"
	FieldHostPorts    PodField = "host-ports"
	FieldClaims       PodField = "ephemeral-claims"
)

// PodsWith names the pods that a plugin is about.
type PodsWith string

// What such pods have.
const (
	WithVolumes        PodsWith = "volumes"
	WithResourceClaims PodsWith = "resource-claims"
	WithHostPorts      PodsWith = "host-ports"
)

// A QueueingHint is an event that may turn a plugin's no into a yes.
type QueueingHint string

const (
	// HintPodLeftNode: a pod left a node, which helps on that node alone.
	HintPodLeftNode QueueingHint = "pod-left-node"
	// HintPodLeft: a pod left a node, which may help anywhere.
	HintPodLeft QueueingHint = "pod-left"
	// HintPodPlaced: a pod was bound.
	HintPodPlaced QueueingHint = "pod-placed"
	// HintSpreadChanged: a pod came or went that the rejected one's spread constraints count.
	HintSpreadChanged QueueingHint = "spread-changed"
	// HintAffinityChanged: a pod came or went that the required terms of either pod select.
	HintAffinityChanged QueueingHint = "affinity-changed"
)

// wire is the object that the WIT's declare describes.
func (d Declarations) wire(statesNeeds bool, watches []string) map[string]any {
	declared := map[string]any{
		"reads":            d.Reads,
		"queueingHints":    d.QueueingHints,
		"ignoresOtherPods": d.IgnoresOtherPods,
		"ignoresPriority":  d.IgnoresPriority,
		"holdsBack":        !d.NeverHoldsBack,
		"statesNeeds":      statesNeeds,
		"watches":          watches,
	}
	if d.OnlyFor != "" {
		declared["onlyFor"] = d.OnlyFor
	}
	return declared
}
