package guest

import (
	"encoding/json"
	"slices"

	"kubetrial/guest/internal/abi"
)

// ToleratedNodes gives the nodes on which the pod tolerates every taint with one of these effects.
func (Handle) ToleratedNodes(pod Pod, effects ...Effect) NodeSet {
	var flags uint32
	for bit, effect := range []Effect{NoSchedule, PreferNoSchedule, NoExecute} {
		if slices.Contains(effects, effect) {
			flags |= 1 << bit
		}
	}
	out := abi.Begin()
	abi.ToleratedNodes(uint32(pod), flags, out)
	return readNodeSet(&out)
}

// UntoleratedTaints lists the node's taints that the pod does not tolerate.
func (Handle) UntoleratedTaints(pod Pod, node Node) (taints []Taint) {
	out := abi.Begin()
	abi.UntoleratedTaints(uint32(pod), uint32(node), out)
	for _, place := range abi.Slice[uint32](&out) {
		taints = append(taints, node.Taints()[place])
	}
	return taints
}

// Tolerates says whether the pod tolerates a taint that no node need have.
func (Handle) Tolerates(pod Pod, taint Taint) bool {
	return abi.Tolerates(uint32(pod), taint.Key, taint.Value, string(taint.Effect))
}

// AffineNodes gives the nodes that satisfy the pod's nodeSelector and required node affinity.
func (Handle) AffineNodes(pod Pod) NodeSet {
	out := abi.Begin()
	abi.AffineNodes(uint32(pod), out)
	return readNodeSet(&out)
}

// NodesMatching gives the nodes that satisfy a NodeSelector. An invalid term matches none.
func (Handle) NodesMatching(selector NodeSelector) (NodeSet, error) {
	text, err := json.Marshal(selector)
	must(err)
	out := abi.Begin()
	abi.NodesMatching(string(text), out)
	if err := abi.Failure(&out, 4); err != nil {
		return NodeSet{}, err
	}
	return readNodeSet(&out), nil
}

// A FitRule is one of the rules of the descheduler's NodeFit.
type FitRule string

// The rules. A later host may have more.
const (
	FitUnschedulable FitRule = "unschedulable"
	FitNodeSelector  FitRule = "node-selector"
	FitTaint         FitRule = "taint"
	FitAntiAffinity  FitRule = "anti-affinity"
	FitResources     FitRule = "resources"
)

// A Misfit says why NodeFit rules a node out.
type Misfit struct {
	Rule    FitRule
	Message string
}

// NodeFit is the descheduler's. It returns nil if the pod fits.
func (Handle) NodeFit(pod Pod, node Node) *Misfit {
	out := abi.Begin()
	abi.NodeFit(uint32(pod), uint32(node), out)
	if !abi.Get[bool](&out) {
		return nil
	}
	return &Misfit{FitRule(abi.Text(&out)), abi.Text(&out)}
}

// FitsAnyNode says whether NodeFit passes on any of the nodes.
func (Handle) FitsAnyNode(pod Pod, among NodeSet) bool {
	return abi.FitsAnyNode(uint32(pod), abi.ListOf(among.words))
}

// FitsAnyOtherNode leaves the pod's own node out.
func (Handle) FitsAnyOtherNode(pod Pod, among NodeSet) bool {
	return abi.FitsAnyOtherNode(uint32(pod), abi.ListOf(among.words))
}

// AntiAffinityRivals lists the pods that break the pod's required anti-affinity, as the descheduler
// sees it.
func (Handle) AntiAffinityRivals(pod Pod) []Pod {
	out := abi.Begin()
	abi.AntiAffinityRivals(uint32(pod), out)
	return abi.Slice[Pod](&out)
}

// TermNamespaces lists the namespaces of the term at this index of [Pod.PodAffinity], as the
// descheduler reads them.
func (Handle) TermNamespaces(pod Pod, term int) []string {
	out := abi.Begin()
	abi.TermNamespaces(uint32(pod), uint32(term), out)
	return abi.Each(&out, abi.Text)
}

