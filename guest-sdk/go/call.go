package guest

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"

	"kubetrial/guest/internal/abi"
)

// plugin is the one that this instance runs.
var plugin any

// background is every call's context. The host ends a call that runs too long by itself.
var background = context.Background()

// serve runs one call from the host, and returns the address of its results. The call must copy its
// parameters out of the arena before it asks the host anything. It returns what writes the results,
// since nothing may be asked once that has begun.
func serve(call func() (write func(*abi.Cursor))) abi.Cursor {
	defer stopOnPanic()
	epoch++
	write := call()
	cycle.save()
	cycle.entries = nil
	results := abi.Begin()
	cursor := results
	write(&cursor)
	return results
}

func nothing(*abi.Cursor) {}

func asResult(err error) func(*abi.Cursor) {
	if err == nil {
		return func(c *abi.Cursor) { abi.PutFailure(c, nil) }
	}
	// Its text may name a pod, which is a question to the host.
	err = causedError{message: err.Error()}
	return func(c *abi.Cursor) { abi.PutFailure(c, err) }
}

func asStatus(status *Status) func(*abi.Cursor) {
	return func(c *abi.Cursor) { putStatus(c, status) }
}

// stopOnPanic traps, since a plugin that has panicked may have left its state half written.
func stopOnPanic() {
	if value := recover(); value != nil {
		fmt.Fprintf(os.Stderr, "panicked at %s: %v\n", panicSite(), value)
		abi.Trap()
	}
}

// panicSite is the innermost line of the plugin's own code, or else of this package.
func panicSite() (site string) {
	callers := make([]uintptr, 64)
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers)])
	for frame, more := frames.Next(); more; frame, more = frames.Next() {
		if strings.HasPrefix(frame.Function, "runtime.") {
			continue
		}
		here := fmt.Sprintf("%s:%d", frame.File, frame.Line)
		if !strings.HasPrefix(frame.Function, "kubetrial/guest") {
			return here
		}
		if site == "" {
			site = here
		}
	}
	return site
}

// A table gives each distinct answer of a batch a code, counting from 1.
type table[T any] struct {
	answers []T
	codes   map[string]uint32
}

func (t *table[T]) code(key string, answer T) uint32 {
	if t.codes[key] == 0 {
		if t.codes == nil {
			t.codes = map[string]uint32{}
		}
		t.answers = append(t.answers, answer)
		t.codes[key] = uint32(len(t.answers))
	}
	return t.codes[key]
}
