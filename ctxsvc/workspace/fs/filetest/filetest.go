// Package filetest boots a workspace with the file tools, for tests.
package filetest

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fstool"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/observe"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/search"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/sandboxpolicy"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Workspace is a booted tree whose agents may write in its directory.
type Workspace struct {
	*dshtest.Tree
	t testing.TB
}

// Boot adds the file plugins to options.
func Boot(t testing.TB, options dshtest.Options) Workspace {
	t.Helper()
	options.Plugins = slices.Concat(options.Plugins, []plugin.Definition{
		sandboxpolicy.Plugin(), fslocal.Plugin(), observe.Plugin(),
		fstool.Plugin(), fstool.EditorPlugin(), search.Plugin(),
	})
	options.Patch = "- {id: sandbox-policy, config: {mode: workspace-write}}\n" + options.Patch
	w := Workspace{dshtest.Boot(t, options), t}
	w.Put(".git/HEAD", "")
	return w
}

// At makes a path absolute.
func (w Workspace) At(path string) string { return fs.Abs(w.Cwd, path) }

// Put writes a file as another program would.
func (w Workspace) Put(path, content string) {
	w.t.Helper()
	require.NoError(w.t, os.MkdirAll(filepath.Dir(w.At(path)), 0o777))
	require.NoError(w.t, os.WriteFile(w.At(path), []byte(content), 0o666))
}

// Content returns what a file holds.
func (w Workspace) Content(path string) string {
	w.t.Helper()
	data, err := os.ReadFile(w.At(path))
	require.NoError(w.t, err)
	return string(data)
}

// Turn has a person say something, and returns the messages with a kind of source
// that this added.
func (w Workspace) Turn(a *agent.Agent, text, kind string) (texts []string) {
	w.t.Helper()
	before := len(a.Session().Surface().Messages)
	require.Equal(w.t, session.Completed, w.Ask(a, text).Kind)
	for _, m := range a.Session().Surface().Messages[before:] {
		if m.Source.Kind == kind {
			texts = append(texts, m.Text())
		}
	}
	return texts
}

// Compact puts a summary in the place of all that an agent has seen.
func (w Workspace) Compact(a *agent.Agent) {
	w.t.Helper()
	require.NoError(w.t, a.Session().Update(func(tx *session.Tx) error {
		var seqs []int
		for _, node := range tx.Surface().Nodes {
			seqs = append(seqs, node.Seq)
		}
		summary := llm.NewText(llm.Source{Kind: llm.FromPlugin}, "summary")
		_, err := session.UserMessage.Replace(tx, summary, seqs[0], seqs[len(seqs)-1], seqs)
		return err
	}))
}
