package script

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/fault"
)

const (
	maxCallDepth   = 10_000
	compileMs      = 10_000
	logLineCost    = 100
	outputLineCost = 16 // what the host needs to keep an empty line
)

// run is one script in its own VM, inside a worker.
type run struct {
	worker *worker
	vm     *goja.Runtime
	codec  *codec
	order  order
	source source
	limits Limits // those in force now

	prelude *goja.Program
	program *goja.Program
	result  *goja.Promise
	waiting map[uint32]settlers
	lastID  uint32
	logged  int
	busy    time.Duration
	reason  atomic.Pointer[error] // why it was stopped
}

type settlers struct{ resolve, reject func(any) error }

func newRun(w *worker) *run {
	vm := goja.New()
	vm.SetMaxCallStackSize(maxCallDepth)
	vm.SetParserOptions(parser.WithDisableSourceMaps) // for eval and Function
	r := &run{worker: w, vm: vm, codec: newCodec(vm), waiting: map[uint32]settlers{}}
	r.addBuiltins()
	return r
}

// stop may be called from any goroutine. The first reason wins.
func (r *run) stop(reason error) {
	r.reason.CompareAndSwap(nil, &reason)
	r.vm.Interrupt(reason)
}

func (r *run) stopped() error {
	if reason := r.reason.Load(); reason != nil {
		return *reason
	}
	return nil
}

// handle acts on a frame from the host, and reports whether that ended the run.
func (r *run) handle(f frame) (value []byte, done bool, err error) {
	r.limits = r.order.Limits
	if f.kind == kindCompile {
		r.limits = Limits{StretchMs: compileMs}
	}
	finish := r.watch()
	switch f.kind {
	case kindCompile:
		err = r.compile(f.data)
	case kindRun:
		err = r.enter(r.start)
	case kindSettle:
		err = r.enter(func() { r.settle(f) })
	}
	if err == nil && r.result != nil {
		value, done, err = r.conclude()
	}
	finish()
	if reason := r.stopped(); reason != nil && !errors.Is(err, Timeout) {
		err = reason
	}
	if err == nil && f.kind == kindCompile {
		r.worker.send(frame{kind: kindReady})
	}
	return value, done || err != nil, err
}

// enter calls work inside the VM, and then runs the promise jobs that are due.
func (r *run) enter(work func()) error {
	call, _ := goja.AssertFunction(r.vm.ToValue(func(goja.FunctionCall) goja.Value { work(); return goja.Undefined() }))
	_, err := call(nil)
	if interrupt, ok := errors.AsType[*goja.InterruptedError](err); ok {
		return fmt.Errorf("%w%s", r.stopped(), r.trace(interrupt.String()))
	} else if overflow, ok := errors.AsType[*goja.StackOverflowError](err); ok {
		return Thrown.Errorf("RangeError: Maximum call stack size exceeded%s", r.trace(overflow.String()))
	} else if err != nil {
		return Thrown.Errorf("%w", err)
	}
	return nil
}

// must passes on an exception, or an interrupt, inside the VM.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func (r *run) compile(data []byte) (err error) {
	if err = jsonx.Unmarshal(data, &r.order); err == nil {
		r.source = source{name: r.order.Name, written: r.order.Source, body: r.order.Source, typed: r.order.TypeScript}
		r.program, err = r.source.compile()
	}
	if err == nil && r.order.Prelude != "" {
		r.prelude, err = r.worker.program(r.order.Prelude)
	}
	return err
}

func (r *run) start() {
	if seed := r.order.Seed; seed != 0 {
		r.vm.SetRandSource(rand.New(rand.NewPCG(seed, 0)).Float64)
	}
	if now := r.order.Now; !now.IsZero() {
		r.vm.SetTimeSource(func() time.Time { return now })
	}
	for name, value := range r.order.Globals {
		check(r.vm.Set(name, r.codec.decode(value)))
	}
	if r.prelude != nil {
		r.invoke(r.prelude, r.host())
	}
	r.result = r.invoke(r.program).Export().(*goja.Promise)
}

