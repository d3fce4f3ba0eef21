package compose

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/schema"
)

// Place is where something was written.
type Place struct {
	File string
	Line int // 0 for the file as a whole
}

func (p Place) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Errorf returns an error that starts with the place.
func (p Place) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", p, fmt.Errorf(format, args...))
}

type kind int

const (
	scalar kind = iota
	expression
	list
	mapping
)

// Value is JSON data that remembers where each part was written and may hold
// !!js expressions. It never changes. The nil Value is an absent one.
type Value struct {
	Place
	kind  kind
	text  string // a scalar's JSON, or an expression's source
	keys  []string
	items []*Value
}

func (v *Value) is(json string) bool { return v != nil && v.kind == scalar && v.text == json }

func (v *Value) null() bool { return v == nil || v.is("null") }

func (v *Value) get(key string) *Value {
	if v == nil {
		return nil
	}
	if at := slices.Index(v.keys, key); at >= 0 {
		return v.items[at]
	}
	return nil
}

func (v *Value) index() map[string]*Value {
	if v == nil {
		return nil
	}
	byKey := make(map[string]*Value, len(v.keys))
	for i, key := range v.keys {
		byKey[key] = v.items[i]
	}
	return byKey
}

// with returns a mapping in which key has this value, or is gone if that is nil.
func (v *Value) with(key string, item *Value) *Value {
	changed := Value{Place: v.Place, kind: mapping, keys: slices.Clone(v.keys), items: slices.Clone(v.items)}
	switch at := slices.Index(v.keys, key); {
	case at < 0 && item != nil:
		changed.keys, changed.items = append(changed.keys, key), append(changed.items, item)
	case at >= 0 && item != nil:
		changed.items[at] = item
	case at >= 0:
		changed.keys, changed.items = slices.Delete(changed.keys, at, at+1), slices.Delete(changed.items, at, at+1)
	}
	return &changed
}

// merged lays patch over v: mappings merge, null removes and the rest replaces.
func (v *Value) merged(patch *Value) *Value {
	if patch.null() {
		return nil
	}
	if patch.kind != mapping {
		return patch
	}
	if v == nil || v.kind != mapping {
		v = &Value{Place: patch.Place, kind: mapping}
	}
	result, changes := &Value{Place: v.Place, kind: mapping}, patch.index()
	add := func(key string, item *Value) {
		if item != nil {
			result.keys, result.items = append(result.keys, key), append(result.items, item)
		}
	}
	for i, key := range v.keys {
		item := v.items[i]
		if change := changes[key]; change != nil {
			item, changes[key] = item.merged(change), nil
		}
		add(key, item)
	}
	for _, key := range patch.keys {
		add(key, (*Value)(nil).merged(changes[key]))
	}
	return result
}

// Equal compares content, not places. The order of keys counts, since a plugin can see it.
func (v *Value) Equal(other *Value) bool {
	if v == nil || other == nil || v == other {
		return v == other
	}
	return v.kind == other.kind && v.text == other.text &&
		slices.Equal(v.keys, other.keys) && slices.EqualFunc(v.items, other.items, (*Value).Equal)
}

// Mentions reports whether the source of any expression in v contains word.
func (v *Value) Mentions(word string) bool {
	return v != nil && (v.kind == expression && strings.Contains(v.text, word) ||
		slices.ContainsFunc(v.items, func(item *Value) bool { return item.Mentions(word) }))
}

// Evaluator gives the JSON of an expression, or nil if it has no value.
type Evaluator func(source string, at Place) (json.RawMessage, error)

// JSON encodes v, or returns nil if it is absent. A key whose expression has no
// value is left out, so that its default applies.
func (v *Value) JSON(evaluate Evaluator) (json.RawMessage, error) {
	switch {
	case v == nil:
		return nil, nil
	case v.kind == scalar:
		return json.RawMessage(v.text), nil
	case v.kind == expression && evaluate == nil:
		return nil, v.Errorf("a !!js expression can stand only in config or as the value of disabled")
	case v.kind == expression:
		return evaluate(v.text, v.Place)
	}
	var parts [][]byte
	for i, item := range v.items {
		part, err := item.JSON(evaluate)
		if err != nil {
			return nil, err
		}
		if part != nil && v.kind == mapping {
			part = slices.Concat(jsonx.Must(v.keys[i]), []byte(":"), part)
		}
		if part != nil {
			parts = append(parts, part)
		}
	}
	if v.kind == list {
		return fmt.Appendf(nil, "[%s]", bytes.Join(parts, []byte(","))), nil
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(parts, []byte(","))), nil
}

// Blame gives an error about v the place of each violation that it lists, or
// else v's own. What names v in the message.
func (v *Value) Blame(what string, err error) error {
	violations, ok := errors.AsType[schema.Violations](err)
	if !ok {
		return v.Errorf("%s: %w", what, err)
	}
	placed := make([]error, len(violations))
	for i, violation := range violations {
		placed[i] = v.locate(violation.Path).Errorf("%s: %s", what, violation)
	}
	return errors.Join(placed...)
}

func (v *Value) locate(path schema.Path) Place {
	for _, step := range path {
		next := v.get(fmt.Sprint(step))
		if index, ok := step.(int); ok && v.kind == list && index < len(v.items) {
			next = v.items[index]
		}
		if next == nil {
			break
		}
		v = next
	}
	return v.Place
}
