package longjson

import (
	"encoding"
	"encoding/json"
	"reflect"
)

const maxDepth = 100 // A value that is deeper may be a cycle.

// walk copies a value with other strings and byte slices in it, and shares the parts that stay the same.
// Here, an invalid [reflect.Value] stands for no change.
type walk struct {
	change func(leaf reflect.Value) reflect.Value
	depth  int
	failed bool // The copy is of no use.
}

func (w *walk) rewrite(v reflect.Value) (changed reflect.Value) {
	if w.failed = w.failed || w.depth > maxDepth; w.failed || !v.IsValid() || !v.CanInterface() {
		return changed
	}
	w.depth++
	changed = w.rewriteParts(v)
	w.depth--
	if changed.IsValid() && hasOwnCoding(v.Type()) {
		w.failed = true
	}
	return changed
}

func (w *walk) rewriteParts(v reflect.Value) (copied reflect.Value) {
	switch kind, t := v.Kind(), v.Type(); {
	case kind == reflect.String || kind == reflect.Slice && t.Elem() == reflect.TypeFor[byte]():
		if changed := w.change(v); changed.IsValid() {
			return changed.Convert(t)
		}
	case kind == reflect.Interface:
		return w.rewrite(v.Elem())
	case kind == reflect.Pointer:
		if changed := w.rewrite(v.Elem()); changed.IsValid() {
			copied = reflect.New(t.Elem()).Convert(t)
			copied.Elem().Set(changed)
		}
	case kind == reflect.Struct:
		for i := range v.NumField() {
			if changed := w.rewrite(v.Field(i)); changed.IsValid() {
				copied = cloneOnce(copied, v)
				copied.Field(i).Set(changed)
			}
		}
	case kind == reflect.Slice:
		for i := range v.Len() {
			if changed := w.rewrite(v.Index(i)); changed.IsValid() {
				copied = cloneOnce(copied, v)
				copied.Index(i).Set(changed)
			}
		}
	case kind == reflect.Map:
		for entries := v.MapRange(); entries.Next(); {
			if changed := w.rewrite(entries.Value()); changed.IsValid() {
				copied = cloneOnce(copied, v)
				copied.SetMapIndex(entries.Key(), changed)
			}
		}
	}
	return copied
}

// cloneOnce returns a shallow copy of v, unless there is one already.
func cloneOnce(copied, v reflect.Value) reflect.Value {
	switch {
	case copied.IsValid():
	case v.Kind() == reflect.Slice:
		copied = reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v)
	case v.Kind() == reflect.Map:
		copied = reflect.MakeMapWithSize(v.Type(), v.Len())
		for entries := v.MapRange(); entries.Next(); {
			copied.SetMapIndex(entries.Key(), entries.Value())
		}
	default:
		copied = reflect.New(v.Type()).Elem()
		copied.Set(v)
	}
	return copied
}

// hasOwnCoding reports whether a type's methods would be shown a stand-in for a text.
func hasOwnCoding(t reflect.Type) bool {
	switch reflect.Zero(reflect.PointerTo(t)).Interface().(type) {
	case *json.RawMessage:
		return false
	case json.Marshaler, json.Unmarshaler, encoding.TextMarshaler, encoding.TextUnmarshaler, interface{ IsZero() bool }:
		return true
	}
	return false
}
