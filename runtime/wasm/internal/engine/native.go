package engine

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/wasm/internal/meter"
)

const maxWorkers = 4 // each holds on to what its largest function needed

// Compiler turns modules into native code, which it keeps on disk. The zero value
// compiles in this process.
type Compiler struct {
	Isolated bool // compile in a child process, which must call [ServeIfCompiler]
}

// Load puts a module's native code in the sandbox. Unless its directory has that,
// the module is read and compiled, once however many processes want it. Ending ctx abandons that.
func (c *Compiler) Load(ctx context.Context, s *Sandbox, moduleDir string, read func() ([]byte, error)) error {
	if s.loadCached(ctx, moduleDir) {
		return nil
	}
	if turn := lock(ctx, moduleDir, maxLockWait); turn != nil {
		defer turn.Close()
	}
	if s.loadCached(ctx, moduleDir) {
		return nil
	}
	if ctx.Err() != nil {
		return unloadable(context.Cause(ctx))
	}
	module, err := read()
	if err == nil {
		err = c.compile(ctx, s, moduleDir, module)
	}
	if err != nil {
		return unloadable(err)
	}
	return nil
}

func (c *Compiler) compile(ctx context.Context, s *Sandbox, moduleDir string, module []byte) error {
	file, err := createArchive(moduleDir)
	if err != nil { // The module must be tried all the same.
		if file, err = os.OpenFile(os.DevNull, os.O_RDWR, 0); err != nil {
			return fmt.Errorf("%w: %w", ErrNoVerdict, err)
		}
	}
	defer file.Close()
	if c.Isolated {
		err = buildInChild(ctx, file, module)
	} else {
		err = build(ctx, file, module)
	}
	if err != nil || s.loadNative(ctx, file) {
		return err
	}
	// The code could not be stored. A child has shown what compiling here will take.
	metered, _, err := meter.Rewrite(module, redirected)
	if err != nil {
		return err
	}
	return s.prepare(withWorkers(ctx), metered, wazero.NewRuntimeConfig(), nil)
}

func withWorkers(ctx context.Context) context.Context {
	return experimental.WithCompilationWorkers(ctx, workers())
}

func workers() int { return min(runtime.GOMAXPROCS(0), maxWorkers) }

func (s *Sandbox) loadCached(ctx context.Context, moduleDir string) (loaded bool) {
	file, err := os.Open(filepath.Join(moduleDir, archiveFile))
	if err != nil {
		return false
	}
	defer file.Close()
	return s.loadNative(ctx, file)
}

func (s *Sandbox) loadNative(ctx context.Context, file *os.File) (loaded bool) {
	code, outline, err := readArchive(file)
	if err != nil || s.prepare(ctx, outline, wazero.NewRuntimeConfig(), code) != nil {
		return false
	}
	if !code.used { // wazero has made do with the outline, whose functions are all traps.
		s.Close()
	}
	return code.used
}

// build writes a module's archive. Only a fault of the module is an error.
//
// It files the code under the key of the module's outline. wazero parses,
// validates and keeps every function body even when it has the code already, which
// is half of the cost of loading a Go guest.
func build(ctx context.Context, file *os.File, module []byte) error {
	metered, _, err := meter.Rewrite(module, redirected)
	if err != nil {
		return err
	}
	outline, w := meter.Outline(metered), newArchiveWriter(file)
	var place codeKey
	placeErr := record(ctx, outline, func(key codeKey, _ io.Reader) { place = key })
	if err := record(ctx, metered, func(_ codeKey, code io.Reader) { w.add(entryName(place), code) }); err != nil {
		return err
	}
	w.add(outlineEntry, bytes.NewReader(outline))
	if placeErr != nil || addKernel(ctx, w) != nil || w.finish() != nil {
		_ = file.Truncate(0) // The disk may be full.
	}
	return nil
}

// addKernel adds the module that Extism loads beside any other.
func addKernel(ctx context.Context, w archiveWriter) error {
	var s Sandbox
	defer s.Close()
	add := recorder(func(key codeKey, code io.Reader) { w.add(entryName(key), code) })
	return s.prepare(ctx, []byte(meter.Header), wazero.NewRuntimeConfig(), add)
}

// canRecord is false where wazero can only interpret, as when the system denies it executable memory.
var canRecord = sync.OnceValue(func() (recorded bool) {
	_ = record(context.Background(), []byte(meter.Header), func(codeKey, io.Reader) { recorded = true })
	return recorded
})

// record compiles a module for its code alone.
func record(ctx context.Context, module []byte, keep recorder) (err error) {
	defer cordis.Recover(&err)
	cache := newCache(keep)
	defer cache.Close(ctx)
	config := wazero.NewRuntimeConfig().WithCompilationCache(cache).WithDebugInfoEnabled(false)
	compiler := wazero.NewRuntimeWithConfig(ctx, config)
	defer compiler.Close(ctx)
	_, err = compiler.CompileModule(withWorkers(ctx), module)
	return err
}
