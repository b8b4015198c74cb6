package state

import (
	"reflect"
	"testing"
	"time"
)

type sample struct {
	skip   bool
	counts map[string][]int64
	seen   map[uint32]struct{}
	none   []string
	share  [2]float64
	since  time.Time
	next   *sample
	hook   func() `state:"-"`
}

func TestUnexportedFieldsComeBackAndCutBytesDoNot(t *testing.T) {
	want := sample{true, map[string][]int64{"a": {-1, 1 << 40}, "": {}}, map[uint32]struct{}{7: {}}, nil,
		[2]float64{0.5, -3}, time.UnixMilli(1e12).UTC(), &sample{}, nil}
	bytes, err := Encode(&want)
	var got sample
	if err != nil || Decode(bytes, &got) != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for length := range bytes {
		if Decode(bytes[:length], new(sample)) == nil {
			t.Errorf("%d of %d bytes were enough", length, len(bytes))
		}
	}
}

func TestWhatCannotComeBackIsRefused(t *testing.T) {
	ring := &sample{}
	ring.next = ring
	for _, value := range []any{ring, &struct{ held any }{1}} {
		if _, err := Encode(value); err == nil {
			t.Errorf("a %T was stored", value)
		}
	}
}
