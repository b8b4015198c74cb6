package main

import (
	"context"

	"kubetrial/guest"
)

// Args are what a scheduler configuration may set.
type Args struct {
	ReservePercent uint8 `json:"reservePercent" description:"The percentage of a node's cpu that must stay free."`
}

// Default runs before the args are read.
func (a *Args) Default() { a.ReservePercent = 20 }

// Plugin keeps some cpu free on every node, and prefers the node with the most left.
type Plugin struct {
	args Args
}

var (
	_ guest.FilterPlugin = (*Plugin)(nil)
	_ guest.ScorePlugin  = (*Plugin)(nil)
)

// New builds the plugin, which then serves pod after pod.
func New(_ context.Context, args Args, _ guest.Handle) (*Plugin, error) {
	return &Plugin{args: args}, nil
}

// freePercent is how much of the node's cpu would be free with the pod on it.
func freePercent(pod guest.Pod, node guest.Node) int64 {
	allocatable := node.Allocatable(guest.CPU)
	free := allocatable - node.Requested(guest.CPU) - pod.Request(guest.CPU)
	return max(free, 0) * 100 / max(allocatable, 1)
}

// Filter says whether the node may run the pod. A nil status is Success.
func (p *Plugin) Filter(_ context.Context, _ *guest.CycleState, pod guest.Pod, node guest.Node) *guest.Status {
	if freePercent(pod, node) < int64(p.args.ReservePercent) {
		return guest.NewStatus(guest.Unschedulable, "node(s) had too little cpu to spare")
	}
	return nil
}

// Score ranks a node from 0 to 100.
func (p *Plugin) Score(_ context.Context, _ *guest.CycleState, pod guest.Pod, node guest.Node) (int64, *guest.Status) {
	return freePercent(pod, node), nil
}

func init() {
	guest.Register(New, guest.Descriptor{
		Name:        "NewPlugin",
		Version:     "0.1.0",
		Description: "Keeps some cpu free on every node, and prefers the node with the most left.",
	})
}

// The host never runs main.
func main() {}
