package wasm

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/wasm/internal/engine"
)

// Of the modules that no file holds, this many small ones are kept; as many large
// ones, which take seconds to compile; and as many that came with some build of the program.
const (
	spareModules = 12
	largeModule  = 1 << 20

	copyFile = "module.wasm"
)

// store is a cache with a directory for each module, holding its bytes, its
// manifests and its native code. When it cannot be written, things are only slower.
type store struct {
	dir string

	mu    sync.Mutex
	index map[string]indexEntry // by path, the last module that was tried from it
	open  map[string]*Module    // by path, the last that this process accepted

	sources map[string][]string // by path, the files that this process last built a script from
}

type indexEntry struct {
	Stamp string `json:"stamp"`
	Hash  string `json:"hash"`

	Script  bool     `json:"script,omitzero"`
	Sources []string `json:"sources,omitzero"`

	// A broken file is not run again until it, its row or dsh changes.
	Attempt string       `json:"attempt,omitzero"`
	Refusal *fault.Error `json:"refusal,omitzero"`
}

func (s *store) path(m *Module, name ...string) string {
	return filepath.Join(append([]string{s.dir, m.Hash}, name...)...)
}

func (s *store) loadIndex() {
	if s.index == nil {
		s.index, s.open, s.sources = map[string]indexEntry{}, map[string]*Module{}, map[string][]string{}
		data, err := os.ReadFile(filepath.Join(s.dir, "index.json"))
		if err == nil && (jsonx.Unmarshal(data, &s.index) != nil || s.index == nil) {
			s.index = map[string]indexEntry{}
		}
	}
}

// lookup finds an unchanged file's module without reading the file.
func (s *store) lookup(m *Module) *Module {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loadIndex()
	entry := s.index[m.Path]
	stamp := stampOfSources(m.stamp, entry.Sources, time.Now())
	if m.Hash = entry.Hash; stamp == "" || stamp != entry.Stamp || !isHash(m.Hash) {
		return nil
	}
	read := s.reader(m)
	if len(entry.Sources) > 0 {
		// The file cannot stand in for the copy, which another process may prune before it is needed.
		built, err := read()
		if err != nil {
			return nil
		}
		read = inMemory(built)
	}
	m.stamp, m.script, m.sources, m.read = stamp, entry.Script, entry.Sources, read
	return m
}

func (s *store) noteSources(m *Module) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sources[m.Path] = m.sources
}

var errNoCopy = errors.New("its file has changed, and its stored copy is missing or damaged")

// reader reads a module's stored bytes or, if those are gone or damaged, its file.
func (s *store) reader(m *Module) func() ([]byte, error) {
	return func() ([]byte, error) {
		for _, path := range []string{s.path(m, copyFile), m.Path} {
			if data, err := os.ReadFile(path); err == nil && Hash(data) == m.Hash {
				return data, nil
			}
		}
		return nil, fmt.Errorf("%w: %s", errNoCopy, s.path(m, copyFile))
	}
}

// keep stores a module that has described itself. Its row may not have accepted it.
func (s *store) keep(m *Module, accepted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.embedded() {
		return
	}
	if accepted {
		// The old version may yet have to take over again, so it is the last to be pruned.
		if previous := s.open[m.Path]; previous != nil && previous.Hash != m.Hash {
			_ = os.Chtimes(s.path(previous, copyFile), time.Time{}, time.Now())
		}
		s.open[m.Path] = m
	}
	if _, err := os.Stat(s.path(m, copyFile)); err != nil {
		if data, err := m.bytes(); err != nil || writeFile(s.path(m, copyFile), data) != nil {
			return
		}
		defer s.prune()
	}
	if len(m.sources) == 0 { // What was built from sources stays in memory, as in lookup.
		m.readWith(s.reader(m))
	}
	if entry := s.index[m.Path]; entry.Stamp != m.stamp || entry.Hash != m.Hash {
		_ = os.Chtimes(s.path(m, copyFile), time.Time{}, time.Now())
		s.record(m, indexEntry{})
	}
}

