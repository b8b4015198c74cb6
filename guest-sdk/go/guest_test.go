package guest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestANodeSetSpansWords(t *testing.T) {
	set := NewNodeSet(200, 0, 63, 64)
	clone := set.Clone()
	set.Delete(63)
	got := [][]Node{slices.Collect(set.All()), slices.Collect(clone.Difference(set).Union(NewNodeSet(500)).All())}
	if !slices.EqualFunc(got, [][]Node{{0, 64, 200}, {63, 500}}, slices.Equal) || set.Len() != 3 || set.Has(63) {
		t.Errorf("got %d", got)
	}
}

func TestOutsideTheSandboxAnAccessorSaysWhatToDo(t *testing.T) {
	defer func() {
		if said := fmt.Sprint(recover()); !strings.Contains(said, "kubetrial test") {
			t.Errorf("got %s", said)
		}
	}()
	Pod(0).Restarts()
}
