// Package schema checks JSON against the subset of JSON Schema that tools,
// workflows and configs use: one type, properties, required, a boolean
// additionalProperties, items, enum, const, oneOf, and the annotations
// description, title, default and examples. Anything else is refused, never
// ignored.
package schema

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/fault"
)

// Unsupported is the code of a schema outside the subset.
const Unsupported fault.Code = "UNSUPPORTED_SCHEMA"

const maxDepth = 64

// Schema is a compiled schema.
type Schema struct {
	kind       string // empty for any JSON
	properties map[string]*Schema
	required   []string
	closed     bool
	items      *Schema
	allowed    []any
	oneOf      []*Schema
	minimum    *float64
}

// Compile checks that raw lies within the subset and lists every violation if not.
func Compile(raw json.RawMessage) (*Schema, error) { return compile(raw, false) }

// CompileObject is [Compile] for a schema whose root must be an object.
func CompileObject(raw json.RawMessage) (*Schema, error) {
	s, err := Compile(raw)
	if err == nil && s.kind != "object" {
		return nil, Unsupported.Errorf(`unsupported schema: the root must have type "object"`)
	}
	return s, err
}

// CompileConfig is [Compile] that also takes the keyword minimum.
func CompileConfig(raw json.RawMessage) (*Schema, error) { return compile(raw, true) }

// For compiles [abi.SchemaOf], with its min tags. It panics if T's tags are wrong.
func For[T any]() *Schema { return ForType(reflect.TypeFor[T]()) }

// ForType is [For] for a type that is a value.
func ForType(t reflect.Type) *Schema {
	s, err := CompileConfig(abi.SchemaOfType(t))
	if err != nil {
		panic(err)
	}
	return s
}

func compile(raw json.RawMessage, bounds bool) (*Schema, error) {
	value, err := jsonx.Decode[any](raw)
	if err != nil {
		return nil, Unsupported.Errorf("the schema is not JSON: %w", err)
	}
	c := compiler{bounds: bounds}
	s := c.node(value, Path{"schema"})
	if len(c.Violations) > 0 {
		return nil, Unsupported.Errorf("unsupported schema: %w", c.Violations)
	}
	return s, nil
}

type compiler struct {
	Violations
	bounds bool
}

func (c *compiler) node(value any, at Path) *Schema {
	s := new(Schema)
	keywords, ok := value.(map[string]any)
	switch {
	case !ok:
		c.add(at, "must be an object")
		return s
	case len(at) > 2*maxDepth:
		c.add(at[:1], "is nested more than %d deep", maxDepth)
		return s
	}
	if kind, present := keywords["type"]; present {
		kinds := []string{"object", "array", "string", "number", "integer", "boolean", "null"}
		if s.kind, _ = kind.(string); !slices.Contains(kinds, s.kind) {
			c.add(at.With("type"), "must be exactly one of %s (use oneOf for alternatives)", strings.Join(kinds, ", "))
			return s
		}
	}
	// Sorted, so that const is read before enum and properties before required.
	for _, name := range slices.Sorted(maps.Keys(keywords)) {
		if problem := c.keyword(s, name, keywords[name], at.With(name)); problem != "" {
			c.add(at.With(name), "%s", problem)
		}
	}
	return s
}

func (c *compiler) keyword(s *Schema, name string, value any, at Path) (problem string) {
	list, isList := value.([]any)
	switch name {
	case "type", "default", "examples":
	case "description", "title":
		if _, ok := value.(string); !ok {
			return "must be a string"
		}
	case "properties", "required", "additionalProperties":
		if s.kind != "object" {
			return `needs type "object" beside it`
		}
		return c.objectKeyword(s, name, value, at)
	case "items":
		if s.kind != "array" {
			return `needs type "array" beside it`
		}
		s.items = c.node(value, at)
	case "const":
		return s.allow([]any{value})
	case "enum":
		if len(list) == 0 {
			return "must be a list that is not empty"
		}
		return s.allow(list)
	case "oneOf":
		if !isList || len(list) < 2 || s.kind != "" {
			return "must list at least two schemas and have no type beside it"
		}
		for i, branch := range list {
			s.oneOf = append(s.oneOf, c.node(branch, at.With(i)))
		}
	default:
		minimum, ok := value.(float64)
		if !ok || name != "minimum" || !c.bounds {
			return "is not a supported keyword"
		}
		s.minimum = &minimum
	}
	return ""
}

func (c *compiler) objectKeyword(s *Schema, name string, value any, at Path) (problem string) {
	switch name {
	case "properties":
		properties, ok := value.(map[string]any)
		if !ok {
			return "must be an object"
		}
		s.properties = make(map[string]*Schema, len(properties))
		for _, key := range slices.Sorted(maps.Keys(properties)) {
			s.properties[key] = c.node(properties[key], at.With(key))
		}
	case "required":
		names, ok := value.([]any)
		if !ok {
			return "must be a list of names"
		}
		for _, name := range names {
			key, isName := name.(string)
			if !isName || s.properties[key] == nil {
				c.add(at, "names %s, which is not in properties", jsonx.Must(name))
			}
			s.required = append(s.required, key)
		}
	default:
		open, ok := value.(bool)
		if !ok {
			return "must be true or false"
		}
		s.closed = !open
	}
	return ""
}

func (s *Schema) allow(values []any) (problem string) {
	if s.kind == "" || s.kind == "object" || s.kind == "array" {
		return "needs a scalar type beside it"
	}
	for _, value := range values {
		if !isKind(value, s.kind) {
			return fmt.Sprintf("holds %s, which is not of type %s", jsonx.Must(value), s.kind)
		}
	}
	if s.allowed == nil {
		s.allowed = values
	} else if !slices.Contains(values, s.allowed[0]) {
		return "does not include const"
	}
	return ""
}
