package engine

import (
	"context"
	"unsafe"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero/api"
)

// pinned is an export that is called through handles that are kept. Extism's own
// Call looks up seven functions each time, and wazero gives each a new stack: 100 KB
// of garbage.
type pinned struct {
	export          string
	ctx             context.Context // as Extism made it for an earlier call, which its imports need
	reset, function api.Function
}

// Pin makes calls of one export cheap. It takes effect only after a call that used an import.
func (s *Sandbox) Pin(export string) {
	if s.callContext == nil {
		return
	}
	if kernel, ok := s.callContext.Value(extism.PluginCtxKey("extism")).(api.Module); ok {
		s.pinned = &pinned{export, s.callContext, kernel.ExportedFunction("reset"), s.guest().ExportedFunction(export)}
	}
}

// guest returns the module's instance. An extism.Module is that and nothing else,
// but has no way to get at it.
func (s *Sandbox) guest() api.Module {
	return (*struct{ api.Module })(unsafe.Pointer(s.plugin.Module())).Module
}

func (p *pinned) call() (status uint32, _ error) {
	if _, err := p.reset.Call(p.ctx); err != nil {
		return 0, err
	}
	results, err := p.function.Call(p.ctx)
	if len(results) > 0 {
		status = uint32(results[0])
	}
	return status, err
}
