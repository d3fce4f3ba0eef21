package js

import (
	"github.com/dop251/goja"

	"github.com/dsh-go/dsh/runtime/fault"
)

// hostObject builds the prelude's argument.
func (vm *VM) hostObject() goja.Value {
	object := vm.runtime.NewObject()
	check(object.Set("log", func(call goja.FunctionCall) goja.Value {
		vm.host.Log(call.Argument(0).String())
		return goja.Undefined()
	}))
	check(object.Set("trackAwaits", vm.trackAwaits))
	for _, name := range vm.program.Sync {
		check(object.Set(name, func(call goja.FunctionCall) goja.Value { return vm.callSync(name, call.Argument(0)) }))
	}
	for _, name := range vm.program.Async {
		check(object.Set(name, func(call goja.FunctionCall) goja.Value { return vm.callAsync(name, call.Argument(0)) }))
	}
	return object
}

func (vm *VM) callSync(name string, arg goja.Value) goja.Value {
	if _, err := vm.call(name, arg); err != nil {
		panic(vm.newError(err))
	}
	value, err := vm.host.Wait()
	if err != nil {
		panic(vm.newError(err))
	}
	return vm.codec.decode(value)
}

func (vm *VM) callAsync(name string, arg goja.Value) goja.Value {
	promise, resolve, reject := vm.runtime.NewPromise()
	if id, err := vm.call(name, arg); err != nil {
		check(reject(vm.newError(err)))
	} else {
		vm.waiting[id] = pendingCall{resolve, reject}
	}
	return vm.runtime.ToValue(promise)
}

func (vm *VM) call(name string, arg goja.Value) (id uint32, err error) {
	if goja.IsUndefined(arg) {
		arg = goja.Null()
	}
	data, err := vm.codec.encode(arg, vm.program.MaxArgBytes)
	if err != nil {
		return 0, err
	}
	vm.codec.handingOver.Store(true)
	defer vm.codec.handingOver.Store(false)
	return vm.host.Call(name, data), nil
}

func (vm *VM) newError(err error) *goja.Object {
	object := must(vm.runtime.New(vm.codec.errorType, vm.runtime.ToValue(err.Error())))
	check(object.Set("code", string(fault.CodeOf(err))))
	return object
}
