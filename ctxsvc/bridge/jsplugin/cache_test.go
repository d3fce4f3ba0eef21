package jsplugin_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/ctxsvc/bridge/jsplugin"
	"github.com/dsh-go/dsh/runtime/wasm"
)

func TestAScriptStartsAfterAnotherProcessPrunedItsCopy(t *testing.T) {
	cache := t.TempDir()
	dir := files{"p.ts": helper + "export function apply(ctx: any) { tool(ctx, 'p', () => 1) }"}.writeIn(t, t.TempDir())
	time.Sleep(50 * time.Millisecond) // A file that was only just written is never looked up in the cache.

	restarts := map[string]func() error{}
	for _, how := range []string{"built", "found in the cache"} {
		host := wasm.NewHost(cache, bridge.Bindings()...).WithLanguage(jsplugin.Language{})
		t.Cleanup(func() { assert.NoError(t, host.Close()) })
		module, err := host.Open(filepath.Join(dir, "p.ts"))
		require.NoError(t, err)
		_, err = host.Prepare(module, nil, wasm.Policy{}, false)
		require.NoError(t, err)
		restarts[how] = func() error {
			_, err := host.Prepare(module, []byte(`{"from": "`+how+`"}`), wasm.Policy{}, false)
			return err
		}
	}
	for how, restart := range restarts {
		require.NoError(t, os.RemoveAll(cache))
		assert.NoError(t, restart(), how)
	}
}
