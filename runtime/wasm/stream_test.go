package wasm_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dsh-go/dsh/runtime/wasm"
	"github.com/dsh-go/dsh/runtime/wasm/wasmtest"
)

func TestAGuestThatBreaksThePaceCrashes(t *testing.T) {
	for frames, why := range map[string]string{
		"item 1 0 - 1\n":  "an item that was not asked for",
		"more 1 0 - -3\n": "not a count",
	} {
		r := newRig(t, t.TempDir(), wasm.Policy{}).with(wasmtest.Guest{Manifest: oneTool, Raw: frames}.Bytes())
		_, err := r.call("{}")
		assert.ErrorIs(t, err, wasm.BadMessage)
		assert.ErrorContains(t, err, why)
	}
}
