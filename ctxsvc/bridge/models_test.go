package bridge_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/wasm"
	"github.com/dsh-go/dsh/runtime/wasm/wasmtest"
)

func TestAProviderThatMisbehavesFailsItsRequest(t *testing.T) {
	const manifest = `{"abi":1,"name":"bad","inject":["llm"],"registrations":[{"method":"llm.provide","payload":{"name":"bad","timeoutMs":%d}}]}`
	for name, c := range map[string]struct {
		guest     wasmtest.Guest
		timeoutMs int
		code      fault.Code
	}{
		"silent":         {wasmtest.Guest{Raw: "cancel 9 0 - \n"}, 20, llm.Timeout},
		"unknown field":  {wasmtest.Guest{Raw: "item 1 0 - {\"txet\":\"a\"}\nok 1 0 - {}\n"}, 60_000, wasm.BadMessage},
		"negative usage": {wasmtest.Guest{Reply: `{"usage":{"inputTokens":-1}}`}, 60_000, wasm.BadMessage},
		"trap":           {wasmtest.Guest{Dispatch: wasmtest.Trap}, 60_000, wasm.Trapped},
	} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			c.guest.Manifest = fmt.Sprintf(manifest, c.timeoutMs)
			dshtest.WriteFile(t, filepath.Join(home, "plugins", "bad.wasm"), c.guest.Bytes())
			tree := dshtest.Boot(t, dshtest.Options{Home: home, Bindings: bridge.Bindings(), Patch: "- {id: bad, grants: [models:bad]}"})
			route, err := dshtest.Service(tree, llm.Key).Resolve(llm.Config{Provider: "bad", Model: "m"})
			require.NoError(t, err)
			_, err = route.Complete(t.Context(), tree.Context, &llm.Request{Config: route.Config})
			assert.ErrorIs(t, err, c.code)
		})
	}
}
