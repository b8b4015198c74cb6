package guest

import "kubetrial/guest/internal/abi"

// A Resource is a name such as "nvidia.com/gpu". Amounts are in millicores for [CPU], and in whole
// units otherwise.
type Resource string

// The resources that every node has.
const (
	CPU              Resource = "cpu"
	Memory           Resource = "memory"
	Pods             Resource = "pods"
	EphemeralStorage Resource = "ephemeral-storage"
)

// Amount reads a quantity such as "500m" or "2Gi".
func (r Resource) Amount(quantity string) (int64, error) {
	out := abi.Begin()
	abi.AmountOf(string(r), quantity, out)
	return numberOrError[int64](&out, 8)
}

// An amount is one of the fields that each resource has.
type amount uint8

const (
	podRequest amount = iota
	podHeld
	podScored
	podUsage
	nodeAllocatable
	nodeCapacity
	nodeRequested
	nodeHeld
	nodeScored
	nodeUsage
	nodeUsageAverage
	nodeUsageDeviation
	amountCount
)

type amounts [amountCount]*column

func newAmounts(resource Resource) *amounts {
	r := string(resource)
	return &amounts{
		podRequest:         ofPods.fixed("request:" + r),
		podHeld:            ofPods.fixed("held:" + r),
		podScored:          ofPods.fixed("scored:" + r),
		podUsage:           ofPods.live("usage:" + r),
		nodeAllocatable:    ofNodes.fixed("allocatable:" + r),
		nodeCapacity:       ofNodes.fixed("capacity:" + r),
		nodeRequested:      ofNodes.live("requested:" + r),
		nodeHeld:           ofNodes.live("held:" + r),
		nodeScored:         ofNodes.live("scored:" + r),
		nodeUsage:          ofNodes.live("usage:" + r),
		nodeUsageAverage:   ofNodes.live("usage-average:" + r),
		nodeUsageDeviation: ofNodes.fixed("usage-deviation:" + r),
	}
}

var (
	cpuAmounts, memoryAmounts = newAmounts(CPU), newAmounts(Memory)
	allAmounts                = map[Resource]*amounts{CPU: cpuAmounts, Memory: memoryAmounts}
)

func (r Resource) column(a amount) *column {
	if allAmounts[r] == nil {
		allAmounts[r] = newAmounts(r)
	}
	return allAmounts[r][a]
}

// orZero is what a Filter or Score spends its time in. Go's calls are slow in WebAssembly, so for cpu
// and memory it makes none.
func (r Resource) orZero(a amount, id uint32) int64 {
	var c *column
	switch r {
	case CPU:
		c = cpuAmounts[a]
	case Memory:
		c = memoryAmounts[a]
	default:
		c = r.column(a)
	}
	if c.freshUntil >= epoch && int(id) < len(c.values) && c.values[id] >= 0 {
		return c.values[id]
	}
	return c.orZero(id)
}
