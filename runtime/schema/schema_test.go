package schema_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/runtime/schema"
)

func TestCompileRefusesWhatIsOutsideTheSubset(t *testing.T) {
	for raw, want := range map[string]string{
		`{"type": ["string", "null"]}`:                      "schema.type must be exactly one of",
		`{"type": "string", "pattern": "x", "minimum": 1}`:  "schema.minimum is not a supported keyword; schema.pattern is not",
		`{"type": "object", "required": ["a"]}`:             `names "a", which is not in properties`,
		`{"type": "object", "additionalProperties": {}}`:    "must be true or false",
		`{"type": "object", "properties": {"a": {"x": 1}}}`: "schema.properties.a.x",
		`{"type": "string", "items": {}}`:                   `needs type "array"`,
		`{"enum": [1]}`:                                     "needs a scalar type",
		`{"type": "integer", "enum": [1.5]}`:                "not of type integer",
		`{"type": "string", "enum": ["a"], "const": "b"}`:   "does not include const",
		`{"oneOf": [{}]}`:                                   "at least two",
		`{"type": "string", "oneOf": [{}, {}]}`:             "no type beside it",
		`true`:                                              "must be an object",
		strings.Repeat(`{"type":"array","items":`, 200) + `{}` + strings.Repeat(`}`, 200): "nested more than",
	} {
		_, err := schema.Compile(json.RawMessage(raw))
		require.ErrorIs(t, err, schema.Unsupported, raw)
		assert.ErrorContains(t, err, want)
	}
}

func TestValidateListsEveryViolation(t *testing.T) {
	s, err := schema.CompileObject(json.RawMessage(`{"type": "object", "required": ["id", "tags"], "additionalProperties": false, "properties": {
		"id": {"type": "integer"}, "any": {"title": "anything"},
		"tags": {"type": "array", "items": {"type": "string", "enum": ["a", "b"]}},
		"size": {"oneOf": [{"type": "number"}, {"type": "integer"}, {"type": "null"}]}}}`))
	require.NoError(t, err)
	require.NoError(t, s.Validate(json.RawMessage(`{"id": 1e2, "tags": [], "size": 1.5, "any": [{}]}`)))
	assert.EqualError(t, s.Validate(json.RawMessage(`{"tags": ["a", "c", {}], "size": 1, "extra": 0}`)),
		`id is required; extra is not a known key (known: any, id, size, tags); size must match exactly one oneOf branch, but matches 2; `+
			`tags[1] must be one of ["a","b"]; tags[2] must be of type string, not {}`)
}

func TestDecodeFromAStruct(t *testing.T) {
	type config struct {
		Count int    `json:"count,omitzero" min:"1"`
		Mode  string `json:"mode,omitzero" enum:"a,b"`
	}
	decoded := config{Mode: "a"}
	require.NoError(t, schema.For[config]().Decode(json.RawMessage(`{"count": 2.0}`), &decoded))
	assert.Equal(t, config{2, "a"}, decoded)
	assert.EqualError(t, schema.For[config]().Decode(json.RawMessage(`{"count": 0}`), &decoded), "count must be at least 1")
}

func TestAWrongValueInAMapHasAPath(t *testing.T) {
	type config struct {
		Servers []struct {
			Env map[string]string `json:"env"`
		} `json:"servers"`
	}
	err := schema.For[config]().Decode([]byte(`{"servers": [{"env": {"A/B": "", "PORT": 8080}}]}`), new(config))
	assert.Equal(t, schema.Violations{{Path: schema.Path{"servers", 0, "env", "PORT"}, Problem: "must be of type string, not 8080 (put it in quotes)"}}, err)
}

func FuzzCompileAndValidate(f *testing.F) {
	f.Add(`{"type": "object", "properties": {"a": {"type": "string", "enum": ["x"]}}, "required": ["a"]}`, `{"a": [1]}`)
	f.Add(`{"oneOf": [{"type": "null", "const": null}, {"type": "array", "items": {"type": "integer"}}]}`, `[1, {}]`)
	f.Fuzz(func(t *testing.T, raw, value string) {
		s, err := schema.Compile(json.RawMessage(raw))
		if err != nil {
			require.ErrorIs(t, err, schema.Unsupported)
		} else if s.Validate(json.RawMessage(value)) == nil {
			require.True(t, json.Valid([]byte(value)))
		}
	})
}
