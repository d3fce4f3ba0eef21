// Package guestjson is JSON as Go guests read and write it. It follows the struct
// tags and interfaces of encoding/json, except that names must match exactly, as
// they must on the host, and that HTML is not escaped.
//
// In WebAssembly, encoding/json took two thirds of a call's time and a sixth of a
// guest's code. It also takes "COMMAND" for "command", so a tool could be given
// an argument that no guard had seen.
package guestjson

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// Field is a member of a struct's JSON object.
type Field struct {
	Name  string
	Index []int // as for [reflect.Value.FieldByIndex]
	Type  reflect.Type
	Tag   reflect.StructTag

	OmitEmpty, OmitZero bool
	Quoted              bool // a scalar with the option string
	tagged              bool // with its name
}

// Fields lists a struct's members, with those of the structs that it embeds. Of
// several with one name the shallowest counts, then the tagged one, or else none.
func Fields(t reflect.Type) (visible []Field) {
	all := allFields(t, nil, nil)
	for _, field := range all {
		rivals := func(other Field) bool {
			if other.Name != field.Name || slices.Equal(other.Index, field.Index) {
				return false
			}
			return len(other.Index) < len(field.Index) || len(other.Index) == len(field.Index) && (other.tagged || !field.tagged)
		}
		if !slices.ContainsFunc(all, rivals) {
			visible = append(visible, field)
		}
	}
	return visible
}

func allFields(t reflect.Type, index []int, enclosing []reflect.Type) (fields []Field) {
	if slices.Contains(enclosing, t) {
		return nil
	}
	for i := range t.NumField() {
		declared := t.Field(i)
		tag, target := declared.Tag.Get("json"), declared.Type
		if target.Kind() == reflect.Pointer {
			target = target.Elem()
		}
		embeds := declared.Anonymous && target.Kind() == reflect.Struct
		if tag == "-" || !declared.IsExported() && !embeds {
			continue
		}
		name, rest, _ := strings.Cut(tag, ",")
		options := strings.Split(rest, ",")
		field := Field{Name: name, Index: append(slices.Clip(index), i), Type: declared.Type, Tag: declared.Tag, tagged: name != "",
			OmitEmpty: slices.Contains(options, "omitempty"), OmitZero: slices.Contains(options, "omitzero")}
		field.Quoted = slices.Contains(options, "string") && (target.Kind() <= reflect.Float64 || target.Kind() == reflect.String)
		switch {
		case field.tagged:
			fields = append(fields, field)
		case embeds:
			fields = append(fields, allFields(target, field.Index, append(enclosing, t))...)
		default:
			field.Name = declared.Name
			fields = append(fields, field)
		}
	}
	return fields
}

// Codec encodes and decodes, and remembers what it has learnt of each type. The
// zero value is ready, and safe for concurrent use.
type Codec struct {
	mu    sync.Mutex
	types map[reflect.Type]*typeInfo
}

type typeInfo struct {
	fields     []Field
	hasMethods bool // it, or a pointer to it, may encode or decode itself
}

func (c *Codec) info(t reflect.Type) *typeInfo {
	c.mu.Lock()
	defer c.mu.Unlock()
	info := c.types[t]
	if info == nil {
		info = &typeInfo{hasMethods: t.Kind() != reflect.Interface && t.NumMethod()+reflect.PointerTo(t).NumMethod() > 0}
		if t.Kind() == reflect.Struct {
			info.fields = Fields(t)
		}
		if c.types == nil {
			c.types = map[reflect.Type]*typeInfo{}
		}
		c.types[t] = info
	}
	return info
}

// receiver returns what has the methods of v.
func receiver(v reflect.Value) any {
	if v.CanAddr() && v.Kind() != reflect.Pointer {
		v = v.Addr()
	}
	if !v.CanInterface() {
		return nil
	}
	return v.Interface()
}

// isBytes reports whether a slice is written in base64.
func isBytes(slice reflect.Type) bool {
	if slice.Kind() != reflect.Slice || slice.Elem().Kind() != reflect.Uint8 {
		return false
	}
	item := reflect.PointerTo(slice.Elem())
	return !item.Implements(reflect.TypeFor[json.Marshaler]()) && !item.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}
