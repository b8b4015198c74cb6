package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	"kubetrial/guest"
)

// audit panics unless every cached accessor agrees with what the host says now.
func audit(h guest.Handle) {
	for pod := range guest.Pod(h.PodCount()) {
		compare(pod, podFields(pod))
	}
	for node := range guest.Node(h.NodeCount()) {
		compare(node, nodeFields(node))
		agree(fmt.Sprint(node, ": pods"), node.Pods(), h.PodsOn(node))
		agree(fmt.Sprint(node, ": is listed"), slices.Contains(h.Nodes(), node), !node.IsRemoved())
		zones, zone := h.Topology("zone"), ""
		if domain, ok := zones.DomainOf(node); ok && slices.Contains(zones.NodesIn(domain), node) {
			zone = zones.Value(domain)
		}
		agree(fmt.Sprint(node, ": zone"), zone, node.Labels()["zone"])
	}
}

func agree(what string, got, want any) {
	if !reflect.DeepEqual(got, want) {
		panic(fmt.Sprintf("%s is %+v, and should be %+v", what, got, want))
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func compare(subject interface{ Field(string, any) error }, fields map[string]any) {
	for name, cached := range fields {
		var text json.RawMessage
		check(subject.Field(name, &text))
		// A key that the SDK's type lacks is a fault too.
		decoder, fresh := json.NewDecoder(bytes.NewReader(text)), reflect.New(reflect.TypeOf(cached))
		decoder.DisallowUnknownFields()
		check(decoder.Decode(fresh.Interface()))
		agree(name, cached, fresh.Elem().Interface())
	}
}

func flag(set bool) int { return map[bool]int{true: 1}[set] }

func maybe[T any](value T, ok bool) *T { return map[bool]*T{true: &value}[ok] }

func millis(t time.Time) *int64 { return maybe(t.UnixMilli(), !t.IsZero()) }

var resources = []guest.Resource{guest.CPU, guest.Memory, guest.Pods}

func podFields(pod guest.Pod) map[string]any {
	fields := map[string]any{
		"node":                         maybe(pod.Node()),
		"priority":                     maybe(pod.Priority(), pod.HasPriority()),
		"has-annotation:team":          flag(pod.HasAnnotation("team")),
		"removed":                      flag(pod.IsRemoved()),
		"terminating":                  flag(pod.IsTerminating()),
		"ready":                        flag(pod.IsReady()),
		"finished":                     flag(pod.IsFinished()),
		"daemon":                       flag(pod.IsDaemon()),
		"local-storage":                flag(pod.HasLocalStorage()),
		"created":                      millis(pod.Created()),
		"started":                      millis(pod.Started()),
		"restarts":                     pod.Restarts(),
		"init-restarts":                pod.InitRestarts(),
		"owner-count":                  pod.OwnerCount(),
		"claim-count":                  pod.ClaimCount(),
		"volume-count":                 pod.VolumeCount(),
		"resource-claim-count":         pod.ResourceClaimCount(),
		"host-port-count":              pod.HostPortCount(),
		"gate-count":                   pod.GateCount(),
		"pod-affinity-terms":           pod.PodAffinityTerms(),
		"required-anti-affinity-terms": pod.RequiredAntiAffinityTerms(),
		"namespace":                    pod.Namespace(),
		"phase":                        pod.Phase(),
		"qos-class":                    pod.QOSClass(),
		"scheduler-name":               pod.SchedulerName(),
		"labels":                       pod.Labels(),
		"owners":                       pod.Owners(),
		"tolerations":                  pod.Tolerations(),
		"node-affinity":                pod.NodeAffinity(),
		"pod-affinity":                 pod.PodAffinity(),
		"spread":                       pod.Spread(),
		"containers":                   pod.Containers(),
		"host-ports":                   pod.HostPorts(),
		"resources":                    pod.Resources(),
		"claims":                       pod.Claims(),
		"ephemeral-claims":             pod.EphemeralClaims(),
		"disks":                        pod.Disks(),
		"image-volumes":                pod.ImageVolumes(),
		"gates":                        pod.Gates(),
		"states":                       pod.States(),
		"conditions":                   pod.Conditions(),
	}
	for _, r := range resources {
		fields["request:"+string(r)] = pod.Request(r)
		fields["held:"+string(r)] = pod.Held(r)
		fields["scored:"+string(r)] = pod.Scored(r)
		fields["usage:"+string(r)] = maybe(pod.Usage(r))
	}
	return fields
}

func nodeFields(node guest.Node) map[string]any {
	fields := map[string]any{
		"label:zone":    maybe(node.Label("zone")),
		"removed":       flag(node.IsRemoved()),
		"unschedulable": flag(node.IsUnschedulable()),
		"ready":         flag(node.IsReady()),
		"created":       millis(node.Created()),
		"usage-time":    millis(node.UsageTime()),
		"labels":        node.Labels(),
		"taints":        node.Taints(),
		"conditions":    node.Conditions(),
	}
	for _, r := range resources {
		fields["allocatable:"+string(r)] = maybe(node.Allocatable(r), node.Offers(r))
		fields["capacity:"+string(r)] = node.Capacity(r)
		fields["requested:"+string(r)] = node.Requested(r)
		fields["held:"+string(r)] = node.Held(r)
		fields["scored:"+string(r)] = node.Scored(r)
		fields["usage:"+string(r)] = maybe(node.Usage(r))
		fields["usage-average:"+string(r)] = maybe(node.UsageAverage(r))
		fields["usage-deviation:"+string(r)] = maybe(node.UsageDeviation(r))
	}
	return fields
}
