package state

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
)

// Decode fills the zero value that pointer points at.
func Decode(bytes []byte, pointer any) error {
	v, d := reflect.ValueOf(pointer).Elem(), decoder{rest: bytes}
	if d.decode(v); d.failed || len(d.rest) > 0 {
		return fmt.Errorf("it was not written as a %s", v.Type())
	}
	return nil
}

// A decoder reads zeros once it has failed.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) skip(bytes int) {
	if bytes <= 0 {
		d.rest, d.failed = nil, true
		return
	}
	d.rest = d.rest[bytes:]
}

func (d *decoder) unsigned() uint64 {
	value, bytes := binary.Uvarint(d.rest)
	d.skip(bytes)
	return value
}

// length refuses more items than there are bytes left, unless an item may take none.
func (d *decoder) length(itemsTakeRoom bool) int {
	length := d.unsigned()
	if itemsTakeRoom && length > uint64(len(d.rest)) || length > math.MaxInt32 {
		d.skip(0)
		return 0
	}
	return int(length)
}

func (d *decoder) decode(v reflect.Value) {
	switch t, kind := v.Type(), v.Kind(); {
	case kind == reflect.Bool:
		v.SetBool(d.unsigned() != 0)
	case v.CanInt():
		value, bytes := binary.Varint(d.rest)
		d.skip(bytes)
		v.SetInt(value)
	case v.CanUint():
		v.SetUint(d.unsigned())
	case v.CanFloat():
		v.SetFloat(math.Float64frombits(d.unsigned()))
	case kind == reflect.String:
		length := d.length(true)
		v.SetString(string(d.rest[:length]))
		d.rest = d.rest[length:]
	case kind == reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); isKept(t, i) {
				// Seen through its address, an unexported field can be set.
				d.decode(reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem())
			}
		}
	case kind == reflect.Array:
		d.decodeItems(v)
	case d.unsigned() == 0:
		// It was nil.
	case kind == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		d.decode(v.Elem())
	case kind == reflect.Slice:
		length := d.length(t.Elem().Size() > 0)
		v.Set(reflect.MakeSlice(t, length, length))
		d.decodeItems(v)
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(t))
		for range d.length(t.Key().Size() > 0) {
			key, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
			d.decode(key)
			d.decode(value)
			v.SetMapIndex(key, value)
		}
	default:
		d.skip(0)
	}
}

func (d *decoder) decodeItems(v reflect.Value) {
	for i := range v.Len() {
		d.decode(v.Index(i))
	}
}
