package wasm

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/wasm/internal/engine"
)

// Adapter makes a plugin of an Extism module that lacks the dsh exports, given its
// row's config and the names of its exports. Like dsh_describe, it must be pure.
type Adapter func(config json.RawMessage, exports []string) Adapted

// Adapted stands in for the dsh exports.
type Adapted struct {
	Manifest abi.Manifest
	Config   map[string]string // what the module reads as its Extism config
	// Serve answers a call to the registration with this index.
	Serve func(registration int, request []byte, run Export) (reply []byte, err error)
}

// Export runs one of a module's exports.
type Export func(name string, input []byte) (output []byte, err error)

// program is a guest of either kind that has described itself, and now takes frames.
type program struct {
	Process
	manifest             []byte
	interpreted, adapted bool
}

// movable reports whether the program can serve now and end up on compiled code.
// An adapted module keeps its state in its instance, which the move would lose.
func (p *program) movable() bool { return !p.adapted || !p.interpreted }

// sandboxed is the [Process] of a WebAssembly module.
type sandboxed struct {
	*engine.Sandbox
	manifest []byte
	adapted  *Adapted // for a module without the dsh exports
}

// load starts the version's module. If it is in a hurry and there is no native
// code yet, it tries the interpreter. Ending ctx abandons the compilation.
func (v *Version) load(ctx context.Context, hurry bool) (_ *program, err error) {
	// A language's runtime has to start, perhaps on the interpreter, however tight the row's limit is.
	const startFactor = 20
	startTime := max(v.policy.Time, min(startFactor*v.policy.Time, defaultTime))
	if v.Module.script {
		return v.loadScript(startTime)
	}
	p := &sandboxed{Sandbox: engine.New(v.host.ctx, v.policy.MemoryMb, startTime)}
	if err = v.fill(ctx, p.Sandbox, hurry); err == nil {
		err = p.describe(v.config, v.host.adapter, v.Manifest != nil)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	p.TimeLimit = v.policy.Time
	return &program{p, p.manifest, p.Interpreted(), p.adapted != nil}, nil
}

func (v *Version) fill(ctx context.Context, sandbox *engine.Sandbox, hurry bool) error {
	dir := v.host.store.path(v.Module)
	if !engine.Compiled(dir) {
		if hurry && v.Module.embedded() {
			return sandbox.InterpretLazily(ctx, v.Module.bytes, v.Module.expectedFunctions())
		} else if hurry {
			if err := sandbox.Interpret(ctx, v.Module.bytes); err != nil || sandbox.Interpreted() {
				return err
			}
		}
		defer v.host.store.tidy(v.Module)
	}
	return v.host.compiler.Load(ctx, sandbox, dir, v.Module.bytes)
}

// describe starts the module and gives it its config. It may leave the manifest out if that is known.
func (p *sandboxed) describe(config json.RawMessage, adapter Adapter, known bool) (err error) {
	if err := p.Start(); err != nil {
		return err
	}
	exports := p.Exports()
	describes, dispatches := slices.Contains(exports, abi.Describe), slices.Contains(exports, abi.Dispatch)
	switch {
	case !describes && !dispatches && adapter != nil:
		p.adapted = new(adapter(config, exports))
		p.manifest, p.Config = jsonx.Must(p.adapted.Manifest), p.adapted.Config
		return nil
	case !describes || !dispatches:
		return Unloadable.Errorf("it does not export %s and %s", abi.Describe, abi.Dispatch)
	}
	export := abi.Describe
	if known && slices.Contains(exports, abi.Setup) {
		export = abi.Setup
	}
	p.manifest, err = p.Call(export, config)
	if errors.Is(err, Trapped) && slices.Contains(exports, "_start") {
		return Unloadable.Errorf(
			"it is a program, not a library (a Go plugin is built with -buildmode=c-shared): %w", err)
	}
	if err == nil {
		p.Pin(abi.Dispatch)
	}
	return err
}

func (p *sandboxed) Dispatch(batch []byte) (answers []byte, crash error) {
	if p.adapted == nil {
		return p.Call(abi.Dispatch, batch)
	}
	frames, crash := abi.Parse(batch)
	run := func(export string, input []byte) (output []byte, failure error) {
		if output, failure, crash = p.Run(export, input); crash != nil {
			return nil, crash
		}
		return output, failure
	}
	for _, frame := range frames {
		if frame.Kind == abi.Call && crash == nil {
			reply, err := p.adapted.Serve(int(frame.Ref), frame.Body, run)
			answers = answer(frame.ID, reply, err).Append(answers)
		}
	}
	return answers, crash
}
