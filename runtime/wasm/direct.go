package wasm

import (
	"context"
	"unsafe"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero/api"

	"github.com/dsh-go/dsh/runtime/abi"
)

// direct calls dsh_dispatch through handles that it keeps. Extism's own Call looks
// up seven functions each time, and wazero gives each a new stack: 100 KB of garbage.
type direct struct {
	ctx             context.Context // as Extism made it for an earlier call, which its imports need
	reset, dispatch api.Function
}

// newDirect takes the context that a host function was given.
func newDirect(ctx context.Context, plugin *extism.Plugin) *direct {
	kernel := ctx.Value(extism.PluginCtxKey("extism")).(api.Module)
	// An extism.Module is a wazero module and nothing else, but has no way to get at it.
	guest := (*struct{ api.Module })(unsafe.Pointer(plugin.Module()))
	return &direct{ctx, kernel.ExportedFunction("reset"), guest.ExportedFunction(abi.Dispatch)}
}

func (d *direct) call() (status uint32, _ error) {
	if _, err := d.reset.Call(d.ctx); err != nil {
		return 0, err
	}
	results, err := d.dispatch.Call(d.ctx)
	if len(results) > 0 {
		status = uint32(results[0])
	}
	return status, err
}
