package wasm_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/runtime/wasm"
	"github.com/dsh-go/dsh/runtime/wasm/wasmtest"
)

// FuzzManifest checks that whatever a guest says of itself, the next version takes over.
func FuzzManifest(f *testing.F) {
	for _, seed := range []string{oneTool, "", "null", `{"abi":1,"config":{"type":"object","required":["x"]}}`, `{"abi":1,"config":7}`,
		`{"abi":1,"inject":[""],"registrations":[{"method":"sleep"},null]}`, `{"abi":1,"registrations":[{"method":"tools.register"}]}`} {
		f.Add(seed)
	}
	cache := f.TempDir()
	f.Fuzz(func(t *testing.T, manifest string) {
		r := newRig(t, cache, wasm.Policy{}).with(tiny("old").Bytes())
		if r.load(wasmtest.Guest{Manifest: manifest}.Bytes(), true) != nil {
			r.expect("old", "{}")
		}
		r.with(tiny("new").Bytes()).expect("new", "{}")
	})
}

// FuzzFrames checks the same of whatever a guest sends.
func FuzzFrames(f *testing.F) {
	for _, seed := range []string{"ok 1 0 - {}\nok 1 0 - {}\n", "error 1 0 - null\n", "call 1 1 sleep 9999999\ncall 1 1 sleep 1\n",
		"call 2 7 sleep x\ncancel 2 0 - \ncancel 9 0 - \nok 1 0 - [", "call 3 0 tools.register {}\nitem 1 0 - 1\n", "ok 18446744073709551616 0 - 1"} {
		f.Add(seed)
	}
	cache := f.TempDir()
	f.Fuzz(func(t *testing.T, batch string) {
		r := newRig(t, cache, wasm.Policy{})
		require.NoError(t, r.load(wasmtest.Guest{Manifest: oneTool, Raw: batch}.Bytes(), true))
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		_, _ = r.callWith(ctx, "{}")
		r.with(tiny("new").Bytes()).expect("new", "{}")
	})
}
