package guest

import (
	"encoding/json"
	"fmt"
	"math"
	"time"

	"kubetrial/guest/internal/abi"
)

// absent is the entry of a pod or node that lacks a field.
const absent = math.MinInt64

// epoch moves on whenever the cluster may have changed: at each call from the host, and after each
// call to it that changes something.
var epoch uint64 = 1

// perEpoch asks the host for something once in an epoch.
type perEpoch[T any] struct {
	value   T
	askedIn uint64
}

func (p *perEpoch[T]) get(ask func() T) T {
	if p.askedIn != epoch {
		p.value, p.askedIn = ask(), epoch
	}
	return p.value
}

var clusterRevision perEpoch[uint64]

// A subject is what has fields: pods or nodes.
type subject struct {
	column func(field string, since uint64, out abi.Cursor)
	field  func(id uint32, field string, out abi.Cursor)
	// fetched lists the columns that hold anything.
	fetched []*column
}

var (
	ofPods  = &subject{column: abi.PodColumn, field: abi.PodField}
	ofNodes = &subject{column: abi.NodeColumn, field: abi.NodeField}
)

// fixed makes a column whose entries never change, though more may come.
func (s *subject) fixed(name string) *column { return &column{subject: s, name: name} }

func (s *subject) live(name string) *column { return &column{subject: s, name: name, isLive: true} }

func (s *subject) forget() {
	for _, c := range s.fetched {
		*c = column{subject: s, name: c.name, isLive: c.isLive}
	}
	s.fetched = nil
}

func (s *subject) decodeField(id uint32, name string, into any) error {
	out := abi.Begin()
	s.field(id, name, out)
	if err := abi.Failure(&out, 4); err != nil {
		return err
	}
	return json.Unmarshal(abi.Slice[byte](&out), into)
}

// A column is the guest's copy of one field of all pods or nodes. It is fetched when it is first
// read, and after that only patched.
type column struct {
	values []int64
	// freshUntil is the last epoch for which values is known to be right, and 0 before any.
	freshUntil uint64
	subject    *subject
	name       string
	isLive     bool
	// since is what to ask the host for changes with, and fetchedAt the cluster's revision then.
	since, fetchedAt uint64
	// decoded holds values by class.
	decoded []any
}

func (c *column) at(id uint32) int64 {
	if c.freshUntil < epoch || int(id) >= len(c.values) {
		c.refresh()
		if int(id) >= len(c.values) {
			panic(fmt.Sprintf("the cluster has nothing with the id %d", id))
		}
	}
	return c.values[id]
}

func (c *column) refresh() {
	if c.freshUntil == 0 {
		c.subject.fetched = append(c.subject.fetched, c)
	}
	if revision := clusterRevision.get(abi.Revision); c.freshUntil == 0 || c.fetchedAt != revision {
		c.fetch()
		c.fetchedAt = revision
	}
	c.freshUntil = math.MaxUint64
	if c.isLive {
		c.freshUntil = epoch
	}
}

func (c *column) fetch() {
	out := abi.Begin()
	c.subject.column(c.name, c.since, out)
	must(abi.Failure(&out, 8))
	c.since = abi.Get[uint64](&out)
	isPatch := abi.Get[bool](&out)
	if !isPatch {
		abi.Get[uint32](&out)
		abi.Get[uint32](&out)
		c.values = append(c.values[:0], abi.View[int64](&out)...)
		return
	}
	ids, values := abi.View[uint32](&out), abi.View[int64](&out)
	for i, id := range ids {
		for len(c.values) <= int(id) {
			c.values = append(c.values, absent)
		}
		c.values[id] = values[i]
	}
}

func (c *column) flag(id uint32) bool { return c.at(id) > 0 }

func (c *column) count(id uint32) uint32 { return uint32(min(max(c.at(id), 0), math.MaxUint32)) }

func (c *column) number(id uint32) (int64, bool) {
	if value := c.at(id); value != absent {
		return value, true
	}
	return 0, false
}

func (c *column) orZero(id uint32) int64 {
	if value := c.at(id); value != absent {
		return value
	}
	return 0
}

func (c *column) time(id uint32) time.Time {
	if millis, ok := c.number(id); ok {
		return time.UnixMilli(millis).UTC()
	}
	return time.Time{}
}

// value decodes a field once for its class. An absent one is the zero value.
func value[T any](c *column, id uint32) T {
	class := c.at(id)
	if class == absent {
		return *new(T)
	}
	known := slot(&c.decoded, int(class))
	if *known == nil {
		var decoded T
		must(c.subject.decodeField(id, c.name, &decoded))
		*known = decoded
	}
	return (*known).(T)
}

// keyed finds the column of a field that has a key, and makes it on first use.
func keyed(columns map[string]*column, s *subject, prefix, key string) *column {
	c := columns[key]
	if c == nil {
		c = s.fixed(prefix + key)
		columns[key] = c
	}
	return c
}

// slot grows a table until it has this index.
func slot[T any](table *[]T, index int) *T {
	if missing := index + 1 - len(*table); missing > 0 {
		*table = append(*table, make([]T, missing)...)
	}
	return &(*table)[index]
}

// must is for what fails only if the SDK and the host disagree.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
