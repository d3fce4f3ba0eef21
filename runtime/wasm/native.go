package wasm

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/dsh-go/dsh/runtime/wasm/internal/meter"
)

// The files beside wazero's in a module's directory of native code.
const (
	nativeDir   = "native-1" // the number changes when metering does
	meteredFile = "metered.wasm"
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

// withNative calls compile with the metered module and the directory, if any, in
// which wazero is to keep its code. A module is compiled once however many want it.
func (s *store) withNative(ctx context.Context, m *Module, compile func(metered []byte, dir string) error) error {
	lock, _ := s.compiling.LoadOrStore(m.Hash, new(sync.Mutex))
	lock.(*sync.Mutex).Lock()
	defer lock.(*sync.Mutex).Unlock()
	defer s.compiling.Delete(m.Hash)
	dir := s.path(m, nativeDir)
	if seal, err := os.ReadFile(filepath.Join(dir, sealFile)); err == nil && string(seal) == checksum(dir) {
		if metered, err := os.ReadFile(filepath.Join(dir, meteredFile)); err == nil && compile(metered, dir) == nil {
			return nil
		}
	}
	metered, err := m.metered()
	if err != nil || ctx.Err() != nil {
		return cmp.Or(err, context.Cause(ctx))
	}
	if os.RemoveAll(dir) == nil && writeFile(filepath.Join(dir, meteredFile), metered) == nil && compile(metered, dir) == nil {
		_ = writeFile(filepath.Join(dir, sealFile), []byte(checksum(dir)))
		return nil
	}
	return compile(metered, "") // the disk may be full or read-only
}

// checksum covers all of dir but its seal. wazero's own leaves out the table of
// function addresses, and damage there would crash the process.
func checksum(dir string) string {
	sum, buffer := crc32.NewIEEE(), make([]byte, 64<<10)
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == sealFile {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.CopyBuffer(sum, struct{ io.Reader }{file}, buffer)
		return err
	})
	return fmt.Sprint(sum.Sum32(), err == nil)
}
