package wasm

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
	"sync"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/wasm/internal/meter"
)

// The files beside wazero's in a module's directory of native code.
const (
	nativeDir   = "native-4" // the number changes when metering does
	outlineFile = "outline.wasm"
	sealFile    = "checksum"
)

func (m *Module) metered() ([]byte, error) {
	data, err := m.bytes()
	if err != nil {
		return nil, err
	}
	return meter.Rewrite(data, redirected)
}

// compiled reports whether loading native code will be quicker than interpreting.
func (s *store) compiled(m *Module) bool {
	_, err := os.Stat(s.path(m, nativeDir, sealFile))
	return err == nil
}

// compileNative gets the sandbox native code. A module is compiled once however many want it.
func (s *store) compileNative(ctx context.Context, m *Module, box *sandbox) error {
	lock, _ := s.compiling.LoadOrStore(m.Hash, new(sync.Mutex))
	lock.(*sync.Mutex).Lock()
	defer lock.(*sync.Mutex).Unlock()
	defer s.compiling.Delete(m.Hash)
	dir := s.path(m, nativeDir)
	if loadNative(ctx, dir, box) {
		return nil
	}
	metered, err := m.metered()
	if err != nil {
		return err
	}
	ctx = experimental.WithCompilationWorkers(ctx, runtime.GOMAXPROCS(0))
	if buildNative(ctx, dir, metered, box) == nil {
		return nil
	}
	return box.compile(ctx, metered, wazero.NewRuntimeConfig(), "") // the disk may be full or read-only
}

func loadNative(ctx context.Context, dir string, box *sandbox) (loaded bool) {
	listed := listing(dir)
	seal, sealErr := os.ReadFile(filepath.Join(dir, sealFile))
	outline, err := os.ReadFile(filepath.Join(dir, outlineFile))
	if err != nil || sealErr != nil || string(seal) != checksum(dir) || box.compile(ctx, outline, wazero.NewRuntimeConfig(), dir) != nil {
		return false
	}
	// With another wazero or processor, it has just compiled the outline itself.
	if listing(dir) != listed {
		box.close()
		return false
	}
	return true
}

// buildNative compiles a module, and files the code in wazero's cache under the
// module's outline. wazero parses, validates and keeps every function body even
// when it has the code already, which is half of the cost of loading a Go guest.
func buildNative(ctx context.Context, dir string, metered []byte, box *sandbox) error {
	_ = os.MkdirAll(filepath.Dir(dir), 0o700) // if it fails, so does the next
	draft, err := os.MkdirTemp(filepath.Dir(dir), ".new-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	outline := meter.Outline(metered)
	code, err := compileInto(ctx, draft, metered)
	if err != nil {
		return err
	}
	place, err := compileInto(ctx, draft, outline)
	if err != nil {
		return err
	}
	if err := errors.Join(os.Rename(code, place), os.WriteFile(filepath.Join(draft, outlineFile), outline, 0o600)); err != nil {
		return err
	}
	if err := box.compile(ctx, outline, wazero.NewRuntimeConfig(), draft); err != nil {
		return err
	}
	if os.WriteFile(filepath.Join(draft, sealFile), []byte(checksum(draft)), 0o600) == nil && os.RemoveAll(dir) == nil {
		_ = os.Rename(draft, dir) // another process may have been quicker
	}
	return nil
}

// compileInto returns the cache entry that compiling a module adds.
func compileInto(ctx context.Context, dir string, module []byte) (entry string, err error) {
	defer cordis.Recover(&err)
	before := entries(dir)
	cache, err := wazero.NewCompilationCacheWithDir(dir)
	if err != nil {
		return "", err
	}
	defer cache.Close(ctx)
	compiler := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfig().WithCompilationCache(cache).WithDebugInfoEnabled(false))
	defer compiler.Close(ctx)
	if _, err := compiler.CompileModule(ctx, module); err != nil {
		return "", err
	}
	added := slices.DeleteFunc(entries(dir), func(entry string) bool { return slices.Contains(before, entry) })
	if len(added) != 1 {
		return "", errors.New("wazero keeps no native code here")
	}
	return added[0], nil
}

// entries lists the files of wazero's cache.
func entries(dir string) []string {
	names, _ := fs.Glob(os.DirFS(dir), "*/*")
	for i, name := range names {
		names[i] = filepath.Join(dir, name)
	}
	return names
}

func listing(dir string) string {
	var sizes []int64
	for _, entry := range entries(dir) {
		if info, err := os.Stat(entry); err == nil {
			sizes = append(sizes, info.Size())
		}
	}
	return fmt.Sprint(sizes)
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
