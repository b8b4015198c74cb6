package guest

import (
	"errors"
	"sort"
	"strings"

	"kubetrial/guest/internal/abi"
)

//go:wasmexport kubetrial:plugin/pre-enqueue@1.1.0#pre-enqueue
func exportPreEnqueue(pod Pod) abi.Cursor {
	return serve(func() func(*abi.Cursor) { return asStatus(plugin.(PreEnqueuePlugin).PreEnqueue(background, pod)) })
}

//go:wasmexport kubetrial:plugin/queue-sort@1.1.0#sort
func exportSort(start abi.Cursor, count uint32) abi.Cursor {
	return serve(func() func(*abi.Cursor) {
		pods, order := abi.Copy[Pod](start, count), plugin.(QueueSortPlugin)
		sort.SliceStable(pods, func(i, j int) bool { return order.Less(pods[i], pods[j]) })
		return asNumbers(pods)
	})
}

func asNumbers[T abi.Number](numbers []T) func(*abi.Cursor) {
	return func(c *abi.Cursor) {
		abi.PutFailure(c, nil)
		abi.PutSlice(c, numbers)
	}
}

//go:wasmexport kubetrial:plugin/pre-filter@1.1.0#pre-filter
func exportPreFilter(pod Pod) abi.Cursor {
	return serve(func() func(*abi.Cursor) {
		result, status := plugin.(PreFilterPlugin).PreFilter(background, cycle, pod, Handle{}.Nodes())
		return func(c *abi.Cursor) {
			putStatus(c, status)
			if abi.Put(c, result != nil); result != nil {
				abi.PutSlice(c, result.Nodes.words)
			}
		}
	})
}

//go:wasmexport kubetrial:plugin/pre-filter-extensions@1.1.0#add-pods
func exportAddPods(pod Pod, added abi.Cursor, count uint32, node Node) abi.Cursor {
	return serveEach(added, count, func(other Pod) *Status {
		return plugin.(PreFilterExtensions).AddPod(background, cycle, pod, other, node)
	})
}

//go:wasmexport kubetrial:plugin/pre-filter-extensions@1.1.0#remove-pods
func exportRemovePods(pod Pod, removed abi.Cursor, count uint32, node Node) abi.Cursor {
	return serveEach(removed, count, func(other Pod) *Status {
		return plugin.(PreFilterExtensions).RemovePod(background, cycle, pod, other, node)
	})
}

func serveEach(pods abi.Cursor, count uint32, call func(Pod) *Status) abi.Cursor {
	return serve(func() func(*abi.Cursor) {
		for _, pod := range abi.Copy[Pod](pods, count) {
			if status := call(pod); !status.IsSuccess() {
				return asStatus(status)
			}
		}
		return asStatus(nil)
	})
}

//go:wasmexport kubetrial:plugin/filter@1.1.0#filter
func exportFilter(pod Pod, nodes abi.Cursor, count uint32) abi.Cursor {
	return serve(func() func(*abi.Cursor) {
		var statuses table[*Status]
		var last *Status
		var lastCode uint32
		filter, codes := plugin.(FilterPlugin), make([]uint32, count)
		for i, node := range abi.Copy[Node](nodes, count) {
			status := filter.Filter(background, cycle, pod, node)
			if status.IsSuccess() {
				continue
			}
			// Most nodes fail for the same reason as the one before.
			if !status.Equal(last) {
				key := status.code.String() + "\x00" + strings.Join(status.reasons, "\x00")
				last, lastCode = status, statuses.code(key, status)
			}
			codes[i] = lastCode
		}
		return func(c *abi.Cursor) {
			abi.PutSlice(c, codes)
			abi.PutEach(c, statuses.answers, statusBytes, putStatus)
		}
	})
}

//go:wasmexport kubetrial:plugin/filter-needs@1.1.0#needs
func exportNeeds(pod Pod) abi.Cursor {
	return serve(func() func(*abi.Cursor) {
		needs, err := plugin.(FilterNeeds).Needs(background, cycle, pod)
		if err != nil {
			return asResult(err)
		}
		return func(c *abi.Cursor) {
			abi.PutFailure(c, nil)
			abi.PutEach(c, needs, needBytes, putNeed)
		}
	})
}

