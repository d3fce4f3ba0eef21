// Package schema checks JSON against a JSON Schema, and says where and how a value does not fit.
//
// google/jsonschema-go gives the verdict. It reports one violation without its place, and is too slow to set up for
// every row at start-up. So this package checks the basic keywords itself, to list violations with their paths, and
// a schema that has no others does not need the library.
package schema

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/fault"
)

// Unsupported is the code of a schema that is malformed, or that cannot be checked.
const Unsupported fault.Code = "UNSUPPORTED_SCHEMA"

// basic lists the keywords that need no library.
var basic = []string{
	"type", "properties", "required", "additionalProperties", "items", "enum", "const", "oneOf", "minimum",
	"description", "title", "default", "examples", "format", "$schema", "$id",
}

// Schema is a compiled schema. It is safe for concurrent use.
type Schema struct {
	root    *Node
	basic   bool     // It has only basic keywords, so the time to check a value is bounded.
	library *library // It is nil for a basic schema, and for one that the library refused.
	lenient bool
}

// Compile refuses a schema that is malformed, refers to another document, or could never be checked to the end.
func Compile(raw json.RawMessage) (*Schema, error) {
	s, err := compile(raw)
	if err != nil {
		return nil, Unsupported.Errorf("unsupported schema: %w", err)
	}
	return s, nil
}

// CompileObject is [Compile] for a schema whose root must be an object.
func CompileObject(raw json.RawMessage) (*Schema, error) {
	s, err := Compile(raw)
	if err != nil {
		return nil, err
	}
	if s.root.Keywords["type"] != "object" {
		return nil, Unsupported.Errorf(`unsupported schema: the root must have type "object"`)
	}
	return s, nil
}

// CompileLenient takes any schema, for values that their receiver checks again. Of a schema that [Compile] refuses,
// only the basic keywords are checked. A value that would take too long to check is let through.
func CompileLenient(raw json.RawMessage) *Schema {
	s, _ := compile(raw)
	s.lenient = true
	return s
}

// For compiles [abi.SchemaOf]. It panics if T's tags are wrong.
func For[T any]() *Schema { return ForType(reflect.TypeFor[T]()) }

// ForType is [For] for a type that is a value.
func ForType(t reflect.Type) *Schema {
	s, err := Compile(abi.SchemaOfType(t))
	if err != nil {
		panic(err)
	}
	return s
}

// compile returns a schema even with an error.
func compile(raw json.RawMessage) (*Schema, error) {
	d := read(raw)
	s := &Schema{root: d.nodes[0], basic: !slices.ContainsFunc(d.nodes, needsLibrary)}
	if err := d.problems.Err(); err != nil || s.basic {
		return s, err
	}
	if !affordable(d.nodes, nil, 0) {
		return s, Violations{{Path{"schema"}, "has references that loop or multiply without end"}}
	}
	var err error
	s.library, err = newLibrary(d.nodes)
	return s, err
}

func needsLibrary(n *Node) bool {
	for keyword := range n.Keywords {
		if !slices.Contains(basic, keyword) {
			return true
		}
	}
	return isType(n.Keywords["items"], "array")
}
