package schema

import (
	"encoding/json"
	"errors"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
)

// Validate returns nil or the [Violations] of raw, with paths starting at root.
func (s *Schema) Validate(raw json.RawMessage, root ...any) error {
	value, err := jsonx.Decode[any](raw)
	if err != nil {
		return Violations{{root, "is not valid JSON: " + strings.TrimPrefix(err.Error(), "jsontext: ")}}
	}
	if !s.basic && !affordable([]*Node{s.root}, value, len(raw)) {
		if s.lenient {
			return nil
		}
		return Violations{{root, "would take too long to check against its schema: nest it less deeply"}}
	}
	var found Violations
	s.check(s.root, value, append(make(Path, 0, 16), root...), &found)
	return found.Err()
}

// Decode validates raw and decodes it over what into already holds.
func (s *Schema) Decode(raw json.RawMessage, into any, root ...any) error {
	if err := s.Validate(raw, root...); err != nil {
		return err
	}
	compact, err := jsonx.Compact(raw)
	if err != nil {
		return err
	}
	err = jsonx.Unmarshal(compact, into)
	if mismatch, ok := errors.AsType[*jsonv2.SemanticError](err); ok && mismatch.GoType != nil {
		if violations := explain(mismatch, compact, root); violations != nil {
			return violations
		}
	}
	return err
}

// explain gives the violations behind a decoder's error. The schema of a Go map does not say what
// its values are, so only the decoder finds a wrong one.
func explain(mismatch *jsonv2.SemanticError, raw json.RawMessage, at Path) (found Violations) {
	value, _ := jsonx.Decode[any](raw)
	for token := range mismatch.JSONPointer.Tokens() {
		if index, err := strconv.Atoi(token); err == nil && isType(value, "array") {
			at = at.With(index)
		} else {
			at = at.With(token)
		}
		value = step(value, token)
	}
	s := ForType(mismatch.GoType)
	s.check(s.root, value, at, &found)
	if found == nil && errors.Is(mismatch, strconv.ErrRange) {
		found.add(at, "is out of range")
	}
	return found
}

// check adds the violations of a value. Where the library finds one, the basic keywords look for its place.
func (s *Schema) check(n *Node, value any, at Path, found *Violations) {
	if len(*found) == maxViolations {
		return
	}
	if s.library == nil {
		s.checkBasics(n, value, at, found)
		return
	}
	problem := s.library.problem(n, value)
	if problem == "" {
		return
	}
	before := len(*found)
	s.checkBasics(n, value, at, found)
	if len(*found) == before {
		found.add(at, "%s", problem)
	}
}

func (s *Schema) checkBasics(n *Node, value any, at Path, found *Violations) {
	switch {
	case n.Never:
		found.add(at, "is not allowed")
		return
	case value == nil && n.Keywords["nullable"] == true:
		return
	case !n.allowsTypeOf(value):
		found.add(at, "%s", wrongType(n.Types, value))
		return
	}
	equal := func(allowed any) bool { return reflect.DeepEqual(rounded(allowed), value) }
	if allowed, ok := n.Keywords["enum"].([]any); ok && !slices.ContainsFunc(allowed, equal) {
		found.add(at, "must be one of %s", text.Clip(string(jsonx.Must(allowed)), 2000))
	} else if only, ok := n.Keywords["const"]; ok && !equal(only) {
		found.add(at, "must be %s", text.Clip(string(jsonx.Must(only)), maxQuoted))
	}
	switch value := value.(type) {
	case float64:
		if minimum, ok := rounded(n.Keywords["minimum"]).(float64); ok && value < minimum {
			found.add(at, "must be at least %s", jsonx.Must(n.Keywords["minimum"]))
		}
	case []any:
		if items, ok := n.linked["items"].(*Node); ok {
			for i := len(n.Subschemas["prefixItems"]); i < len(value); i++ {
				s.check(items, value[i], append(at, i), found)
			}
		}
	case map[string]any:
		s.checkObject(n, value, at, found)
	}
	for _, part := range slices.Concat(n.Subschemas["$ref"], n.Subschemas["allOf"]) {
		s.check(part, value, at, found)
	}
	s.checkBranches(n, "anyOf", value, at, found)
	s.checkBranches(n, "oneOf", value, at, found)
}

// rounded returns a part of a schema with floats for its long numbers, as a value has when it is checked.
func rounded(written any) any {
	switch written.(type) {
	case jsonx.LongNumber, []any, map[string]any:
		written, _ = jsonx.Decode[any](jsonx.Must(written))
	}
	return written
}

func wrongType(types []string, value any) string {
	problem := "must be of type " + strings.Join(types, " or ") + ", not " + text.Clip(string(jsonx.Must(value)), 40)
	if slices.Contains(types, "string") && (isType(value, "number") || isType(value, "boolean")) {
		problem += " (put it in quotes)"
	}
	return problem
}

func (s *Schema) checkObject(n *Node, object map[string]any, at Path, found *Violations) {
	for _, name := range n.Required {
		if _, present := object[name]; !present {
			found.add(append(at, name), "is required")
		}
	}
	others, _ := n.linked["additionalProperties"].(*Node)
	for _, name := range slices.Sorted(maps.Keys(object)) {
		switch property := n.Properties[name]; {
		case len(*found) == maxViolations:
			return
		case property != nil:
			s.check(property, object[name], append(at, name), found)
		case n.Closed():
			found.add(append(at, name), "is not a known key (known: %s)", n.known())
		case others != nil && n.Keywords["patternProperties"] == nil:
			s.check(others, object[name], append(at, name), found)
		}
	}
}

func (n *Node) known() string {
	if len(n.Properties) == 0 {
		return "none"
	}
	return strings.Join(slices.Sorted(maps.Keys(n.Properties)), ", ")
}

// checkBranches checks anyOf or oneOf. If no branch fits, it says what each one would need.
func (s *Schema) checkBranches(n *Node, keyword string, value any, at Path, found *Violations) {
	branches := n.Subschemas[keyword]
	var failures, ofSameType []Violations
	for _, branch := range branches {
		var against Violations
		s.check(branch, value, at, &against)
		if against == nil {
			continue
		}
		failures = append(failures, against)
		if branch.allowsTypeOf(value) {
			ofSameType = append(ofSameType, against)
		}
	}
	// Branches may seem to overlap only because the keywords that tell them apart went unchecked.
	checkedWhole := s.basic || s.library != nil
	switch matches := len(branches) - len(failures); {
	case matches > 1 && keyword == "oneOf" && checkedWhole:
		found.add(at, "must match exactly one oneOf branch, but matches %d", matches)
	case matches > 0 || len(branches) == 0:
	case len(ofSameType) == 1:
		for _, violation := range ofSameType[0] {
			found.add(violation.Path, "%s", violation.Problem)
		}
	default:
		reasons := make([]string, len(failures))
		for i, against := range failures {
			reasons[i] = text.Clip(against.Error(), maxQuoted)
		}
		found.add(at, "matches no %s branch (%s)", keyword, text.Clip(strings.Join(reasons, "; or "), 2000))
	}
}

func (n *Node) allowsTypeOf(value any) bool {
	return n.Types == nil || slices.ContainsFunc(n.Types, func(name string) bool { return isType(value, name) })
}

func isType(value any, name string) bool {
	switch value := value.(type) {
	case jsonx.LongNumber:
		return isType(rounded(value), name)
	case map[string]any:
		return name == "object"
	case []any:
		return name == "array"
	case string:
		return name == "string"
	case bool:
		return name == "boolean"
	case float64:
		return name == "number" || name == "integer" && value == math.Trunc(value)
	}
	return name == "null"
}
