package abi

import "unsafe"

//go:linkname sbrk runtime.sbrk
func sbrk(bytes uintptr) unsafe.Pointer

// Trap stops the instance. The host reports what was last written to standard error.
func Trap()

// The host's functions, which the WIT describes. An option is a bool and its payload. Results that
// are more than one number are written at out.

//go:wasmimport kubetrial:plugin/host@1.1.0 now
func Now() int64

//go:wasmimport kubetrial:plugin/host@1.1.0 kubernetes-minor-version
func KubernetesMinorVersion() uint32

//go:wasmimport kubetrial:plugin/host@1.1.0 random
func Random() uint64

//go:wasmimport kubetrial:plugin/host@1.1.0 log
func Log(level uint32, message string)

//go:wasmimport kubetrial:plugin/host@1.1.0 instance-id
func InstanceID(out Cursor)

//go:wasmimport kubetrial:plugin/cluster@1.1.0 revision
func Revision() uint64

//go:wasmimport kubetrial:plugin/cluster@1.1.0 pod-count
func PodCount() uint32

//go:wasmimport kubetrial:plugin/cluster@1.1.0 node-count
func NodeCount() uint32

//go:wasmimport kubetrial:plugin/cluster@1.1.0 pod-column
func PodColumn(field string, since uint64, out Cursor)

//go:wasmimport kubetrial:plugin/cluster@1.1.0 node-column
func NodeColumn(field string, since uint64, out Cursor)

//go:wasmimport kubetrial:plugin/cluster@1.1.0 pod-field
func PodField(pod uint32, field string, out Cursor)

//go:wasmimport kubetrial:plugin/cluster@1.1.0 node-field
func NodeField(node uint32, field string, out Cursor)

//go:wasmimport kubetrial:plugin/cluster@1.1.0 pod-name
func PodName(pod uint32, out Cursor)

//go:wasmimport kubetrial:plugin/cluster@1.1.0 pod-uid
func PodUID(pod uint32, out Cursor)

//go:wasmimport kubetrial:plugin/cluster@1.1.0 node-name
func NodeName(node uint32, out Cursor)

//go:wasmimport kubetrial:plugin/cluster@1.1.0 node-uid
func NodeUID(node uint32, out Cursor)

//go:wasmimport kubetrial:plugin/cluster@1.1.0 find-pod
func FindPod(namespace, name string, out Cursor)

//go:wasmimport kubetrial:plugin/cluster@1.1.0 find-node
func FindNode(name string, out Cursor)

//go:wasmimport kubetrial:plugin/cluster@1.1.0 pods-on
func PodsOn(nodes List, out Cursor)

//go:wasmimport kubetrial:plugin/cluster@1.1.0 pods-owned-by
func PodsOwnedBy(uid string, out Cursor)

//go:wasmimport kubetrial:plugin/cluster@1.1.0 replicas
func Replicas(pods List, out Cursor)

//go:wasmimport kubetrial:plugin/cluster@1.1.0 select-pods
func SelectPods(selector string, inNamespace bool, namespace string, out Cursor)

//go:wasmimport kubetrial:plugin/cluster@1.1.0 select-nodes
func SelectNodes(selector string, out Cursor)

//go:wasmimport kubetrial:plugin/cluster@1.1.0 pods-match
func PodsMatch(selector string, pods List, out Cursor)

//go:wasmimport kubetrial:plugin/cluster@1.1.0 namespace-matches
func NamespaceMatches(selector, namespace string, out Cursor)

//go:wasmimport kubetrial:plugin/cluster@1.1.0 find-image
func FindImage(name string, out Cursor)

//go:wasmimport kubetrial:plugin/cluster@1.1.0 budgets-of
func BudgetsOf(pod uint32, out Cursor)

//go:wasmimport kubetrial:plugin/cluster@1.1.0 priority-of-class
func PriorityOfClass(name string, out Cursor)

