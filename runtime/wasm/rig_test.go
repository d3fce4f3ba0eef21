package wasm_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/wasm"
	"github.com/dsh-go/dsh/runtime/wasm/wasmtest"
)

const oneTool = `{"abi":1,"name":"tiny","registrations":[{"method":"` + string(wire.RegisterTool) + `","payload":{"name":"t","description":"","parameters":{}}}]}`

// tiny is a guest whose tool answers with a text.
func tiny(answer any) wasmtest.Guest {
	return wasmtest.Guest{Manifest: oneTool, Reply: fmt.Sprintf(`{"value":"%v"}`, answer)}
}

func probe(t testing.TB) []byte {
	return dshtest.Guest(t, "runtime/wasm/testdata/probe")
}

// sharedCache saves compiling the Go guest in each test.
func sharedCache(t testing.TB) string {
	dir, err := os.UserCacheDir()
	require.NoError(t, err)
	return filepath.Join(dir, "dsh-tests", "wasm")
}

type toolFunc func(context.Context, wire.ToolCall) (wire.ToolOutput, error)

// rig is one row on a host whose only hook takes a tool.
type rig struct {
	*wasm.Host
	t      testing.TB
	root   *cordis.Context
	guest  wasm.Guest
	path   string
	policy wasm.Policy
	tool   atomic.Pointer[toolFunc]
}

func newRig(t testing.TB, cache string, policy wasm.Policy, bindings ...wasm.Binding) *rig {
	r := &rig{t: t, root: cordis.New(slog.New(slog.DiscardHandler)), path: filepath.Join(t.TempDir(), "guest.wasm"), policy: policy}
	r.Host = wasm.NewHost(cache, append(bindings, wasm.BindHook(wire.RegisterTool, wasm.Access{},
		func(_ wasm.Caller, _ wire.Tool, call func(context.Context, wire.ToolCall) (wire.ToolOutput, error)) error {
			r.tool.Store(new(toolFunc(call)))
			return nil
		}))...)
	t.Cleanup(r.stop)
	return r
}

func (r *rig) stop() {
	r.root.Instance().Dispose()
	require.NoError(r.t, r.Close())
}

func (r *rig) prepare(hot bool) (*wasm.Version, error) {
	module, err := r.Open(r.path)
	if err != nil {
		return nil, err
	}
	return r.Prepare(module, nil, r.policy, hot)
}

// load puts a module in the row's file and into service.
func (r *rig) load(module []byte, hot bool) error {
	dshtest.WriteFile(r.t, r.path, module)
	version, err := r.prepare(hot)
	switch {
	case err != nil:
		return err
	case r.tool.Load() == nil:
		return r.guest.Apply(r.root, version)
	}
	return r.guest.Swap(version)
}

// with loads a module that must be good. Its first call gets compiled code.
func (r *rig) with(module []byte) *rig {
	require.NoError(r.t, r.load(module, false))
	return r
}

func (r *rig) callWith(ctx context.Context, args string) (string, error) {
	output, err := (*r.tool.Load())(ctx, wire.ToolCall{Args: json.RawMessage(args)})
	return output.Shown(), err
}

func (r *rig) call(args string) (string, error) { return r.callWith(r.t.Context(), args) }

func (r *rig) expect(want, args string) {
	r.t.Helper()
	got, err := r.call(args)
	require.NoError(r.t, err)
	require.Equal(r.t, want, got)
}

func method(name string, access wasm.Access, serve func(context.Context) error) wasm.Binding {
	return wasm.Bind(abi.Method[abi.None, abi.None](name), access, func(ctx context.Context, _ wasm.Caller, _ abi.None) (abi.None, error) {
		return abi.None{}, serve(ctx)
	})
}
