package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"kubetrial/guest"
)

// survey checks the handle's answers about survey.yaml, and then evicts the pods that it may.
type survey struct {
	guest.Handle
	web guest.Selector
}

type surveyArgs struct {
	Web guest.Selector `json:"web" required:"true"`
}

type configMap struct {
	Metadata guest.ObjectMeta
	Data     map[string]string
}

func newSurvey(_ context.Context, args surveyArgs, h guest.Handle) (*survey, error) {
	return &survey{h, args.Web}, nil
}

func found[T any](value T, ok bool) T {
	agree("a lookup", ok, true)
	return value
}

func got[T any](value T, err error) T {
	check(err)
	return value
}

func listed(set guest.NodeSet) []guest.Node { return slices.Collect(set.All()) }

func (s *survey) Deschedule(_ context.Context, nodes []guest.Node) error {
	audit(s.Handle)
	a, b := found(s.FindNode("a")), found(s.FindNode("b"))
	web0, web1, db := found(s.FindPod("shop", "web-0")), found(s.FindPod("shop", "web-1")), found(s.FindPod("shop", "db"))
	agree("the nodes", nodes, []guest.Node{a, b})
	agree("names", []string{web0.String(), web0.UID(), a.Name(), a.UID()}, []string{"shop/web-0", "u-web-0", "a", "u-a"})
	agree("a missing pod", maybe(s.FindPod("shop", "none")), (*guest.Pod)(nil))
	agree("the clock", []int64{s.Now().Unix(), time.Now().Unix()}, []int64{1767225600, 1767225600})
	agree("the host", []bool{s.KubernetesMinorVersion() > 30, s.InstanceID() != "", s.Uint64() != s.Uint64()}, []bool{true, true, true})
	s.queries(a, b, web0, web1, db)
	s.rules(a, b, web0, web1, db)
	s.objects(a, web0)
	s.Notef("surveyed %d pods", s.PodCount())
	s.Remarkf(web0, "was surveyed")
	return nil
}

func (s *survey) queries(a, b guest.Node, web0, web1, db guest.Pod) {
	agree("selected", s.SelectPods("shop", s.web), []guest.Pod{web0, web1})
	agree("selected elsewhere", s.SelectPods("other", s.web), []guest.Pod{})
	agree("matches", []bool{s.web.Matches(web0), s.web.Matches(db), s.web.Matches(web1), s.web.MatchesNamespace("shop")}, []bool{true, false, true, false})
	agree("nodes by label", listed(got(guest.ParseSelector("zone=west")).Nodes()), []guest.Node{b})
	agree("owned", s.PodsOwnedBy("u-web"), []guest.Pod{web0, web1})
	agree("replicas", s.Replicas(web0, db), []uint32{2, 1})
	image := found(s.FindImage("web:1"))
	agree("an image", []any{listed(image.Nodes), image.SizeBytes}, []any{[]guest.Node{a}, int64(5 << 30)})
	budgets := s.BudgetsOf(db)
	agree("budgets", budgets, []guest.Budget{{ID: budgets[0].ID, Name: "db"}})
	seven := int32(7)
	agree("priorities", []int32{got(s.PriorityOfClass("")), got(s.PriorityOfThreshold(&seven, ""))}, []int32{2e9, 7})
	agree("amounts", []int64{got(guest.CPU.Amount("1.5")), got(guest.Memory.Amount("8Gi"))}, []int64{1500, 8 << 30})
	_, badAmount := guest.CPU.Amount("much")
	_, noPrometheus := s.QueryPrometheus("up")
	agree("errors", []bool{badAmount != nil, noPrometheus != nil}, []bool{true, true})
	agree("providers", s.MetricsProviders(), []guest.MetricsProvider{})
}

