package sdk

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
)

// encodeOutput makes a wire.ToolOutput of a tool's value, in which a nil slice or
// map is an empty one, as the schema of its type says.
func encodeOutput(value any) []byte {
	const start = `{"value":`
	output := append(make([]byte, 0, 256), start...)
	output = appendJSON(output, value)
	if t := reflect.TypeOf(value); t != nil && t.Kind() != reflect.String && bytes.Contains(output, []byte("null")) {
		filled := reflect.New(t).Elem()
		filled.Set(reflect.ValueOf(value))
		fillNils(filled)
		output = appendJSON(output[:len(start)], filled.Interface())
	}
	if worded, ok := value.(fmt.Stringer); ok {
		output = appendJSON(append(output, `,"text":`...), worded.String())
	}
	if carded, ok := value.(Carded); ok {
		output = appendJSON(append(output, `,"card":`...), carded.Card())
	}
	return append(output, '}')
}

// fillNils changes v, but copies what v refers to, which the tool may still hold.
func fillNils(v reflect.Value) {
	t := v.Type()
	switch kind := t.Kind(); {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()):
	case kind == reflect.Struct:
		for i := range t.NumField() {
			field := t.Field(i)
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			omitted := name == "-" || strings.Contains(options, "omitzero") && v.Field(i).IsZero()
			if (field.IsExported() || field.Anonymous) && !omitted {
				fillNils(v.Field(i))
			}
		}
	case !v.CanSet():
	case kind == reflect.Map && v.IsNil():
		v.Set(reflect.MakeMap(t))
	case kind == reflect.Pointer && !v.IsNil():
		copied := reflect.New(t.Elem())
		copied.Elem().Set(v.Elem())
		fillNils(copied.Elem())
		v.Set(copied)
	case kind == reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(t, 0, v.Len()), v))
		fallthrough
	case kind == reflect.Array:
		for i := range v.Len() {
			fillNils(v.Index(i))
		}
	}
}
