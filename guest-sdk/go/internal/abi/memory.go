// Package abi speaks the component model's canonical ABI for the world every-point.
package abi

import "unsafe"

// The host may not be called while it allocates in the guest, and Go's collector reads the host's
// clock. So whatever crosses the boundary lives in an arena outside Go's heap, and is copied out
// before the next call.
var arena struct{ start, next, end uintptr }

// running is false while the runtime starts, which is when the WASI adapter takes its memory.
var running bool

func init() { running = true }

//go:nosplit
func grow(bytes uintptr) uintptr {
	start := uintptr(sbrk(bytes))
	if start == 0 {
		Trap()
	}
	return start
}

// allocate aligns to 8 bytes, which suits every type.
//
//go:nosplit
func allocate(bytes uintptr) uintptr {
	const page = 64 << 10
	bytes = (bytes + 7) &^ 7
	if arena.next+bytes >= arena.end {
		// Memory cannot be given back. Doubling keeps what is left behind below what is in use.
		size := (max(bytes, 2*(arena.end-arena.start)) + page) &^ (page - 1)
		arena.start = grow(size)
		arena.next, arena.end = arena.start, arena.start+size
	}
	arena.next += bytes
	return arena.next - bytes
}

//go:wasmexport cabi_realloc
//go:nosplit
func realloc(old Cursor, oldSize, _, size uint32) Cursor {
	if !running {
		return Cursor(grow(uintptr(size)))
	}
	block := Cursor(allocate(uintptr(size)))
	if old != 0 {
		copy(unsafe.Slice((*byte)(block.pointer()), size), unsafe.Slice((*byte)(old.pointer()), oldSize))
	}
	return block
}

// Begin frees all that has crossed so far, and returns room for a function's results.
func Begin() Cursor {
	const largestResults = 64
	arena.next = arena.start
	return Cursor(allocate(largestResults))
}
