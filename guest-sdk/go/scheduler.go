package guest

import (
	"context"
	"time"
)

// The range of a node's score, after NormalizeScore.
const (
	MinNodeScore int64 = 0
	MaxNodeScore int64 = 100
)

// A PreEnqueuePlugin keeps a pod out of the queue with any status but Success.
type PreEnqueuePlugin interface {
	PreEnqueue(ctx context.Context, pod Pod) *Status
}

// A QueueSortPlugin says whether the first pod is to be tried first. Equal pods keep the order of
// their arrival.
type QueueSortPlugin interface {
	Less(first, second Pod) bool
}

// A PreFilterPlugin runs once for a pod. It prepares state, narrows the nodes, rejects the pod, or
// with Skip turns off its own Filter.
type PreFilterPlugin interface {
	PreFilter(ctx context.Context, state *CycleState, pod Pod, nodes []Node) (*PreFilterResult, *Status)
}

// A PreFilterResult has the only nodes worth trying. Nil stands for all.
type PreFilterResult struct{ Nodes NodeSet }

// PreFilterExtensions keep PreFilter's state true during a what-if.
type PreFilterExtensions interface {
	AddPod(ctx context.Context, state *CycleState, pod, added Pod, node Node) *Status
	RemovePod(ctx context.Context, state *CycleState, pod, removed Pod, node Node) *Status
}

// A FilterPlugin says whether a node can run a pod.
type FilterPlugin interface {
	Filter(ctx context.Context, state *CycleState, pod Pod, node Node) *Status
}

// FilterNeeds lets preemption work out by arithmetic what it would otherwise try by what-ifs. Needs
// lists what the Filter asks of any node as things stand, in the order in which it checks. It may
// leave things out: the filters have the last word.
type FilterNeeds interface {
	Needs(ctx context.Context, state *CycleState, pod Pod) ([]Need, error)
}

// A PostFilterPlugin runs when no node passed. With Success and a candidate, the host removes the
// victims and tries the pod again.
type PostFilterPlugin interface {
	PostFilter(ctx context.Context, state *CycleState, pod Pod, rejections NodeToStatus) (*Candidate, *Status)
}

// A PreScorePlugin runs once with the feasible nodes. Skip turns off its own Score.
type PreScorePlugin interface {
	PreScore(ctx context.Context, state *CycleState, pod Pod, nodes []Node) *Status
}

// A ScorePlugin ranks a feasible node. Higher is better.
type ScorePlugin interface {
	Score(ctx context.Context, state *CycleState, pod Pod, node Node) (int64, *Status)
}

// ScoreExtensions bring a ScorePlugin's scores into range, in place and in the same order.
type ScoreExtensions interface {
	NormalizeScore(ctx context.Context, state *CycleState, pod Pod, scores NodeScoreList) *Status
}

// A NodeScoreList has the scores of all feasible nodes.
type NodeScoreList []NodeScore

// A NodeScore is one node's score.
type NodeScore struct {
	Node  Node
	Score int64
}

// A ReservePlugin keeps its own record of placements. Unreserve runs after a failure at Reserve or
// later, even if this plugin's Reserve never ran.
type ReservePlugin interface {
	Reserve(ctx context.Context, state *CycleState, pod Pod, node Node) *Status
	Unreserve(ctx context.Context, state *CycleState, pod Pod, node Node)
}

// A PermitPlugin lets a reserved pod go on, rejects it, or with Wait holds it for at most so long by
// the run's clock. The host cuts that to 15 minutes.
type PermitPlugin interface {
	Permit(ctx context.Context, state *CycleState, pod Pod, node Node) (*Status, time.Duration)
}

// A PreBindPlugin unreserves the pod with any status but Success.
type PreBindPlugin interface {
	PreBind(ctx context.Context, state *CycleState, pod Pod, node Node) *Status
}

// A BindPlugin has the host bind the pod with Success, and leaves it to the next plugin with Skip.
type BindPlugin interface {
	Bind(ctx context.Context, state *CycleState, pod Pod, node Node) *Status
}

// A PostBindPlugin runs after a pod is bound.
type PostBindPlugin interface {
	PostBind(ctx context.Context, state *CycleState, pod Pod, node Node)
}
