// The plugins with which the install tests exercise the Go SDK.
package main

import "kubetrial/guest"

func init() {
	guest.Register(newSurvey, guest.Descriptor{Name: "Survey", Grants: []string{"read:Pod", "read:Node", "read:ConfigMap", "prometheus"}})
	guest.Register(newKeeper, guest.Descriptor{Name: "Keeper"})
	guest.Register(newFaulty, guest.Descriptor{Name: "Faulty"})
	guest.Register(newBackwards, guest.Descriptor{Name: "Backwards"})
	guest.Register(newSiblings, guest.Descriptor{Name: "Siblings"})
	guest.Register(newSlots, guest.Descriptor{
		Name:     "Slots",
		Grants:   []string{"read:ConfigMap", "write:Pod", "write:Event", "write:Tally", "bind-claims"},
		Declares: guest.Declarations{QueueingHints: []guest.QueueingHint{guest.HintPodLeftNode}, IgnoresPriority: true},
	})
}

func main() {}
