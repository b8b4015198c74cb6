package guest

import "kubetrial/guest/internal/abi"

// A Candidate is a node that would take the pod once the victims have gone.
type Candidate struct {
	Node    Node
	Victims []Pod
	// BudgetViolations counts the victims that break a disruption budget.
	BudgetViolations uint32
}

// A Need is a condition without which a node cannot pass: a [Room], a [Surplus] or a [RequiredPods].
type Need interface{ put(*abi.Cursor) }

const needBytes = 56

func putNeed(c *abi.Cursor, need Need) { need.put(c) }

// Room is an amount that must be free on the node: its Allocatable less its Held.
type Room struct {
	// Reason is said of a node on which no preemption could meet the need.
	Reason   string
	Resource Resource
	Amount   int64
}

func (r Room) put(c *abi.Cursor) {
	abi.Put[uint8](c, 0)
	abi.PutText(c.Align(8), r.Reason)
	abi.PutText(c, string(r.Resource))
	abi.Put(c, r.Amount)
}

// A Scope says over which nodes a count is taken. The zero value is each node alone.
type Scope struct {
	tag uint8
	key string
}

// PerNode counts each node alone. Excess is indexed by [Node].
func PerNode() Scope { return Scope{} }

// PerDomain counts the nodes that agree in a label. Excess is indexed by [Domain].
func PerDomain(topologyKey string) Scope { return Scope{1, topologyKey} }

// InAll counts the whole cluster. Excess has one entry.
func InAll() Scope { return Scope{tag: 2} }

// Surplus names pods of which a domain may have only so many.
type Surplus struct {
	Reason string
	Scope  Scope
	// Excess says how much has to leave each domain; below 0, how much more it can take.
	Excess []int64
	// Pods count as often as they are listed. A nominated one counts on its node.
	Pods []Pod
	// Shares says what each pod counts for. Leave it empty if that is 1.
	Shares []int64
}

func (s Surplus) put(c *abi.Cursor) {
	abi.Put[uint8](c, 1)
	abi.PutText(c.Align(8), s.Reason)
	abi.Put(c, s.Scope.tag)
	abi.PutText(c, s.Scope.key)
	abi.PutSlice(c, s.Excess)
	abi.PutSlice(c, s.Pods)
	abi.PutSlice(c, s.Shares)
}

// RequiredPods names pods whose going may make a node fail, as under pod affinity.
type RequiredPods []Pod

func (pods RequiredPods) put(c *abi.Cursor) {
	abi.Put[uint8](c, 2)
	abi.PutSlice(c.Align(8), pods)
}

// Preemption says how to look for victims. With the zero value, any pod of lower priority may be
// one, and every node is a candidate.
type Preemption struct {
	// Eligible, unless it is nil, lists the only pods that may be victims, whatever their priority.
	Eligible []Pod
	// Needs are what the victims must achieve beside passing the filters.
	Needs []Need
	// If either is set, the search stops at this percentage of the nodes where preemption might
	// help, but not before it has so many candidates.
	MinCandidateNodesPercentage, MinCandidateNodesAbsolute uint32
}

// Preempt is kube-scheduler's preemption, for PostFilter. Nobody is removed unless PostFilter
// returns this answer.
func (Handle) Preempt(how Preemption) (*Candidate, *Status) {
	percentage, absolute := how.MinCandidateNodesPercentage, how.MinCandidateNodesAbsolute
	if percentage == 0 && absolute == 0 {
		percentage = 100
	}
	cycle.save()
	out := abi.Begin()
	needs := abi.Encode(how.Needs, needBytes, putNeed)
	abi.Preempt(how.Eligible != nil, abi.ListOf(how.Eligible), needs, percentage, absolute, out)
	epoch++
	status := readStatus(&out)
	if !abi.Get[bool](&out) {
		return nil, status
	}
	candidate := readCandidate(&out)
	return &candidate, status
}

// WhatIf is for PostFilter: would the pod pass the filters on this node, without some of the node's
// pods and with some unscheduled ones added to it?
func (Handle) WhatIf(node Node, removed, added []Pod) *Status {
	cycle.save()
	out := abi.Begin()
	abi.WhatIf(uint32(node), abi.ListOf(removed), abi.ListOf(added), out)
	epoch++
	return readStatus(&out)
}

// ConsultExtenders is for PostFilter: the extenders that take part in preemption narrow the candidates.
func (Handle) ConsultExtenders(candidates []Candidate) ([]Candidate, error) {
	out := abi.Begin()
	abi.ConsultExtenders(abi.Encode(candidates, candidateBytes, putCandidate), out)
	if err := abi.Failure(&out, 4); err != nil {
		return nil, err
	}
	return abi.Each(&out, readCandidate), nil
}

// HasPreemptionExtenders says whether any extender takes part for the pod being scheduled.
func (Handle) HasPreemptionExtenders() bool { return abi.HasPreemptionExtenders() }