//go:wasmexport kubetrial:plugin/post-filter@1.1.0#post-filter
func exportPostFilter(pod Pod, codes abi.Cursor, nodes uint32, statuses abi.Cursor, count uint32) abi.Cursor {
	return serve(func() func(*abi.Cursor) {
		rejections := NodeToStatus{abi.Copy[uint32](codes, nodes), abi.Records(statuses, count, readStatus)}
		candidate, status := plugin.(PostFilterPlugin).PostFilter(background, cycle, pod, rejections)
		return func(c *abi.Cursor) {
			putStatus(c, status)
			if abi.Put(c, candidate != nil); candidate != nil {
				putCandidate(c, *candidate)
			}
		}
	})
}

//go:wasmexport kubetrial:plugin/pre-score@1.1.0#pre-score
func exportPreScore(pod Pod, nodes abi.Cursor, count uint32) abi.Cursor {
	return serve(func() func(*abi.Cursor) {
		return asStatus(plugin.(PreScorePlugin).PreScore(background, cycle, pod, abi.Copy[Node](nodes, count)))
	})
}

//go:wasmexport kubetrial:plugin/score@1.1.0#score
func exportScore(pod Pod, start abi.Cursor, count uint32) abi.Cursor {
	return serve(func() func(*abi.Cursor) {
		scorer, nodes, scores := plugin.(ScorePlugin), abi.Copy[Node](start, count), make([]int64, count)
		for i, node := range nodes {
			var status *Status
			if scores[i], status = scorer.Score(background, cycle, pod, node); !status.IsSuccess() {
				return asResult(status.fault())
			}
		}
		if extensions, ok := plugin.(ScoreExtensions); ok {
			if err := normalize(extensions, pod, nodes, scores); err != nil {
				return asResult(err)
			}
		}
		return asNumbers(scores)
	})
}

func normalize(extensions ScoreExtensions, pod Pod, nodes []Node, scores []int64) error {
	list := make(NodeScoreList, len(nodes))
	for i, node := range nodes {
		list[i] = NodeScore{node, scores[i]}
	}
	if status := extensions.NormalizeScore(background, cycle, pod, list); !status.IsSuccess() {
		return status.fault()
	}
	for i, scored := range list {
		if scored.Node != nodes[i] {
			return errors.New("NormalizeScore changed the order of the nodes; sort a copy")
		}
		scores[i] = scored.Score
	}
	return nil
}

//go:wasmexport kubetrial:plugin/reserve@1.1.0#reserve
func exportReserve(pod Pod, node Node) abi.Cursor {
	return serve(func() func(*abi.Cursor) {
		return asStatus(plugin.(ReservePlugin).Reserve(background, cycle, pod, node))
	})
}

//go:wasmexport kubetrial:plugin/reserve@1.1.0#unreserve
func exportUnreserve(pod Pod, node Node) {
	serve(func() func(*abi.Cursor) {
		plugin.(ReservePlugin).Unreserve(background, cycle, pod, node)
		return nothing
	})
}

//go:wasmexport kubetrial:plugin/permit@1.1.0#permit
func exportPermit(pod Pod, node Node) abi.Cursor {
	return serve(func() func(*abi.Cursor) {
		status, timeout := plugin.(PermitPlugin).Permit(background, cycle, pod, node)
		return func(c *abi.Cursor) {
			putStatus(c, status)
			abi.Put(c, uint64(max(timeout.Milliseconds(), 0)))
		}
	})
}

//go:wasmexport kubetrial:plugin/pre-bind@1.1.0#pre-bind
func exportPreBind(pod Pod, node Node) abi.Cursor {
	return serve(func() func(*abi.Cursor) {
		return asStatus(plugin.(PreBindPlugin).PreBind(background, cycle, pod, node))
	})
}

//go:wasmexport kubetrial:plugin/bind@1.1.0#bind
func exportBind(pod Pod, node Node) abi.Cursor {
	return serve(func() func(*abi.Cursor) { return asStatus(plugin.(BindPlugin).Bind(background, cycle, pod, node)) })
}

//go:wasmexport kubetrial:plugin/post-bind@1.1.0#post-bind
func exportPostBind(pod Pod, node Node) {
	serve(func() func(*abi.Cursor) {
		plugin.(PostBindPlugin).PostBind(background, cycle, pod, node)
		return nothing
	})
}
