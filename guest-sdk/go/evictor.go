package guest

import (
	"context"
	"fmt"

	"kubetrial/guest/internal/abi"
)

// An Evictor evicts pods, and asks the profile's filter plugins about them. It serves Deschedule and
// Balance; elsewhere every pod is refused. Each question is a call into other plugins, so do your
// own cheap tests first.
type Evictor struct{}

// Evictor gives the profile's evictor.
func (Handle) Evictor() Evictor { return Evictor{} }

// Aim is what an eviction is meant to achieve.
type Aim uint8

const (
	// Move wants the replacement on another node.
	Move Aim = iota
	// Restart wants a fresh pod, and the same node will do.
	Restart
)

// EvictOptions tell the operator about an eviction.
type EvictOptions struct {
	Reason string
	Aim    Aim
}

// A Cause is the kind of a refusal. errors.Is finds it in the error of [Evictor.Evict].
type Cause string

func (c Cause) Error() string { return string(c) }

// The causes. A later host may have more.
const (
	ErrNodeLimit      Cause = "node-limit"
	ErrNamespaceLimit Cause = "namespace-limit"
	ErrTotalLimit     Cause = "total-limit"
	ErrBudget         Cause = "budget"
	ErrProtected      Cause = "protected"
	ErrGuard          Cause = "guard"
	ErrEvictionDenied Cause = "denied"
	ErrGone           Cause = "gone"
	ErrEvictionFailed Cause = "error"
)

// Evict evicts a pod, which leaves the cycle's view at once. The host reports a refusal itself, so
// it is no reason for Deschedule or Balance to fail.
func (Evictor) Evict(_ context.Context, pod Pod, options EvictOptions) error {
	aim := "move"
	if options.Aim == Restart {
		aim = "restart"
	}
	out := abi.Begin()
	abi.Evict(uint32(pod), aim, abi.Valid(options.Reason), out)
	epoch++
	if !abi.Get[bool](&out) {
		return nil
	}
	return causedError{Cause(abi.Text(&out)), abi.Text(&out)}
}

// Filter says whether the Filter plugins let the pod be considered.
func (Evictor) Filter(pod Pod) bool { return len(passing(abi.Filter, []Pod{pod})) == 1 }

// PreEvictionFilter says whether those plugins let the pod go, as the cluster is now.
func (Evictor) PreEvictionFilter(pod Pod) bool {
	return len(passing(abi.PreEvictionFilter, []Pod{pod})) == 1
}

// Allows asks both filter points.
func (e Evictor) Allows(pod Pod) bool { return e.Filter(pod) && e.PreEvictionFilter(pod) }

// Filtered gives the pods that Filter passes, in order, with one call.
func (Evictor) Filtered(pods []Pod) []Pod { return passing(abi.Filter, pods) }

// Allowed gives the pods that Allows passes, in order.
func (e Evictor) Allowed(pods []Pod) []Pod { return passing(abi.PreEvictionFilter, e.Filtered(pods)) }

func passing(ask func(abi.List, abi.Cursor), pods []Pod) (passed []Pod) {
	if len(pods) == 0 {
		return nil
	}
	out := abi.Begin()
	ask(abi.ListOf(pods), out)
	for i, passes := range abi.View[bool](&out) {
		if passes {
			passed = append(passed, pods[i])
		}
	}
	return passed
}

// Notef tells the operator something about the whole cycle, such as why nothing was evicted.
func (Handle) Notef(format string, values ...any) {
	abi.Note(abi.Valid(fmt.Sprintf(format, values...)))
}

var explainedPod perEpoch[int64]

// IsExplained says whether the operator asked about this pod, with --explain.
func (Handle) IsExplained(pod Pod) bool {
	return int64(pod) == explainedPod.get(func() int64 {
		out := abi.Begin()
		abi.ExplainedPod(out)
		if explained, ok := optional[Pod](&out); ok {
			return int64(explained)
		}
		return absent
	})
}

// Remarkf says what the plugin makes of a pod. It does nothing unless that is the explained pod.
func (h Handle) Remarkf(pod Pod, format string, values ...any) {
	if h.IsExplained(pod) {
		abi.Remark(uint32(pod), abi.Valid(fmt.Sprintf(format, values...)))
	}
}

// A MetricsProvider is a source in a policy's metricsProviders.
type MetricsProvider string

// The providers.
const (
	KubernetesMetrics MetricsProvider = "KubernetesMetrics"
	Prometheus        MetricsProvider = "Prometheus"
)

// MetricsProviders lists those of the policy's providers that can be asked in this run.
func (Handle) MetricsProviders() []MetricsProvider {
	out := abi.Begin()
	abi.MetricsProviders(out)
	return abi.Each(&out, func(c *abi.Cursor) MetricsProvider { return MetricsProvider(abi.Text(c)) })
}

// A Sample is for the node that its label "instance" names.
type Sample struct {
	Node  Node
	Value float64
}

// QueryPrometheus runs an instant query. It needs the grant prometheus, and fails on a dump.
func (Handle) QueryPrometheus(query string) ([]Sample, error) {
	out := abi.Begin()
	abi.QueryPrometheus(query, out)
	if err := abi.Failure(&out, 4); err != nil {
		return nil, err
	}
	return abi.Each(&out, func(c *abi.Cursor) Sample { return Sample{abi.Get[Node](c), abi.Get[float64](c)} }), nil
}
