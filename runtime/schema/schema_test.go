package schema_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/schema"
)

func TestCompileRefusesWhatCannotBeChecked(t *testing.T) {
	for _, c := range [][2]string{
		{`{"type": "str"}`, "schema.type must be one or more of"},
		{`{"properties": {"a": {"required": true}}}`, "schema.properties.a.required must be a list of names"},
		{`{"items": 1}`, "schema.items must be an object"},
		{`{"maxLength": "1"}`, "maxLength"},
		{`{"pattern": "(?=a)"}`, `"(?=a)" is not RE2`},
		{`{"$ref": "other.json#/a"}`, "must lead to a part of this schema"},
		{`{"$ref": "#"}`, "loop"},
		{`{"properties": {"a": {"not": {"$ref": "#/properties/a"}}}}`, "loop"},
		{doubling(60), "multiply"},
		{strings.Repeat(`{"items":`, 300) + `{}` + strings.Repeat(`}`, 300), "nested more than"},
	} {
		_, err := schema.Compile([]byte(c[0]))
		require.ErrorIs(t, err, schema.Unsupported, c[0])
		assert.ErrorContains(t, err, c[1])
		assert.NoError(t, schema.CompileLenient([]byte(c[0])).Validate([]byte(`{"a": 1}`)), c[0])
	}
}

// doubling returns a schema that applies 2^levels subschemas to any value.
func doubling(levels int) string {
	var b strings.Builder
	for i := range levels {
		fmt.Fprintf(&b, `"%d": {"anyOf": [{"$ref": "#/%d"}, {"$ref": "#/%[2]d"}]},`, i, i+1)
	}
	return fmt.Sprintf(`{%s "%d": {"type": "null"}, "$ref": "#/0"}`, &b, levels)
}

func TestEveryKeywordIsCheckedInItsPlace(t *testing.T) {
	for _, c := range []struct{ schema, good, bad, want string }{
		{`{"items": {"maximum": 3, "minimum": 1}}`, `[3]`, `[4, 2, 0]`,
			`[0] must satisfy "maximum": 3; [2] must be at least 1`},
		{`{"additionalProperties": {"pattern": "^a"}}`, `{"k": "ab"}`, `{"k": "b"}`, `k must satisfy "pattern": "^a"`},
		{`{"type": ["string", "null"]}`, `null`, `[]`, `the value must be of type string or null, not []`},
		{`{"type": "string", "nullable": true, "maxLength": 1}`, `null`, `"ab"`, `maxLength`},
		{`{"anyOf": [{"type": "string", "minLength": 2}, {"type": "null"}]}`, `"ab"`, `"a"`,
			`the value must satisfy "minLength": 2`},
		{`{"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}`, `{"b": 1}`, `{}`,
			`the value matches no anyOf branch (a is required; or b is required)`},
		{`{"properties": {"next": {"$ref": "#"}, "n": {"$ref": "#n"}}, "$defs": {"n": {"$anchor": "n", "const": 1}}}`,
			`{"next": {"n": 1}}`, `{"next": {"next": {"n": 2}}}`, `next.next.n must be 1`},
		{`{"$schema": "http://json-schema.org/draft-04/schema#", "items": [{"type": "null"}], "additionalItems": false}`,
			`[null]`, `[null, 1]`, `does not fit its schema`},
		{`{"dependencies": {"a": ["b"]}}`, `{"b": 1}`, `{"a": 1}`, `missing properties: ["b"]`},
		{`{"patternProperties": {"^x": {}}, "additionalProperties": false}`, `{"x1": 1}`, `{"y": 1}`, `["y"]`},
		{`{"items": {"multipleOf": 0.01}, "uniqueItems": true}`, `[19.99]`, `[1, 1]`, `must satisfy "uniqueItems": true`},
	} {
		s, err := schema.Compile([]byte(c.schema))
		require.NoError(t, err, c.schema)
		assert.NoError(t, s.Validate([]byte(c.good)), c.schema)
		assert.ErrorContains(t, s.Validate([]byte(c.bad)), c.want)
	}
}

