package wasm

import (
	"github.com/dsh-go/dsh/runtime/wasm/internal/engine"
)

// Startup finds out which functions a module runs in order to start. The module must be known to be sound.
func (h *Host) Startup(module *Module) ([]byte, error) {
	p := &sandboxed{Sandbox: engine.New(h.ctx, defaultMemoryMb, defaultTime)}
	defer p.Close()
	if err := p.InterpretLazily(h.ctx, module.bytes, nil); err != nil {
		return nil, err
	}
	err := p.describe([]byte("{}"), nil)
	return p.Loaded(), err
}

// WithStartup gives an [Embedded] module the result of [Host.Startup]. The interpreter then loads those
// functions together, which is faster than when each is first called.
func (m *Module) WithStartup(functions []byte) *Module {
	m.startup = functions
	return m
}
