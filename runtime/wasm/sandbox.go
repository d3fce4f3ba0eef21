package wasm

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/cordis"
)

const (
	maxOutputBytes = 8 << 10     // of what a guest prints in one dispatch
	timePerMb      = time.Second // of input, on top of the time limit: a Go guest needs a quarter of it for JSON
)

// sandbox is an instantiated module. It shares nothing with any other, so that
// closing it frees all that it holds and can break nobody else.
type sandbox struct {
	ctx         context.Context // ending it stops the guest
	timeLimit   time.Duration
	interpreted bool
	adapted     *Adapted // for a module without the dsh exports

	cache       wazero.CompilationCache
	compiled    *extism.CompiledPlugin
	plugin      *extism.Plugin
	memories    memories
	callContext context.Context // what a host function was last given
	direct      *direct         // once a module with the dsh exports has described itself

	exchange
	printed  []byte
	vars     map[string]string
	varBytes int
}

// load instantiates the version's module and has it describe itself. Ending ctx
// abandons the compilation.
func (v *Version) load(ctx context.Context, interpreted bool) (_ *sandbox, manifest []byte, err error) {
	// A language's runtime has to start, perhaps on the interpreter, however tight the row's limit is.
	s := &sandbox{ctx: v.host.ctx, timeLimit: max(v.policy.Time, min(20*v.policy.Time, defaultTime)), interpreted: interpreted,
		memories: memories{limit: uint64(v.policy.MemoryMb) << 20}, vars: map[string]string{}}
	if interpreted {
		var metered []byte
		if metered, err = v.Module.metered(); err == nil {
			err = s.compile(ctx, metered, wazero.NewRuntimeConfigInterpreter(), "")
		}
	} else {
		err = v.host.store.compileNative(ctx, v.Module, s)
	}
	if err != nil {
		return nil, nil, unloadable(err)
	}
	if err = s.instantiate(); err == nil {
		manifest, err = s.describe(v)
	}
	if err != nil {
		s.close()
		return nil, nil, err
	}
	s.timeLimit = v.policy.Time
	return s, manifest, nil
}

func unloadable(err error) error {
	return Unloadable.Errorf("it cannot be loaded by this dsh (ABI %d): %w", abi.Version, err)
}

func (s *sandbox) compile(ctx context.Context, metered []byte, engine wazero.RuntimeConfig, cacheDir string) (err error) {
	if cacheDir == "" {
		s.cache = wazero.NewCompilationCache()
	} else if s.cache, err = wazero.NewCompilationCacheWithDir(cacheDir); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = s.cache.Close(ctx)
		}
	}()
	defer cordis.Recover(&err)
	s.compiled, err = extism.NewCompiledPlugin(ctx, extism.Manifest{Wasm: []extism.Wasm{extism.WasmData{Data: metered}}},
		extism.PluginConfig{EnableWasi: true, RuntimeConfig: engine.WithCompilationCache(s.cache).WithDebugInfoEnabled(false)}, s.imports())
	return err
}

// instantiate gives the guest a clock, randomness and somewhere to print, and no
// files, network, environment or way to block.
func (s *sandbox) instantiate() error {
	// A start function runs before there is a plugin, and Extism calls no import without one.
	ctx := context.WithValue(experimental.WithMemoryAllocator(s.ctx, &s.memories), extism.PluginCtxKey("plugin"), new(extism.Plugin))
	err := s.limited(nil, func() (err error) {
		s.plugin, err = s.compiled.Instance(ctx, extism.PluginInstanceConfig{
			ModuleConfig: wazero.NewModuleConfig().WithSysWalltime().WithSysNanotime().WithRandSource(s).WithStdout(s).WithStderr(s),
		})
		return err
	})
	if err != nil {
		return cmp.Or(s.overLimit(err), unloadable(err))
	}
	s.plugin.SetLogger(func(extism.LogLevel, string) {})
	return nil
}

