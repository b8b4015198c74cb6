package guest

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"

	"kubetrial/guest/internal/abi"
	"kubetrial/guest/internal/state"
)

// CycleState carries values from point to point for the pod being scheduled. Keep them here and not
// in the plugin's fields, because a what-if runs on a copy, and perhaps in a second instance.
//
// A value may be changed through its pointer: it goes to the host when the call ends. Unexported
// fields are kept. An interface, a function or a channel is not, and needs the tag `state:"-"`.
type CycleState struct{ entries []*stateEntry }

type stateEntry struct {
	key     string
	pointer any
	// stored is what the host has, or nil.
	stored []byte
}

// cycle holds what the current call has read or written.
var cycle = &CycleState{}

// published holds the keys that stay visible to other plugins whenever they are stored again.
var published = map[string]bool{}

// Publish is like Write, and lets the profile's other Go plugins use [ReadPublished].
func (s *CycleState) Publish(key string, value any) {
	published[key] = true
	s.Write(key, value)
}

// Write stores a value, or what a pointer points at, until the pod's attempt ends.
func (s *CycleState) Write(key string, value any) {
	v := reflect.ValueOf(value)
	if !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		panic(fmt.Sprintf("the state %q is nil", key))
	}
	if v.Kind() != reflect.Pointer {
		pointer := reflect.New(v.Type())
		pointer.Elem().Set(v)
		value = pointer.Interface()
	}
	entry := &stateEntry{key: key, pointer: value}
	s.entries = append(slices.DeleteFunc(s.entries, func(e *stateEntry) bool { return e.key == key }), entry)
}

// Read gives what the plugin has written under a key, or [ErrNotFound]. It is decoded once for each
// call from the host, so reading it for each node is cheap.
func Read[T any](s *CycleState, key string) (*T, error) {
	for _, entry := range s.entries {
		if entry.key != key {
			continue
		}
		if value, ok := entry.pointer.(*T); ok {
			return value, nil
		}
		return nil, fmt.Errorf("state %q: it is a %T, not a %T", key, entry.pointer, new(T))
	}
	out := abi.Begin()
	abi.ReadState(key, out)
	value, stored, err := decodeState[T](&out, key)
	if err == nil {
		s.entries = append(s.entries, &stateEntry{key: key, pointer: value, stored: stored})
	}
	return value, err
}

// ReadPublished gives what the Go plugin of this name has published, or [ErrNotFound].
func ReadPublished[T any](_ *CycleState, plugin, key string) (*T, error) {
	out := abi.Begin()
	abi.ReadPublishedState(plugin, key, out)
	value, _, err := decodeState[T](&out, key)
	return value, err
}

func decodeState[T any](c *abi.Cursor, key string) (*T, []byte, error) {
	if !abi.Get[bool](c) {
		return nil, nil, fmt.Errorf("state %q %w", key, ErrNotFound)
	}
	value, stored := new(T), abi.Slice[byte](c)
	if err := state.Decode(stored, value); err != nil {
		return nil, nil, fmt.Errorf("state %q: %w", key, err)
	}
	return value, stored, nil
}

// save hands the host whatever has changed.
func (s *CycleState) save() {
	for _, entry := range s.entries {
		encoded, err := state.Encode(entry.pointer)
		if err != nil {
			panic(fmt.Sprintf("state %q: %v", entry.key, err))
		}
		if entry.stored != nil && bytes.Equal(encoded, entry.stored) {
			continue
		}
		if entry.stored = encoded; published[entry.key] {
			abi.PublishState(entry.key, abi.ListOf(encoded))
		} else {
			abi.WriteState(entry.key, abi.ListOf(encoded))
		}
	}
}