// TermMatches says whether another pod is in those namespaces and matches the term's selector.
func (Handle) TermMatches(pod Pod, term int, other Pod) bool {
	return abi.TermMatches(uint32(pod), uint32(term), uint32(other))
}

// TermPods is an affinity term with the pods that it ties to the pod that was asked about, as
// kube-scheduler reads terms.
type TermPods struct {
	Kind        TermKind
	Weight      int32
	TopologyKey string
	// MatchesSubject says whether the term matches the pod that was asked about.
	MatchesSubject bool
	// Pods are unfinished and on a node, and Nodes has the node of each.
	Pods  []Pod
	Nodes []Node
}

func readTermPods(c *abi.Cursor) TermPods {
	kinds := [...]TermKind{RequiredAffinity, RequiredAntiAffinity, PreferredAffinity, PreferredAntiAffinity}
	kind := abi.Get[uint8](c)
	return TermPods{kinds[kind], abi.Get[int32](c), abi.Text(c), abi.Get[bool](c), abi.Slice[Pod](c), abi.Slice[Node](c)}
}

// AffinityTargets gives each of the pod's own terms, in order, with the pods that it matches.
func (Handle) AffinityTargets(pod Pod) []TermPods {
	out := abi.Begin()
	abi.AffinityTargets(uint32(pod), out)
	return abi.Each(&out, readTermPods)
}

// AffinityHolders gives the terms of other pods that match this one, with the pods that have each.
func (Handle) AffinityHolders(pod Pod) []TermPods {
	out := abi.Begin()
	abi.AffinityHolders(uint32(pod), out)
	return abi.Each(&out, readTermPods)
}

// TermCounts is a preferred affinity term, with how many of the pods that it ties to a pod are where.
type TermCounts struct {
	// Weight is negative for anti-affinity.
	Weight      int64
	TopologyKey string
	// Own says whether it is the pod's own term, or one of the pods that are counted.
	Own bool
	// Counts has the count for each of Domains, in which one may come more than once.
	Domains []Domain
	Counts  []uint32
}

// AffinitySummary gives both for the required terms, and only counts for the preferred ones. Its time
// does not grow with the number of pods that a preferred term is about.
func (Handle) AffinitySummary(pod Pod) (targets, holders []TermPods, preferred []TermCounts) {
	out := abi.Begin()
	abi.AffinitySummary(uint32(pod), out)
	read := func(c *abi.Cursor) TermCounts {
		return TermCounts{abi.Get[int64](c), abi.Text(c), abi.Get[bool](c), abi.Slice[Domain](c), abi.Slice[uint32](c)}
	}
	return abi.Each(&out, readTermPods), abi.Each(&out, readTermPods), abi.Each(&out, read)
}

// AffinityAmong gives both, with only these pods in the answers. For a few pods it is far quicker.
func (Handle) AffinityAmong(pod Pod, others []Pod) (targets, holders []TermPods) {
	out := abi.Begin()
	abi.AffinityAmong(uint32(pod), abi.ListOf(others), out)
	return abi.Each(&out, readTermPods), abi.Each(&out, readTermPods)
}

// CountByDomain counts one namespace's matching pods on these nodes, as kube-scheduler's spreading
// does. The answer has an entry for each [Domain] of the key.
func (h Handle) CountByDomain(namespace string, selector Selector, topologyKey string, among NodeSet) []uint32 {
	byDomain := make([]uint32, h.Topology(topologyKey).Len())
	out := abi.Begin()
	abi.CountByDomain(selector.text, namespace, topologyKey, abi.ListOf(among.words), out)
	must(abi.Failure(&out, 4))
	domains, counts := abi.View[Domain](&out), abi.View[uint32](&out)
	for i, domain := range domains {
		byDomain[domain] = counts[i]
	}
	return byDomain
}
