package guest

import (
	"slices"
	"time"

	"kubetrial/guest/internal/abi"
)

// A Node is an id that is cheap to copy, compare and store. Ids count up from 0, so they can index
// a slice. The nodes, with their labels, taints and allocatable resources, do not change while a
// plugin lives, unless it is a [NodeWatcher].
type Node uint32

var (
	nodePodsRevision    = ofNodes.live("pods-revision")
	nodeLabel           = map[string]*column{}
	nodeIsRemoved       = ofNodes.fixed("removed")
	nodeIsUnschedulable = ofNodes.fixed("unschedulable")
	nodeIsReady         = ofNodes.fixed("ready")
	nodeCreated         = ofNodes.fixed("created")
	nodeUsageTime       = ofNodes.fixed("usage-time")
	nodeLabels          = ofNodes.fixed("labels")
	nodeAnnotations     = ofNodes.fixed("annotations")
	nodeTaints          = ofNodes.fixed("taints")
	nodeConditions      = ofNodes.fixed("conditions")
)

// A nodeMemo keeps what a plain plugin asks for again with every pod.
type nodeMemo struct {
	name string
	// pods is nil until they have been listed, at the revision listedAt.
	pods     []Pod
	listedAt int64
}

var nodeMemos []nodeMemo

// Name is its name.
func (n Node) Name() string {
	if int(n) < len(nodeMemos) && nodeMemos[n].name != "" {
		return nodeMemos[n].name
	}
	name := textOf(abi.NodeName, uint32(n))
	slot(&nodeMemos, int(n)).name = name
	return name
}

// String gives its name.
func (n Node) String() string { return n.Name() }

// UID is a call to the host.
func (n Node) UID() string { return textOf(abi.NodeUID, uint32(n)) }

// Pods lists the pods on it, finished and terminating ones included, in a slice of your own. The
// host is asked only when they have changed.
func (n Node) Pods() []Pod {
	revision := nodePodsRevision.at(uint32(n))
	memo := slot(&nodeMemos, int(n))
	if memo.pods == nil || memo.listedAt != revision {
		memo.pods, memo.listedAt = Handle{}.PodsOn(n), revision
	}
	return slices.Clone(memo.pods)
}

func labelColumn(key string) *column { return keyed(nodeLabel, ofNodes, "label:", key) }

// Label gives one label's value. To compare many nodes, a [Topology] is faster.
func (n Node) Label(key string) (string, bool) {
	c := labelColumn(key)
	return value[string](c, uint32(n)), c.at(uint32(n)) != absent
}

// Offers says whether it lists the resource as allocatable, even with an amount of 0.
func (n Node) Offers(r Resource) bool { return r.column(nodeAllocatable).at(uint32(n)) != absent }

// Allocatable is how much its pods may request in all, or 0 if it does not list the resource.
func (n Node) Allocatable(r Resource) int64 { return r.orZero(nodeAllocatable, uint32(n)) }

// Capacity is how much it has before what the system reserves, or 0.
func (n Node) Capacity(r Resource) int64 { return r.orZero(nodeCapacity, uint32(n)) }

// Requested sums [Pod.Request] over its unfinished pods and rounds once, as the descheduler does.
// For the resource [Pods], this, Held and Scored count those pods.
func (n Node) Requested(r Resource) int64 { return r.orZero(nodeRequested, uint32(n)) }

// Held sums [Pod.Held] over its unfinished pods. kube-scheduler's filter goes by it.
func (n Node) Held(r Resource) int64 { return r.orZero(nodeHeld, uint32(n)) }

// Scored is what kube-scheduler's resource score counts for its unfinished pods.
func (n Node) Scored(r Resource) int64 { return r.orZero(nodeScored, uint32(n)) }

// Usage is its measured use, if there are metrics.
func (n Node) Usage(r Resource) (int64, bool) { return r.column(nodeUsage).number(uint32(n)) }

// UsageAverage is the mean of all samples of its use.
func (n Node) UsageAverage(r Resource) (int64, bool) {
	return r.column(nodeUsageAverage).number(uint32(n))
}

// UsageDeviation is their standard deviation, if there are two or more.
func (n Node) UsageDeviation(r Resource) (int64, bool) {
	return r.column(nodeUsageDeviation).number(uint32(n))
}

// IsRemoved says whether it has left the cluster. It then has no labels, taints or resources.
func (n Node) IsRemoved() bool { return nodeIsRemoved.flag(uint32(n)) }

// IsUnschedulable says whether it is cordoned.
func (n Node) IsUnschedulable() bool { return nodeIsUnschedulable.flag(uint32(n)) }

// IsReady says whether it has no Ready condition that is not True.
func (n Node) IsReady() bool { return nodeIsReady.flag(uint32(n)) }

// Created is its creation time, or the zero time.
func (n Node) Created() time.Time { return nodeCreated.time(uint32(n)) }

// UsageTime is when its use was last measured, or the zero time.
func (n Node) UsageTime() time.Time { return nodeUsageTime.time(uint32(n)) }

// Labels are its labels.
func (n Node) Labels() map[string]string { return value[map[string]string](nodeLabels, uint32(n)) }

// Annotations are its annotations.
func (n Node) Annotations() map[string]string {
	return value[map[string]string](nodeAnnotations, uint32(n))
}

// Taints are its taints.
func (n Node) Taints() []Taint { return value[[]Taint](nodeTaints, uint32(n)) }

// Conditions are its conditions.
func (n Node) Conditions() []Condition { return value[[]Condition](nodeConditions, uint32(n)) }

// Field decodes a field by its name in the WIT, for one that has no accessor yet.
func (n Node) Field(name string, into any) error { return ofNodes.decodeField(uint32(n), name, into) }

// Object decodes the whole node into a struct of your own or a v1.Node. It needs the grant read:Node.
func (n Node) Object(into any) error { return decodeObject(abi.NodeObject, uint32(n), into) }
