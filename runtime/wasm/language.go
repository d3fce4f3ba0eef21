package wasm

import (
	"bytes"
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const wasmMagic = "\x00asm"

// Language is a second kind of guest, whose files are scripts. It only builds and runs
// them: manifests, frames, grants, caching and swaps are the host's, as for any module.
type Language interface {
	// Built reports whether data is a result of Build, which needs no other file.
	Built(data []byte) bool
	// Build joins a script and all that it imports. It lists the files that it read, even if it fails.
	Build(path string) (code []byte, sources []string, _ error)
	// Start runs built code within a policy's limits, until ctx ends or the process is closed.
	Start(ctx context.Context, launch Launch) (_ Process, manifest []byte, _ error)
}

// Launch is what a script starts with.
type Launch struct {
	Code      []byte
	Config    json.RawMessage
	Policy    Policy
	StartTime time.Duration     // It stands in for the policy's limit until there is a manifest.
	Services  map[string]string // Each binding is here, with the service that it needs, if any.
}

// Process is a guest that has described itself. One goroutine may use it at a time.
type Process interface {
	// Dispatch trades one batch of frames for another. After an error the process is unusable.
	Dispatch(batch []byte) (answers []byte, crash error)
	// TakePrinted returns and forgets what the guest has printed.
	TakePrinted() string
	Close()
}

// WithLanguage lets the host load scripts. Call it before any other method.
func (h *Host) WithLanguage(language Language) *Host {
	h.language = language
	return h
}

// Extensions lists how the names of plugins' files end.
func Extensions() []string { return []string{".wasm", ".ts", ".js", ".mts", ".mjs", ".cts", ".cjs"} }

// Extension returns how the name of a module or a built script should end.
func Extension(data []byte) string {
	if bytes.HasPrefix(data, []byte(wasmMagic)) {
		return ".wasm"
	}
	return ".js"
}

// IsPluginFile reports whether a path has the name of a module or a script.
// Declarations, tests and scripts that begin with _ may lie beside a plugin, and are none.
func IsPluginFile(path string) bool {
	extension := filepath.Ext(path)
	if extension == ".wasm" {
		return true
	}
	name := strings.TrimSuffix(filepath.Base(path), extension)
	isCompanion := strings.HasPrefix(name, "_") || slices.Contains([]string{".d", ".test"}, filepath.Ext(name))
	return slices.Contains(Extensions(), extension) && !isCompanion
}

// Sources lists the files that the script at path was last built from, whether or not that
// succeeded. A directory of packages stands for its files, of which there may be thousands.
func (h *Host) Sources(path string) (places []string) {
	h.store.mu.Lock()
	defer h.store.mu.Unlock()
	sources, built := h.store.sources[path]
	if !built {
		sources = h.store.index[path].Sources
	}
	const packages = "/node_modules/"
	for _, source := range sources {
		if above, _, found := strings.Cut(source, packages); found {
			source = filepath.Join(above, packages)
		}
		places = append(places, source)
	}
	return slices.Compact(places)
}

// build makes m the script in its file, which holds data.
func (h *Host) build(m *Module, data []byte) error {
	switch {
	case h.language != nil && h.language.Built(data):
	case h.language == nil || filepath.Ext(m.Path) == ".wasm" || !slices.Contains(Extensions(), filepath.Ext(m.Path)):
		return Unloadable.Errorf("it is not a WebAssembly module")
	default:
		var err error
		began := time.Now()
		data, m.sources, err = h.language.Build(m.Path)
		h.store.noteSources(m)
		if err != nil {
			return Unloadable.Errorf("%w", err)
		}
		m.stamp = stampOfSources(m.stamp, m.sources, began)
	}
	m.script, m.Hash, m.read = true, Hash(data), inMemory(data)
	return nil
}

func (v *Version) loadScript(startTime time.Duration) (*program, error) {
	if v.host.language == nil {
		return nil, Unloadable.Errorf("it is not a WebAssembly module")
	}
	code, err := v.Module.bytes()
	if err != nil {
		return nil, err
	}
	launch := Launch{Code: code, Config: v.config, Policy: v.policy, StartTime: startTime, Services: map[string]string{}}
	for name, binding := range v.host.bindings {
		launch.Services[name] = binding.Service
	}
	process, manifest, err := v.host.language.Start(v.host.ctx, launch)
	if err != nil {
		return nil, err
	}
	return &program{Process: process, manifest: manifest}, nil
}
