package engine

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/wasm/internal/meter"
)

// A module's directory has one for native code, with these files beside wazero's.
const (
	nativeDir   = "native-5" // the number changes when metering does
	outlineFile = "outline.wasm"
	sealFile    = "checksum"
	draftPrefix = ".new-"
)

const maxWorkers = 4 // each holds on to what its largest function needed

// Compiler turns modules into native code, which it keeps on disk. The zero value
// compiles in this process.
type Compiler struct {
	Isolated bool // compile in a child process, which must call [ServeIfCompiler]
}

// Compiled reports whether a module's directory holds its native code.
func Compiled(moduleDir string) bool {
	_, err := os.Stat(filepath.Join(moduleDir, nativeDir, sealFile))
	return err == nil
}

// Load puts a module's native code in the sandbox. Unless its directory has that,
// the module is read and compiled, once however many processes want it. Ending ctx abandons that.
func (c *Compiler) Load(ctx context.Context, s *Sandbox, moduleDir string, read func() ([]byte, error)) error {
	dir := filepath.Join(moduleDir, nativeDir)
	if s.loadNative(ctx, dir) {
		return nil
	}
	if turn := lock(ctx, moduleDir, maxLockWait); turn != nil {
		defer turn.Close()
	}
	if s.loadNative(ctx, dir) {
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

func (c *Compiler) compile(ctx context.Context, s *Sandbox, moduleDir string, module []byte) (err error) {
	draft, _ := os.MkdirTemp(moduleDir, draftPrefix) // empty if nothing can be written
	defer os.RemoveAll(draft)
	if c.Isolated {
		err = buildInChild(ctx, draft, module)
	} else if draft != "" {
		err = build(ctx, draft, module)
	}
	if err != nil {
		return err
	}
	if draft != "" && s.loadNative(ctx, draft) {
		publish(draft)
		return nil
	}
	// The disk is full or read-only. A child has shown what compiling here will take.
	metered, _, err := meter.Rewrite(module, redirected)
	if err != nil {
		return err
	}
	return s.prepare(withWorkers(ctx), metered, wazero.NewRuntimeConfig(), "")
}

func withWorkers(ctx context.Context) context.Context {
	return experimental.WithCompilationWorkers(ctx, workers())
}

func workers() int { return min(runtime.GOMAXPROCS(0), maxWorkers) }

func (s *Sandbox) loadNative(ctx context.Context, dir string) (loaded bool) {
	sizes := entrySizes(dir)
	outline, err := os.ReadFile(filepath.Join(dir, outlineFile))
	if err != nil || !sealed(dir) || s.prepare(ctx, outline, wazero.NewRuntimeConfig(), dir) != nil {
		return false
	}
	// With another wazero or processor, it has just compiled the outline itself.
	if !slices.Equal(entrySizes(dir), sizes) {
		s.Close()
		return false
	}
	return true
}

// build fills dir, and seals it if all could be written. Only a fault of the
// module is an error.
//
// It files the code in wazero's cache under the module's outline. wazero parses,
// validates and keeps every function body even when it has the code already, which
// is half of the cost of loading a Go guest.
func build(ctx context.Context, dir string, module []byte) error {
	metered, _, err := meter.Rewrite(module, redirected)
	if err != nil {
		return err
	}
	code, err := compileInto(ctx, dir, metered)
	if _, unwritable := errors.AsType[*fs.PathError](err); err != nil && !unwritable {
		return err
	}
	outline := meter.Outline(metered)
	place, placeErr := compileInto(ctx, dir, outline)
	if err != nil || placeErr != nil || code == "" || place == "" {
		return nil
	}
	if os.Rename(code, place) != nil || os.WriteFile(filepath.Join(dir, outlineFile), outline, 0o600) != nil {
		return nil
	}
	if addKernel(ctx, dir) == nil {
		_ = os.WriteFile(filepath.Join(dir, sealFile), []byte(checksum(dir)), 0o600)
	}
	return nil
}

// addKernel caches the module that Extism loads beside any other, so that loading adds nothing to dir.
func addKernel(ctx context.Context, dir string) error {
	var s Sandbox
	defer s.Close()
	return s.prepare(ctx, []byte(meter.Header), wazero.NewRuntimeConfig(), dir)
}

// compileInto returns the cache entry that compiling a module adds, if it adds one.
func compileInto(ctx context.Context, dir string, module []byte) (entry string, err error) {
	defer cordis.Recover(&err)
	before := entries(dir)
	cache, err := newCache(dir)
	if err != nil {
		cache = wazero.NewCompilationCache() // the module must be tried all the same
	}
	defer cache.Close(ctx)
	config := wazero.NewRuntimeConfig().WithCompilationCache(cache).WithDebugInfoEnabled(false)
	compiler := wazero.NewRuntimeWithConfig(ctx, config)
	defer compiler.Close(ctx)
	_, err = compiler.CompileModule(withWorkers(ctx), module)
	for _, path := range entries(dir) {
		if !slices.Contains(before, path) {
			entry = path
		}
	}
	return entry, err
}

// newCache gives each user its own. One that was shared kept 10 MB for each reload.
func newCache(dir string) (wazero.CompilationCache, error) {
	if dir == "" {
		return wazero.NewCompilationCache(), nil
	}
	if _, err := os.Stat(dir); err != nil { // wazero would bring back a cache that has been removed.
		return nil, err
	}
	return wazero.NewCompilationCacheWithDir(dir)
}

// entries lists the files of wazero's cache.
func entries(dir string) []string {
	names, _ := fs.Glob(os.DirFS(dir), "*/*")
	for i, name := range names {
		names[i] = filepath.Join(dir, name)
	}
	return names
}

func entrySizes(dir string) (sizes []int64) {
	for _, entry := range entries(dir) {
		if info, err := os.Stat(entry); err == nil {
			sizes = append(sizes, info.Size())
		}
	}
	return sizes
}

func sealed(dir string) bool {
	seal, err := os.ReadFile(filepath.Join(dir, sealFile))
	return err == nil && string(seal) == checksum(dir)
}

// checksum covers all of dir but its seal. wazero's own leaves out the table of
// function addresses, and damage there would crash the process.
func checksum(dir string) string {
	sum, buffer := crc32.NewIEEE(), make([]byte, 64<<10)
	for _, path := range append(entries(dir), filepath.Join(dir, outlineFile)) {
		if file, err := os.Open(path); err == nil {
			_, _ = io.CopyBuffer(sum, struct{ io.Reader }{file}, buffer) // an error spoils the sum
			_ = file.Close()
		}
	}
	return fmt.Sprint(sum.Sum32())
}
