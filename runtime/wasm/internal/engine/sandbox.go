// Package engine runs one WebAssembly module, on the Extism SDK over wazero,
// within limits on memory and time. It knows nothing of manifests or frames.
package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// The ways in which a module fails.
const (
	Trapped     fault.Code = "PLUGIN_TRAP"
	TimedOut    fault.Code = "PLUGIN_TIMEOUT"
	OutOfMemory fault.Code = "PLUGIN_OUT_OF_MEMORY"
	Unloadable  fault.Code = "PLUGIN_UNLOADABLE"
)

const (
	maxPrintedBytes = 8 << 10     // between two calls of TakePrinted
	timePerMb       = time.Second // of input, on top of the time limit
	// So a call that compiled code would finish does not fail because it began before that was ready.
	interpreterSlowdown = 20
)

// Sandbox is one instance of a module. It shares nothing with any other, so
// closing it frees all that it holds and can break nobody else. One goroutine
// may use it at a time.
type Sandbox struct {
	TimeLimit time.Duration     // for one call
	Config    map[string]string // what the module reads as its Extism config

	ctx         context.Context // ending it stops the guest
	interpreted bool
	cache       wazero.CompilationCache
	compiled    *extism.CompiledPlugin
	plugin      *extism.Plugin
	memories    memories

	callContext context.Context // what a host function was last given
	pinned      *pinned
	lazy        *lazyCode // It is nil unless functions are loaded as they are needed.
	exchange
	printed  []byte
	vars     map[string]string
	varBytes int
}

// New returns a sandbox for [Sandbox.Interpret] or [Compiler.Load] to put a module in.
func New(ctx context.Context, memoryMb int, timeLimit time.Duration) *Sandbox {
	return &Sandbox{
		ctx:       ctx,
		TimeLimit: timeLimit,
		memories:  memories{limit: uint64(memoryMb) << 20},
		vars:      map[string]string{},
	}
}

func unloadable(err error) error {
	return Unloadable.Errorf("it cannot be loaded by this dsh (ABI %d): %w", abi.Version, err)
}

// prepare hands wazero a metered module.
func (s *Sandbox) prepare(ctx context.Context, metered []byte, config wazero.RuntimeConfig, store codeStore) (err error) {
	s.cache = newCache(store)
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	defer cordis.Recover(&err)
	manifest := extism.Manifest{Wasm: []extism.Wasm{extism.WasmData{Data: metered}}}
	config = config.WithCompilationCache(s.cache).WithDebugInfoEnabled(false)
	pluginConfig := extism.PluginConfig{EnableWasi: true, RuntimeConfig: config}
	s.compiled, err = extism.NewCompiledPlugin(ctx, manifest, pluginConfig, s.imports())
	return err
}

// Start instantiates the module. It gets a clock, randomness and somewhere to
// print, and no files, network, environment or way to block.
func (s *Sandbox) Start() error {
	// A start function runs before there is a plugin, and Extism calls no import without one.
	ctx := experimental.WithMemoryAllocator(s.ctx, &s.memories)
	ctx = context.WithValue(ctx, extism.PluginCtxKey("plugin"), new(extism.Plugin))
	err := s.limited(nil, func() (err error) {
		s.plugin, err = s.compiled.Instance(ctx, extism.PluginInstanceConfig{ModuleConfig: s.devices()})
		return err
	})
	if err != nil {
		if over := s.overLimit(err); over != nil {
			return over
		}
		return unloadable(err)
	}
	s.plugin.SetLogger(func(extism.LogLevel, string) {})
	return nil
}

func (s *Sandbox) devices() wazero.ModuleConfig {
	return wazero.NewModuleConfig().WithSysWalltime().WithSysNanotime().
		WithRandSource(devices{s}).WithStdout(devices{s}).WithStderr(devices{s})
}

// Exports lists the module's functions, sorted.
func (s *Sandbox) Exports() []string {
	return slices.Sorted(maps.Keys(s.plugin.Module().ExportedFunctions()))
}

// Call runs an export that must not fail. After an error the sandbox is unusable.
func (s *Sandbox) Call(export string, input []byte) ([]byte, error) {
	output, failure, crash := s.run(export, input)
	if failure != nil {
		return nil, s.crash(failure)
	}
	return output, crash
}

