package guest

// A PodWatcher is a scheduler plugin that is told of every pod that is there, and then of each that
// comes, changes or goes, before its next call. Reservations and what-ifs are told too, so its own counts
// always agree with the handle. In one batch, all that leaves comes before all that arrives.
//
// An error from any watcher stops the instance.
type PodWatcher interface {
	OnPod(pod Pod, event PodEvent) error
}

// A NodeWatcher outlives changes to the nodes, after which any other plugin is built anew. It is told
// which have come, changed or gone, and must drop every [Topology] and [Domain] that it holds.
type NodeWatcher interface {
	OnNodes(nodes []Node) error
}

// An ObjectWatcher is told when an object that it may read has come, changed or gone.
type ObjectWatcher interface {
	OnObject(object ObjectName) error
}

// An ObjectName names what is neither a pod nor a node. Its Kind is "Kind" or "Kind.group".
type ObjectName struct{ Kind, Namespace, Name string }

// A PodEvent has a Node if it is PodPlaced or PodLeft.
type PodEvent struct {
	Type PodEventType
	Node Node
}

// PodEventType says what has happened to a pod. One that begins to terminate is removed, and added
// again as another [Pod] with the same UID.
type PodEventType uint8

const (
	// PodAdded: it is in the cluster now.
	PodAdded PodEventType = iota
	// PodPlaced: it takes up room on the node, which a finished pod never does.
	PodPlaced
	// PodChanged: its status or annotations may have changed.
	PodChanged
	// PodLeft: it no longer takes up room on the node.
	PodLeft
	// PodRemoved: it is no longer in the cluster.
	PodRemoved
)

// A standing is what the plugin has been told of a pod.
type standing struct {
	present, placed bool
	node            Node
}

var told []standing

func standingOf(pod Pod) standing {
	if node, ok := pod.Node(); ok && !pod.IsRemoved() && !pod.IsFinished() {
		return standing{true, true, node}
	}
	return standing{present: !pod.IsRemoved()}
}

// tellOfPods turns the host's list of pods that may have changed into events.
func tellOfPods(watcher PodWatcher, pods []Pod) (err error) {
	tell := func(applies bool, pod Pod, eventType PodEventType, node Node) {
		if applies && err == nil {
			err = watcher.OnPod(pod, PodEvent{eventType, node})
		}
	}
	earlier := make([]standing, len(pods))
	for i, pod := range pods {
		before, now := *slot(&told, int(pod)), standingOf(pod)
		earlier[i], told[pod] = before, now
		tell(before.placed && before != now, pod, PodLeft, before.node)
		tell(before.present && !now.present, pod, PodRemoved, 0)
	}
	for i, pod := range pods {
		before, now := earlier[i], told[pod]
		tell(now.present && !before.present, pod, PodAdded, 0)
		tell(now.placed && before != now, pod, PodPlaced, now.node)
		tell(now.present && before == now, pod, PodChanged, 0)
	}
	return err
}

// forgetNodes drops all that is known of the nodes, whose classes the host has numbered anew.
func forgetNodes() {
	ofNodes.forget()
	clear(topologies)
	nodeMemos, presentNodes = nil, nil
}