//go:wasmimport kubetrial:plugin/cluster@1.1.0 priority-of-threshold
func PriorityOfThreshold(hasValue bool, value int32, class string, out Cursor)

//go:wasmimport kubetrial:plugin/cluster@1.1.0 amount-of
func AmountOf(resource, quantity string, out Cursor)

//go:wasmimport kubetrial:plugin/matching@1.1.0 tolerated-nodes
func ToleratedNodes(pod, effects uint32, out Cursor)

//go:wasmimport kubetrial:plugin/matching@1.1.0 untolerated-taints
func UntoleratedTaints(pod, node uint32, out Cursor)

//go:wasmimport kubetrial:plugin/matching@1.1.0 tolerates
func Tolerates(pod uint32, key, value, effect string) bool

//go:wasmimport kubetrial:plugin/matching@1.1.0 affine-nodes
func AffineNodes(pod uint32, out Cursor)

//go:wasmimport kubetrial:plugin/matching@1.1.0 nodes-matching
func NodesMatching(selector string, out Cursor)

//go:wasmimport kubetrial:plugin/matching@1.1.0 node-fit
func NodeFit(pod, node uint32, out Cursor)

//go:wasmimport kubetrial:plugin/matching@1.1.0 fits-any-node
func FitsAnyNode(pod uint32, among List) bool

//go:wasmimport kubetrial:plugin/matching@1.1.0 fits-any-other-node
func FitsAnyOtherNode(pod uint32, among List) bool

//go:wasmimport kubetrial:plugin/matching@1.1.0 anti-affinity-rivals
func AntiAffinityRivals(pod uint32, out Cursor)

//go:wasmimport kubetrial:plugin/matching@1.1.0 term-namespaces
func TermNamespaces(pod, term uint32, out Cursor)

//go:wasmimport kubetrial:plugin/matching@1.1.0 term-matches
func TermMatches(pod, term, other uint32) bool

//go:wasmimport kubetrial:plugin/matching@1.1.0 affinity-targets
func AffinityTargets(pod uint32, out Cursor)

//go:wasmimport kubetrial:plugin/matching@1.1.0 affinity-holders
func AffinityHolders(pod uint32, out Cursor)

//go:wasmimport kubetrial:plugin/matching@1.1.0 affinity-summary
func AffinitySummary(pod uint32, out Cursor)

//go:wasmimport kubetrial:plugin/matching@1.1.0 affinity-among
func AffinityAmong(pod uint32, others List, out Cursor)

//go:wasmimport kubetrial:plugin/matching@1.1.0 count-by-domain
func CountByDomain(selector, namespace, key string, among List, out Cursor)

//go:wasmimport kubetrial:plugin/objects@1.1.0 pod-object
func PodObject(pod uint32, out Cursor)

//go:wasmimport kubetrial:plugin/objects@1.1.0 node-object
func NodeObject(node uint32, out Cursor)

//go:wasmimport kubetrial:plugin/objects@1.1.0 objects-revision
func ObjectsRevision(kind string, out Cursor)

//go:wasmimport kubetrial:plugin/objects@1.1.0 find-object
func FindObject(kind, namespace, name string, out Cursor)

//go:wasmimport kubetrial:plugin/objects@1.1.0 dump-lacks
func DumpLacks(kind, namespace, name string) bool

//go:wasmimport kubetrial:plugin/objects@1.1.0 dump-lacks-any
func DumpLacksAny(kind string) bool

//go:wasmimport kubetrial:plugin/objects@1.1.0 services-of
func ServicesOf(pod uint32, out Cursor)

//go:wasmimport kubetrial:plugin/objects@1.1.0 list-objects
func ListObjects(kind string, inNamespace bool, namespace, selector string, out Cursor)

//go:wasmimport kubetrial:plugin/evictor@1.1.0 filter
func Filter(pods List, out Cursor)

//go:wasmimport kubetrial:plugin/evictor@1.1.0 pre-eviction-filter
func PreEvictionFilter(pods List, out Cursor)

