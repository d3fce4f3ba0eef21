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

// add installs an example with the real binary, and returns what the user was told.
func add(t *testing.T, w *dshtest.World, example string) string {
	file := filepath.Join(t.TempDir(), example+".wasm")
	dshtest.WriteFile(t, file, dshtest.Guest(t, "plugins-src/examples/"+example))
	return succeed(t, w, "plugin", "add", file, "--yes")
}

func succeed(t *testing.T, w *dshtest.World, args ...string) string {
	t.Helper()
	p := w.Run(args...)
	require.Zero(t, p.Exit(), p.Errors())
	return p.Output() + p.Errors()
}
