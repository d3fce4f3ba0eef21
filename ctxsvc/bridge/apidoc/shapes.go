package apidoc

import (
	"encoding/json"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// form is the kind of JSON that a Go type becomes.
type form int

const (
	anything form = iota
	boolean
	integer
	number
	text
	binary // a string in base64
	list
	dictionary
	object
)

// shape is a type as every language sees it.
type shape struct {
	form    form
	element *shape   // of a list or a dictionary
	name    string   // of an object
	enum    []string // of a text
	cyclic  bool     // The object is inside itself here.
}

// record is a named object.
type record struct {
	name   string
	fields []field
	open   bool // It may have other members.
}

type field struct {
	name, doc string
	optional  bool
	nullable  bool
	shape     shape
}

// catalogue names the objects that an API's types hold.
type catalogue struct {
	names   map[reflect.Type]string
	records map[string]*record
	within  []reflect.Type
}

func newCatalogue() *catalogue {
	return &catalogue{names: map[reflect.Type]string{}, records: map[string]*record{}}
}

// sorted returns the objects of the shapes that have been asked for so far.
func (c *catalogue) sorted() []*record {
	return slices.SortedFunc(maps.Values(c.records), func(a, b *record) int { return strings.Compare(a.name, b.name) })
}

// role is one of the types that cross in a call.
type role struct {
	name  string
	shape shape
}

func (c *catalogue) rolesOf(method wasm.Binding) (roles []role) {
	for _, name := range []string{"spec", "request", "item", "reply"} {
		if t := method.Types()[name]; t != nil {
			roles = append(roles, role{name, c.shapeOf(t, pascal(method.Name+" "+name))})
		}
	}
	return roles
}

func (c *catalogue) dataOf(event Event) shape { return c.shapeOf(event.Data, pascal(event.Type)) }

// shapeOf calls a struct that has no name by the fallback.
func (c *catalogue) shapeOf(t reflect.Type, fallback string) shape {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch kind := t.Kind(); {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return shape{form: anything}
	case kind == reflect.Bool:
		return shape{form: boolean}
	case kind >= reflect.Int && kind <= reflect.Uint64:
		return shape{form: integer}
	case kind == reflect.Float32 || kind == reflect.Float64:
		return shape{form: number}
	case kind == reflect.String:
		return shape{form: text}
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return shape{form: binary}
	case kind == reflect.Slice || kind == reflect.Array:
		return shape{form: list, element: new(c.shapeOf(t.Elem(), fallback))}
	case kind == reflect.Map:
		return shape{form: dictionary, element: new(c.shapeOf(t.Elem(), fallback))}
	case kind == reflect.Struct:
		return shape{form: object, name: c.add(t, fallback), cyclic: slices.Contains(c.within, t)}
	}
	return shape{form: anything}
}

func (c *catalogue) add(t reflect.Type, fallback string) (name string) {
	if t.NumField() == 0 {
		t = reflect.TypeFor[abi.None]()
	}
	if name, ok := c.names[t]; ok {
		return name
	}
	for name = nameOf(t, fallback); c.records[name] != nil; {
		name += "Data"
	}
	added := &record{name: name}
	c.names[t], c.records[name] = name, added
	c.within = append(c.within, t)
	var members []abi.Member
	members, added.open = abi.MembersOf(t)
	for _, member := range members {
		f := field{name: member.Name, doc: member.Tag.Get("doc"), optional: member.Optional}
		f.nullable = member.Tag.Get("nullable") == "true"
		f.shape = c.shapeOf(member.Type, name+pascal(member.Name))
		if values := member.Tag.Get("enum"); values != "" && f.shape.form == text {
			f.shape.enum = strings.Split(values, ",")
		}
		added.fields = append(added.fields, f)
	}
	c.within = c.within[:len(c.within)-1]
	return name
}

// nameOf puts its package's name before that of a type which guests in Go do not know.
func nameOf(t reflect.Type, fallback string) string {
	switch pkg := path.Base(t.PkgPath()); {
	case t.Name() == "":
		return fallback
	case pkg == "wire" || pkg == "abi" || pkg == "bridge":
		return pascal(t.Name())
	default:
		return pascal(pkg + " " + t.Name())
	}
}

// pascal joins the words of a name, such as tools/pre-execute, as in ToolsPreExecute.
func pascal(name string) string {
	words := strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for i, word := range words {
		words[i] = strings.ToUpper(word[:1]) + word[1:]
	}
	return strings.Join(words, "")
}
