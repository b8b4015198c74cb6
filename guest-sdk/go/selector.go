package guest

import (
	"encoding/json"

	"kubetrial/guest/internal/abi"
	"kubetrial/guest/internal/args"
)

// A Selector is a label selector that the host has checked. The zero value matches everything.
//
// In args it is either a string as `kubectl -l` takes it, or a LabelSelector.
type Selector struct {
	text string
	// matched holds answers by class of labels, and classes are one instance's own.
	matched map[int64]bool `state:"-"`
}

// ParseSelector reads a selector such as "app=web,tier in (a,b)".
func ParseSelector(text string) (Selector, error) {
	if _, err := podsMatch(text, nil); err != nil {
		return Selector{}, err
	}
	return Selector{text, map[int64]bool{}}, nil
}

// NewSelector checks a LabelSelector.
func NewSelector(selector LabelSelector) (Selector, error) {
	text, err := json.Marshal(selector)
	must(err)
	return ParseSelector(string(text))
}

func podsMatch(selector string, pods []Pod) ([]bool, error) {
	out := abi.Begin()
	abi.PodsMatch(selector, abi.ListOf(pods), out)
	if err := abi.Failure(&out, 4); err != nil {
		return nil, err
	}
	return abi.Slice[bool](&out), nil
}

// Matches says whether the pod's labels match. The host is asked once for each set of labels.
func (s Selector) Matches(pod Pod) bool {
	if s.text == "" {
		return true
	}
	class := podLabels.at(uint32(pod))
	matches, known := s.matched[class]
	if !known {
		matches = s.MatchesEach([]Pod{pod})[0]
		if s.matched != nil {
			s.matched[class] = matches
		}
	}
	return matches
}

// MatchesEach asks the host about all of the pods at once, and remembers nothing.
func (s Selector) MatchesEach(pods []Pod) []bool {
	matches, err := podsMatch(s.text, pods)
	must(err)
	return matches
}

// MatchesNamespace says whether a namespace's labels match. One that the dump lacks has only the
// label kubernetes.io/metadata.name.
func (s Selector) MatchesNamespace(namespace string) bool {
	out := abi.Begin()
	abi.NamespaceMatches(s.text, namespace, out)
	must(abi.Failure(&out, 4))
	return abi.Get[bool](&out)
}

// Nodes gives the nodes whose labels match.
func (s Selector) Nodes() NodeSet {
	out := abi.Begin()
	abi.SelectNodes(s.text, out)
	must(abi.Failure(&out, 4))
	return readNodeSet(&out)
}

// String gives the selector as it goes to the host.
func (s Selector) String() string { return s.text }

// MarshalText lets a selector be a default in args.
func (s Selector) MarshalText() ([]byte, error) { return []byte(s.text), nil }

// UnmarshalJSON reads either form.
func (s *Selector) UnmarshalJSON(data []byte) (err error) {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*s, err = ParseSelector(text)
		return err
	}
	selector, err := args.Decode[LabelSelector](data)
	if err == nil {
		*s, err = NewSelector(selector)
	}
	return err
}

// JSONSchema describes both forms.
func (Selector) JSONSchema() map[string]any {
	return map[string]any{"anyOf": []any{args.Schema[string](), args.Schema[LabelSelector]()}}
}
