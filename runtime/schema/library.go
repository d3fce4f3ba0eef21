package schema

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
)

// assertions are the keywords without subschemas that the library checks, apart from type.
var assertions = []string{
	"enum", "const", "multipleOf", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum",
	"minLength", "maxLength", "pattern", "minItems", "maxItems", "uniqueItems", "minContains", "maxContains",
	"required", "dependentRequired", "minProperties", "maxProperties",
}

const maxQuoted = 300 // of a schema or a value, in a violation

// library is google/jsonschema-go, given each node as a property of one root. It can therefore be asked about any
// subschema, and it follows only the references that [affordable] has counted.
type library struct{ resolved *jsonschema.Resolved }

func newLibrary(nodes []*Node) (*library, error) {
	root := &jsonschema.Schema{Properties: make(map[string]*jsonschema.Schema, len(nodes))}
	for _, n := range nodes {
		if pattern, ok := n.Keywords["pattern"].(string); ok {
			if _, err := regexp.Compile(pattern); err != nil {
				return nil, fmt.Errorf("the pattern %.100q is not RE2: %w", pattern, err)
			}
		}
		part := new(jsonschema.Schema)
		keywords := jsonx.Must(n.forLibrary())
		if err := part.UnmarshalJSON(keywords); err != nil {
			quoted := text.Clip(string(keywords), maxQuoted)
			return nil, fmt.Errorf("a keyword in %s has the wrong type: %w", quoted, err)
		}
		root.Properties[n.id] = part
	}
	resolved, err := root.Resolve(nil)
	if err != nil {
		return nil, err
	}
	return &library{resolved}, nil
}

// forLibrary returns the node's own keywords as draft 2020-12 has them.
func (n *Node) forLibrary() any {
	if n.Never {
		return false
	}
	keywords := map[string]any{}
	for _, keyword := range assertions {
		if value, present := n.Keywords[keyword]; present {
			keywords[keyword] = value
		}
	}
	if n.Types != nil {
		keywords["type"] = n.Types
	}
	// The library divides floats, and so would refuse 19.99 as a multiple of 0.01.
	if factor, ok := rounded(keywords["multipleOf"]).(float64); ok && factor != math.Trunc(factor) {
		delete(keywords, "multipleOf")
	}
	for keyword, linked := range n.linked {
		keywords[keyword] = references(linked)
	}
	if target, ok := n.linked["$ref"].(*Node); ok {
		keywords["$ref"] = target.pointer()
	}
	rename := func(old, current string) {
		if value, present := keywords[old]; present {
			keywords[current] = value
			delete(keywords, old)
		}
	}
	rename("dependencies", "dependentSchemas")
	if isType(n.Keywords["items"], "array") {
		rename("items", "prefixItems")
		rename("additionalItems", "items")
	}
	if n.Keywords["nullable"] == true {
		return map[string]any{"if": map[string]any{"type": "null"}, "else": keywords}
	}
	return keywords
}

func (n *Node) pointer() string { return "#/properties/" + n.id }

// references puts a reference in the place of each node.
func references(linked any) any {
	switch linked := linked.(type) {
	case *Node:
		if linked.Never { // The library words this better in place.
			return false
		}
		return map[string]any{"$ref": linked.pointer()}
	case []*Node:
		list := make([]any, len(linked))
		for i, n := range linked {
			list[i] = references(n)
		}
		return list
	case map[string]*Node:
		members := make(map[string]any, len(linked))
		for name, n := range linked {
			members[name] = references(n)
		}
		return members
	}
	return nil
}

// problem says what is wrong with a value, or is empty if it fits the node.
func (l *library) problem(n *Node, value any) string {
	err := l.resolved.Validate(map[string]any{n.id: value})
	if err == nil {
		return ""
	}
	// The library's message starts with the keyword that failed, unless that lies in a subschema.
	message := strings.TrimPrefix(err.Error(), "validating root: validating /properties/"+n.id+": ")
	keyword, _, _ := strings.Cut(message, ":")
	if wanted, own := n.Keywords[keyword]; own {
		return fmt.Sprintf("must satisfy %q: %s", keyword, text.Clip(string(jsonx.Must(wanted)), maxQuoted))
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return "does not fit its schema (" + text.Line(err.Error(), maxQuoted) + ")"
}
