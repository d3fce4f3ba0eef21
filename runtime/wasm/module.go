package wasm

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

const maxModuleBytes = 128 << 20

// Module is one version of a plugin's code. Its identity is its hash, and it
// stays loadable whatever happens to the file that it came from.
type Module struct {
	Name string
	Hash string // SHA-256, in hex
	Path string // empty for an embedded module

	stamp     string // the file's, if that can be trusted to reveal a change
	script    bool
	sources   []string // A script that is not built yet is made from these files.
	manifests map[string]json.RawMessage
	startup   []byte
	mu        sync.Mutex
	read      func() ([]byte, error)
}

// Embedded returns a module that is part of the program. Manifests holds what it
// describes itself as, by config; others are found out by running it.
func Embedded(name, hash string, read func() ([]byte, error), manifests map[string]json.RawMessage) *Module {
	return &Module{Name: name, Hash: hash, read: read, manifests: manifests}
}

// Hash returns the identity of a module's bytes.
func Hash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// NameOf returns the name of the module in a file.
func NameOf(path string) string {
	name := filepath.Base(path)
	if extension := filepath.Ext(name); slices.Contains(Extensions(), extension) {
		return strings.TrimSuffix(name, extension)
	}
	return name
}

// embedded reports whether the module is part of the program. Only those are known
// to keep nothing in memory that their users would miss.
func (m *Module) embedded() bool { return m.Path == "" }

// Untouched reports whether the module's file has not been written since other was read.
func (m *Module) Untouched(other *Module) bool { return m.Hash == other.Hash && m.stamp == other.stamp }

func (m *Module) bytes() ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.read()
}

func (m *Module) readWith(read func() ([]byte, error)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.read = read
}

func inMemory(data []byte) func() ([]byte, error) { return func() ([]byte, error) { return data, nil } }

// Open returns the module that a file holds now.
func (h *Host) Open(path string) (*Module, error) {
	// Without O_NONBLOCK, a FIFO with this name would hang the caller.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxModuleBytes {
		return nil, Unloadable.Errorf("it is not a regular file of at most %d MiB", maxModuleBytes>>20)
	}
	m := &Module{Name: NameOf(path), Path: path, stamp: stampOf(info, time.Now())}
	if known := h.store.lookup(m); known != nil {
		return known, nil
	}
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, Unloadable.Errorf("it is not a WebAssembly module")
	}
	if !bytes.HasPrefix(data, []byte(wasmMagic)) {
		if err := h.build(m, data); err != nil {
			return nil, err
		}
		return m, nil
	}
	m.Hash, m.read = Hash(data), inMemory(data)
	return m, nil
}

// stampOf lets a start skip hashing a file. It includes the change time, which
// nobody can set, and is empty while another write could still get the same one.
func stampOf(info os.FileInfo, read time.Time) string {
	stat := info.Sys().(*syscall.Stat_t)
	changed, tick := changeTime(stat), 15*time.Millisecond
	if changed.Nanosecond() == 0 {
		tick = 2 * time.Second
	}
	if read.Sub(changed) < tick {
		return ""
	}
	return fmt.Sprint(stat.Dev, stat.Ino, info.Size(), info.ModTime().UnixNano(), changed.UnixNano())
}

// stampOfSources adds to a script's own stamp those of the files that it was built from,
// and that of this program, which built it.
func stampOfSources(stamp string, sources []string, read time.Time) string {
	if stamp == "" || len(sources) == 0 {
		return stamp
	}
	stamps := []string{stamp}
	for _, source := range sources {
		info, err := os.Stat(source)
		if err != nil || stampOf(info, read) == "" {
			return ""
		}
		stamps = append(stamps, stampOf(info, read))
	}
	return byThisProgram(strings.Join(stamps, ","))
}
