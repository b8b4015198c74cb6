package main

import (
	"context"
	"fmt"

	"kubetrial/guest"
)

type Args struct {
	MaxRestarts uint32 `json:"maxRestarts" description:"How many restarts a pod may have."`
}

func (a *Args) Default() { a.MaxRestarts = 5 }

type Restarts struct {
	args   Args
	handle guest.Handle
}

var _ guest.DeschedulePlugin = (*Restarts)(nil)

func New(_ context.Context, args Args, handle guest.Handle) (*Restarts, error) {
	return &Restarts{args, handle}, nil
}

func (r *Restarts) Deschedule(ctx context.Context, nodes []guest.Node) error {
	evictor := r.handle.Evictor()
	for _, pod := range r.handle.PodsOn(nodes...) {
		if pod.Restarts() > r.args.MaxRestarts && evictor.Allows(pod) {
			reason := fmt.Sprintf("restarted %d times", pod.Restarts())
			// The host reports a refusal itself.
			_ = evictor.Evict(ctx, pod, guest.EvictOptions{Aim: guest.Restart, Reason: reason})
		}
	}
	return nil
}

func init() {
	guest.Register(New, guest.Descriptor{Name: "Restarts", Description: "Evicts pods that restart too often."})
}

func main() {}
