// Package args reads a plugin's args strictly, and describes them as a JSON Schema.
package args

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"strings"
)

type field struct {
	reflect.StructField
	key      string
	required bool
}

// fieldsOf lists a struct's keys. Those of an embedded struct without a key count as its own.
func fieldsOf(t reflect.Type) (fields []field) {
	for i := range t.NumField() {
		f := t.Field(i)
		key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if f.Anonymous && key == "" && f.Type.Kind() == reflect.Struct {
			for _, inner := range fieldsOf(f.Type) {
				inner.Index = append([]int{i}, inner.Index...)
				fields = append(fields, inner)
			}
		} else if f.IsExported() && key != "-" {
			fields = append(fields, field{f, cmp.Or(key, f.Name), f.Tag.Get("required") == "true"})
		}
	}
	return fields
}

// readsItself says whether a type has a form of its own in JSON.
func readsItself(t reflect.Type) bool {
	switch reflect.New(t).Interface().(type) {
	case json.Unmarshaler, encoding.TextUnmarshaler:
		return true
	}
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}

func applyDefaults(v reflect.Value) {
	if defaulter, ok := v.Addr().Interface().(interface{ Default() }); ok {
		defaulter.Default()
	}
}

// fresh makes a value that has its defaults.
func fresh(t reflect.Type) reflect.Value {
	v := reflect.New(t).Elem()
	if t.Kind() == reflect.Struct && !readsItself(t) {
		for _, f := range fieldsOf(t) {
			v.FieldByIndex(f.Index).Set(fresh(f.Type))
		}
	}
	applyDefaults(v)
	return v
}
