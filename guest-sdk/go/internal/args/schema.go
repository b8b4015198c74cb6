package args

import (
	"math"
	"reflect"
	"slices"
)

// Schema describes what Decode takes. A type may describe itself with a method JSONSchema.
func Schema[T any]() map[string]any { return schemaOf(fresh(reflect.TypeFor[T]()), nil) }

// schemaOf takes defaults from v. within lists the structs around it, to end a recursive type.
func schemaOf(v reflect.Value, within []reflect.Type) map[string]any {
	t := v.Type()
	if own, ok := v.Addr().Interface().(interface{ JSONSchema() map[string]any }); ok {
		return own.JSONSchema()
	}
	if readsItself(t) || slices.Contains(within, t) || t.Kind() == reflect.Interface {
		return map[string]any{}
	}
	within = append(within, t)
	schema := map[string]any{"type": jsonType(t)}
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(fresh(t.Elem()), within)
	case reflect.Slice, reflect.Array:
		schema["items"] = schemaOf(fresh(t.Elem()), within)
	case reflect.Map:
		schema["additionalProperties"] = schemaOf(fresh(t.Elem()), within)
	case reflect.Struct:
		addProperties(schema, v, within)
	}
	if least, most, ok := bounds(t); ok {
		if least == 0 || t.Bits() < 32 {
			schema["minimum"] = least
		}
		if t.Bits() < 32 {
			schema["maximum"] = most
		}
	}
	return schema
}

func addProperties(schema map[string]any, v reflect.Value, within []reflect.Type) {
	properties, required := map[string]any{}, []string(nil)
	for _, f := range fieldsOf(v.Type()) {
		value := v.FieldByIndex(f.Index)
		property := schemaOf(value, within)
		if description := f.Tag.Get("description"); description != "" {
			property["description"] = description
		}
		if f.required {
			required = append(required, f.key)
		} else if !value.IsZero() {
			property["default"] = value.Interface()
		}
		properties[f.key] = property
	}
	schema["properties"], schema["additionalProperties"] = properties, false
	if required != nil {
		schema["required"] = required
	}
}

func jsonType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Bool:
		return "boolean"
	case reflect.String:
		return "string"
	case reflect.Float32, reflect.Float64:
		return "number"
	case reflect.Slice, reflect.Array:
		return "array"
	case reflect.Map, reflect.Struct:
		return "object"
	}
	return "integer"
}

// bounds gives the range of an integer type.
func bounds(t reflect.Type) (least int64, most uint64, ok bool) {
	if zero := reflect.Zero(t); zero.CanInt() {
		return math.MinInt64 >> (64 - t.Bits()), math.MaxInt64 >> (64 - t.Bits()), true
	} else if zero.CanUint() {
		return 0, math.MaxUint64 >> (64 - t.Bits()), true
	}
	return 0, 0, false
}
