package guest

import (
	"time"

	"kubetrial/guest/internal/abi"
)

// A Pod is an id that is cheap to copy, compare and store. Ids count up from 0, and are never reused
// while the plugin lives. A pod that has left the cluster stays readable.
type Pod uint32

var (
	podNode                      = ofPods.live("node")
	podPriority                  = ofPods.fixed("priority")
	podPreemptionPolicy          = ofPods.fixed("preemption-policy")
	podHasAnnotation             = map[string]*column{}
	podIsRemoved                 = ofPods.live("removed")
	podIsTerminating             = ofPods.fixed("terminating")
	podIsReady                   = ofPods.live("ready")
	podIsFinished                = ofPods.fixed("finished")
	podIsDaemon                  = ofPods.fixed("daemon")
	podHasLocalStorage           = ofPods.fixed("local-storage")
	podCreated                   = ofPods.fixed("created")
	podStarted                   = ofPods.live("started")
	podRestarts                  = ofPods.fixed("restarts")
	podInitRestarts              = ofPods.fixed("init-restarts")
	podOwnerCount                = ofPods.fixed("owner-count")
	podClaimCount                = ofPods.fixed("claim-count")
	podVolumeCount               = ofPods.fixed("volume-count")
	podResourceClaimCount        = ofPods.fixed("resource-claim-count")
	podHostPortCount             = ofPods.fixed("host-port-count")
	podGateCount                 = ofPods.fixed("gate-count")
	podPodAffinityTerms          = ofPods.fixed("pod-affinity-terms")
	podRequiredAntiAffinityTerms = ofPods.fixed("required-anti-affinity-terms")
	podNamespace                 = ofPods.fixed("namespace")
	podPhase                     = ofPods.live("phase")
	podQOSClass                  = ofPods.fixed("qos-class")
	podSchedulerName             = ofPods.fixed("scheduler-name")
	podLabels                    = ofPods.fixed("labels")
	podAnnotations               = ofPods.fixed("annotations")
	podCurrentAnnotations        = ofPods.live("current-annotations")
	podOwners                    = ofPods.fixed("owners")
	podTolerations               = ofPods.fixed("tolerations")
	podNodeAffinity              = ofPods.fixed("node-affinity")
	podPodAffinity               = ofPods.fixed("pod-affinity")
	podSpread                    = ofPods.fixed("spread")
	podContainers                = ofPods.fixed("containers")
	podContainerResources        = ofPods.fixed("container-resources")
	podHostPorts                 = ofPods.fixed("host-ports")
	podResources                 = ofPods.fixed("resources")
	podClaims                    = ofPods.fixed("claims")
	podEphemeralClaims           = ofPods.fixed("ephemeral-claims")
	podDisks                     = ofPods.fixed("disks")
	podImageVolumes              = ofPods.fixed("image-volumes")
	podResourceClaims            = ofPods.fixed("resource-claims")
	podGates                     = ofPods.fixed("gates")
	podStates                    = ofPods.live("states")
	podConditions                = ofPods.live("conditions")
)

// Name is its name, without the namespace. It is a call to the host.
func (p Pod) Name() string { return textOf(abi.PodName, uint32(p)) }

// UID is a call to the host too.
func (p Pod) UID() string { return textOf(abi.PodUID, uint32(p)) }

// String gives namespace/name.
func (p Pod) String() string { return p.Namespace() + "/" + p.Name() }

// Node is where it is bound or reserved, or was when it left.
func (p Pod) Node() (Node, bool) {
	id, ok := podNode.number(uint32(p))
	return Node(id), ok
}

// Priority is its spec.priority. A pod without one has 0, as Kubernetes ranks it.
func (p Pod) Priority() int32 { return int32(podPriority.orZero(uint32(p))) }

// HasPriority says whether its spec.priority is set.
func (p Pod) HasPriority() bool { return podPriority.at(uint32(p)) != absent }

