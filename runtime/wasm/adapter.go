package wasm

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/abi"
)

// Adapter makes a plugin of an Extism module that lacks the dsh exports, given its
// row's config and the names of its exports. Like dsh_describe, it must be pure.
type Adapter func(config json.RawMessage, exports []string) Adapted

// Adapted stands in for the dsh exports.
type Adapted struct {
	Manifest abi.Manifest
	Config   map[string]string // what the module reads as its Extism config
	// Serve answers a call to the registration with this index.
	Serve func(registration int, request []byte, run Export) (reply []byte, err error)
}

// Export runs one of a module's exports.
type Export func(name string, input []byte) (output []byte, err error)

// WithAdapter lets the host load plain Extism modules. Call it before any other method.
func (h *Host) WithAdapter(adapter Adapter) *Host {
	h.adapter = adapter
	return h
}

func (s *sandbox) adapt(adapter Adapter, config json.RawMessage) (manifest []byte) {
	s.adapted = new(adapter(config, slices.Sorted(maps.Keys(s.plugin.Module().ExportedFunctions()))))
	return jsonx.Must(s.adapted.Manifest)
}

func (s *sandbox) dispatchAdapted(batch []byte) (answers []byte, crash error) {
	frames, crash := abi.Parse(batch)
	run := func(export string, input []byte) (output []byte, failure error) {
		if s.memories.released { // a WASI command exits at the end of each call
			_ = s.plugin.Close(s.ctx)
			s.memories.unmap()
			if crash = s.instantiate(); crash != nil {
				return nil, crash
			}
		}
		s.plugin.Config = s.adapted.Config
		if output, failure, crash = s.run(export, input); crash != nil {
			return nil, crash
		}
		return output, failure
	}
	for _, frame := range frames {
		if frame.Kind == abi.Call && crash == nil {
			reply, err := s.adapted.Serve(int(frame.Ref), frame.Body, run)
			answers = answer(frame.ID, reply, err).Append(answers)
		}
	}
	return answers, crash
}
