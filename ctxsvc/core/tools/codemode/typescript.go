package codemode

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/schema"
)

const (
	unknown = "unknown"

	// References are written out in place, which can multiply a schema. Past this size the rest is unknown.
	maxTypeBytes = 100_000
)

// noted lists the keywords that TypeScript cannot express, and that a comment gives instead.
var noted = []string{
	"format", "pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
	"minLength", "maxLength", "minItems", "maxItems", "uniqueItems",
}

// typeOf writes any schema as a TypeScript type. What it cannot express is unknown.
func typeOf(raw json.RawMessage) string { return new(typeWriter).write(schema.Read(raw), "  ") }

type typeWriter struct {
	enclosing []*schema.Node
	bytes     int // roughly, so far
}

func (w *typeWriter) write(n *schema.Node, indent string) string {
	w.bytes += len(indent) + len(unknown)
	switch {
	case n.Never:
		return "never"
	case w.bytes > maxTypeBytes || slices.Contains(w.enclosing, n):
		return unknown
	}
	w.enclosing = append(w.enclosing, n)
	defer func() { w.enclosing = w.enclosing[:len(w.enclosing)-1] }()

	parts := []string{w.own(n, indent)}
	for _, part := range slices.Concat(n.Subschemas["$ref"], n.Subschemas["allOf"]) {
		parts = append(parts, w.inline(part, indent))
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		var choices []string
		for _, branch := range n.Subschemas[keyword] {
			choices = append(choices, w.inline(branch, indent))
		}
		parts = append(parts, strings.Join(choices, " | "))
	}
	return intersection(parts)
}

func intersection(parts []string) string {
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" || part == unknown })
	switch len(parts) {
	case 0:
		return unknown
	case 1:
		return parts[0]
	}
	return "(" + strings.Join(parts, ") & (") + ")"
}

// own writes what a schema says itself, without its references and branches.
func (w *typeWriter) own(n *schema.Node, indent string) string {
	values, _ := n.Keywords["enum"].([]any)
	if only, ok := n.Keywords["const"]; ok {
		values = []any{only}
	}
	var choices []string
	for _, value := range values {
		choices = append(choices, w.count(string(jsonx.Must(value))))
	}
	if choices != nil {
		return strings.Join(choices, " | ")
	}
	if n.Types == nil && n.Properties != nil {
		return w.object(n, indent)
	}
	for _, name := range n.Types {
		switch name {
		case "object":
			name = w.object(n, indent)
		case "array":
			name = w.array(n, indent)
		case "integer":
			name = "number"
		}
		choices = append(choices, name)
	}
	return strings.Join(choices, " | ")
}

func (w *typeWriter) array(n *schema.Node, indent string) string {
	var choices []string
	for _, item := range slices.Concat(n.Subschemas["prefixItems"], n.Subschemas["items"]) {
		choices = append(choices, w.inline(item, indent))
	}
	if choices == nil {
		return "unknown[]"
	}
	return "Array<" + strings.Join(choices, " | ") + ">"
}

func (w *typeWriter) object(n *schema.Node, indent string) string {
	if len(n.Properties) == 0 {
		if n.Closed() {
			return "{}"
		}
		values := unknown
		if others := n.Subschemas["additionalProperties"]; len(others) == 1 && !others[0].Never {
			values = w.inline(others[0], indent)
		}
		return "Record<string, " + values + ">"
	}
	var b strings.Builder
	inner := indent + "  "
	for _, name := range slices.Sorted(maps.Keys(n.Properties)) {
		property, colon := n.Properties[name], "?: "
		if slices.Contains(n.Required, name) {
			colon = ": "
		}
		b.WriteString(w.count(comment(inner, annotation(property)) + inner + key(name) + colon))
		b.WriteString(w.write(property, inner) + "\n")
	}
	return "{\n" + b.String() + indent + "}"
}

// inline writes a schema that has no line of its own, with its description in front.
func (w *typeWriter) inline(n *schema.Node, indent string) string {
	note := strings.Join(strings.Fields(annotation(n)), " ")
	if note == "" || w.bytes > maxTypeBytes {
		return w.write(n, indent)
	}
	return w.count("/* "+strings.ReplaceAll(note, "*/", "* /")+" */ ") + w.write(n, indent)
}

func (w *typeWriter) count(written string) string {
	w.bytes += len(written)
	return written
}

// annotation returns a schema's description, followed by what its type does not say.
func annotation(n *schema.Node) string {
	description, _ := n.Keywords["description"].(string)
	for _, keyword := range noted {
		if value, ok := n.Keywords[keyword]; ok {
			description += " (" + keyword + ": " + string(jsonx.Must(value)) + ")"
		}
	}
	if value, ok := n.Keywords["default"]; ok {
		description += " Default: " + string(jsonx.Must(value))
	}
	return description
}
