//go:build !wasm

package abi

import "unsafe"

// These let editors, go vet and go test work on the author's own machine.

const noHost = "only a plugin that kubetrial runs can ask the host; test this with `kubetrial test`"

func sbrk(uintptr) unsafe.Pointer                          { panic(noHost) }
func Trap()                                                { panic(noHost) }
func Now() int64                                           { panic(noHost) }
func KubernetesMinorVersion() uint32                       { panic(noHost) }
func Random() uint64                                       { panic(noHost) }
func Log(uint32, string)                                   { panic(noHost) }
func InstanceID(Cursor)                                    { panic(noHost) }
func Revision() uint64                                     { panic(noHost) }
func PodCount() uint32                                     { panic(noHost) }
func NodeCount() uint32                                    { panic(noHost) }
func PodColumn(string, uint64, Cursor)                     { panic(noHost) }
func NodeColumn(string, uint64, Cursor)                    { panic(noHost) }
func PodField(uint32, string, Cursor)                      { panic(noHost) }
func NodeField(uint32, string, Cursor)                     { panic(noHost) }
func PodName(uint32, Cursor)                               { panic(noHost) }
func PodUID(uint32, Cursor)                                { panic(noHost) }
func NodeName(uint32, Cursor)                              { panic(noHost) }
func NodeUID(uint32, Cursor)                               { panic(noHost) }
func FindPod(string, string, Cursor)                       { panic(noHost) }
func FindNode(string, Cursor)                              { panic(noHost) }
func PodsOn(List, Cursor)                                  { panic(noHost) }
func PodsOwnedBy(string, Cursor)                           { panic(noHost) }
func Replicas(List, Cursor)                                { panic(noHost) }
func SelectPods(string, bool, string, Cursor)              { panic(noHost) }
func SelectNodes(string, Cursor)                           { panic(noHost) }
func PodsMatch(string, List, Cursor)                       { panic(noHost) }
func NamespaceMatches(string, string, Cursor)              { panic(noHost) }
func FindImage(string, Cursor)                             { panic(noHost) }
func BudgetsOf(uint32, Cursor)                             { panic(noHost) }
func PriorityOfClass(string, Cursor)                       { panic(noHost) }
func PriorityOfThreshold(bool, int32, string, Cursor)      { panic(noHost) }
func AmountOf(string, string, Cursor)                      { panic(noHost) }
func ToleratedNodes(uint32, uint32, Cursor)                { panic(noHost) }
func UntoleratedTaints(uint32, uint32, Cursor)             { panic(noHost) }
func Tolerates(uint32, string, string, string) bool        { panic(noHost) }
func AffineNodes(uint32, Cursor)                           { panic(noHost) }
func NodesMatching(string, Cursor)                         { panic(noHost) }
func NodeFit(uint32, uint32, Cursor)                       { panic(noHost) }
func FitsAnyNode(uint32, List) bool                        { panic(noHost) }
func FitsAnyOtherNode(uint32, List) bool                   { panic(noHost) }
func AntiAffinityRivals(uint32, Cursor)                    { panic(noHost) }
func TermNamespaces(uint32, uint32, Cursor)                { panic(noHost) }
func TermMatches(uint32, uint32, uint32) bool              { panic(noHost) }
func AffinityTargets(uint32, Cursor)                       { panic(noHost) }
func AffinitySummary(uint32, Cursor)                       { panic(noHost) }
func AffinityHolders(uint32, Cursor)                       { panic(noHost) }
func AffinityAmong(uint32, List, Cursor)                   { panic(noHost) }
func CountByDomain(string, string, string, List, Cursor)   { panic(noHost) }
func PodObject(uint32, Cursor)                             { panic(noHost) }
func NodeObject(uint32, Cursor)                            { panic(noHost) }
func ObjectsRevision(string, Cursor)                       { panic(noHost) }
func FindObject(string, string, string, Cursor)            { panic(noHost) }
func DumpLacks(string, string, string) bool                { panic(noHost) }
func DumpLacksAny(string) bool                             { panic(noHost) }
func ServicesOf(uint32, Cursor)                            { panic(noHost) }
func ListObjects(string, bool, string, string, Cursor)     { panic(noHost) }
func Filter(List, Cursor)                                  { panic(noHost) }
func PreEvictionFilter(List, Cursor)                       { panic(noHost) }
func Evict(uint32, string, string, Cursor)                 { panic(noHost) }
func Note(string)                                          { panic(noHost) }
func ExplainedPod(Cursor)                                  { panic(noHost) }
func Remark(uint32, string)                                { panic(noHost) }
func MetricsProviders(Cursor)                              { panic(noHost) }
func QueryPrometheus(string, Cursor)                       { panic(noHost) }
func ReadState(string, Cursor)                             { panic(noHost) }
func WriteState(string, List)                              { panic(noHost) }
func PublishState(string, List)                            { panic(noHost) }
func ReadPublishedState(string, string, Cursor)            { panic(noHost) }
func Preempt(bool, List, List, uint32, uint32, Cursor)     { panic(noHost) }
func WhatIf(uint32, List, List, Cursor)                    { panic(noHost) }
func ConsultExtenders(List, Cursor)                        { panic(noHost) }
func HasPreemptionExtenders() bool                         { panic(noHost) }
func WaitingPods(Cursor)                                   { panic(noHost) }
func AllowWaiting(uint32) bool                             { panic(noHost) }
func RejectWaiting(uint32, string) bool                    { panic(noHost) }
func UnscheduledPods(Cursor)                               { panic(noHost) }
func NominatedPods(bool, uint32, Cursor)                   { panic(noHost) }
func Activate(List)                                        { panic(noHost) }
func NotModelled(uint32, string)                           { panic(noHost) }
func MayWrite(string) bool                                 { panic(noHost) }
func Annotate(string, string, Cursor)                      { panic(noHost) }
func SetStatus(string, string, string, string, Cursor)     { panic(noHost) }
func RecordEvent(uint32, uint32, string, string, Cursor)   { panic(noHost) }
func BindVolume(string, string, Cursor)                    { panic(noHost) }
func ProvisionVolume(string, bool, string, string, Cursor) { panic(noHost) }
func ReserveClaim(string, bool, string, Cursor)            { panic(noHost) }
func DeallocateClaim(string, Cursor)                       { panic(noHost) }