func (s *store) record(m *Module, entry indexEntry) {
	entry.Stamp, entry.Hash, entry.Script, entry.Sources = m.stamp, m.Hash, m.script, m.sources
	s.index[m.Path] = entry
	_ = writeFile(filepath.Join(s.dir, "index.json"), jsonx.Must(s.index))
}

// refusal returns why the same attempt failed before, if the file is untouched.
func (s *store) refusal(m *Module, attempt string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	entry := s.index[m.Path]
	if entry.Refusal != nil && entry.Stamp == m.stamp && entry.Attempt == byThisProgram(attempt) {
		return entry.Refusal
	}
	return nil
}

func (s *store) refuse(m *Module, attempt string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.stamp != "" && !errors.Is(err, errNoCopy) && !errors.Is(err, engine.ErrNoVerdict) {
		s.record(m, indexEntry{Attempt: byThisProgram(attempt), Refusal: fault.From(err)})
	}
}

func byThisProgram(attempt string) string {
	program, _ := os.Executable()
	if info, err := os.Stat(program); err == nil {
		attempt += fmt.Sprint(info.Size(), info.ModTime().UnixNano())
	}
	return Hash([]byte(attempt))
}

// writeFile is atomic, but does not wait for the disk: whatever is read back is checked.
func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// tidy makes room for an embedded module's native code. That of an earlier build
// of the program would otherwise stay for ever.
func (s *store) tidy(m *Module) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.embedded() {
		s.loadIndex()
		s.prune()
	}
}

// prune removes all but the newest of the stored modules that no file holds.
func (s *store) prune() {
	maps.DeleteFunc(s.index, func(path string, _ indexEntry) bool {
		_, err := os.Stat(path)
		return err != nil && s.open[path] == nil
	})
	held := map[string]bool{}
	for _, entry := range s.index {
		held[entry.Hash] = true
	}
	for _, m := range s.open {
		held[m.Hash] = true
	}
	type spare struct {
		dir  string
		used time.Time
	}
	byKind := map[string][]spare{}
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if hash := entry.Name(); isHash(hash) && !held[hash] {
			dir := filepath.Join(s.dir, hash)
			kind, used := describeStored(dir)
			byKind[kind] = append(byKind[kind], spare{dir, used})
		}
	}
	for _, spares := range byKind {
		slices.SortFunc(spares, func(a, b spare) int { return b.used.Compare(a.used) })
		for _, old := range spares[min(len(spares), spareModules):] {
			_ = os.RemoveAll(old.dir)
		}
	}
}

func describeStored(dir string) (kind string, used time.Time) {
	if info, err := os.Stat(filepath.Join(dir, copyFile)); err == nil && info.Size() >= largeModule {
		return "large", info.ModTime()
	} else if err == nil {
		return "small", info.ModTime()
	}
	if info, err := os.Stat(dir); err == nil {
		used = info.ModTime()
	}
	return "embedded", used
}

func isHash(name string) bool { return len(name) == 2*sha256.Size }

func (s *store) manifestPath(m *Module, config []byte) string {
	if m.script { // Much of what a script registers is worked out by this program.
		config = []byte(byThisProgram(string(config)))
	}
	return s.path(m, fmt.Sprintf("manifest-%d-%.32s", abi.Version, Hash(config)))
}

func (s *store) manifest(m *Module, config []byte) ([]byte, bool) {
	if manifest, ok := m.manifests[string(config)]; ok {
		return manifest, true
	}
	stored, _ := os.ReadFile(s.manifestPath(m, config))
	hash, manifest, _ := bytes.Cut(stored, []byte("\n"))
	return manifest, string(hash) == Hash(manifest)
}

func (s *store) remember(m *Module, config, manifest []byte) {
	_ = writeFile(s.manifestPath(m, config), fmt.Appendf(nil, "%s\n%s", Hash(manifest), manifest))
}
