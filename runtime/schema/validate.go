package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
)

// Path leads to a value by object keys (strings) and list indexes (ints).
type Path []any

// With returns the path one step further down.
func (p Path) With(step any) Path { return append(slices.Clip(p), step) }

func (p Path) String() string {
	var b strings.Builder
	for _, step := range p {
		if index, ok := step.(int); ok {
			fmt.Fprintf(&b, "[%d]", index)
		} else {
			fmt.Fprint(&b, ".", step)
		}
	}
	return strings.TrimPrefix(b.String(), ".")
}

// Violation is one thing that is wrong with a value.
type Violation struct {
	Path    Path
	Problem string // a predicate, such as "must be a string"
}

func (v Violation) String() string {
	if len(v.Path) == 0 {
		return "the value " + v.Problem
	}
	return v.Path.String() + " " + v.Problem
}

// Violations is the error of a value that does not fit.
type Violations []Violation

// maxViolations keeps the report on a huge, wholly wrong value short.
const maxViolations = 50

func (v *Violations) add(at Path, format string, args ...any) {
	if len(*v) < maxViolations {
		*v = append(*v, Violation{slices.Clone(at), fmt.Sprintf(format, args...)})
	}
}

// Err returns the violations as an error, or nil if there are none.
func (v Violations) Err() error {
	if len(v) == 0 {
		return nil
	}
	return v
}

func (v Violations) Error() string {
	problems := make([]string, len(v))
	for i, violation := range v {
		problems[i] = violation.String()
	}
	return strings.Join(problems, "; ")
}

// Validate returns nil or the [Violations] of raw, with paths starting at root.
func (s *Schema) Validate(raw json.RawMessage, root ...any) error {
	value, err := jsonx.Decode[any](raw)
	if err != nil {
		return Violations{{root, "is not valid JSON: " + strings.TrimPrefix(err.Error(), "jsontext: ")}}
	}
	var found Violations
	s.check(value, append(make(Path, 0, 16), root...), &found)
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
		return cmp.Or(explain(mismatch, compact, root), err)
	}
	return err
}

// explain gives the violations behind a decoder's error. The subset cannot say what
// the values of a map are, so only the decoder finds a wrong one.
func explain(mismatch *jsonv2.SemanticError, raw json.RawMessage, at Path) error {
	value, _ := jsonx.Decode[any](raw)
	for token := range mismatch.JSONPointer.Tokens() {
		switch container := value.(type) {
		case map[string]any:
			value, at = container[token], at.With(token)
		case []any:
			index, _ := strconv.Atoi(token)
			value, at = container[index], at.With(index)
		}
	}
	var found Violations
	ForType(mismatch.GoType).check(value, at, &found)
	return found.Err()
}

func (s *Schema) check(value any, at Path, found *Violations) {
	switch {
	case len(*found) == maxViolations:
		return
	case s.oneOf != nil:
		s.checkBranches(value, at, found)
		return
	case s.kind == "string" && (isKind(value, "number") || isKind(value, "boolean")):
		found.add(at, "must be of type string, not %s (put it in quotes)", jsonx.Must(value))
		return
	case s.kind != "" && !isKind(value, s.kind):
		found.add(at, "must be of type %s, not %s", s.kind, text.Clip(string(jsonx.Must(value)), 40))
		return
	case s.allowed != nil && !slices.Contains(s.allowed, value):
		found.add(at, "must be one of %s", jsonx.Must(s.allowed))
	}
	switch value := value.(type) {
	case float64:
		if s.minimum != nil && value < *s.minimum {
			found.add(at, "must be at least %v", *s.minimum)
		}
	case []any:
		for i := 0; s.items != nil && i < len(value); i++ {
			s.items.check(value[i], append(at, i), found)
		}
	case map[string]any:
		s.checkObject(value, at, found)
	}
}

func (s *Schema) checkObject(object map[string]any, at Path, found *Violations) {
	for _, name := range s.required {
		if _, present := object[name]; !present {
			found.add(append(at, name), "is required")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(object)) {
		if property := s.properties[name]; property != nil {
			property.check(object[name], append(at, name), found)
		} else if s.closed && len(*found) < maxViolations {
			found.add(append(at, name), "is not a known key (known: %s)", s.known())
		}
	}
}

func (s *Schema) known() string {
	if len(s.properties) == 0 {
		return "none"
	}
	return strings.Join(slices.Sorted(maps.Keys(s.properties)), ", ")
}

func (s *Schema) checkBranches(value any, at Path, found *Violations) {
	matches := 0
	for _, branch := range s.oneOf {
		var against Violations
		if branch.check(value, at, &against); len(against) == 0 {
			matches++
		}
	}
	if matches != 1 {
		found.add(at, "must match exactly one oneOf branch, but matches %d", matches)
	}
}

func isKind(value any, kind string) bool {
	switch value := value.(type) {
	case map[string]any:
		return kind == "object"
	case []any:
		return kind == "array"
	case string:
		return kind == "string"
	case bool:
		return kind == "boolean"
	case float64:
		return kind == "number" || kind == "integer" && value == math.Trunc(value) && math.Abs(value) < 1<<53
	}
	return kind == "null"
}
