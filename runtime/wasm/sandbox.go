package wasm

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/cordis"
)

const (
	pagesPerMb     = 16
	maxOutputBytes = 8 << 10 // of what a guest prints in one dispatch
)

// sandbox is an instantiated module. It shares nothing with any other, so that
// closing it frees all that it holds and can break nobody else.
type sandbox struct {
	plugin      *extism.Plugin
	compiled    *extism.CompiledPlugin
	cache       wazero.CompilationCache
	policy      Policy
	interpreted bool
	printed     []byte
}

// load instantiates the version's module and has it describe itself.
func (v *Version) load(ctx context.Context, interpreted bool) (_ *sandbox, manifest []byte, _ error) {
	data, err := v.Module.bytes()
	if err != nil {
		return nil, nil, Unloadable.Errorf("%w", err)
	}
	s := &sandbox{policy: v.policy, interpreted: interpreted}
	if interpreted {
		err = s.instantiate(ctx, data, wazero.NewRuntimeConfigInterpreter(), wazero.NewCompilationCache())
	} else {
		err = v.host.store.withNativeCache(v.Module, func(cache wazero.CompilationCache) error {
			return s.instantiate(experimental.WithCompilationWorkers(ctx, runtime.GOMAXPROCS(0)), data, wazero.NewRuntimeConfig(), cache)
		})
	}
	if err != nil {
		return nil, nil, Unloadable.Errorf("it cannot be loaded by this dsh (ABI %d): %w", abi.Version, err)
	}
	if !s.plugin.FunctionExists(abi.Describe) || !s.plugin.FunctionExists(abi.Dispatch) {
		err = Unloadable.Errorf("it does not export %s and %s (a Go plugin is built with -buildmode=c-shared)", abi.Describe, abi.Dispatch)
	} else {
		manifest, err = s.call(ctx, abi.Describe, v.config)
	}
	if err != nil {
		s.close()
		return nil, nil, err
	}
	return s, manifest, nil
}

// withNativeCache compiles a module once however many want it. wazero takes a
// damaged entry for an error, so a failure evicts the entry and tries again.
func (s *store) withNativeCache(m *Module, use func(wazero.CompilationCache) error) error {
	lock, _ := s.compiling.LoadOrStore(m.Hash, new(sync.Mutex))
	lock.(*sync.Mutex).Lock()
	defer lock.(*sync.Mutex).Unlock()
	defer s.compiling.Delete(m.Hash)
	dir := s.nativeDir(m)
	cache, err := wazero.NewCompilationCacheWithDir(dir)
	if err == nil {
		if err = use(cache); err == nil {
			if !s.compiled(m) {
				_ = os.WriteFile(filepath.Join(dir, "complete"), nil, 0o600)
			}
			return nil
		}
	}
	if errors.Is(err, context.Canceled) {
		return err
	}
	_ = os.RemoveAll(dir)
	return use(wazero.NewCompilationCache())
}

// instantiate gives the guest a clock, randomness and somewhere to print, and no
// files, network, environment or way to block.
func (s *sandbox) instantiate(ctx context.Context, data []byte, engine wazero.RuntimeConfig, cache wazero.CompilationCache) (err error) {
	defer func() {
		if err != nil {
			_ = cache.Close(ctx)
		}
	}()
	defer cordis.Recover(&err)
	manifest := extism.Manifest{Wasm: []extism.Wasm{extism.WasmData{Data: data}}}
	compiled, err := extism.NewCompiledPlugin(ctx, manifest, extism.PluginConfig{
		EnableWasi: true,
		RuntimeConfig: engine.WithCompilationCache(cache).WithCloseOnContextDone(true).WithDebugInfoEnabled(false).
			WithMemoryLimitPages(uint32(s.policy.MemoryMb * pagesPerMb)),
	}, nil)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, s.policy.Time) // for the module's start function
	defer cancel()
	s.plugin, err = compiled.Instance(ctx, extism.PluginInstanceConfig{
		ModuleConfig: wazero.NewModuleConfig().WithSysWalltime().WithSysNanotime().WithRandSource(rand.Reader).WithStdout(s).WithStderr(s),
	})
	if s.compiled, s.cache = compiled, cache; err != nil {
		_ = compiled.Close(ctx)
		return err
	}
	s.plugin.SetLogger(func(_ extism.LogLevel, message string) { fmt.Fprintln(s, message) })
	return nil
}

// Write keeps the start of what the guest prints, which is where a panic says why.
func (s *sandbox) Write(p []byte) (int, error) {
	s.printed = append(s.printed, p[:min(len(p), maxOutputBytes-len(s.printed))]...)
	return len(p), nil
}

func (s *sandbox) takePrinted() string {
	printed := strings.TrimSpace(string(s.printed))
	s.printed = nil
	return printed
}

// call runs an export within the time limit. After an error the sandbox is unusable.
func (s *sandbox) call(ctx context.Context, export string, input []byte) (output []byte, err error) {
	limited, cancel := context.WithTimeout(ctx, s.policy.Time)
	defer cancel()
	defer cordis.Recover(&err)
	status, output, err := s.plugin.CallWithContext(limited, export, input)
	if err == nil && status == 0 {
		return output, nil
	}
	if err == nil {
		err = fmt.Errorf("%s returned %d", export, status)
	}
	printed := s.takePrinted()
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case limited.Err() != nil:
		return nil, TimedOut.Errorf("it computed for over %d ms without a pause (the row's limits.timeMs)", s.policy.Time.Milliseconds())
	case strings.Contains(printed, "out of memory") || strings.Contains(printed, "memory allocation of"):
		return nil, OutOfMemory.Errorf("it needed more than %d MB of memory (the row's limits.memoryMb)", s.policy.MemoryMb)
	}
	return nil, Trapped.Errorf("it crashed: %.4000s", strings.TrimSpace(printed+"\n"+err.Error()))
}

func (s *sandbox) close() {
	_ = s.compiled.Close(context.Background())
	_ = s.cache.Close(context.Background())
}