// invoke calls the function that a program evaluates to.
func (r *run) invoke(program *goja.Program, args ...goja.Value) goja.Value {
	function, _ := goja.AssertFunction(must(r.vm.RunProgram(program)))
	return must(function(nil, args...))
}

func (r *run) conclude() (value []byte, done bool, err error) {
	var failure error
	switch r.result.State() {
	case goja.PromiseStatePending:
		if len(r.waiting) == 0 {
			return nil, true, Stuck.Errorf("the script awaits a promise that nothing can settle")
		}
		return nil, false, nil
	case goja.PromiseStateRejected:
		err = r.enter(func() { failure = Thrown.Errorf("%s", r.describe(r.result.Result())) })
	default:
		if result := r.result.Result(); !goja.IsUndefined(result) {
			err = r.enter(func() { value, failure = r.encodeResult(result) })
		}
	}
	if err == nil {
		err = failure
	}
	return value, true, err
}

func (r *run) encodeResult(result goja.Value) ([]byte, error) {
	if r.limits.OutputBytes == 0 {
		return r.codec.encode(result, r.limits.ValueBytes, "result")
	}
	value, err := r.codec.encode(result, r.limits.OutputBytes-r.logged, "result")
	if _, ok := errors.AsType[oversized](err); ok {
		err = r.errOutput()
	}
	return value, err
}

func (r *run) errOutput() error {
	return OutputLimit.Errorf("the script's log and result are larger than the limit of %d bytes", r.limits.OutputBytes)
}

// host builds the prelude's argument.
func (r *run) host() goja.Value {
	host := r.vm.NewObject()
	check(host.Set("log", func(call goja.FunctionCall) goja.Value {
		r.log(call.Argument(0).String())
		return goja.Undefined()
	}))
	for _, name := range r.order.SyncNames {
		check(host.Set(name, func(call goja.FunctionCall) goja.Value {
			err := r.call(name, call.Argument(0))
			if err == nil {
				answer := <-r.worker.returns
				if err = answer.err(); err == nil {
					return r.codec.decode(answer.data)
				}
			}
			panic(r.newError(err))
		}))
	}
	for _, name := range r.order.AsyncNames {
		check(host.Set(name, func(call goja.FunctionCall) goja.Value {
			promise, resolve, reject := r.vm.NewPromise()
			if err := r.call(name, call.Argument(0)); err != nil {
				check(reject(r.newError(err)))
			} else {
				r.waiting[r.lastID] = settlers{resolve, reject}
			}
			return r.vm.ToValue(promise)
		}))
	}
	return host
}

func (r *run) call(name string, arg goja.Value) error {
	if goja.IsUndefined(arg) {
		arg = goja.Null()
	}
	data, err := r.codec.encode(arg, r.limits.ValueBytes)
	if err == nil {
		r.lastID++
		r.worker.send(frame{kindCall, r.lastID, name, data})
	}
	return err
}

func (r *run) settle(f frame) {
	call, ok := r.waiting[f.id]
	if !ok {
		return
	}
	delete(r.waiting, f.id)
	if err := f.err(); err != nil {
		check(call.reject(r.newError(err)))
	} else {
		check(call.resolve(r.codec.decode(f.data)))
	}
}

func (r *run) newError(err error) *goja.Object {
	object := must(r.vm.New(r.codec.errorType, r.vm.ToValue(err.Error())))
	check(object.Set("code", string(fault.CodeOf(err))))
	return object
}

func (r *run) log(line string) {
	if r.limits.OutputBytes > 0 {
		if r.logged += len(line) + outputLineCost; r.logged > r.limits.OutputBytes {
			r.stop(r.errOutput())
			return
		}
	} else if r.logged > r.limits.LogBytes {
		return
	} else if r.logged += len(line) + logLineCost; r.logged > r.limits.LogBytes {
		line = fmt.Sprintf("[the log has reached its limit of %d bytes; the rest is dropped]", r.limits.LogBytes)
	}
	r.worker.send(frame{kind: kindLog, data: []byte(line)})
}
