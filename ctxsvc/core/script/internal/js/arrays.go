package js

import (
	"slices"

	"github.com/dop251/goja"
)

// arrays replaces the common cases of two slow methods, and leaves the rest to goja's
// own. Both write through splice, which is goja's only way to set many items at once.
type arrays struct {
	vm                         *goja.Runtime
	proto                      *goja.Object
	slowFill, slowSort, splice native
}

func newArrays(vm *goja.Runtime, proto *goja.Object) *arrays {
	method := func(name string) native { return proto.Get(name).Export().(native) }
	return &arrays{vm, proto, method("fill"), method("sort"), method("splice")}
}

// plain returns the value and its length if it is an ordinary array, and otherwise a length of 0.
func (a *arrays) plain(value goja.Value) (*goja.Object, int) {
	array, ok := value.(*goja.Object)
	if !ok || array.ClassName() != "Array" || array.Prototype() != a.proto {
		return nil, 0
	}
	return array, int(array.Get("length").ToInteger())
}

// fill speeds up new Array(n).fill(x), for which goja looks up each index in the prototypes.
func (a *arrays) fill(call goja.FunctionCall) goja.Value {
	array, length := a.plain(call.This)
	if length == 0 || len(call.Arguments) > 1 || array.GetIdx(0) != nil {
		return a.slowFill(call)
	}
	args := slices.Repeat([]goja.Value{call.Argument(0)}, 2+length)
	args[0], args[1] = a.vm.ToValue(0), a.vm.ToValue(0)
	check(array.Set("length", 0))
	a.splice(goja.FunctionCall{This: array, Arguments: args})
	return array
}

// sort calls the comparator less often than goja does, and keeps the order of
// items for which it returns -0.
func (a *arrays) sort(call goja.FunctionCall) goja.Value {
	array, length := a.plain(call.This)
	if _, ok := goja.AssertFunction(call.Argument(0)); !ok || length == 0 {
		return a.slowSort(call)
	}
	compare, ok := call.Argument(0).Export().(native)
	var values []goja.Value
	for i := 0; ok && i < length; i++ {
		values = append(values, array.GetIdx(int64(i)))
		ok = values[i] != nil && !goja.IsUndefined(values[i])
	}
	if !ok {
		return a.slowSort(call)
	}
	pair := goja.FunctionCall{This: goja.Undefined(), Arguments: make([]goja.Value, 2)}
	mergeSort(values, make([]goja.Value, length/2), func(x, y goja.Value) bool {
		pair.Arguments[0], pair.Arguments[1] = x, y
		return compare(pair).ToFloat() < 0
	})
	a.splice(goja.FunctionCall{This: array, Arguments: slices.Insert(values, 0, a.vm.ToValue(0), a.vm.ToValue(length))})
	return array
}

func mergeSort(values, spare []goja.Value, less func(x, y goja.Value) bool) {
	half := len(values) / 2
	if half == 0 {
		return
	}
	mergeSort(values[:half], spare, less)
	mergeSort(values[half:], spare, less)
	left, right := spare[:copy(spare, values[:half])], values[half:]
	for i := 0; len(left) > 0; i++ {
		if len(right) > 0 && less(right[0], left[0]) {
			values[i], right = right[0], right[1:]
		} else {
			values[i], left = left[0], left[1:]
		}
	}
}
