package guest

import (
	"encoding/json"

	"kubetrial/guest/internal/abi"
)

func written(out abi.Cursor) error {
	epoch++
	return abi.Failure(&out, 4)
}

// MayWrite says whether the plugin has the grant write:KIND. A write without it stops the plugin.
func (Handle) MayWrite(kind string) bool { return abi.MayWrite(kind) }

// Annotate annotates the pod being placed, from Reserve to Bind. Unreserve undoes it.
func (Handle) Annotate(key, value string) error {
	out := abi.Begin()
	abi.Annotate(key, value, out)
	return written(out)
}

// SetStatus replaces the status of a custom resource with the JSON of a value.
func (Handle) SetStatus(kind, namespace, name string, status any) error {
	text, err := json.Marshal(status)
	if err != nil {
		return err
	}
	out := abi.Begin()
	abi.SetStatus(kind, namespace, name, string(text), out)
	return written(out)
}

// EventType is an Event's type.
type EventType uint32

// The two types.
const (
	EventNormal EventType = iota
	EventWarning
)

// RecordEvent records an Event about a pod. It needs write:Event.
func (Handle) RecordEvent(pod Pod, eventType EventType, reason, message string) error {
	out := abi.Begin()
	abi.RecordEvent(uint32(pod), uint32(eventType), reason, abi.Valid(message), out)
	return written(out)
}

// BindVolume binds a claim of the pod being placed to a volume that no other claim has. Like
// ProvisionVolume, AllocateClaim and ReserveClaim, it needs the grant bind-claims, and is for Reserve
// to PreBind. Unreserve undoes it.
func (Handle) BindVolume(claim, volume string) error {
	out := abi.Begin()
	abi.BindVolume(claim, volume, out)
	return written(out)
}

// ProvisionVolume has a volume made for a claim where the pod's node is. Its size is taken from the
// CSIStorageCapacity of this namespace and name, unless the name is empty.
func (Handle) ProvisionVolume(claim, capacityNamespace, capacityName string) error {
	out := abi.Begin()
	abi.ProvisionVolume(claim, capacityName != "", capacityNamespace, capacityName, out)
	return written(out)
}

// AllocateClaim gives a ResourceClaim the JSON of an allocation, and reserves it for the pod.
func (Handle) AllocateClaim(claim string, allocation any) error {
	text, err := json.Marshal(allocation)
	if err != nil {
		return err
	}
	out := abi.Begin()
	abi.ReserveClaim(claim, true, string(text), out)
	return written(out)
}

// ReserveClaim reserves a ResourceClaim that is allocated already.
func (Handle) ReserveClaim(claim string) error {
	out := abi.Begin()
	abi.ReserveClaim(claim, false, "", out)
	return written(out)
}

// DeallocateClaim is for PostFilter: it takes the allocation from a ResourceClaim that no other pod
// has reserved.
func (Handle) DeallocateClaim(claim string) error {
	out := abi.Begin()
	abi.DeallocateClaim(claim, out)
	return written(out)
}
