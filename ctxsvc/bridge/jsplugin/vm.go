package jsplugin

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"

	"github.com/dsh-go/dsh/ctxsvc/core/script"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/schema"
)

// vm is one JavaScript runtime of a worker.
type vm struct {
	*worker
	runtime *goja.Runtime
	native  *goja.Object
	modules map[string]*goja.Object
	main    *goja.Object
	// serving is the call on whose behalf the script runs now. It follows the script across awaits.
	serving   goja.Value
	unhandled []*goja.Promise
}

func newVM(w *worker) (*vm, error) {
	v := &vm{worker: w, runtime: goja.New(), modules: map[string]*goja.Object{}, serving: goja.Undefined()}
	v.runtime.SetMaxCallStackSize(maxCallDepth)
	v.runtime.SetParserOptions(parser.WithDisableSourceMaps)
	v.runtime.SetAsyncContextTracker(v)
	v.runtime.SetPromiseRejectionTracker(v.trackRejection)
	script.AddBuiltins(v.runtime)
	v.native = v.runtime.NewObject()
	for _, natives := range []map[string]any{v.hostNatives(), v.byteNatives(), machineNatives()} {
		for name, function := range natives {
			if err := v.native.Set(name, function); err != nil {
				return nil, err
			}
		}
	}
	main, err := v.require("main")
	if err != nil {
		return nil, err
	}
	v.main = main.ToObject(v.runtime)
	return v, nil
}

func (v *vm) Grab() any           { return v.serving }
func (v *vm) Resumed(serving any) { v.serving, _ = serving.(goja.Value) }
func (v *vm) Exited()             { v.serving = goja.Undefined() }

func (v *vm) trackRejection(promise *goja.Promise, operation goja.PromiseRejectionOperation) {
	if operation == goja.PromiseRejectionReject {
		v.unhandled = append(v.unhandled, promise)
	} else if i := slices.Index(v.unhandled, promise); i >= 0 {
		v.unhandled = slices.Delete(v.unhandled, i, i+1)
	}
}

// reportUnhandled logs the rejections that nothing was waiting for. They would end a program on Node.
func (v *vm) reportUnhandled() {
	unhandled := v.unhandled
	v.unhandled = nil
	for _, promise := range unhandled {
		if explanation, err := v.call("explain", promise.Result()); err == nil {
			v.print("a promise was rejected, and nothing handled that: " + explanation.String())
		}
	}
}

func (v *vm) call(name string, args ...any) (goja.Value, error) {
	values := make([]goja.Value, len(args))
	for i, arg := range args {
		values[i] = v.runtime.ToValue(arg)
	}
	function, _ := goja.AssertFunction(v.main.Get(name))
	return function(goja.Undefined(), values...)
}

// require loads a module of lib, or after # one of its members.
func (v *vm) require(name string) (goja.Value, error) {
	name, member, _ := strings.Cut(name, "#")
	if v.modules[name] == nil {
		if err := v.load(name); err != nil {
			delete(v.modules, name)
			return nil, err
		}
	}
	exports := v.modules[name].Get("exports")
	if member != "" {
		return exports.ToObject(v.runtime).Get(member), nil
	}
	return exports, nil
}

func (v *vm) load(name string) error {
	module, exports := v.runtime.NewObject(), v.runtime.NewObject()
	v.modules[name] = module
	if err := module.Set("exports", exports); err != nil {
		return err
	}
	if v.compiled[name] == nil {
		source, err := fs.ReadFile(lib, "lib/"+name+".js")
		if err != nil {
			return err
		}
		const opening = "(function (module, exports, require, native) { 'use strict'; "
		if v.compiled[name], err = compile("dsh:"+name, opening+string(source)+"\n})"); err != nil {
			return err
		}
	}
	value, err := v.runtime.RunProgram(v.compiled[name])
	if err != nil {
		return err
	}
	function, _ := goja.AssertFunction(value)
	_, err = function(exports, module, exports, v.runtime.ToValue(v.require), v.native)
	return err
}

// hostNatives connect lib to the worker.
func (v *vm) hostNatives() map[string]any {
	return map[string]any{
		"send": func(kind string, id, ref uint64, name, body string) {
			v.output = abi.Frame{Kind: abi.Kind(kind), ID: id, Ref: ref, Name: name, Body: []byte(body)}.Append(v.output)
		},
		"await": func(id uint64) []string {
			answer := v.await(id)
			return []string{string(answer.Kind), string(answer.Body)}
		},
		"fail":       func(code, message string) { v.home.Fail(fault.Code(code).Errorf("%.4000s", message)) },
		"print":      v.print,
		"serving":    func() goja.Value { return v.serving },
		"setServing": func(serving goja.Value) { v.serving = serving },
		"placeOf":    v.origins.inStack,
		"program":    func() (goja.Value, error) { return v.runtime.RunProgram(v.plugin) },
		"config":     func() string { return string(v.order.Config) },
		"keys":       func() []string { return v.order.Keys },
		"services":   func() map[string]string { return v.order.Services },
		"about":      func() []string { return []string{v.header.Entry, v.header.Version, v.header.Description} },
		"ownFiles":   func() string { return string(jsonx.Must(v.header.Files)) },
		"supplied":   func(name string) string { return suppliedModules()[name] },
		"violations": violations,
	}
}

// violations lists what keeps a value from fitting a schema.
func violations(rawSchema, value string) ([]string, error) {
	compiled, err := schema.Compile([]byte(rawSchema))
	if err != nil {
		return nil, err
	}
	var found schema.Violations
	if err := compiled.Validate([]byte(value)); err != nil && !errors.As(err, &found) {
		return nil, err
	}
	lines := []string{}
	for _, violation := range found {
		lines = append(lines, violation.String())
	}
	return lines, nil
}