func TestAValueCannotMultiplyTheWork(t *testing.T) {
	const tree = `{"type": "array", "anyOf": [{"items": {"$ref": "#"}}, {"items": {"$ref": "#"}}]}`
	s, err := schema.Compile([]byte(tree))
	require.NoError(t, err)
	nested := func(depth int) []byte { return []byte(strings.Repeat("[", depth) + "1" + strings.Repeat("]", depth)) }
	for _, depth := range []int{0, 5, 10, 15, 20} {
		require.Error(t, s.Validate(nested(depth)))
	}
	assert.ErrorContains(t, s.Validate(nested(60)), "too long to check")
	assert.NoError(t, schema.CompileLenient([]byte(tree)).Validate(nested(60)))
}

func TestALenientSchemaStillChecksTheBasics(t *testing.T) {
	s := schema.CompileLenient([]byte(`{"required": ["id"], "properties": {
		"mail": {"oneOf": [{"type": "string", "pattern": "(?=a)"}, {"type": "string", "pattern": "(?!a)"}]}}}`))
	assert.EqualError(t, s.Validate([]byte(`{"mail": "a"}`)), "id is required")
}

func TestTagsStateKeywords(t *testing.T) {
	type args struct {
		N    int      `json:"n" max:"3"`
		Name string   `json:"name" pattern:"^\\w+$" maxLength:"9" format:"hostname"`
		List []string `json:"list" minItems:"1"`
	}
	assert.EqualError(t, schema.For[args]().Validate([]byte(`{"n": 4, "name": "a b", "list": []}`)),
		`list must satisfy "minItems": 1; n must satisfy "maximum": 3; name must satisfy "pattern": "^\\w+$"`)
}

func TestNoSchemaBreaksACheck(t *testing.T) {
	keywords := strings.Fields(`type properties required additionalProperties items enum const oneOf anyOf allOf not
		$ref $ref $id $dynamicRef nullable minimum multipleOf pattern dependencies propertyNames if then a`)
	leaves := []any{"object", "array", "string", "#", "#/items", "#/oneOf/0", "a", true, false, nil, 0, 1.5}
	random := rand.New(rand.NewPCG(1, 2))
	var generate func(depth, kind int) any
	generate = func(depth, kind int) any {
		list, object := []any{}, map[string]any{}
		switch {
		case depth == 0 || kind == 0:
			return leaves[random.IntN(len(leaves))]
		case kind == 1:
			for range random.IntN(3) {
				list = append(list, generate(depth-1, random.IntN(3)))
			}
			return list
		}
		for range random.IntN(4) {
			object[keywords[random.IntN(len(keywords))]] = generate(depth-1, random.IntN(3))
		}
		return object
	}
	for range 3000 {
		raw, value := jsonx.Must(generate(4, 2)), jsonx.Must(generate(3, random.IntN(3)))
		lenient := schema.CompileLenient(raw).Validate(value)
		if s, err := schema.Compile(raw); err == nil && s.Validate(value) == nil {
			require.NoError(t, lenient, "%s %s", raw, value)
		}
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

func TestLongIntegers(t *testing.T) {
	for _, more := range []string{"", `, "maximum": 18446744073709551615`} {
		s, err := schema.Compile([]byte(`{"type": "integer", "minimum": 9007199254740993, "enum": [1, 1234567890123456789]` + more + `}`))
		require.NoError(t, err)
		assert.NoError(t, s.Validate([]byte(`1234567890123456789`)))
		assert.ErrorContains(t, s.Validate([]byte(`2`)), "must be one of [1,1234567890123456789]")
		assert.ErrorContains(t, s.Validate([]byte(`1`)), "must be at least 9007199254740993")
	}
	var decoded struct {
		ID int64 `json:"id"`
	}
	s := schema.ForType(reflect.TypeOf(decoded))
	require.NoError(t, s.Decode([]byte(`{"id": 1234567890123456789}`), &decoded))
	assert.EqualValues(t, 1234567890123456789, decoded.ID)
	assert.EqualError(t, s.Decode([]byte(`{"id": 12345678901234567890}`), &decoded), "id is out of range")
}
