package plugins_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/internal/guestbuild"
	"github.com/dsh-go/dsh/plugins"
	"github.com/dsh-go/dsh/runtime/wasm"
)

func TestBuiltPluginsAreCurrent(t *testing.T) {
	t.Setenv("GOFLAGS", "") // Flags are recorded in a module, so they change its bytes.
	require.Len(t, plugins.Index(), 3)
	for _, entry := range plugins.Index() {
		t.Run(entry.Name, func(t *testing.T) {
			committed, err := os.ReadFile(entry.Name + ".wasm")
			require.NoError(t, err)
			require.Equal(t, entry.Hash, wasm.Hash(committed), "run go generate ./plugins")
			source := filepath.Join("plugins-src", entry.Name)
			sourceHash, err := guestbuild.SourceHash(t.Context(), filepath.Join(dshtest.Root(t), source))
			require.NoError(t, err)
			require.Equal(t, entry.SourceHash, sourceHash, "its sources have changed: run go generate ./plugins")
			// Only the same release of Go can also reproduce the bytes.
			if entry.GoVersion == runtime.Version() {
				assert.Equal(t, entry.Hash, wasm.Hash(dshtest.Guest(t, source)), "run go generate ./plugins")
			}
		})
	}
}
