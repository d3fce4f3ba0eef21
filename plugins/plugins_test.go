package plugins_test

import (
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/plugins"
	"github.com/dsh-go/dsh/runtime/wasm"
)

func TestBuiltPluginsAreCurrent(t *testing.T) {
	require.Len(t, plugins.Index(), 3)
	for _, entry := range plugins.Index() {
		t.Run(entry.Name, func(t *testing.T) {
			committed, err := os.ReadFile(entry.Name + ".wasm")
			require.NoError(t, err)
			require.Equal(t, entry.Hash, wasm.Hash(committed), "run go generate ./plugins")
			if entry.GoVersion != runtime.Version() {
				t.Skipf("it was built with %s, and another compiler gives other bytes", entry.GoVersion)
			}
			assert.Equal(t, entry.Hash, wasm.Hash(dshtest.Guest(t, "plugins-src/"+entry.Name)), "run go generate ./plugins")
		})
	}
}
