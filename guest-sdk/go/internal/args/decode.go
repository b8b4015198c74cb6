package args

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Decode reads args over their defaults. Unlike encoding/json, it minds the case of keys, takes a
// null as absent, and names the path of whatever is wrong.
func Decode[T any](text []byte) (T, error) {
	v := fresh(reflect.TypeFor[T]())
	err := decode(text, v, "")
	return *v.Addr().Interface().(*T), err
}

func decode(text []byte, v reflect.Value, path string) error {
	t := v.Type()
	switch kind := t.Kind(); {
	case string(text) == "null":
		return nil
	case readsItself(t):
	case kind == reflect.Struct:
		return decodeStruct(text, v, path)
	case kind == reflect.Pointer:
		if v.IsNil() {
			v.Set(fresh(t.Elem()).Addr())
		}
		return decode(text, v.Elem(), path)
	case kind == reflect.Slice:
		var items []json.RawMessage
		if err := unmarshal(text, &items, t, path); err != nil {
			return err
		}
		v.Set(reflect.MakeSlice(t, len(items), len(items)))
		for i, item := range items {
			v.Index(i).Set(fresh(t.Elem()))
			if err := decode(item, v.Index(i), fmt.Sprintf("%s[%d]", path, i)); err != nil {
				return err
			}
		}
		return nil
	case kind == reflect.Map && t.Key().Kind() == reflect.String:
		return decodeMap(text, v, path)
	}
	return unmarshal(text, v.Addr().Interface(), t, path)
}

func decodeMap(text []byte, v reflect.Value, path string) error {
	entries, err := entriesOf(text, v.Type(), path)
	if err != nil {
		return err
	}
	v.Set(reflect.MakeMap(v.Type()))
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		value := fresh(v.Type().Elem())
		if err := decode(entries[key], value, below(path, key)); err != nil {
			return err
		}
		v.SetMapIndex(reflect.ValueOf(key).Convert(v.Type().Key()), value)
	}
	return nil
}

func decodeStruct(text []byte, v reflect.Value, path string) error {
	entries, err := entriesOf(text, v.Type(), path)
	if err != nil {
		return err
	}
	fields := fieldsOf(v.Type())
	var keys []string
	for _, f := range fields {
		keys = append(keys, f.key)
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if len(keys) == 0 {
			return fault(below(path, key), "unknown field, and there are none")
		} else if !slices.Contains(keys, key) {
			return fault(below(path, key), "unknown field, expected one of "+strings.Join(keys, ", "))
		}
	}
	for _, f := range fields {
		if entry, given := entries[f.key]; given {
			err = decode(entry, v.FieldByIndex(f.Index), below(path, f.key))
		} else if f.required {
			err = fault(below(path, f.key), "missing field")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func entriesOf(text []byte, t reflect.Type, path string) (entries map[string]json.RawMessage, err error) {
	err = unmarshal(text, &entries, t, path)
	maps.DeleteFunc(entries, func(_ string, entry json.RawMessage) bool { return string(entry) == "null" })
	return entries, err
}

func unmarshal(text []byte, into any, t reflect.Type, path string) error {
	err := json.Unmarshal(text, into)
	if mismatch := new(json.UnmarshalTypeError); errors.As(err, &mismatch) && !readsItself(t) {
		return fault(path, fmt.Sprintf("expected %s, got %s", expected(t), mismatch.Value))
	} else if err != nil {
		return fault(path, err.Error())
	}
	return nil
}

func expected(t reflect.Type) string {
	if least, most, ok := bounds(t); ok {
		return fmt.Sprintf("a whole number from %d to %d", least, most)
	}
	return "a value of type " + jsonType(t)
}

func below(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

func fault(path, message string) error {
	return errors.New(strings.TrimPrefix(path+": "+message, ": "))
}
