package guest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Code is the kind of a [Status].
type Code uint8

// kube-scheduler's codes. One that has no meaning at its point is an Error.
const (
	Success Code = iota
	Error
	// Unschedulable leaves room for preemption to help.
	Unschedulable
	UnschedulableAndUnresolvable
	// Wait is for Permit.
	Wait
	// Skip is for PreFilter, PreScore and Bind.
	Skip
	// Pending says that the pod is held back on purpose.
	Pending
)

func (c Code) String() string {
	names := [...]string{"Success", "Error", "Unschedulable", "UnschedulableAndUnresolvable", "Wait", "Skip", "Pending"}
	if int(c) < len(names) {
		return names[c]
	}
	return fmt.Sprintf("Code(%d)", uint8(c))
}

// A Status is what a scheduler plugin answers. Nil is Success.
type Status struct {
	code    Code
	reasons []string
}

// NewStatus makes a status. Nodes are counted by its reasons, so leave their names out.
func NewStatus(code Code, reasons ...string) *Status { return &Status{code, reasons} }

// AsStatus makes an Error, or Success of nil.
func AsStatus(err error) *Status {
	if err == nil {
		return nil
	}
	return NewStatus(Error, err.Error())
}

// Code is the status's code.
func (s *Status) Code() Code {
	if s == nil {
		return Success
	}
	return s.code
}

// Reasons are its reasons.
func (s *Status) Reasons() []string {
	if s == nil {
		return nil
	}
	return s.reasons
}

// Message joins its reasons.
func (s *Status) Message() string { return strings.Join(s.Reasons(), ", ") }

// IsSuccess is true for nil too.
func (s *Status) IsSuccess() bool { return s.Code() == Success }

// IsRejected says whether the pod was turned down, rather than met with a fault.
func (s *Status) IsRejected() bool {
	return s.Code() == Unschedulable || s.Code() == UnschedulableAndUnresolvable || s.Code() == Pending
}

// Equal compares codes and reasons.
func (s *Status) Equal(other *Status) bool {
	return s == other || s.Code() == other.Code() && slices.Equal(s.Reasons(), other.Reasons())
}

// AsError is nil for Success, Wait and Skip.
func (s *Status) AsError() error {
	if code := s.Code(); code == Success || code == Wait || code == Skip {
		return nil
	}
	return s.fault()
}

func (s *Status) fault() error {
	if len(s.reasons) == 0 {
		return errors.New(s.code.String())
	}
	return errors.New(s.Message())
}

func (s *Status) String() string { return strings.TrimSuffix(s.Code().String()+": "+s.Message(), ": ") }

// NodeToStatus says why each node was turned down.
type NodeToStatus struct {
	codes []uint32
	table []*Status
}

// Get gives a node's status.
func (n NodeToStatus) Get(node Node) *Status {
	if n.codes[node] == 0 {
		return nil
	}
	return n.table[n.codes[node]-1]
}

// NodesForStatusCode lists the nodes whose status has this code.
func (n NodeToStatus) NodesForStatusCode(code Code) []Node {
	return slices.DeleteFunc(Handle{}.Nodes(), func(node Node) bool { return n.Get(node).Code() != code })
}
