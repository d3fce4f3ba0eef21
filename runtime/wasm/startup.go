package wasm

import (
	"encoding/binary"

	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/wasm/internal/engine"
)

// Startup finds out which functions a module runs in order to start, and then to serve these
// batches of frames. The module must be known to be sound.
func (h *Host) Startup(module *Module, batches ...[]byte) (functions []byte, _ error) {
	p := &sandboxed{Sandbox: engine.New(h.ctx, defaultMemoryMb, defaultTime)}
	defer p.Close()
	if err := p.InterpretLazily(h.ctx, module.bytes, nil); err != nil {
		return nil, err
	}
	if err := p.describe([]byte("{}"), nil, true); err != nil {
		return nil, err
	}
	for _, batch := range batches {
		if _, err := p.Dispatch(batch); err != nil {
			return nil, err
		}
	}
	// This comes last, since only a config that does not ship needs it.
	if _, err := p.Call(abi.Describe, []byte("{}")); err != nil {
		return nil, err
	}
	for _, function := range p.Unexpected() {
		functions = binary.LittleEndian.AppendUint32(functions, function)
	}
	return functions, nil
}

// WithStartup gives an [Embedded] module the result of [Host.Startup]. The interpreter then prepares those
// functions on other processors, which is faster than when each is first called.
func (m *Module) WithStartup(functions []byte) *Module {
	m.startup = functions
	return m
}

func (m *Module) expectedFunctions() []uint32 {
	functions := make([]uint32, len(m.startup)/4)
	_, _ = binary.Decode(m.startup, binary.LittleEndian, functions) // It fails only for too few bytes.
	return functions
}
