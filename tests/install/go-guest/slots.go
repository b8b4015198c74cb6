package main

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"kubetrial/guest"
)

// slots lets a node have as many pods as a ConfigMap says. It counts them in three ways that must
// agree: in the cycle's state, from events, and by asking.
type slots struct {
	guest.Handle
	args    slotsArgs
	counted map[guest.Node]int64
	bound   int
}

type slotsArgs struct {
	// ByHand finds victims with what-ifs of its own.
	ByHand bool `json:"byHand"`
}

type counts struct {
	most   int64
	byNode map[guest.Node]int64
}

func newSlots(_ context.Context, args slotsArgs, h guest.Handle) (*slots, error) {
	return &slots{Handle: h, args: args, counted: map[guest.Node]int64{}}, nil
}

func (s *slots) say(format string, values ...any) { s.Logf(guest.LevelInfo, format, values...) }

func countsIn(state *guest.CycleState) *counts { return got(guest.Read[counts](state, "counts")) }

func (s *slots) OnPod(_ guest.Pod, event guest.PodEvent) error {
	s.counted[event.Node] += map[guest.PodEventType]int64{guest.PodPlaced: 1, guest.PodLeft: -1}[event.Type]
	return nil
}

func (s *slots) OnNodes(nodes []guest.Node) error {
	audit(s.Handle)
	s.say("nodes changed: %v, leaving %v", nodes, s.Nodes())
	return nil
}

func (s *slots) OnObject(object guest.ObjectName) error {
	s.say("object changed: %v", object)
	return nil
}

func (s *slots) PreEnqueue(_ context.Context, pod guest.Pod) *guest.Status {
	if pod.Labels()["step"] == "gated" {
		return guest.NewStatus(guest.UnschedulableAndUnresolvable, "is not due")
	}
	return nil
}

func (s *slots) PreFilter(_ context.Context, state *guest.CycleState, pod guest.Pod, nodes []guest.Node) (*guest.PreFilterResult, *guest.Status) {
	audit(s.Handle)
	_, err := guest.Read[counts](state, "counts")
	agree("a new pod's state is empty", errors.Is(err, guest.ErrNotFound), true)
	most := got(strconv.Atoi(got(guest.Get[configMap](s.Handle, "ConfigMap", "shop", "slots")).Data["most"]))
	c := &counts{int64(most), map[guest.Node]int64{}}
	state.Write("counts", c)
	state.Publish("most", most)
	for _, node := range nodes {
		c.byNode[node] = node.Held(guest.Pods)
	}
	if name, ok := pod.Labels()["only"]; ok {
		return &guest.PreFilterResult{Nodes: guest.NewNodeSet(found(s.FindNode(name)))}, nil
	}
	return nil, nil
}

func (s *slots) AddPod(_ context.Context, state *guest.CycleState, _, _ guest.Pod, node guest.Node) *guest.Status {
	countsIn(state).byNode[node]++
	return nil
}

func (s *slots) RemovePod(_ context.Context, state *guest.CycleState, _, _ guest.Pod, node guest.Node) *guest.Status {
	countsIn(state).byNode[node]--
	return nil
}

func (s *slots) Filter(_ context.Context, state *guest.CycleState, _ guest.Pod, node guest.Node) *guest.Status {
	audit(s.Handle)
	c, held := countsIn(state), node.Held(guest.Pods)
	agree("the counts", []int64{c.byNode[node], s.counted[node]}, []int64{held, held})
	if held >= c.most {
		return guest.NewStatus(guest.Unschedulable, "node(s) had no slot")
	}
	return nil
}

func (s *slots) Needs(_ context.Context, state *guest.CycleState, _ guest.Pod) ([]guest.Need, error) {
	surplus := guest.Surplus{Reason: "node(s) had no slot", Scope: guest.PerNode(), Pods: s.PodsOn(s.Nodes()...)}
	for node := range guest.Node(s.NodeCount()) {
		surplus.Excess = append(surplus.Excess, node.Held(guest.Pods)+1-countsIn(state).most)
	}
	return []guest.Need{guest.Room{Reason: "no room", Resource: guest.Pods, Amount: 1}, surplus, guest.RequiredPods{}}, nil
}

