package codemode

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnySchemaHasAType(t *testing.T) {
	for _, c := range [][2]string{
		{`{"type": ["integer", "null"]}`, `number | null`},
		{`{"anyOf": [{"type": "string", "pattern": "a*/"}, false]}`, `/* (pattern: "a* /") */ string | never`},
		{`{"type": "object", "additionalProperties": {"enum": [1, "a"]}}`, `Record<string, 1 | "a">`},
		{`{"$ref": "#/$defs/t", "$defs": {"t": {"type": "array", "items": {"$ref": "#/$defs/t"}}}}`, `Array<unknown>`},
		{`{"allOf": [{"type": ["string", "null"]}, {"const": "a"}]}`, `(string | null) & ("a")`},
		{`{"type": "str", "properties": 1, "items": 2, "$ref": "other.json"}`, `Record<string, unknown>`},
		{`{"enum": [1234567890123456789]}`, `1234567890123456789`},
		{``, `unknown`},
	} {
		assert.Equal(t, c[1], typeOf([]byte(c[0])), c[0])
	}
}

func TestReferencesCannotMultiplyAType(t *testing.T) {
	var levels strings.Builder
	for i := range 60 {
		fmt.Fprintf(&levels, `"%d": {"properties": {"a": {"$ref": "#/%d"}, "b": {"$ref": "#/%[2]d"}}},`, i, i+1)
	}
	assert.Less(t, len(typeOf([]byte(`{`+levels.String()+`"$ref": "#/0"}`))), 2*maxTypeBytes)
}