//go:wasmimport kubetrial:plugin/evictor@1.1.0 evict
func Evict(pod uint32, aim, reason string, out Cursor)

//go:wasmimport kubetrial:plugin/evictor@1.1.0 note
func Note(message string)

//go:wasmimport kubetrial:plugin/evictor@1.1.0 explained-pod
func ExplainedPod(out Cursor)

//go:wasmimport kubetrial:plugin/evictor@1.1.0 remark
func Remark(pod uint32, message string)

//go:wasmimport kubetrial:plugin/evictor@1.1.0 metrics-providers
func MetricsProviders(out Cursor)

//go:wasmimport kubetrial:plugin/evictor@1.1.0 query-prometheus
func QueryPrometheus(query string, out Cursor)

//go:wasmimport kubetrial:plugin/scheduling@1.1.0 read-state
func ReadState(key string, out Cursor)

//go:wasmimport kubetrial:plugin/scheduling@1.1.0 write-state
func WriteState(key string, value List)

//go:wasmimport kubetrial:plugin/scheduling@1.1.0 publish-state
func PublishState(key string, value List)

//go:wasmimport kubetrial:plugin/scheduling@1.1.0 read-published-state
func ReadPublishedState(plugin, key string, out Cursor)

//go:wasmimport kubetrial:plugin/scheduling@1.1.0 preempt
func Preempt(hasEligible bool, eligible, needs List, percentage, absolute uint32, out Cursor)

//go:wasmimport kubetrial:plugin/scheduling@1.1.0 what-if
func WhatIf(node uint32, removed, added List, out Cursor)

//go:wasmimport kubetrial:plugin/scheduling@1.1.0 consult-extenders
func ConsultExtenders(candidates List, out Cursor)

//go:wasmimport kubetrial:plugin/scheduling@1.1.0 has-preemption-extenders
func HasPreemptionExtenders() bool

//go:wasmimport kubetrial:plugin/scheduling@1.1.0 waiting-pods
func WaitingPods(out Cursor)

//go:wasmimport kubetrial:plugin/scheduling@1.1.0 allow-waiting
func AllowWaiting(pod uint32) bool

//go:wasmimport kubetrial:plugin/scheduling@1.1.0 reject-waiting
func RejectWaiting(pod uint32, reason string) bool

//go:wasmimport kubetrial:plugin/scheduling@1.1.0 unscheduled-pods
func UnscheduledPods(out Cursor)

//go:wasmimport kubetrial:plugin/scheduling@1.1.0 nominated-pods
func NominatedPods(onNode bool, node uint32, out Cursor)

//go:wasmimport kubetrial:plugin/scheduling@1.1.0 activate
func Activate(pods List)

//go:wasmimport kubetrial:plugin/scheduling@1.1.0 not-modelled
func NotModelled(pod uint32, what string)

//go:wasmimport kubetrial:plugin/writes@1.1.0 may-write
func MayWrite(kind string) bool

//go:wasmimport kubetrial:plugin/writes@1.1.0 annotate
func Annotate(key, value string, out Cursor)

//go:wasmimport kubetrial:plugin/writes@1.1.0 set-status
func SetStatus(kind, namespace, name, status string, out Cursor)

//go:wasmimport kubetrial:plugin/writes@1.1.0 record-event
func RecordEvent(pod, eventType uint32, reason, message string, out Cursor)

//go:wasmimport kubetrial:plugin/claims@1.1.0 bind-volume
func BindVolume(claim, volume string, out Cursor)

//go:wasmimport kubetrial:plugin/claims@1.1.0 provision-volume
func ProvisionVolume(claim string, hasCapacity bool, namespace, name string, out Cursor)

//go:wasmimport kubetrial:plugin/claims@1.1.0 reserve-claim
func ReserveClaim(claim string, hasAllocation bool, allocation string, out Cursor)

//go:wasmimport kubetrial:plugin/claims@1.1.0 deallocate-claim
func DeallocateClaim(claim string, out Cursor)
