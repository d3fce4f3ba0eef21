package examples_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/script"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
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

// served is an example that has been installed with the real binary.
type served struct {
	*dshtest.World
	t       *testing.T
	name    string
	consent string // what the user was told at install
	swaps   int
}

func installServed(t *testing.T, name, config string, model modeltest.Script) *served {
	s := &served{World: dshtest.NewWorld(t, model), t: t, name: name}
	dshtest.WriteFile(t, filepath.Join(s.Home, "cordis.patch.yml"), fmt.Sprintf("- id: %s\n  config: %s\n", name, config))
	s.consent = add(t, s.World, name)
	return s
}

func (s *served) succeed(args ...string) string {
	s.t.Helper()
	return succeed(s.t, s.World, args...)
}

func (s *served) await(p *dshtest.Process, words string, times int) {
	s.t.Helper()
	dshtest.Eventually(s.t, func() bool { return strings.Count(p.Output()+p.Errors(), words) >= times }, words)
}

func (s *served) serve(args ...string) *dshtest.Process {
	p := s.Start(append([]string{"serve"}, args...)...)
	s.await(p, "dsh serve: ready", 1)
	return p
}

// swap replaces the module with one of other bytes, and waits until p has taken it.
func (s *served) swap(p *dshtest.Process) {
	s.swaps++
	module := dshtest.Guest(s.t, "plugins-src/examples/"+s.name)
	if s.swaps%2 == 1 {
		module = dshtest.Rebuilt(s.t, "plugins-src/examples/"+s.name)
	}
	before, draft := strings.Count(p.Errors(), "reloaded"), filepath.Join(s.Home, "draft")
	dshtest.WriteFile(s.t, draft, module)
	require.NoError(s.t, os.Rename(draft, filepath.Join(s.Home, "plugins", s.name+".wasm")))
	s.await(p, "reloaded", before+1)
}

func (s *served) stop(p *dshtest.Process) {
	require.NoError(s.t, p.Process.Signal(syscall.SIGTERM))
	require.Zero(s.t, p.Exit())
	assert.True(s.t, strings.HasSuffix(p.Output(), "dsh serve: stopped\n"), p.Output())
	assert.NotContains(s.t, p.Errors(), "did not stop in time")
}