// MayPreempt says whether its preemptionPolicy is not Never.
func (p Pod) MayPreempt() bool { return value[string](podPreemptionPolicy, uint32(p)) != "Never" }

// HasAnnotation says whether it has the annotation, whatever the value.
func (p Pod) HasAnnotation(key string) bool {
	return keyed(podHasAnnotation, ofPods, "has-annotation:", key).flag(uint32(p))
}

// Request is what its spec asks for, with init containers, sidecars, pod-level requests and overhead.
func (p Pod) Request(r Resource) int64 { return r.orZero(podRequest, uint32(p)) }

// Held is like Request, but a container that is being resized counts the larger of its spec and its
// status, as in kube-scheduler.
func (p Pod) Held(r Resource) int64 { return r.orZero(podHeld, uint32(p)) }

// Scored is what kube-scheduler's resource score counts for it as the incoming pod.
func (p Pod) Scored(r Resource) int64 { return r.orZero(podScored, uint32(p)) }

// Usage is its measured use, if there are metrics.
func (p Pod) Usage(r Resource) (int64, bool) { return r.column(podUsage).number(uint32(p)) }

// IsRemoved says whether it has left the cluster, as an evicted pod has.
func (p Pod) IsRemoved() bool { return podIsRemoved.flag(uint32(p)) }

// IsTerminating says whether it has a deletion timestamp.
func (p Pod) IsTerminating() bool { return podIsTerminating.flag(uint32(p)) }

// IsReady says whether its Ready condition is True.
func (p Pod) IsReady() bool { return podIsReady.flag(uint32(p)) }

// IsFinished says whether it has Succeeded or Failed.
func (p Pod) IsFinished() bool { return podIsFinished.flag(uint32(p)) }

// IsDaemon says whether a DaemonSet owns it.
func (p Pod) IsDaemon() bool { return podIsDaemon.flag(uint32(p)) }

// HasLocalStorage says whether it has an emptyDir or hostPath volume.
func (p Pod) HasLocalStorage() bool { return podHasLocalStorage.flag(uint32(p)) }

// Created is its creation time, or the zero time.
func (p Pod) Created() time.Time { return podCreated.time(uint32(p)) }

// Started is its status.startTime, or the zero time.
func (p Pod) Started() time.Time { return podStarted.time(uint32(p)) }

// Restarts is summed over its containers.
func (p Pod) Restarts() uint32 { return podRestarts.count(uint32(p)) }

// InitRestarts is summed over its init containers.
func (p Pod) InitRestarts() uint32 { return podInitRestarts.count(uint32(p)) }

// OwnerCount counts its Owners.
func (p Pod) OwnerCount() uint32 { return podOwnerCount.count(uint32(p)) }

// ClaimCount counts its Claims.
func (p Pod) ClaimCount() uint32 { return podClaimCount.count(uint32(p)) }

// VolumeCount counts its Claims, EphemeralClaims and Disks together.
func (p Pod) VolumeCount() uint32 { return podVolumeCount.count(uint32(p)) }

// ResourceClaimCount counts its ResourceClaims.
func (p Pod) ResourceClaimCount() uint32 { return podResourceClaimCount.count(uint32(p)) }

// HostPortCount counts its HostPorts.
func (p Pod) HostPortCount() uint32 { return podHostPortCount.count(uint32(p)) }

// GateCount counts its Gates.
func (p Pod) GateCount() uint32 { return podGateCount.count(uint32(p)) }

// PodAffinityTerms counts the terms of its PodAffinity, of any kind.
func (p Pod) PodAffinityTerms() uint32 { return podPodAffinityTerms.count(uint32(p)) }

// RequiredAntiAffinityTerms counts those that are required anti-affinity.
func (p Pod) RequiredAntiAffinityTerms() uint32 { return podRequiredAntiAffinityTerms.count(uint32(p)) }

// Namespace is its namespace.
func (p Pod) Namespace() string { return value[string](podNamespace, uint32(p)) }

