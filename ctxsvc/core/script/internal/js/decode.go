package js

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"sync/atomic"

	"github.com/dop251/goja"
	"github.com/go-json-experiment/json/jsontext"
)

// codec moves JSON into and out of a VM. It holds the built-ins that it needs,
// since a script may replace the globals.
type codec struct {
	vm                      *goja.Runtime
	objectProto, arrayProto *goja.Object
	errorType               goja.Value
	slowParse, stringify    goja.Callable

	handingOver atomic.Bool
}

func newCodec(vm *goja.Runtime) *codec {
	c := &codec{vm: vm, objectProto: vm.NewObject().Prototype(), arrayProto: vm.NewArray().Prototype(), errorType: vm.Get("Error")}
	json := vm.Get("JSON").ToObject(vm)
	c.slowParse, _ = goja.AssertFunction(json.Get("parse"))
	c.stringify, _ = goja.AssertFunction(json.Get("stringify"))
	return c
}

// parse is JSON.parse.
func (c *codec) parse(call goja.FunctionCall) goja.Value {
	if source, ok := call.Argument(0).(goja.String); ok && goja.IsUndefined(call.Argument(1)) && source.Length() > 0 {
		return c.decode([]byte(source.String()))
	}
	return must(c.slowParse(nil, call.Arguments...))
}

// decode is several times as fast as goja's parser, to which it leaves whatever
// is wrong or odd. No data is null.
func (c *codec) decode(data []byte) goja.Value {
	if len(data) == 0 {
		return goja.Null()
	}
	d := decoder{vm: c.vm, in: jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true)), names: map[string]string{}}
	if value, err := d.value(); err == nil {
		if _, err := d.in.ReadToken(); errors.Is(err, io.EOF) {
			return value
		}
	}
	return must(c.slowParse(nil, c.vm.ToValue(string(data))))
}

type decoder struct {
	vm    *goja.Runtime
	in    *jsontext.Decoder
	items []any             // the elements of all open arrays
	names map[string]string // lets records share their keys
}

func (d *decoder) value() (goja.Value, error) {
	token, err := d.in.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return d.object()
	case '[':
		return d.array()
	case '"':
		return d.vm.ToValue(token.String()), nil
	case '0':
		number, err := strconv.ParseFloat(token.String(), 64)
		return d.vm.ToValue(number), err
	case 'n':
		return goja.Null(), nil
	}
	return d.vm.ToValue(token.Bool()), nil
}

func (d *decoder) object() (goja.Value, error) {
	object := d.vm.NewObject()
	for d.in.PeekKind() != '}' {
		name, err := d.name()
		if err != nil {
			return nil, err
		}
		value, err := d.value()
		if err != nil {
			return nil, err
		}
		check(object.DefineDataProperty(name, value, goja.FLAG_TRUE, goja.FLAG_TRUE, goja.FLAG_TRUE))
	}
	_, err := d.in.ReadToken()
	return object, err
}

func (d *decoder) name() (string, error) {
	const maxShared = 256
	quoted, err := d.in.ReadValue()
	if name, ok := d.names[string(quoted)]; ok || err != nil {
		return name, err
	}
	unquoted, err := jsontext.AppendUnquote(nil, quoted)
	name := string(unquoted)
	if len(d.names) < maxShared {
		d.names[string(quoted)] = name
	}
	return name, err
}

func (d *decoder) array() (goja.Value, error) {
	first := len(d.items)
	for d.in.PeekKind() != ']' {
		value, err := d.value()
		if err != nil {
			return nil, err
		}
		d.items = append(d.items, value)
	}
	array := d.vm.NewArray(d.items[first:]...)
	d.items = d.items[:first]
	_, err := d.in.ReadToken()
	return array, err
}
