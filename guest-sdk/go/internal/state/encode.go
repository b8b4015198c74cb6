// Package state turns a plugin's cycle state into bytes and back.
//
// The standard encodings drop unexported fields, which is what a kube-scheduler plugin's state is
// made of. This one keeps them. It does not describe itself, so both ends need the same type.
package state

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
)

// deepest ends a cycle of pointers.
const deepest = 200

// Encode takes a pointer to the value.
func Encode(pointer any) ([]byte, error) { return encode(nil, reflect.ValueOf(pointer).Elem(), 0) }

// isKept is false for a field that is tagged `state:"-"`.
func isKept(t reflect.Type, field int) bool { return t.Field(field).Tag != `state:"-"` }

func flag(out []byte, set bool) []byte {
	if set {
		return append(out, 1)
	}
	return append(out, 0)
}

func encode(out []byte, v reflect.Value, depth int) (_ []byte, err error) {
	if depth++; depth > deepest {
		return nil, fmt.Errorf("a %s points back at itself, or nests too deeply", v.Type())
	}
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		return flag(out, v.Bool()), nil
	case v.CanInt():
		return binary.AppendVarint(out, v.Int()), nil
	case v.CanUint():
		return binary.AppendUvarint(out, v.Uint()), nil
	case v.CanFloat():
		return binary.AppendUvarint(out, math.Float64bits(v.Float())), nil
	case kind == reflect.String:
		return append(binary.AppendUvarint(out, uint64(v.Len())), v.String()...), nil
	case kind == reflect.Struct:
		for i := 0; i < v.NumField() && err == nil; i++ {
			if isKept(v.Type(), i) {
				out, err = encode(out, v.Field(i), depth)
			}
		}
	case kind == reflect.Array:
		return encodeItems(out, v, depth)
	case kind != reflect.Pointer && kind != reflect.Slice && kind != reflect.Map:
		return nil, fmt.Errorf("a %s cannot be stored; use a concrete type, or tag the field `state:\"-\"`", v.Type())
	case v.IsNil():
		return flag(out, false), nil
	case kind == reflect.Pointer:
		return encode(flag(out, true), v.Elem(), depth)
	case kind == reflect.Slice:
		return encodeItems(binary.AppendUvarint(flag(out, true), uint64(v.Len())), v, depth)
	default:
		out = binary.AppendUvarint(flag(out, true), uint64(v.Len()))
		for entry := v.MapRange(); err == nil && entry.Next(); {
			if out, err = encode(out, entry.Key(), depth); err == nil {
				out, err = encode(out, entry.Value(), depth)
			}
		}
	}
	return out, err
}

func encodeItems(out []byte, v reflect.Value, depth int) (_ []byte, err error) {
	for i := 0; i < v.Len() && err == nil; i++ {
		out, err = encode(out, v.Index(i), depth)
	}
	return out, err
}
