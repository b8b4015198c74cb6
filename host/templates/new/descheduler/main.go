package main

import (
	"context"
	"fmt"

	"kubetrial/guest"
)

// Args are what a policy may set.
type Args struct {
	MaxRestarts uint32 `json:"maxRestarts" description:"How many restarts a pod may have."`
}

// Default runs before the args are read.
func (a *Args) Default() { a.MaxRestarts = 5 }

// Plugin evicts pods that restart too often.
type Plugin struct {
	args   Args
	handle guest.Handle
}

var _ guest.DeschedulePlugin = (*Plugin)(nil)

// New builds the plugin for one cycle.
func New(_ context.Context, args Args, handle guest.Handle) (*Plugin, error) {
	return &Plugin{args: args, handle: handle}, nil
}

// Deschedule gets the ready nodes that the policy selects.
func (p *Plugin) Deschedule(ctx context.Context, nodes []guest.Node) error {
	evictor := p.handle.Evictor()
	for _, pod := range p.handle.PodsOn(nodes...) {
		if pod.Restarts() > p.args.MaxRestarts && evictor.Allows(pod) {
			reason := fmt.Sprintf("restarted %d times", pod.Restarts())
			// The host reports a refusal itself.
			_ = evictor.Evict(ctx, pod, guest.EvictOptions{Aim: guest.Restart, Reason: reason})
		}
	}
	return nil
}

func init() {
	guest.Register(New, guest.Descriptor{
		Name:        "NewPlugin",
		Version:     "0.1.0",
		Description: "Evicts pods that restart too often.",
	})
}

// The host never runs main.
func main() {}
