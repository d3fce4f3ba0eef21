package abi

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/runtime/abi/guestjson"
)

// SchemaOf derives the JSON Schema of T. A struct is a closed object whose
// fields are required unless tagged omitzero or omitempty. A field may also have
// the tags doc:"what it means" and enum:"a,b"; type:"object" if it is raw JSON;
// and, in configs only, min:"1".
func SchemaOf[T any]() json.RawMessage { return SchemaOfType(reflect.TypeFor[T]()) }

// SchemaOfType is [SchemaOf] for a type that is a value.
func SchemaOfType(t reflect.Type) json.RawMessage {
	return json.RawMessage(schemaOf(guestjson.Field{Type: t}, nil))
}

// ArgumentsOf is [SchemaOf] for a tool's arguments, whose root object is open.
func ArgumentsOf[T any]() json.RawMessage { return opened(SchemaOf[T]()) }

const closed = `,"additionalProperties":false`

func opened(schema json.RawMessage) json.RawMessage {
	if open, wasClosed := strings.CutSuffix(string(schema), closed+"}"); wasClosed {
		return json.RawMessage(open + "}")
	}
	return schema
}

func schemaOf(field guestjson.Field, enclosing []reflect.Type) string {
	var keywords []string
	if doc := field.Tag.Get("doc"); doc != "" {
		keywords = append(keywords, `"description":`+quote(doc))
	}
	if shape := shapeOf(field, enclosing); shape != "" {
		keywords = append(keywords, shape)
	} else if kind := field.Tag.Get("type"); kind != "" {
		keywords = append(keywords, `"type":`+quote(kind))
	}
	if values := field.Tag.Get("enum"); values != "" {
		keywords = append(keywords, `"enum":[`+quote(strings.Split(values, ",")...)+"]")
	}
	if minimum := field.Tag.Get("min"); minimum != "" {
		keywords = append(keywords, `"minimum":`+minimum)
	}
	return "{" + strings.Join(keywords, ",") + "}"
}

// shapeOf returns the keywords that follow from a field's type.
func shapeOf(field guestjson.Field, enclosing []reflect.Type) string {
	t := field.Type
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch kind, pointer := t.Kind(), reflect.PointerTo(t); {
	case pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) || slices.Contains(enclosing, t):
		return "" // a type that decodes itself, or contains itself, may hold any JSON
	case field.Quoted || pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return `"type":"string"`
	case kind == reflect.Bool:
		return `"type":"boolean"`
	case kind >= reflect.Int && kind <= reflect.Uint64:
		return `"type":"integer"`
	case kind == reflect.Float32 || kind == reflect.Float64 || t == reflect.TypeFor[json.Number]():
		return `"type":"number"`
	case kind == reflect.String || kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return `"type":"string"`
	case kind == reflect.Slice || kind == reflect.Array:
		return `"type":"array","items":` + schemaOf(guestjson.Field{Type: t.Elem()}, append(enclosing, t))
	case kind == reflect.Map:
		return `"type":"object"`
	case kind == reflect.Struct:
		return objectOf(t, append(enclosing, t))
	}
	return ""
}

func objectOf(t reflect.Type, enclosing []reflect.Type) string {
	var properties, required []string
	for _, field := range guestjson.Fields(t) {
		properties = append(properties, quote(field.Name)+":"+schemaOf(field, enclosing))
		if !field.OmitEmpty && !field.OmitZero {
			required = append(required, field.Name)
		}
	}
	object := `"type":"object","properties":{` + strings.Join(properties, ",") + "}"
	if len(required) > 0 {
		object += `,"required":[` + quote(required...) + "]"
	}
	return object + closed
}

// quote returns JSON strings with commas between them.
func quote(texts ...string) string {
	var quoted []byte
	for i, text := range texts {
		if i > 0 {
			quoted = append(quoted, ',')
		}
		quoted = guestjson.Quote(quoted, text)
	}
	return string(quoted)
}
