// Package js is goja made fit for the scripts that models write: with the built-ins
// that they expect, errors that point at their own lines, and plain JSON as the only
// way in and out. It bounds neither time nor memory, so only workers use it.
package js

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"

	"github.com/dsh-go/dsh/runtime/fault"
)

// The codes of a script's own failures.
const (
	Syntax  fault.Code = "SYNTAX"
	Thrown  fault.Code = "EXCEPTION"
	Stuck   fault.Code = "STUCK"
	NotJSON fault.Code = "NOT_JSON"
)

const maxCallDepth = 10_000

// Host is everything outside a script.
type Host interface {
	Log(line string)
	// Call starts a call of a host function, and returns its id.
	Call(name string, arg []byte) (id uint32)
	// Wait returns the outcome of the synchronous call that was just started.
	Wait() ([]byte, error)
}

// Program is a script and what it is given.
type Program struct {
	Name, Source string
	TypeScript   bool
	Globals      map[string]json.RawMessage
	Prelude      string
	Sync, Async  []string // the names of the host's functions
	MaxArgBytes  int
}

// Cache lets the VMs of one goroutine compile each prelude once.
type Cache map[string]*goja.Program

func (c Cache) compile(source string) (_ *goja.Program, err error) {
	if c[source] == nil {
		c[source], err = goja.Compile("host", source, true)
	}
	return c[source], err
}

// VM runs one program. Only Interrupt and HandingOver may be called from a second goroutine.
type VM struct {
	runtime *goja.Runtime
	codec   *codec
	host    Host
	cache   Cache

	program Program
	source  *source
	result  *goja.Promise
	waiting map[uint32]pendingCall
	awaits  *awaitTracker // nil unless the prelude asks for it
}

type pendingCall struct{ resolve, reject func(any) error }

// New returns a VM that has no program yet.
func New(host Host, cache Cache) *VM {
	runtime := goja.New()
	runtime.SetMaxCallStackSize(maxCallDepth)
	runtime.SetParserOptions(parser.WithDisableSourceMaps) // for eval and Function
	vm := &VM{runtime: runtime, codec: newCodec(runtime), host: host, cache: cache, waiting: map[uint32]pendingCall{}}
	vm.addBuiltins()
	return vm
}

// Compile checks a program's syntax, and runs none of it.
func (vm *VM) Compile(program Program) (err error) {
	vm.program = program
	if vm.source, err = compile(program.Name, program.Source, program.TypeScript); err != nil {
		return err
	}
	_, err = vm.cache.compile(program.Prelude)
	return err
}

// Start runs the program until it ends or has to wait.
func (vm *VM) Start() error {
	return vm.enter(func() {
		for name, value := range vm.program.Globals {
			check(vm.runtime.Set(name, vm.codec.decode(value)))
		}
		if vm.program.Prelude != "" {
			vm.invoke(must(vm.cache.compile(vm.program.Prelude)), vm.hostObject())
		}
		vm.result = vm.invoke(vm.source.compiled).Export().(*goja.Promise)
	})
}

// Settle ends an asynchronous call, and runs the program until it ends or has to wait again.
func (vm *VM) Settle(id uint32, value []byte, failure error) error {
	call, ok := vm.waiting[id]
	if !ok {
		return nil
	}
	delete(vm.waiting, id)
	return vm.enter(func() {
		if vm.awaits != nil {
			vm.awaits.woke(withArguments())
		}
		if failure != nil {
			check(call.reject(vm.newError(failure)))
		} else {
			check(call.resolve(vm.codec.decode(value)))
		}
	})
}

// Interrupt fails the code that is running, or else the next to run, with a reason
// that the script cannot catch.
func (vm *VM) Interrupt(reason error) { vm.runtime.Interrupt(reason) }

// HandingOver reports whether the VM is copying data to the host. None of the script's
// code runs meanwhile.
func (vm *VM) HandingOver() bool { return vm.codec.handingOver.Load() }

// Done reports whether the program has started and can get no further.
func (vm *VM) Done() bool {
	return vm.result != nil && (vm.result.State() != goja.PromiseStatePending || len(vm.waiting) == 0)
}

// Result returns what a program that is done returned: nil if that is nothing.
func (vm *VM) Result(maxBytes int) (value []byte, failure error) {
	err := vm.enter(func() { // getters may run
		switch state, outcome := vm.result.State(), vm.result.Result(); {
		case state == goja.PromiseStatePending:
			failure = Stuck.Errorf("the script awaits a promise that nothing can settle")
		case state == goja.PromiseStateRejected:
			failure = Thrown.Errorf("%s", vm.describe(outcome))
		case !goja.IsUndefined(outcome):
			value, failure = vm.codec.encode(outcome, maxBytes, "result")
		}
	})
	if err != nil {
		return nil, err
	}
	return value, failure
}

// enter calls work inside the VM, and then runs the promise jobs that are due.
func (vm *VM) enter(work func()) error {
	call, _ := goja.AssertFunction(vm.runtime.ToValue(func(goja.FunctionCall) goja.Value {
		work()
		return goja.Undefined()
	}))
	_, err := call(nil)
	if interrupt, ok := errors.AsType[*goja.InterruptedError](err); ok {
		return fmt.Errorf("%w%s", interrupt.Unwrap(), vm.source.trace(interrupt.String()))
	}
	if overflow, ok := errors.AsType[*goja.StackOverflowError](err); ok {
		return Thrown.Errorf("RangeError: Maximum call stack size exceeded%s", vm.source.trace(overflow.String()))
	}
	if err != nil {
		return Thrown.Errorf("%w", err)
	}
	return nil
}

// check passes on an exception, or an interrupt, inside the VM.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// invoke calls the function that a program evaluates to.
func (vm *VM) invoke(program *goja.Program, args ...goja.Value) goja.Value {
	function, _ := goja.AssertFunction(must(vm.runtime.RunProgram(program)))
	return must(function(nil, args...))
}
