package sdk

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
)

// encodeValue is [JSON] for a tool's value, in which a nil slice or map is an
// empty one, as the schema of its type says.
func encodeValue[V any](value V) json.RawMessage {
	encoded := JSON(value)
	if !bytes.Contains(encoded, []byte("null")) {
		return encoded
	}
	fillNils(reflect.ValueOf(&value).Elem())
	return JSON(value)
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