func (s *slots) PostFilter(_ context.Context, _ *guest.CycleState, pod guest.Pod, rejections guest.NodeToStatus) (*guest.Candidate, *guest.Status) {
	defer audit(s.Handle)
	full := rejections.NodesForStatusCode(guest.Unschedulable)
	if len(full) == 0 {
		return nil, guest.NewStatus(guest.Unschedulable)
	}
	s.say("%s: %v %v, nominated %v", pod, full, rejections.Get(full[0]), s.Nominations())
	spare := s.SelectPods("shop", got(guest.ParseSelector("spare")))
	if !s.args.ByHand {
		everywhere := guest.Surplus{Reason: "zone", Scope: guest.PerDomain("zone"), Excess: []int64{0, 0}, Pods: spare}
		return s.Preempt(guest.Preemption{Eligible: spare, Needs: []guest.Need{everywhere}})
	}
	for _, victim := range spare {
		node, victims := found(victim.Node()), []guest.Pod{victim}
		agree("with another in its place", s.WhatIf(node, victims, []guest.Pod{found(s.FindPod("shop", "p3"))}).IsRejected(), true)
		if s.WhatIf(node, victims, nil).IsSuccess() && !s.HasPreemptionExtenders() {
			return &got(s.ConsultExtenders([]guest.Candidate{{Node: node, Victims: victims}}))[0], nil
		}
	}
	return nil, guest.NewStatus(guest.Unschedulable, "found no victim")
}

func (s *slots) PreScore(_ context.Context, state *guest.CycleState, _ guest.Pod, nodes []guest.Node) *guest.Status {
	state.Write("feasible", nodes)
	return nil
}

func (s *slots) Score(_ context.Context, state *guest.CycleState, _ guest.Pod, node guest.Node) (int64, *guest.Status) {
	agree("it is feasible", slices.Contains(*got(guest.Read[[]guest.Node](state, "feasible")), node), true)
	return int64(*got(guest.ReadPublished[int](state, "Slots", "most"))) - node.Held(guest.Pods), nil
}

func (s *slots) NormalizeScore(_ context.Context, state *guest.CycleState, _ guest.Pod, scores guest.NodeScoreList) *guest.Status {
	for i := range scores {
		scores[i].Score *= guest.MaxNodeScore / countsIn(state).most
	}
	return nil
}

func (s *slots) Reserve(_ context.Context, _ *guest.CycleState, pod guest.Pod, node guest.Node) *guest.Status {
	audit(s.Handle)
	for _, err := range []error{s.BindVolume("none", "disk"), s.ProvisionVolume("none", "", ""), s.AllocateClaim("none", struct{}{}), s.ReserveClaim("none"), s.DeallocateClaim("none")} {
		agree("another's claim is refused", err != nil, true)
	}
	return guest.AsStatus(s.Annotate("slot", node.Name()))
}

func (s *slots) Unreserve(_ context.Context, _ *guest.CycleState, pod guest.Pod, node guest.Node) {
	s.say("unreserved %s on %s", pod, node)
}

func (s *slots) Permit(_ context.Context, _ *guest.CycleState, pod guest.Pod, _ guest.Node) (*guest.Status, time.Duration) {
	step := pod.Labels()["step"]
	if step == "waits" {
		return guest.NewStatus(guest.Wait), time.Minute
	}
	for _, waiting := range s.WaitingPods() {
		if step == "allows" {
			s.say("allowed %s: %t", waiting, s.AllowWaitingPod(waiting))
		} else if step == "rejects" {
			s.say("rejected %s: %t", waiting, s.RejectWaitingPod(waiting, "was sent away"))
		}
	}
	audit(s.Handle)
	return nil, 0
}

func (s *slots) PreBind(_ context.Context, _ *guest.CycleState, pod guest.Pod, node guest.Node) *guest.Status {
	agree("the annotation", pod.CurrentAnnotations()["slot"], node.Name())
	return nil
}

func (s *slots) Bind(context.Context, *guest.CycleState, guest.Pod, guest.Node) *guest.Status {
	return guest.NewStatus(guest.Skip)
}

type tally struct{ Status map[string]int }

func (s *slots) PostBind(_ context.Context, _ *guest.CycleState, pod guest.Pod, node guest.Node) {
	s.bound++
	check(s.SetStatus("Tally", "shop", "all", map[string]int{"bound": s.bound}))
	agree("the tally", got(guest.Get[tally](s.Handle, "Tally", "shop", "all")).Status["bound"], s.bound)
	agree("the grants", []bool{s.MayWrite("Event"), s.MayWrite("Other")}, []bool{true, false})
	check(s.RecordEvent(pod, guest.EventNormal, "Slotted", "on "+node.Name()))
	s.say("bound %s, with %d to go", pod, len(s.UnscheduledPods()))
}

// backwards tries pods in the reverse order of their names.
type backwards struct{}

func newBackwards(context.Context, guest.NoArgs, guest.Handle) (backwards, error) {
	return backwards{}, nil
}

func (backwards) Less(first, second guest.Pod) bool { return first.Name() > second.Name() }