func (s *survey) rules(a, b guest.Node, web0, web1, db guest.Pod) {
	both, taint := guest.NewNodeSet(a, b), guest.Taint{Key: "db", Effect: guest.NoSchedule}
	onlyA := s.ToleratedNodes(web0, guest.NoSchedule)
	agree("tolerated", [][]guest.Node{listed(onlyA), listed(s.ToleratedNodes(web0, guest.NoExecute))}, [][]guest.Node{{a}, {a, b}})
	agree("sets", []any{listed(both.Difference(onlyA)), both.Intersection(onlyA).Len(), onlyA.Has(b), onlyA.Has(900)}, []any{[]guest.Node{b}, 1, false, false})
	agree("taints", s.UntoleratedTaints(web0, b), []guest.Taint{taint})
	agree("tolerates", []bool{s.Tolerates(web0, taint), s.Tolerates(db, taint)}, []bool{false, true})
	agree("affine", listed(s.AffineNodes(db)), []guest.Node{b})
	agree("matching", listed(got(s.NodesMatching(*db.NodeAffinity().Required))), []guest.Node{b})
	agree("fit", []any{s.NodeFit(web0, b).Rule, s.NodeFit(db, b) == nil}, []any{guest.FitTaint, true})
	agree("fits", []bool{s.FitsAnyNode(db, both), s.FitsAnyOtherNode(db, both)}, []bool{true, false})
	agree("rivals", s.AntiAffinityRivals(web0), []guest.Pod{web1})
	agree("a term", []any{s.TermNamespaces(web0, 0), s.TermMatches(web0, 0, web1), s.TermMatches(web0, 0, db)}, []any{[]string{"shop"}, true, false})
	tie := func(other guest.Pod) []guest.TermPods {
		return []guest.TermPods{{Kind: guest.RequiredAntiAffinity, TopologyKey: "zone", MatchesSubject: true, Pods: []guest.Pod{other}, Nodes: []guest.Node{a}}}
	}
	_, holders := s.AffinityAmong(web1, []guest.Pod{web0})
	agree("ties", []any{s.AffinityTargets(web0), s.AffinityHolders(web1), holders}, []any{tie(web1), tie(web0), tie(web0)})
	targets, _, _ := s.AffinitySummary(web0)
	_, _, preferred := s.AffinitySummary(db)
	avoided := func(weight int64) guest.TermCounts {
		return guest.TermCounts{Weight: weight, TopologyKey: "zone", Domains: []guest.Domain{1}, Counts: []uint32{1}}
	}
	agree("a summary", []any{targets, preferred}, []any{tie(web1), []guest.TermCounts{avoided(-5), avoided(-7)}})
	agree("by domain", s.CountByDomain("shop", s.web, "zone", both), []uint32{2, 0})
}

func (s *survey) objects(a guest.Node, web0 guest.Pod) {
	var pod, node struct{ Metadata guest.ObjectMeta }
	check(errors.Join(web0.Object(&pod), a.Object(&node)))
	agree("whole objects", []string{pod.Metadata.Name, node.Metadata.Labels["zone"]}, []string{"web-0", "east"})
	// It is larger than the arena's first block.
	large := got(guest.Get[configMap](s.Handle, "ConfigMap", "shop", "large"))
	agree("a large object", len(large.Data["text"]), 1<<20)
	agree("its copy is kept", large == got(guest.Get[configMap](s.Handle, "ConfigMap", "shop", "large")), true)
	agree("a list", len(got(guest.List[configMap](s.Handle, "ConfigMap", guest.AllNamespaces, guest.Selector{}))), 2)
	services := got(guest.ServicesOf[struct{ Metadata guest.ObjectMeta }](s.Handle, web0))
	agree("its Services", []any{len(services), services[0].Metadata.Name}, []any{1, "front"})
	_, missing := guest.Get[configMap](s.Handle, "ConfigMap", "shop", "none")
	_, lacking := guest.List[configMap](s.Handle, "LimitRange", "shop", guest.Selector{})
	agree("causes", []bool{errors.Is(missing, guest.ErrNotFound), errors.Is(lacking, guest.ErrNotInDump)}, []bool{true, true})
	agree("the dump", []bool{s.DumpLacks("LimitRange", "shop", "a"), s.DumpLacks("ConfigMap", "shop", "a"), s.DumpLacksAny("ConfigMap")}, []bool{true, false, false})
}

func (s *survey) Balance(ctx context.Context, nodes []guest.Node) error {
	pods := s.PodsOn(nodes...)
	s.Logf(guest.LevelInfo, "considered %v, allowed %v", s.Evictor().Filtered(pods), s.Evictor().Allowed(pods))
	for _, pod := range pods {
		var cause guest.Cause
		if errors.As(s.Evictor().Evict(ctx, pod, guest.EvictOptions{Reason: "not UTF-8: \xff"}), &cause) {
			s.Logf(guest.LevelInfo, "%s: %s", pod, cause)
		}
		audit(s.Handle)
	}
	return nil
}

// keeper protects one pod at each filter point.
type keeper struct{}

func newKeeper(context.Context, guest.NoArgs, guest.Handle) (keeper, error) { return keeper{}, nil }

func keepNamed(name string, pod guest.Pod) (guest.Verdict, error) {
	if pod.Name() == name {
		return guest.Keep("is " + name), nil
	}
	return guest.Allow(), nil
}

func (keeper) Filter(pod guest.Pod) (guest.Verdict, error) { return keepNamed("web-1", pod) }

func (keeper) PreEvictionFilter(pod guest.Pod) (guest.Verdict, error) { return keepNamed("cache", pod) }
