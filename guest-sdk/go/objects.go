package guest

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"kubetrial/guest/internal/abi"
)

// What errors.Is finds in the error of a read.
var (
	ErrNotFound  = errors.New("not found")
	ErrDenied    = errors.New("the plugin lacks the grant")
	ErrNotInDump = errors.New("the dump has no object of this kind")
)

// A causedError has the host's words, and a cause for errors.Is.
type causedError struct {
	cause   error
	message string
}

func (e causedError) Error() string { return e.message }
func (e causedError) Unwrap() error { return e.cause }

func readFailure(c *abi.Cursor, alignment abi.Cursor) error {
	failed := abi.Get[bool](c)
	c.Align(alignment)
	if !failed {
		return nil
	}
	cause := map[string]error{"denied": ErrDenied, "not-in-dump": ErrNotInDump}[abi.Text(c)]
	return causedError{cause, abi.Text(c)}
}

func decodeObject(ask func(uint32, abi.Cursor), id uint32, into any) error {
	out := abi.Begin()
	ask(id, out)
	if err := readFailure(&out, 4); err != nil {
		return err
	}
	return json.Unmarshal(abi.Slice[byte](&out), into)
}

// Get reads one object as a T. The kind is "Kind" or "Kind.group", and needs the grant read:KIND. The
// namespace is empty for a kind that has none. As with a lister, the object is shared, and is
// fetched again only when its kind has changed.
func Get[T any](_ Handle, kind, namespace, name string) (*T, error) {
	object, err := copyOf[*T](question{kind: kind, namespace: namespace, name: name}, func() (string, error) {
		out := abi.Begin()
		abi.FindObject(kind, namespace, name, out)
		if err := readFailure(&out, 4); err != nil || !abi.Get[bool](&out) {
			return "null", err
		}
		return abi.Text(&out), nil
	})
	if object == nil && err == nil {
		err = fmt.Errorf("%s %q %w", kind, name, ErrNotFound)
	}
	return object, err
}

// List is like [Get], for the objects that match in one namespace or in [AllNamespaces]. They are
// ordered by namespace and name.
func List[T any](_ Handle, kind, namespace string, selector Selector) ([]T, error) {
	return copyOf[[]T](question{kind: kind, namespace: namespace, selector: selector.text}, func() (string, error) {
		out := abi.Begin()
		abi.ListObjects(kind, namespace != AllNamespaces, namespace, selector.text, out)
		if err := readFailure(&out, 4); err != nil {
			return "", err
		}
		return "[" + strings.Join(abi.Each(&out, abi.Text), ",") + "]", nil
	})
}

// ServicesOf gives the Services whose selector matches the pod, ordered by name. It needs the grant
// read:Service.
func ServicesOf[T any](_ Handle, pod Pod) (services []T, err error) {
	out := abi.Begin()
	abi.ServicesOf(uint32(pod), out)
	if err := readFailure(&out, 4); err != nil {
		return nil, err
	}
	err = json.Unmarshal([]byte("["+strings.Join(abi.Each(&out, abi.Text), ",")+"]"), &services)
	return services, err
}

// DumpLacks says whether an object that is not found may exist all the same: the dump does not
// cover its kind, or it is a claim that a pod on a node has.
func (Handle) DumpLacks(kind, namespace, name string) bool {
	return abi.DumpLacks(kind, namespace, name)
}

// DumpLacksAny says whether the dump lacks any claim of this kind that a pod on a node has.
func (Handle) DumpLacksAny(kind string) bool { return abi.DumpLacksAny(kind) }

type question struct {
	kind, namespace, name, selector string
	as                              reflect.Type
}

type objectCopy struct {
	value any
	// revision is the kind's when the copy was made, and was still that in the epoch checkedIn.
	revision, checkedIn uint64
}

var (
	copies      = map[question]objectCopy{}
	copiedBytes int
)

func copyOf[T any](q question, fetch func() (string, error)) (value T, err error) {
	// Beyond so much text all copies are dropped, so that reading every object once costs no memory.
	const mostBytes, bytesPerCopy = 8 << 20, 200
	q.as = reflect.TypeFor[T]()
	known, isKnown := copies[q]
	if known.checkedIn == epoch {
		return known.value.(T), nil
	}
	out := abi.Begin()
	abi.ObjectsRevision(q.kind, out)
	if err := readFailure(&out, 8); err != nil {
		return value, err
	}
	revision := abi.Get[uint64](&out)
	if !isKnown || known.revision != revision {
		text, err := fetch()
		if err != nil {
			return value, err
		}
		var decoded T
		if err := json.Unmarshal([]byte(text), &decoded); err != nil {
			return value, fmt.Errorf("cannot decode a %s: %w", q.kind, err)
		}
		if copiedBytes += bytesPerCopy + len(text); copiedBytes > mostBytes {
			clear(copies)
			copiedBytes = 0
		}
		known.value = decoded
	}
	copies[q] = objectCopy{known.value, revision, epoch}
	return known.value.(T), nil
}
