package guest

import "context"

// A DeschedulePlugin evicts pods, judging each alone. It runs once a cycle, before every
// BalancePlugin, with the ready nodes that the policy selects.
type DeschedulePlugin interface {
	Deschedule(ctx context.Context, nodes []Node) error
}

// A BalancePlugin evicts pods to even out the cluster.
type BalancePlugin interface {
	Balance(ctx context.Context, nodes []Node) error
}

// An EvictorFilterPlugin says which pods other plugins may consider. An error keeps every pod of the
// batch.
type EvictorFilterPlugin interface {
	Filter(pod Pod) (Verdict, error)
}

// A PreEvictionFilterPlugin has the last word before an eviction. An error keeps every pod of the
// batch.
type PreEvictionFilterPlugin interface {
	PreEvictionFilter(pod Pod) (Verdict, error)
}

// A Verdict says whether a pod may be evicted.
type Verdict struct {
	kept   bool
	reason string
}

// Allow lets the pod go.
func Allow() Verdict { return Verdict{} }

// Keep protects the pod. The reason reads after "kept because it", and pods are counted by it.
func Keep(reason string) Verdict { return Verdict{true, reason} }
