package examples_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/script"
	"github.com/dsh-go/dsh/dshtest"
)

func TestMain(m *testing.M) {
	script.ServeIfWorker()
	os.Exit(m.Run())
}

// homeWith returns a home in which the examples have been dropped.
func homeWith(t testing.TB, examples ...string) string {
	home := t.TempDir()
	for _, name := range examples {
		dshtest.WriteFile(t, filepath.Join(home, "plugins", name+".wasm"), dshtest.Guest(t, "plugins-src/examples/"+name))
	}
	return home
}

// rebuild gives an installed example other bytes.
func rebuild(t *testing.T, tree *dshtest.Tree, example string) {
	module := dshtest.Rebuilt(t, "plugins-src/examples/"+example)
	dshtest.WriteFile(t, filepath.Join(tree.Home, "plugins", example+".wasm"), module)
}

func uninstall(t *testing.T, tree *dshtest.Tree, example string) {
	require.NoError(t, os.Remove(filepath.Join(tree.Home, "plugins", example+".wasm")))
	require.NoError(t, tree.Repatch(""))
}