// Phase is where it is in its life.
func (p Pod) Phase() Phase { return value[Phase](podPhase, uint32(p)) }

// QOSClass is its quality of service.
func (p Pod) QOSClass() QOSClass { return value[QOSClass](podQOSClass, uint32(p)) }

// SchedulerName is its spec.schedulerName.
func (p Pod) SchedulerName() string { return value[string](podSchedulerName, uint32(p)) }

// Labels are its labels.
func (p Pod) Labels() map[string]string { return value[map[string]string](podLabels, uint32(p)) }

// Annotations leaves out the last-applied configuration.
func (p Pod) Annotations() map[string]string {
	return value[map[string]string](podAnnotations, uint32(p))
}

// CurrentAnnotations also has those that plugins have written since.
func (p Pod) CurrentAnnotations() map[string]string {
	return value[map[string]string](podCurrentAnnotations, uint32(p))
}

// Owners are its owner references.
func (p Pod) Owners() []Owner { return value[[]Owner](podOwners, uint32(p)) }

// Tolerations are its tolerations.
func (p Pod) Tolerations() []Toleration { return value[[]Toleration](podTolerations, uint32(p)) }

// NodeAffinity has its nodeSelector too.
func (p Pod) NodeAffinity() NodeAffinity { return value[NodeAffinity](podNodeAffinity, uint32(p)) }

// PodAffinity has its terms of affinity and anti-affinity.
func (p Pod) PodAffinity() []AffinityTerm { return value[[]AffinityTerm](podPodAffinity, uint32(p)) }

// Spread has its topology spread constraints.
func (p Pod) Spread() []SpreadConstraint { return value[[]SpreadConstraint](podSpread, uint32(p)) }

// Containers has its init containers and sidecars too.
func (p Pod) Containers() []Container { return value[[]Container](podContainers, uint32(p)) }

// ContainerResources is decoded for each pod, unlike Request.
func (p Pod) ContainerResources() PodResources {
	return value[PodResources](podContainerResources, uint32(p))
}

// HostPorts are those of its main containers and sidecars.
func (p Pod) HostPorts() []HostPort { return value[[]HostPort](podHostPorts, uint32(p)) }

// Resources are those that it requests, even with an amount of 0.
func (p Pod) Resources() []Resource { return value[[]Resource](podResources, uint32(p)) }

// Claims names its PersistentVolumeClaims.
func (p Pod) Claims() []string { return value[[]string](podClaims, uint32(p)) }

// EphemeralClaims names the claims of its ephemeral volumes.
func (p Pod) EphemeralClaims() []string { return value[[]string](podEphemeralClaims, uint32(p)) }

// Disks are those that it mounts without a claim.
func (p Pod) Disks() []Disk { return value[[]Disk](podDisks, uint32(p)) }

// ImageVolumes names the images that it mounts.
func (p Pod) ImageVolumes() []string { return value[[]string](podImageVolumes, uint32(p)) }

// ResourceClaims are its claims of devices.
func (p Pod) ResourceClaims() []PodResourceClaim {
	return value[[]PodResourceClaim](podResourceClaims, uint32(p))
}

// Gates names its scheduling gates.
func (p Pod) Gates() []string { return value[[]string](podGates, uint32(p)) }

// States has its status.reason and the states of its containers.
func (p Pod) States() States { return value[States](podStates, uint32(p)) }

// Conditions are its conditions.
func (p Pod) Conditions() []Condition { return value[[]Condition](podConditions, uint32(p)) }

// Field decodes a field by its name in the WIT, for one that has no accessor yet.
func (p Pod) Field(name string, into any) error { return ofPods.decodeField(uint32(p), name, into) }

// Object decodes the whole pod, as it was read or made, into a struct of your own or a v1.Pod. It
// needs the grant read:Pod.
func (p Pod) Object(into any) error { return decodeObject(abi.PodObject, uint32(p), into) }
