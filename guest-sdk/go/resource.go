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

type amounts struct {
	request, held, scored, usage                           *column
	allocatable, capacity, requested, nodeHeld, nodeScored *column
	nodeUsage, usageAverage, usageDeviation                *column
}

func newAmounts(resource Resource) *amounts {
	r := string(resource)
	return &amounts{
		request:        ofPods.fixed("request:" + r),
		held:           ofPods.fixed("held:" + r),
		scored:         ofPods.fixed("scored:" + r),
		usage:          ofPods.live("usage:" + r),
		allocatable:    ofNodes.fixed("allocatable:" + r),
		capacity:       ofNodes.fixed("capacity:" + r),
		requested:      ofNodes.live("requested:" + r),
		nodeHeld:       ofNodes.live("held:" + r),
		nodeScored:     ofNodes.live("scored:" + r),
		nodeUsage:      ofNodes.live("usage:" + r),
		usageAverage:   ofNodes.live("usage-average:" + r),
		usageDeviation: ofNodes.fixed("usage-deviation:" + r),
	}
}

var (
	cpuAmounts, memoryAmounts = newAmounts(CPU), newAmounts(Memory)
	otherAmounts              = map[Resource]*amounts{}
)

// columns is small enough to be inlined, so that a constant resource costs no lookup.
func (r Resource) columns() *amounts {
	if r == CPU {
		return cpuAmounts
	}
	if r == Memory {
		return memoryAmounts
	}
	return r.otherColumns()
}

func (r Resource) otherColumns() *amounts {
	if otherAmounts[r] == nil {
		otherAmounts[r] = newAmounts(r)
	}
	return otherAmounts[r]
}