// Run runs any export. A failure is the export's own word; only a crash makes the sandbox unusable.
func (s *Sandbox) Run(export string, input []byte) (output []byte, failure, crash error) {
	if s.memories.released { // a WASI command exits at the end of each call
		_ = s.plugin.Close(s.ctx)
		s.memories.unmap()
		if err := s.Start(); err != nil {
			return nil, nil, err
		}
	}
	s.plugin.Config = s.Config
	return s.run(export, input)
}

func (s *Sandbox) run(export string, input []byte) (output []byte, failure, crash error) {
	var status uint32
	err := s.limited(input, func() (err error) {
		if s.pinned != nil && s.pinned.export == export {
			status, err = s.pinned.call()
		} else {
			status, _, err = s.plugin.CallWithContext(s.ctx, export, nil) // the imports serve the input
		}
		output = s.takeOutput()
		return err
	})
	switch {
	case err != nil:
		return nil, nil, s.crash(err)
	case s.reported != "":
		return nil, fmt.Errorf("%.4000s", s.reported), nil
	case status != 0:
		return nil, fmt.Errorf("%s returned %d", export, int32(status)), nil
	}
	return output, nil, nil
}

// limited starts the clock and a new exchange.
func (s *Sandbox) limited(input []byte, run func() error) (err error) {
	defer cordis.Recover(&err)
	defer func() { s.input = nil }()
	forInput := time.Duration(len(input)>>20) * timePerMb
	if s.interpreted {
		forInput *= interpreterSlowdown
	}
	allowed := s.TimeLimit + forInput
	s.exchange = exchange{deadline: time.Now().Add(allowed), input: input, blocks: s.blocks[:0]}
	s.memories.exhausted = false
	return run()
}

var errOverrun = errors.New("the time limit has passed")

func (s *Sandbox) stopIfOverdue() {
	if s.ctx.Err() != nil || time.Until(s.deadline) < 0 {
		panic(errOverrun)
	}
}

func (s *Sandbox) crash(err error) error {
	if over := s.overLimit(err); over != nil {
		return over
	}
	return Trapped.Errorf("it crashed: %.4000s", strings.TrimSpace(s.TakePrinted()+"\n"+err.Error()))
}

func (s *Sandbox) overLimit(err error) error {
	switch {
	case s.ctx.Err() != nil:
		return context.Cause(s.ctx)
	case errors.Is(err, errOverrun) || time.Until(s.deadline) < 0:
		return TimedOut.Errorf("it computed for over %d ms without a pause (the row's limits.timeMs)",
			s.TimeLimit.Milliseconds())
	case s.memories.exhausted:
		return OutOfMemory.Errorf("it needed more than %d MB of memory (the row's limits.memoryMb)",
			s.memories.limit>>20)
	}
	return nil
}

// TakePrinted returns and forgets what the guest has printed and logged.
func (s *Sandbox) TakePrinted() string {
	printed := strings.TrimSpace(string(s.printed))
	s.printed = nil
	return printed
}

// Close frees the module, if there is one.
func (s *Sandbox) Close() {
	if s.lazy != nil {
		s.lazy.workers.Wait()
	}
	if s.compiled != nil {
		_ = s.compiled.Close(context.Background())
	}
	if s.cache != nil {
		_ = s.cache.Close(context.Background())
	}
	s.compiled, s.cache = nil, nil
	s.memories.unmap()
}

// devices is the guest's source of randomness and its standard output.
type devices struct{ *Sandbox }

// Read gives little at a time, since a guest may ask for a memory's worth.
func (d devices) Read(p []byte) (int, error) {
	d.stopIfOverdue()
	return rand.Read(p[:min(len(p), 1<<20)])
}

// Write keeps the start of what the guest prints, which is where a panic says why.
func (d devices) Write(p []byte) (int, error) {
	d.stopIfOverdue() // one fd_write can list millions of parts
	d.printed = append(d.printed, p[:min(len(p), maxPrintedBytes-len(d.printed))]...)
	return len(p), nil
}
