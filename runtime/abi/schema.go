package abi

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// SchemaOf derives the JSON Schema of T. A struct is a closed object whose
// fields are required unless tagged omitzero or omitempty. A field may also have
// the tags doc:"what it means" and enum:"a,b"; type:"object" if it is raw JSON;
// and, in configs only, min:"1".
func SchemaOf[T any]() json.RawMessage { return schemaOf(reflect.TypeFor[T](), "", nil) }

// ArgumentsOf is [SchemaOf] for a tool's arguments, whose root object is open.
func ArgumentsOf[T any]() json.RawMessage {
	return json.RawMessage(strings.Replace(string(SchemaOf[T]())+"\n", closed+"}\n", "}", 1))
}

const closed = `,"additionalProperties":false`

func schemaOf(t reflect.Type, tag reflect.StructTag, enclosing []reflect.Type) []byte {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	var keywords []string
	if constraints := constraintsOf(t, enclosing); constraints != "" {
		keywords = append(keywords, constraints)
	} else if kind := tag.Get("type"); kind != "" {
		keywords = append(keywords, `"type":`+encode(kind))
	}
	if values := tag.Get("enum"); values != "" {
		keywords = append(keywords, `"enum":`+encode(strings.Split(values, ",")))
	}
	if minimum := tag.Get("min"); minimum != "" {
		keywords = append(keywords, `"minimum":`+minimum)
	}
	if doc := tag.Get("doc"); doc != "" {
		keywords = slices.Insert(keywords, 0, `"description":`+encode(doc))
	}
	return []byte("{" + strings.Join(keywords, ",") + "}")
}

func constraintsOf(t reflect.Type, enclosing []reflect.Type) string {
	// A type that encodes itself, or contains itself, may hold any JSON.
	if reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) || slices.Contains(enclosing, t) {
		return ""
	}
	enclosing = append(enclosing, t)
	switch kind := t.Kind(); {
	case kind == reflect.Bool:
		return `"type":"boolean"`
	case kind >= reflect.Int && kind <= reflect.Uint64:
		return `"type":"integer"`
	case kind == reflect.Float32 || kind == reflect.Float64:
		return `"type":"number"`
	case kind == reflect.String || kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return `"type":"string"`
	case kind == reflect.Slice || kind == reflect.Array:
		return `"type":"array","items":` + string(schemaOf(t.Elem(), "", enclosing))
	case kind == reflect.Map:
		return `"type":"object"`
	case kind == reflect.Struct:
		return objectOf(t, enclosing)
	}
	return ""
}

func objectOf(t reflect.Type, enclosing []reflect.Type) string {
	var properties, required []string
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !field.IsExported() || name == "-" || field.Anonymous && name == "" {
			continue
		}
		if name == "" {
			name = field.Name
		}
		properties = append(properties, encode(name)+":"+string(schemaOf(field.Type, field.Tag, enclosing)))
		if !strings.Contains(options, "omit") {
			required = append(required, name)
		}
	}
	object := `"type":"object","properties":{` + strings.Join(properties, ",") + "}"
	if len(required) > 0 {
		object += `,"required":` + encode(required)
	}
	return object + closed
}

func encode(strings any) string {
	data, _ := json.Marshal(strings) // strings always encode
	return string(data)
}
