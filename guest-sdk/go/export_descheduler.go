package guest

import "kubetrial/guest/internal/abi"

//go:wasmexport kubetrial:plugin/deschedule@1.1.0#deschedule
func exportDeschedule(nodes abi.Cursor, count uint32) abi.Cursor {
	return serve(func() func(*abi.Cursor) {
		return asResult(plugin.(DeschedulePlugin).Deschedule(background, abi.Copy[Node](nodes, count)))
	})
}

//go:wasmexport kubetrial:plugin/balance@1.1.0#balance
func exportBalance(nodes abi.Cursor, count uint32) abi.Cursor {
	return serve(func() func(*abi.Cursor) {
		return asResult(plugin.(BalancePlugin).Balance(background, abi.Copy[Node](nodes, count)))
	})
}

//go:wasmexport kubetrial:plugin/evictor-filter@1.1.0#filter
func exportEvictorFilter(pods abi.Cursor, count uint32) abi.Cursor {
	return serve(func() func(*abi.Cursor) {
		return judgeEach(abi.Copy[Pod](pods, count), plugin.(EvictorFilterPlugin).Filter)
	})
}

//go:wasmexport kubetrial:plugin/pre-eviction-filter@1.1.0#pre-eviction-filter
func exportPreEvictionFilter(pods abi.Cursor, count uint32) abi.Cursor {
	return serve(func() func(*abi.Cursor) {
		return judgeEach(abi.Copy[Pod](pods, count), plugin.(PreEvictionFilterPlugin).PreEvictionFilter)
	})
}

func judgeEach(pods []Pod, judge func(Pod) (Verdict, error)) func(*abi.Cursor) {
	var reasons table[string]
	codes := make([]uint32, len(pods))
	for i, pod := range pods {
		verdict, err := judge(pod)
		if err != nil {
			return asResult(err)
		}
		if verdict.kept {
			codes[i] = reasons.code(verdict.reason, verdict.reason)
		}
	}
	return func(c *abi.Cursor) {
		abi.PutFailure(c, nil)
		abi.PutSlice(c, codes)
		abi.PutTexts(c, reasons.answers)
	}
}
