package bridge_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/wasm/wasmtest"
)

const guardEntry = "- {id: guard, grants: ['events:tools']}\n"

// guarded boots a tool with a guard that denies it, and calls the tool until stop, which returns how often it ran.
func guarded(t *testing.T) (tree *dshtest.Tree, stop func() (ran int)) {
	home := t.TempDir()
	drop := func(name, reply, registration string) {
		manifest := `{"abi":1,"name":"g","inject":["tools"],"registrations":[` + registration + `]}`
		module := wasmtest.Guest{Reply: reply, Manifest: manifest}.Bytes()
		dshtest.WriteFile(t, filepath.Join(home, "plugins", name+".wasm"), module)
	}
	drop("act", `{"value":"ran"}`,
		`{"method":"tools.register","payload":{"name":"act","description":"Acts.","parameters":{"type":"object"}}}`)
	drop("guard", `"forbidden"`, `{"method":"tools.guard","payload":{"only":["act"]}}`)
	tree = dshtest.Boot(t, dshtest.Options{Home: home, Bindings: bridge.Bindings()})
	require.NoError(t, tree.Repatch(guardEntry))
	require.Contains(t, tree.Call(nil, "act", "{}").Text, "forbidden")

	var calling sync.WaitGroup
	done, ran := make(chan struct{}), 0
	calling.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(20 * time.Microsecond):
			}
			if tree.Call(nil, "act", "{}").Err == nil {
				ran++
			}
		}
	})
	return tree, func() int {
		close(done)
		calling.Wait()
		return ran
	}
}

func TestNoCallSlipsPastAGuardThatIsRemounted(t *testing.T) {
	tree, stop := guarded(t)
	for range 50 {
		assert.NoError(t, tree.Repatch(guardEntry+"- {id: guard, inject: [loader]}"))
		assert.NoError(t, tree.Repatch(guardEntry))
	}
	assert.Zero(t, stop())
}

func TestNoCallSlipsPastAGuardWhileItsFilesAreSaved(t *testing.T) {
	tree, stop := guarded(t)
	require.NoError(t, tree.Loader.Watch())
	patch := tree.HomePath(compose.PatchFile)
	for _, file := range []string{patch, tree.HomePath("plugins", "guard.wasm")} {
		assert.NoError(t, os.Rename(file, file+"~"))
		time.Sleep(250 * time.Millisecond) // the editor's pause
		assert.NoError(t, os.Rename(file+"~", file))
	}
	for _, part := range []string{"", "- {id: guard}\n"} {
		dshtest.WriteFile(t, patch, part)
		time.Sleep(600 * time.Millisecond)
		dshtest.WriteFile(t, patch, guardEntry)
	}
	assert.Zero(t, stop())
	require.ErrorIs(t, tree.Call(nil, "act", "{}").Err, tools.Denied)

	require.NoError(t, os.Remove(patch))
	dshtest.Eventually(t, func() bool { return tree.Call(nil, "act", "{}").Err == nil }, "a removal that lasts counts")
}
