package js

import (
	"sync/atomic"

	"github.com/dop251/goja"
)

// codec moves JSON into and out of a VM. It holds the built-ins that it needs,
// since a script may replace the globals.
type codec struct {
	vm                      *goja.Runtime
	objectProto, arrayProto *goja.Object
	errorType               goja.Value
	parse, stringify        goja.Callable

	handingOver atomic.Bool
}

func newCodec(vm *goja.Runtime) *codec {
	c := &codec{
		vm:          vm,
		objectProto: vm.NewObject().Prototype(),
		arrayProto:  vm.NewArray().Prototype(),
		errorType:   vm.Get("Error"),
	}
	json := vm.Get("JSON").ToObject(vm)
	c.parse, _ = goja.AssertFunction(json.Get("parse"))
	c.stringify, _ = goja.AssertFunction(json.Get("stringify"))
	return c
}

// decode makes a value of JSON. No data is null.
func (c *codec) decode(data []byte) goja.Value {
	if len(data) == 0 {
		return goja.Null()
	}
	return must(c.parse(nil, c.vm.ToValue(string(data))))
}
