package js

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dop251/goja"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/schema"
)

const maxNesting = 1000

// encode copies plain JSON out of the VM in its key order. It refuses, by path,
// whatever JSON.stringify would drop or alter.
func (c *codec) encode(value goja.Value, limit int, root ...any) ([]byte, error) {
	e := encoder{codec: c, limit: limit, path: root}
	var problem string
	if thrown := c.vm.Try(func() { problem = e.value(value) }); thrown != nil {
		problem = "has a getter that throws"
		_ = c.vm.Try(func() { problem += ": " + text.Clip(thrown.Value().String(), 200) })
	}
	if problem == "" {
		return e.out, nil
	}
	if len(e.out) > limit {
		e.path = root
	}
	err := NotJSON.Errorf("%s %s", cmp.Or(text.Clip(e.path.String(), 200), "the value"), problem)
	if problem == e.tooLarge() {
		return nil, Oversized{err}
	}
	return nil, err
}

// Oversized is the error of a value that is too large, and has nothing else wrong with it.
type Oversized struct{ error }

func (o Oversized) Unwrap() error { return o.error }

// The methods of encoder return what is wrong, and leave path pointing at it.
type encoder struct {
	*codec
	limit int
	out   []byte
	path  schema.Path
	open  []*goja.Object
}

func (e *encoder) value(value goja.Value) (problem string) {
	switch value := value.(type) {
	case nil:
		return "is a hole in a sparse array"
	case *goja.Object:
		problem = e.container(value)
	case goja.String:
		if value.Length() > e.limit {
			return e.tooLarge()
		}
		e.handingOver.Store(true)
		e.quote(value.String())
		e.handingOver.Store(false)
	case *goja.Symbol:
		return "is a symbol"
	default:
		if goja.IsUndefined(value) || goja.IsNaN(value) || goja.IsInfinity(value) {
			return "is " + value.String()
		}
		e.out = append(e.out, value.String()...)
	}
	if problem == "" && len(e.out) > e.limit {
		return e.tooLarge()
	}
	return problem
}

func (e *encoder) tooLarge() string { return fmt.Sprintf("is larger than %d bytes", e.limit) }

func (e *encoder) quote(s string) {
	e.out, _ = jsontext.AppendQuote(e.out, s) // goja has already replaced lone surrogates
}

func (e *encoder) container(object *goja.Object) (problem string) {
	switch {
	case slices.Contains(e.open, object):
		return "is a circular reference"
	case len(e.open) == maxNesting:
		return fmt.Sprintf("is nested more than %d deep", maxNesting)
	case len(object.Symbols()) > 0:
		return "has a symbol as a key"
	}
	e.open = append(e.open, object)
	switch class, proto := object.ClassName(), object.Prototype(); {
	case class == "Array" && proto == e.arrayProto:
		problem = e.array(object)
	case class == "Object" && (proto == e.objectProto || proto == nil):
		problem = e.object(object)
	default:
		problem = "is " + kindOf(object)
	}
	e.open = e.open[:len(e.open)-1]
	return problem
}

func kindOf(object *goja.Object) string {
	if _, ok := goja.AssertFunction(object); ok {
		return "a function"
	}
	if constructor, ok := object.Get("constructor").(*goja.Object); ok {
		switch name := fmt.Sprint(constructor.Get("name")); name {
		case "Promise":
			return "a Promise: await it first"
		case "", "Object":
		default:
			return "an instance of " + text.Clip(name, 80)
		}
	}
	return "not a plain object"
}

func (e *encoder) array(array *goja.Object) string {
	length := int(array.Get("length").ToInteger())
	e.out = append(e.out, '[')
	for i := range length {
		if i > 0 {
			e.out = append(e.out, ',')
		}
		e.path = append(e.path, i)
		if problem := e.value(array.GetIdx(int64(i))); problem != "" {
			return problem
		}
		e.path = e.path[:len(e.path)-1]
	}
	e.out = append(e.out, ']')
	if keys := array.Keys(); len(keys) > length {
		return fmt.Sprintf("is an array with the extra property %q", text.Clip(keys[length], 80))
	}
	return ""
}

func (e *encoder) object(object *goja.Object) string {
	e.out = append(e.out, '{')
	for i, key := range object.Keys() {
		if i > 0 {
			e.out = append(e.out, ',')
		}
		e.quote(key)
		e.out = append(e.out, ':')
		e.path = append(e.path, key)
		value := object.Get(key)
		if value == nil {
			return "has a key that is not valid Unicode, or was deleted by a getter"
		}
		if problem := e.value(value); problem != "" {
			return problem
		}
		e.path = e.path[:len(e.path)-1]
	}
	e.out = append(e.out, '}')
	return ""
}
