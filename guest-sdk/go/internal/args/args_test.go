package args

import (
	"encoding/json"
	"reflect"
	"testing"
)

type rule struct {
	Key    string `json:"key" required:"true"`
	Weight uint8  `json:"weight,omitempty" description:"How much."`
}

func (r *rule) Default() { r.Weight = 1 }

type common struct {
	Dry bool `json:"dry"`
}

type sample struct {
	common
	Limit int64           `json:"limit"`
	Rules []rule          `json:"rules"`
	Named map[string]rule `json:"named"`
	Next  *sample         `json:"next"`
}

func (s *sample) Default() { s.Limit = 5 }

func TestDefaultsHoldAtEveryDepthAndNullIsAbsent(t *testing.T) {
	got, err := Decode[sample]([]byte(`{"dry": true, "limit": null, "rules": [{"key": "a"}],
		"named": {"b": {"key": "b", "weight": 0}, "c": null}, "next": {}}`))
	want := sample{common{true}, 5, []rule{{"a", 1}}, map[string]rule{"b": {"b", 0}}, &sample{Limit: 5}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAFaultNamesItsPath(t *testing.T) {
	for text, want := range map[string]string{
		`{"Limit": 1}`:                                  "Limit: unknown field, expected one of dry, limit, rules, named, next",
		`{"rules": [{"key": null}]}`:                    "rules[0].key: missing field",
		`{"next": {"rules": {}}}`:                       "next.rules: expected a value of type array, got object",
		`{"named": {"a": {"key": "a", "weight": 256}}}`: "named.a.weight: expected a whole number from 0 to 255, got number 256",
	} {
		if _, err := Decode[sample]([]byte(text)); err == nil || err.Error() != want {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestTheSchemaHasRangesDefaultsAndDescriptions(t *testing.T) {
	got, _ := json.Marshal(Schema[sample]()["properties"].(map[string]any)["rules"])
	want := `{"items":{"additionalProperties":false,"properties":{"key":{"type":"string"},"weight":{"default":1,` +
		`"description":"How much.","maximum":255,"minimum":0,"type":"integer"}},"required":["key"],"type":"object"},"type":"array"}`
	if string(got) != want {
		t.Errorf("got %s", got)
	}
}