func (s *sandbox) describe(v *Version) ([]byte, error) {
	described, dispatches := s.plugin.FunctionExists(abi.Describe), s.plugin.FunctionExists(abi.Dispatch)
	switch {
	case !described && !dispatches && v.host.adapter != nil:
		return s.adapt(v.host.adapter, v.config), nil
	case !described || !dispatches:
		return nil, Unloadable.Errorf("it does not export %s and %s", abi.Describe, abi.Dispatch)
	}
	manifest, err := s.call(abi.Describe, v.config)
	if errors.Is(err, Trapped) && s.plugin.FunctionExists("_start") {
		return nil, Unloadable.Errorf("it is a program, not a library (a Go plugin is built with -buildmode=c-shared): %w", err)
	}
	if len(manifest) > 0 {
		s.direct = newDirect(s.callContext, s.plugin)
	}
	return manifest, err
}

func (s *sandbox) dispatch(batch []byte) ([]byte, error) {
	if s.adapted != nil {
		return s.dispatchAdapted(batch)
	}
	return s.call(abi.Dispatch, batch)
}

// Read gives the guest randomness, of which it may ask for a memory's worth at a time.
func (s *sandbox) Read(p []byte) (int, error) {
	s.stopIfOverdue()
	return rand.Read(p[:min(len(p), 1<<20)])
}

func (s *sandbox) stopIfOverdue() {
	if s.ctx.Err() != nil || time.Until(s.deadline) < 0 {
		panic(errOverrun)
	}
}

// Write keeps the start of what the guest prints, which is where a panic says why.
func (s *sandbox) Write(p []byte) (int, error) {
	s.stopIfOverdue() // one fd_write can list millions of parts
	s.printed = append(s.printed, p[:min(len(p), maxOutputBytes-len(s.printed))]...)
	return len(p), nil
}

func (s *sandbox) takePrinted() string {
	printed := strings.TrimSpace(string(s.printed))
	s.printed = nil
	return printed
}

func (s *sandbox) limited(input []byte, run func() error) (err error) {
	defer cordis.Recover(&err)
	defer func() { s.input = nil }()
	allowed := s.timeLimit + time.Duration(len(input)>>20)*timePerMb
	s.exchange = exchange{deadline: time.Now().Add(allowed), input: input, blocks: s.blocks[:0]}
	s.memories.exhausted = false
	return run()
}

// call runs a dsh export. After an error the sandbox is unusable.
func (s *sandbox) call(export string, input []byte) ([]byte, error) {
	output, failure, err := s.run(export, input)
	if failure != nil {
		return nil, s.crash(failure)
	}
	return output, err
}

// run runs any export. A failure is the export's own word, and an error is a crash.
func (s *sandbox) run(export string, input []byte) (output []byte, failure, err error) {
	var status uint32
	err = s.limited(input, func() (err error) {
		if s.direct != nil {
			status, err = s.direct.call()
		} else {
			status, _, err = s.plugin.CallWithContext(s.ctx, export, nil) // the imports serve the input
		}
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
	return s.takeOutput(), nil, nil
}

func (s *sandbox) crash(err error) error {
	return cmp.Or(s.overLimit(err), Trapped.Errorf("it crashed: %.4000s", strings.TrimSpace(s.takePrinted()+"\n"+err.Error())))
}

func (s *sandbox) overLimit(err error) error {
	switch {
	case s.ctx.Err() != nil:
		return context.Cause(s.ctx)
	case errors.Is(err, errOverrun) || time.Until(s.deadline) < 0:
		return TimedOut.Errorf("it computed for over %d ms without a pause (the row's limits.timeMs)", s.timeLimit.Milliseconds())
	case s.memories.exhausted:
		return OutOfMemory.Errorf("it needed more than %d MB of memory (the row's limits.memoryMb)", s.memories.limit>>20)
	}
	return nil
}

func (s *sandbox) close() {
	_ = s.compiled.Close(context.Background())
	_ = s.cache.Close(context.Background())
	s.memories.unmap()
}
