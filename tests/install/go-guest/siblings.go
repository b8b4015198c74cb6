package main

import (
	"context"

	"kubetrial/guest"
)

func newSiblings(_ context.Context, _ guest.NoArgs, h guest.Handle) (*Siblings, error) {
	return &Siblings{h}, nil
}

// Siblings prefers the nodes that run a pod of the same owner.
type Siblings struct{ handle guest.Handle }

type preScoreState struct{ nodes guest.NodeSet }

func (s *Siblings) PreScore(_ context.Context, state *guest.CycleState, pod guest.Pod, _ []guest.Node) *guest.Status {
	if pod.OwnerCount() == 0 {
		return guest.NewStatus(guest.Skip)
	}
	data := &preScoreState{}
	for _, sibling := range s.handle.PodsOwnedBy(pod.Owners()[0].UID) {
		if node, ok := sibling.Node(); ok {
			data.nodes.Insert(node)
		}
	}
	state.Write("siblings", data)
	return nil
}

func (s *Siblings) Score(_ context.Context, state *guest.CycleState, _ guest.Pod, node guest.Node) (int64, *guest.Status) {
	data, err := guest.Read[preScoreState](state, "siblings")
	if err != nil || !data.nodes.Has(node) {
		return 0, guest.AsStatus(err)
	}
	return guest.MaxNodeScore, nil
}
