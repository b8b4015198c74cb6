package guest

import "kubetrial/guest/internal/abi"

// WaitingPods lists the pods that wait at Permit. Each holds its place on its node.
func (Handle) WaitingPods() []Pod {
	out := abi.Begin()
	abi.WaitingPods(out)
	return abi.Slice[Pod](&out)
}

// AllowWaitingPod ends this plugin's wait for a pod. It is false if the pod is not waiting.
func (Handle) AllowWaitingPod(pod Pod) bool {
	epoch++
	return abi.AllowWaiting(uint32(pod))
}

// RejectWaitingPod has a waiting pod unreserved. It is false if the pod is not waiting.
func (Handle) RejectWaitingPod(pod Pod, reason string) bool {
	epoch++
	return abi.RejectWaiting(uint32(pod), abi.Valid(reason))
}

// UnscheduledPods lists the pods that have no node and are not waiting, the current one included
// until it is reserved.
func (Handle) UnscheduledPods() []Pod {
	out := abi.Begin()
	abi.UnscheduledPods(out)
	return abi.Slice[Pod](&out)
}

// A Nomination holds room on a node for a pending pod.
type Nomination struct {
	Pod  Pod
	Node Node
}

func nominations(onNode bool, node Node) []Nomination {
	out := abi.Begin()
	abi.NominatedPods(onNode, uint32(node), out)
	return abi.Each(&out, func(c *abi.Cursor) Nomination { return Nomination{abi.Get[Pod](c), abi.Get[Node](c)} })
}

// Nominations lists those of all nodes.
func (Handle) Nominations() []Nomination { return nominations(false, 0) }

// NominatedPodsForNode lists the pods for which room is held on one node.
func (Handle) NominatedPodsForNode(node Node) (pods []Pod) {
	for _, nomination := range nominations(true, node) {
		pods = append(pods, nomination.Pod)
	}
	return pods
}

// Activate has pods that were turned down tried again, as a gang does for its siblings.
func (Handle) Activate(pods ...Pod) { abi.Activate(abi.ListOf(pods)) }

// NotModelled tells the operator that the plugin could not model something about a pod, such as a
// claim that is not in the dump.
func (Handle) NotModelled(pod Pod, what string) { abi.NotModelled(uint32(pod), abi.Valid(what)) }
