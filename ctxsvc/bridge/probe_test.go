package bridge_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/sandboxpolicy"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/wasm"
)

type object = map[string]any

// probed is a tree with the guest in testdata/probe, and the native tool echo.
type probed struct {
	*dshtest.Tree
	t     *testing.T
	agent *agent.Agent

	mu       sync.Mutex
	callback []callback
	hold     chan struct{} // if set, callbacks wait until it is closed
}

type callback struct {
	Method  string          `json:"method"`
	Request json.RawMessage `json:"request,omitzero"`
}

// bootProbes drops the probe in under each name, or else as probe.wasm.
func bootProbes(t *testing.T, options dshtest.Options, names ...string) *probed {
	t.Helper()
	p := &probed{t: t}
	options.Home = cmp.Or(options.Home, t.TempDir())
	if names == nil {
		names = []string{"probe"}
	}
	for _, name := range names {
		dshtest.WriteFile(t, filepath.Join(options.Home, "plugins", name+".wasm"), dshtest.Guest(t, "ctxsvc/bridge/testdata/probe"))
	}
	options.Bindings = append(bridge.Bindings(), wasm.Bind(abi.Method[callback, abi.None]("test.heard"), wasm.Access{}, p.hear))
	options.Plugins = append(options.Plugins, sandboxpolicy.Plugin(), fslocal.Plugin(), plugin.Simple("echo", func(c *cordis.Context) error {
		return tools.Key.Use(c).Register(c, tools.Define(tools.Tool{Name: "echo"}, func(_ context.Context, _ *tools.Call, args object) (string, error) {
			return fmt.Sprint(args["text"]), nil
		}, func(_ object, text string) string { return text }))
	}, tools.Key))
	p.Tree = dshtest.Boot(t, options)
	p.agent = p.Agent()
	return p
}

func bootProbe(t *testing.T, patch string) *probed {
	t.Helper()
	return bootProbes(t, dshtest.Options{Patch: patch})
}

func (p *probed) hear(ctx context.Context, _ wasm.Caller, c callback) (abi.None, error) {
	p.mu.Lock()
	p.callback = append(p.callback, c)
	hold := p.hold
	p.mu.Unlock()
	if hold != nil {
		select {
		case <-hold:
		case <-ctx.Done():
		}
	}
	return abi.None{}, nil
}

func (p *probed) holdCallbacks() (release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	hold := make(chan struct{})
	p.hold = hold
	return func() { close(hold) }
}

// heard returns the requests of the callbacks to any of the hooks.
func (p *probed) heard(hooks ...string) (requests []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.callback {
		if slices.Contains(hooks, c.Method) {
			requests = append(requests, string(c.Request))
		}
	}
	return requests
}

func (p *probed) await(n int, hooks ...string) []string {
	p.t.Helper()
	dshtest.Eventually(p.t, func() bool { return len(p.heard(hooks...)) >= n }, fmt.Sprint(n, " callbacks of ", hooks))
	return p.heard(hooks...)
}

// via has the probe whose tool this is call the host, and returns the reply's JSON.
func (p *probed) via(tool, method string, request any) (string, error) {
	result := p.Call(p.agent, tool, string(jsonx.Must(object{"method": method, "request": request})))
	return string(jsonx.Must(result.Value)), result.Err
}

func (p *probed) ok(method string, request any) string {
	p.t.Helper()
	reply, err := p.via("host", method, request)
	require.NoError(p.t, err)
	return reply
}

func (p *probed) refused(method string, request any, why string) {
	p.t.Helper()
	_, err := p.via("host", method, request)
	require.ErrorContains(p.t, err, why)
}

func (p *probed) echo(text string) tools.Result {
	return p.Call(p.agent, "echo", string(jsonx.Must(object{"text": text})))
}
