package mcp

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/schema"
)

// Past these limits, the rest of a schema allows any value.
const (
	maxSchemaDepth = 24
	maxSchemaBytes = 100_000
)

type node = map[string]any

// simplify rewrites any JSON Schema into the subset that the registry checks and
// model APIs accept. The result allows whatever the original does. What the subset
// cannot say moves to descriptions, and is left for the server to check.
func simplify(root any) node { return (&simplifier{root: root}).convert(root, nil) }

// simplifyArguments is simplify for a root that has to be a plain object.
func simplifyArguments(root any) node {
	s := &simplifier{root: root}
	keywords, trail := s.flatten(root, []string{"#"})
	keywords["type"] = "object"
	delete(keywords, "nullable")
	arguments := s.convert(keywords, trail)
	if arguments["properties"] == nil {
		arguments["type"], arguments["properties"] = "object", node{}
	}
	return arguments
}

// The trail in its methods has an entry for each level above, and for each
// reference followed on the way.
type simplifier struct {
	root  any
	bytes int // roughly, of the result
}

// affords counts a schema's own keywords, and not the schemas below it.
func (s *simplifier) affords(keywords node) bool {
	for name, value := range keywords {
		if s.bytes > maxSchemaBytes {
			break
		}
		switch name {
		case "properties":
			for property := range as[node](value) {
				s.bytes += len(property) + len(`"":{},`)
			}
		case "items", "allOf", "anyOf", "oneOf", "$defs", "definitions":
			s.bytes += len(name) + len(as[[]any](value))
		default:
			s.bytes += len(name) + sizeOf(value)
		}
	}
	return s.bytes <= maxSchemaBytes
}

// sizeOf is about the length of a value's JSON.
func sizeOf(value any) int {
	if words, ok := value.(string); ok {
		return len(words) + len(`""`)
	}
	return len(jsonx.Must(value))
}

// flatten returns a copy of a schema with its $ref and allOf merged in.
func (s *simplifier) flatten(value any, trail []string) (node, []string) {
	own, keywords := as[node](value), node{}
	trail = append(slices.Clip(trail), "")
	if len(trail) > maxSchemaDepth || !s.affords(own) {
		return keywords, trail
	}
	maps.Copy(keywords, own)
	parts, _ := own["allOf"].([]any)
	if ref, ok := own["$ref"].(string); ok && !slices.Contains(trail, ref) {
		parts, trail = append(slices.Clip(parts), s.resolve(ref)), append(trail, ref)
	}
	delete(keywords, "allOf")
	delete(keywords, "$ref")
	above := trail
	for _, part := range parts {
		var flat node
		flat, trail = s.flatten(part, above)
		merge(keywords, flat)
	}
	return keywords, trail
}

func merge(into, from node) {
	for name, value := range from {
		switch present, clash := into[name]; {
		case !clash:
			into[name] = value
		case name == "properties":
			properties := node{}
			maps.Copy(properties, as[node](value))
			maps.Copy(properties, as[node](present))
			into[name] = properties
		case name == "required":
			into[name] = slices.Concat(as[[]any](present), as[[]any](value))
		}
	}
}

func as[T any](value any) T {
	typed, _ := value.(T)
	return typed
}

