package guest

import (
	"fmt"
	"slices"
	"time"

	"kubetrial/guest/internal/abi"
)

// A Handle is all that the host offers a plugin. It holds nothing, so it is free to copy.
type Handle struct{}

// AllNamespaces stands for every namespace in a query.
const AllNamespaces = ""

// Level says how much a log line matters.
type Level uint32

// The levels of [Handle.Logf].
const (
	LevelDebug Level = iota
	LevelInfo
	LevelWarn
	LevelError
)

var (
	clock perEpoch[int64]
	// presentNodes is nil until it is asked for, and again after the nodes have changed.
	presentNodes []Node
)

// Now is the run's clock, as is time.Now. It stands still during a call.
func (Handle) Now() time.Time { return time.UnixMilli(clock.get(abi.Now)).UTC() }

// KubernetesMinorVersion says whose answers are wanted: 34 for 1.34.
func (Handle) KubernetesMinorVersion() int { return int(abi.KubernetesMinorVersion()) }

// Uint64 is the next number of a sequence that the run's seed fixes. With it, a Handle is a source
// for math/rand/v2.
func (Handle) Uint64() uint64 { return abi.Random() }

// Logf adds a line to the plugin's log, as does printing.
func (Handle) Logf(level Level, format string, values ...any) {
	abi.Log(uint32(level), abi.Valid(fmt.Sprintf(format, values...)))
}

// InstanceID names this configured plugin as no other in the run is named.
func (Handle) InstanceID() string {
	out := abi.Begin()
	abi.InstanceID(out)
	return abi.Text(&out)
}

// Revision grows with each change to the cluster, what-ifs included.
func (Handle) Revision() uint64 { return clusterRevision.get(abi.Revision) }

// PodCount is one more than the highest pod id so far.
func (Handle) PodCount() int { return int(abi.PodCount()) }

// NodeCount is one more than the highest node id so far.
func (Handle) NodeCount() int { return int(abi.NodeCount()) }

// Nodes lists the cluster's nodes, ready or not, and whatever a policy's nodeSelector says.
func (Handle) Nodes() []Node {
	if presentNodes == nil {
		for node := range Node(abi.NodeCount()) {
			if !node.IsRemoved() {
				presentNodes = append(presentNodes, node)
			}
		}
	}
	return slices.Clone(presentNodes)
}

// FindPod looks a pod up by name.
func (Handle) FindPod(namespace, name string) (Pod, bool) {
	out := abi.Begin()
	abi.FindPod(namespace, name, out)
	return optional[Pod](&out)
}

// FindNode looks a node up by name.
func (Handle) FindNode(name string) (Node, bool) {
	out := abi.Begin()
	abi.FindNode(name, out)
	return optional[Node](&out)
}

// PodsOn lists the pods on these nodes, node by node, finished and terminating ones included.
func (Handle) PodsOn(nodes ...Node) []Pod {
	out := abi.Begin()
	abi.PodsOn(abi.ListOf(nodes), out)
	return abi.Slice[Pod](&out)
}

// PodsOwnedBy lists the pods that name this UID as an owner, in any phase, bound or not.
func (Handle) PodsOwnedBy(uid string) []Pod {
	out := abi.Begin()
	abi.PodsOwnedBy(uid, out)
	return abi.Slice[Pod](&out)
}

// Replicas says, for each pod, how many pods share its first owner; 0 without an owner.
func (Handle) Replicas(pods ...Pod) []uint32 {
	out := abi.Begin()
	abi.Replicas(abi.ListOf(pods), out)
	return abi.Slice[uint32](&out)
}

// SelectPods lists the pods that match, in one namespace or in [AllNamespaces], bound or not.
func (Handle) SelectPods(namespace string, selector Selector) []Pod {
	out := abi.Begin()
	abi.SelectPods(selector.text, namespace != AllNamespaces, namespace, out)
	must(abi.Failure(&out, 4))
	return abi.Slice[Pod](&out)
}

// An Image is already pulled on some nodes.
type Image struct {
	Nodes     NodeSet
	SizeBytes int64
}

// FindImage looks an image up by its exact name.
func (Handle) FindImage(name string) (Image, bool) {
	out := abi.Begin()
	abi.FindImage(name, out)
	if !abi.Get[bool](&out) {
		return Image{}, false
	}
	return Image{readNodeSet(out.Align(8)), abi.Get[int64](&out)}, true
}

// A Budget is a PodDisruptionBudget, as it concerns one pod.
type Budget struct {
	// ID tells budgets apart.
	ID   uint32
	Name string
	// Allowed is how many more disruptions it allows.
	Allowed int32
	// SelectsAll says that its selector is {}, which preemption reads as selecting no pod.
	SelectsAll bool
	// Counted says that its status already counts the pod as disrupted.
	Counted bool
}

// BudgetsOf lists the budgets that select a pod.
func (Handle) BudgetsOf(pod Pod) []Budget {
	out := abi.Begin()
	abi.BudgetsOf(uint32(pod), out)
	return abi.Each(&out, func(c *abi.Cursor) Budget {
		return Budget{abi.Get[uint32](c), abi.Text(c), abi.Get[int32](c), abi.Get[bool](c), abi.Get[bool](c)}
	})
}

// PriorityOfClass gives a PriorityClass's value. The empty name gives 2,000,000,000.
func (Handle) PriorityOfClass(name string) (int32, error) {
	out := abi.Begin()
	abi.PriorityOfClass(name, out)
	return numberOrError[int32](&out, 4)
}

// PriorityOfThreshold reads the descheduler's priorityThreshold: the value, or else the class's.
func (Handle) PriorityOfThreshold(value *int32, className string) (int32, error) {
	var given int32
	if value != nil {
		given = *value
	}
	out := abi.Begin()
	abi.PriorityOfThreshold(value != nil, given, className, out)
	return numberOrError[int32](&out, 4)
}
