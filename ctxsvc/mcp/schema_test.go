package mcp

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/schema"
)

func decode(t *testing.T, text string) any {
	value, err := jsonx.Decode[any]([]byte(text))
	require.NoError(t, err)
	return value
}

func TestPublicName(t *testing.T) {
	fits := strings.Repeat("a", 56)
	assert.Equal(t, "mcp__s__"+fits, publicName("s", fits))
	assert.Regexp(t, `^mcp__s__a{43}_[0-9a-f]{12}$`, publicName("s", fits+"a"))
	assert.NotEqual(t, publicName("s", "读"), publicName("s", "写"))
}

func TestSimplify(t *testing.T) {
	for _, c := range [][2]string{
		{`true`, `{}`},
		{`{"type": "str", "required": true}`, `{"description": "Schema: {\"required\":true,\"type\":\"str\"}"}`},
		{`{"$schema": "x", "type": "string", "description": "A link.", "format": "uri", "default": "a"}`,
			`{"type": "string", "description": "A link. Schema: {\"format\":\"uri\"}", "default": "a"}`},
		{`{"type": ["integer", "number", "null"]}`, `{"oneOf": [{"type": "number"}, {"type": "null"}]}`},
		{`{"type": "string", "nullable": true, "enum": ["a"]}`, `{"oneOf": [{"type": "string", "enum": ["a"]}, {"type": "null"}]}`},
		{`{"anyOf": [{"type": "array"}, {"type": "null"}]}`, `{"oneOf": [{"type": "array", "items": {}}, {"type": "null"}]}`},
		{`{"anyOf": [{"type": "integer"}, {"type": "number"}]}`, `{"description": "Schema: {\"anyOf\":[{\"type\":\"integer\"},{\"type\":\"number\"}]}"}`},
		{`{"type": "object", "required": ["a", "a"], "additionalProperties": {"type": "string"}}`,
			`{"type": "object", "properties": {"a": {}}, "required": ["a"], "description": "Schema: {\"additionalProperties\":{\"type\":\"string\"}}"}`},
		{`{"allOf": [{"$ref": "#/definitions/a~1b"}, {"properties": {"b": {"$ref": "https://example.com/s"}}}],
		   "definitions": {"a/b": {"type": "object", "properties": {"a": {"type": "null"}}}}}`,
			`{"type": "object", "properties": {"a": {"type": "null"}, "b": {}}}`},
		{`{"$ref": "#/$defs/t", "$defs": {"t": {"type": "array", "items": {"$ref": "#/$defs/t"}}}}`, `{"type": "array", "items": {}}`},
	} {
		assert.JSONEq(t, c[1], string(jsonx.Must(simplify(decode(t, c[0])))), c[0])
	}
	for _, root := range []any{nil, node{"description": strings.Repeat("x", maxSchemaBytes)}} {
		assert.JSONEq(t, `{"type": "object", "properties": {}}`, string(jsonx.Must(simplifyArguments(root))))
	}
}

func TestReferencesCannotMultiplyASchema(t *testing.T) {
	definitions := node{}
	for i := range 100 {
		next := node{"$ref": fmt.Sprint("#/$defs/", i+1)}
		properties := node{}
		for name := range 300 {
			properties[fmt.Sprint(name)] = next
		}
		definitions[fmt.Sprint(i)] = node{"type": "object", "properties": properties, "description": strings.Repeat("long ", 3000)}
	}
	for _, root := range []string{"#/$defs/0", "#/$defs/99"} {
		wide := node{}
		for name := range 1000 {
			wide[fmt.Sprint(name)] = node{"$ref": root}
		}
		assert.Less(t, len(jsonx.Must(simplifyArguments(node{"properties": wide, "$defs": definitions}))), 200_000)
	}
}

func TestAnySchemaEndsUpInTheSubset(t *testing.T) {
	keywords := strings.Fields("type type type properties required additionalProperties items enum const oneOf anyOf allOf $ref nullable description default minimum")
	leaves := []any{"object", "array", "string", "integer", "number", "null", "#", "#/items", "#/oneOf/0", true, false, nil, 1.5}
	random := rand.New(rand.NewPCG(1, 2))
	var generate func(depth, kind int) any
	generate = func(depth, kind int) any {
		list, object := []any{}, node{}
		switch {
		case depth == 0 || kind == 0:
			return leaves[random.IntN(len(leaves))]
		case kind == 1:
			for range random.IntN(4) {
				list = append(list, generate(depth-1, random.IntN(3)))
			}
			return list
		}
		for range random.IntN(6) {
			object[keywords[random.IntN(len(keywords))]] = generate(depth-1, random.IntN(3))
		}
		return object
	}
	for range 2000 {
		root := generate(5, 2)
		before := string(jsonx.Must(root))
		_, err := schema.Compile(jsonx.Must(simplify(root)))
		require.NoError(t, err, before)
		_, err = schema.CompileObject(jsonx.Must(simplifyArguments(root)))
		require.NoError(t, err, before)
		require.Equal(t, before, string(jsonx.Must(root)), "the original is left alone")
	}
}
