package guest

import "kubetrial/guest/internal/abi"

// The shapes that several of the host's functions share.

const statusBytes, candidateBytes = 12, 16

func textOf(ask func(uint32, abi.Cursor), id uint32) string {
	out := abi.Begin()
	ask(id, out)
	return abi.Text(&out)
}

func optional[T abi.Number](c *abi.Cursor) (value T, ok bool) {
	if ok = abi.Get[bool](c); ok {
		value = abi.Get[T](c)
	}
	return value, ok
}

func numberOrError[T abi.Number](c *abi.Cursor, alignment abi.Cursor) (value T, err error) {
	if err = abi.Failure(c, alignment); err == nil {
		value = abi.Get[T](c)
	}
	return value, err
}

func readNodeSet(c *abi.Cursor) NodeSet { return NodeSet{abi.Slice[uint64](c)} }

func readStatus(c *abi.Cursor) *Status {
	code, reasons := abi.Get[Code](c), abi.Each(c, abi.Text)
	if code == Success && len(reasons) == 0 {
		return nil
	}
	return NewStatus(code, reasons...)
}

func putStatus(c *abi.Cursor, status *Status) {
	abi.Put(c, status.Code())
	abi.PutTexts(c, status.Reasons())
}

func readCandidate(c *abi.Cursor) Candidate {
	return Candidate{abi.Get[Node](c), abi.Slice[Pod](c), abi.Get[uint32](c)}
}

func putCandidate(c *abi.Cursor, candidate Candidate) {
	abi.Put(c, candidate.Node)
	abi.PutSlice(c, candidate.Victims)
	abi.Put(c, candidate.BudgetViolations)
}
