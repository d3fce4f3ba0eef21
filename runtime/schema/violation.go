package schema

import (
	"fmt"
	"slices"
	"strings"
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
