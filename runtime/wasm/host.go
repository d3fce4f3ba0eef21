// Package wasm runs a .wasm file, or a script in a [Language], as a cordis plugin. It knows
// nothing about what a guest registers or calls: services offer that as a [Binding].
//
// A [Host] opens a file as a [Module], and prepares a [Version] of that with a
// config and a [Policy]. A [Guest] makes the registrations in a version's manifest,
// and swaps one version for the next. The first call that needs the code starts an
// instance, which exchanges frames with it until it crashes or is replaced.
package wasm

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/wasm/internal/engine"
)

// The ways in which a guest fails a call.
const (
	Trapped     fault.Code = engine.Trapped
	TimedOut    fault.Code = engine.TimedOut
	OutOfMemory fault.Code = engine.OutOfMemory
	Unloadable  fault.Code = engine.Unloadable
	BackingOff  fault.Code = "PLUGIN_BACKOFF"
	BadMessage  fault.Code = "PLUGIN_BAD_MESSAGE"
	Denied      fault.Code = "PLUGIN_DENIED"
)

const (
	defaultMemoryMb = 256
	maxMemoryMb     = 4095 // addresses have 32 bits
	defaultTime     = 10 * time.Second
)

// Policy is what a row allows its guest.
type Policy struct {
	Grants   []string
	MemoryMb int           // default 256
	Time     time.Duration // for one stretch of computation, not counting host calls; default 10 s
}

func (p Policy) withDefaults() Policy {
	p.MemoryMb, p.Time = min(cmp.Or(p.MemoryMb, defaultMemoryMb), maxMemoryMb), cmp.Or(p.Time, defaultTime)
	return p
}

// Host loads guests and serves their calls.
type Host struct {
	store    *store
	bindings map[string]Binding
	adapter  Adapter
	language Language
	compiler engine.Compiler
	release  string

	ctx     context.Context // ends every instance; a caller's context never does
	cancel  context.CancelCauseFunc
	closing sync.Mutex
	running sync.WaitGroup
}

// NewHost returns a host that keeps accepted modules and their native code in
// dir, which only the user may be able to write.
func NewHost(dir string, bindings ...Binding) *Host {
	h := &Host{store: &store{dir: dir}, bindings: map[string]Binding{}}
	h.ctx, h.cancel = context.WithCancelCause(context.Background())
	for _, binding := range slices.Concat([]Binding{sleepBinding()}, lateBindings(), bindings) {
		h.bindings[binding.Name] = binding
	}
	return h
}

// WithAdapter lets the host load plain Extism modules. Call it before any other method.
func (h *Host) WithAdapter(adapter Adapter) *Host {
	h.adapter = adapter
	return h
}

// WithCompilerProcess has the host compile each module in a child process with a
// budget, so that no module can exhaust or crash this one that way. The child is this
// program again, with the same arguments, and goes no further than this call. If there is
// work before it that must not be repeated, begin main with [ServeIfCompiler].
// Call it before any other method.
func (h *Host) WithCompilerProcess() *Host {
	ServeIfCompiler()
	h.compiler.Isolated = true
	return h
}

// ServeIfCompiler returns at once in an ordinary process. In the child of
// [Host.WithCompilerProcess] it compiles a module and exits.
func ServeIfCompiler() { engine.ServeIfCompiler() }

// Elsewhere returns a new host that is set up like this one and keeps its files in dir.
func (h *Host) Elsewhere(dir string) *Host {
	other := NewHost(dir).WithAdapter(h.adapter).WithLanguage(h.language).WithRelease(h.release)
	other.bindings, other.compiler.Isolated = h.bindings, h.compiler.Isolated
	return other
}

// Beside returns a new host with this one's cache, for another tree. Bindings that hold
// state serve one tree, so it takes fresh ones in place of those with the same names.
func (h *Host) Beside(fresh ...Binding) *Host {
	other := h.Elsewhere(h.store.dir)
	other.store, other.bindings = h.store, h.Bindings()
	for _, binding := range fresh {
		other.bindings[binding.Name] = binding
	}
	return other
}

// Bindings returns the host API, by name.
func (h *Host) Bindings() map[string]Binding { return maps.Clone(h.bindings) }

// Polices reports whether any of the grants is for a binding that can veto.
func (h *Host) Polices(grants []string) bool {
	for _, binding := range h.bindings {
		if binding.Vetoes && slices.Contains(grants, binding.Grant) {
			return true
		}
	}
	return false
}

// Compile makes a module's native code now, so that no call has to wait for it, or says why there can be none.
func (h *Host) Compile(module *Module) error {
	dir := h.store.path(module)
	if module.script || engine.Compiled(dir) {
		return nil
	}
	sandbox := engine.New(h.ctx, maxMemoryMb, defaultTime)
	defer sandbox.Close()
	return h.compiler.Load(h.ctx, sandbox, dir, module.bytes)
}

// Forget lets the cache drop the module of a file that was only there to be tried.
func (h *Host) Forget(path string) {
	h.store.mu.Lock()
	defer h.store.mu.Unlock()
	delete(h.store.open, path)
}

// Close fails the calls in flight and frees every instance.
func (h *Host) Close() error {
	h.closing.Lock()
	h.cancel(errors.New("the plugin host has shut down"))
	h.closing.Unlock()
	h.running.Wait()
	return nil
}

// spawn runs work, which must end with the host's context, unless that has ended.
func (h *Host) spawn(work func()) error {
	h.closing.Lock()
	defer h.closing.Unlock()
	if h.ctx.Err() == nil {
		h.running.Go(work)
	}
	return context.Cause(h.ctx)
}
