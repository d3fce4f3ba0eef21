package abi

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// SchemaOf derives the JSON Schema of T. A struct is a closed object whose
// fields are required unless tagged omitzero or omitempty. A field may also have these tags:
//
//	doc:"what it means"
//	enum:"a,b"
//	min:"1" max:"9"                 the bounds of a number
//	minLength:"1" maxLength:"9"     the bounds of a string's length
//	minItems:"1" maxItems:"9"       the bounds of a slice's length
//	pattern:"^[a-z]+$"              a regular expression that a string must match
//	format:"uri"                    a hint, which is not checked
//	nullable:"true"                 a pointer that is null when it is nil
//	type:"object"                   the type of raw JSON
func SchemaOf[T any]() json.RawMessage { return SchemaOfType(reflect.TypeFor[T]()) }

// SchemaOfType is [SchemaOf] for a type that is a value.
func SchemaOfType(t reflect.Type) json.RawMessage { return json.RawMessage(schemaOf(t, nil, nil)) }

// ArgumentsOf is [SchemaOf] for a tool's arguments, whose root object is open.
func ArgumentsOf[T any]() json.RawMessage { return opened(SchemaOf[T]()) }

const closed = `,"additionalProperties":false`

// bounds lists the tags whose values are numbers.
var bounds = []struct{ tag, keyword string }{
	{"min", "minimum"}, {"max", "maximum"},
	{"minLength", "minLength"}, {"maxLength", "maxLength"},
	{"minItems", "minItems"}, {"maxItems", "maxItems"},
}

func opened(schema json.RawMessage) json.RawMessage {
	if open, wasClosed := strings.CutSuffix(string(schema), closed+"}"); wasClosed {
		return json.RawMessage(open + "}")
	}
	return schema
}

// tags holds those of a field, still quoted. A guest is slow at searching them, and has a dozen to look for.
type tags []struct{ key, quoted string }

func tagsOf(tag reflect.StructTag) (all tags) {
	for rest := string(tag); ; {
		key, value, _ := strings.Cut(strings.TrimLeft(rest, " "), ":")
		end := strings.Index(value, `" `) + 1
		if end == 0 {
			end = len(value)
		}
		quoted := value[:end]
		if strings.Contains(quoted, `\`) {
			quoted, _ = strconv.QuotedPrefix(value)
		}
		if len(quoted) < len(`""`) {
			return all
		}
		all, rest = append(all, struct{ key, quoted string }{key, quoted}), value[len(quoted):]
	}
}

func (all tags) get(key string) string {
	for _, tag := range all {
		if tag.key == key && !strings.Contains(tag.quoted, `\`) {
			return tag.quoted[1 : len(tag.quoted)-1]
		} else if tag.key == key {
			value, _ := strconv.Unquote(tag.quoted) // QuotedPrefix has checked it.
			return value
		}
	}
	return ""
}

func schemaOf(t reflect.Type, tag tags, enclosing []reflect.Type) string {
	var keywords []string
	if doc := tag.get("doc"); doc != "" {
		keywords = append(keywords, `"description":`+encode(doc))
	}
	if shape := shapeOf(t, tag, enclosing); shape != "" {
		keywords = append(keywords, shape)
	} else if kind := tag.get("type"); kind != "" {
		keywords = append(keywords, `"type":`+encode(kind))
	}
	if values := tag.get("enum"); values != "" {
		keywords = append(keywords, `"enum":`+encodeAll(strings.Split(values, ",")))
	}
	for _, name := range []string{"pattern", "format"} {
		if value := tag.get(name); value != "" {
			keywords = append(keywords, encode(name)+":"+encode(value))
		}
	}
	for _, bound := range bounds {
		if value := tag.get(bound.tag); value != "" {
			keywords = append(keywords, `"`+bound.keyword+`":`+value)
		}
	}
	schema := "{" + strings.Join(keywords, ",") + "}"
	if tag.get("nullable") == "true" {
		return `{"anyOf":[` + schema + `,{"type":"null"}]}`
	}
	return schema
}

// shapeOf returns the keywords that follow from a field's type.
func shapeOf(t reflect.Type, tag tags, enclosing []reflect.Type) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	quoted := strings.Contains(tag.get("json")+",", ",string,")
	switch kind, pointer := t.Kind(), reflect.PointerTo(t); {
	case pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) || slices.Contains(enclosing, t):
		return "" // a type that decodes itself, or contains itself, may hold any JSON
	case quoted && kind <= reflect.Float64 || pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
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
		return `"type":"array","items":` + schemaOf(t.Elem(), nil, append(enclosing, t))
	case kind == reflect.Map:
		return `"type":"object"`
	case kind == reflect.Struct:
		return objectOf(t, append(enclosing, t))
	}
	return ""
}

// Member is a field of a struct, as it is in JSON.
type Member struct {
	Name     string
	Optional bool
	Type     reflect.Type
	Tag      reflect.StructTag
	depth    int // in embedded structs
}

// MembersOf lists a struct's members. It is open if it keeps any others in an embedded map.
func MembersOf(t reflect.Type) (members []Member, open bool) { return membersOf(t, nil) }

func membersOf(t reflect.Type, enclosing []reflect.Type) (members []Member, open bool) {
	enclosing = append(enclosing, t)
	for i := range t.NumField() { //nolint:modernize // Type.Fields would keep every method in a guest's binary.
		field := t.Field(i)
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		inner := field.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		switch isStruct := inner.Kind() == reflect.Struct; {
		case options == "embed" && inner.Kind() == reflect.Map:
			open = true
		case field.Anonymous && name == "" && isStruct:
			if slices.Contains(enclosing, inner) {
				continue
			}
			promoted, innerOpen := membersOf(inner, enclosing)
			open = open || innerOpen
			for _, member := range promoted {
				if member.depth++; isShallowest(member, members) {
					members = append(without(members, member.Name), member)
				}
			}
		case name != "-" && (field.IsExported() || field.Anonymous && isStruct):
			name = cmp.Or(name, field.Name)
			member := Member{Name: name, Optional: strings.Contains(options, "omit"), Type: field.Type, Tag: field.Tag}
			members = append(without(members, name), member)
		}
	}
	return members, open
}

// isShallowest applies the rule of encoding/json, by which a member hides those of its name that lie deeper.
func isShallowest(member Member, others []Member) bool {
	return !slices.ContainsFunc(others, func(m Member) bool { return m.Name == member.Name && m.depth <= member.depth })
}

func without(members []Member, name string) []Member {
	return slices.DeleteFunc(members, func(m Member) bool { return m.Name == name })
}

func objectOf(t reflect.Type, enclosing []reflect.Type) string {
	var properties, required []string
	members, open := MembersOf(t)
	for _, member := range members {
		properties = append(properties, encode(member.Name)+":"+schemaOf(member.Type, tagsOf(member.Tag), enclosing))
		if !member.Optional {
			required = append(required, member.Name)
		}
	}
	object := `"type":"object","properties":{` + strings.Join(properties, ",") + "}"
	if len(required) > 0 {
		object += `,"required":` + encodeAll(required)
	}
	if open {
		return object
	}
	return object + closed
}

func encode(text string) string {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&' {
			data, _ := json.Marshal(text) // A string always encodes.
			return string(data)
		}
	}
	return `"` + text + `"`
}

func encodeAll(texts []string) string {
	for i, text := range texts {
		texts[i] = encode(text)
	}
	return "[" + strings.Join(texts, ",") + "]"
}