// resolve follows a reference within the schema. Any other leads to nil.
func (s *simplifier) resolve(ref string) any {
	ref, _ = url.PathUnescape(ref)
	steps := strings.Split(ref, "/")
	if steps[0] != "#" {
		return nil
	}
	at := s.root
	for _, step := range steps[1:] {
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(as[[]any](at)) {
			at = as[[]any](at)[i]
		} else {
			at = as[node](at)[strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")]
		}
	}
	return at
}

// convert rewrites one schema and those below it.
func (s *simplifier) convert(value any, trail []string) node {
	rest, trail := s.flatten(value, trail) // each keyword is deleted once it has been expressed
	out, kinds := node{}, kindsOf(rest)
	switch {
	case len(kinds) == 1:
		out = s.typed(kinds[0], rest, trail)
	case len(kinds) > 1:
		var branches []node
		for _, kind := range kinds {
			branches = append(branches, s.typed(kind, rest, trail))
		}
		out["oneOf"] = branches
	}
	for _, union := range []string{"anyOf", "oneOf"} {
		var branches []node
		for _, branch := range as[[]any](rest[union]) {
			branches = append(branches, s.convert(branch, trail))
		}
		delete(rest, union)
		switch {
		case len(out) == 0 && len(branches) == 1:
			out = branches[0]
		case len(out) == 0 && len(branches) > 1 && disjoint(branches):
			out["oneOf"] = branches
		case len(branches) > 0:
			rest[union] = branches
		}
	}
	annotate(out, rest)
	return out
}

// kindsOf lists the types that a schema allows, of which no two overlap, or none for any.
func kindsOf(keywords node) (kinds []string) {
	declared, isList := keywords["type"].([]any)
	if !isList {
		declared = []any{keywords["type"]}
	}
	for _, kind := range declared {
		if !slices.Contains([]string{"object", "array", "string", "number", "integer", "boolean", "null"}, as[string](kind)) {
			return nil
		}
		if !slices.Contains(kinds, kind.(string)) && (kind != "integer" || !slices.Contains(declared, "number")) {
			kinds = append(kinds, kind.(string))
		}
	}
	if keywords["nullable"] == true && len(kinds) > 0 && !slices.Contains(kinds, "null") {
		kinds = append(kinds, "null")
	}
	delete(keywords, "type")
	delete(keywords, "nullable")
	return kinds
}

// typed expresses what the keywords say about values of one type.
func (s *simplifier) typed(kind string, rest node, trail []string) node {
	out := node{"type": kind}
	switch kind {
	case "object":
		s.object(out, rest, trail)
	case "array":
		out["items"] = node{} // some APIs refuse an array without
		if items, ok := rest["items"].(node); ok && rest["prefixItems"] == nil {
			out["items"] = s.convert(items, trail)
			delete(rest, "items")
		}
	default:
		for _, name := range []string{"enum", "const"} {
			if value, present := rest[name]; present && inSubset(node{"type": kind, name: value}) {
				out[name] = value
				delete(rest, name)
				break
			}
		}
	}
	return out
}

func inSubset(keywords node) bool {
	_, err := schema.Compile(jsonx.Must(keywords))
	return err == nil
}

func (s *simplifier) object(out, rest node, trail []string) {
	declared, properties := as[node](rest["properties"]), node{}
	for _, name := range slices.Sorted(maps.Keys(declared)) { // so that the limits always fall in the same place
		properties[name] = s.convert(declared[name], trail)
	}
	var required []string
	for _, name := range as[[]any](rest["required"]) {
		if name, ok := name.(string); ok && !slices.Contains(required, name) {
			required = append(required, name)
			if properties[name] == nil {
				properties[name] = node{}
			}
		}
	}
	if len(properties) > 0 {
		out["properties"] = properties
	}
	if len(required) > 0 {
		out["required"] = required
	}
	switch others := rest["additionalProperties"].(type) {
	case bool:
		delete(rest, "additionalProperties")
		if rest["patternProperties"] == nil {
			out["additionalProperties"] = others
		}
	case node:
		rest["additionalProperties"] = s.convert(others, trail)
		if len(others) == 0 {
			delete(rest, "additionalProperties")
		}
	}
	delete(rest, "properties")
	delete(rest, "required")
}

// disjoint reports whether no value can fit two branches, as the subset's oneOf demands.
func disjoint(branches []node) bool {
	seen := map[string]bool{}
	for _, branch := range branches {
		kind := strings.Replace(as[string](branch["type"]), "integer", "number", 1)
		if kind == "" || seen[kind] {
			return false
		}
		seen[kind] = true
	}
	return true
}

// annotate keeps the annotations in rest, and puts its other keywords in the description.
func annotate(out, rest node) {
	description := strings.TrimSpace(as[string](rest["description"]) + " " + as[string](out["description"]))
	if value, present := rest["default"]; present {
		out["default"] = value
	}
	maps.DeleteFunc(rest, func(name string, _ any) bool {
		return strings.HasPrefix(name, "$") || strings.HasPrefix(name, "x-") ||
			slices.Contains([]string{"description", "title", "default", "definitions"}, name)
	})
	if len(rest) > 0 {
		description = strings.TrimSpace(description + " Schema: " + string(jsonx.Must(rest)))
	}
	if description != "" {
		out["description"] = text.Clip(description, maxDescriptionChars)
	}
}
