package main

import (
	"context"

	"kubetrial/guest"
)

type Args struct {
	MaxPercent uint8 `json:"maxPercent" description:"The percentage of a node's cpu or memory that its pods may request."`
}

func (a *Args) Default() { a.MaxPercent = 80 }

type CoolNodes struct{ args Args }

var (
	_ guest.FilterPlugin = (*CoolNodes)(nil)
	_ guest.ScorePlugin  = (*CoolNodes)(nil)
)

func New(_ context.Context, args Args, _ guest.Handle) (*CoolNodes, error) {
	return &CoolNodes{args}, nil
}

// heat is how full the node's fuller resource would be with the pod on it, as a percentage.
func heat(pod guest.Pod, node guest.Node) int64 {
	percent := func(r guest.Resource) int64 {
		return (node.Held(r) + pod.Request(r)) * 100 / max(node.Allocatable(r), 1)
	}
	return max(percent(guest.CPU), percent(guest.Memory))
}

// Not UnschedulableAndUnresolvable, since preempting other pods would help.
var tooHot = guest.NewStatus(guest.Unschedulable, "node(s) would run too hot")

func (c *CoolNodes) Filter(_ context.Context, _ *guest.CycleState, pod guest.Pod, node guest.Node) *guest.Status {
	if heat(pod, node) > int64(c.args.MaxPercent) {
		return tooHot
	}
	return nil
}

func (c *CoolNodes) Score(_ context.Context, _ *guest.CycleState, pod guest.Pod, node guest.Node) (int64, *guest.Status) {
	return max(guest.MaxNodeScore-heat(pod, node), 0), nil
}

func init() {
	guest.Register(New, guest.Descriptor{
		Name:        "CoolNodes",
		Description: "Keeps some of each node's cpu and memory free, and prefers the node that stays coolest.",
	})
}

func main() {}
