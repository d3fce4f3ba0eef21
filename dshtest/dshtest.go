// Package dshtest boots plugins for tests the way the product does: through the
// loader, from a config file, on real SQLite, with only the model scripted.
package dshtest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/agent/loop"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/deepseek"
	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/checkpoint"
	"github.com/dsh-go/dsh/ctxsvc/core/session/sqlite"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/host/compat"
	"github.com/dsh-go/dsh/ctxsvc/host/credentials"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent/inprocess"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/loader"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// Timeout is how long a test waits for something that should be quick.
const Timeout = 2 * time.Minute

// Options say what to boot beside the core: sessions on SQLite, the DeepSeek
// adapter, tools, prompts, commands, agents with their loop, and spawned subagents.
type Options struct {
	Plugins  []plugin.Definition // each gets a row whose id is its name
	Patch    string              // YAML, applied over those rows
	Model    modeltest.Script
	Env      []string // NAME=value, added to PATH and the model's address and key
	Home     string   // a fresh directory if empty
	Cwd      string   // likewise
	Language wasm.Language
	Bindings []wasm.Binding
	Shipped  []loader.Shipped // each gets a row too
}

// Tree is a booted runtime. When the test ends it is disposed, and its logs must pass [Audit].
type Tree struct {
	*cordis.Context
	*launch.Info
	Loader *loader.Loader
	Model  *modeltest.Server

	auditor
	t    testing.TB
	logs lockedBuffer
}

func core() []plugin.Definition {
	return []plugin.Definition{
		sqlite.Plugin(), session.Plugin(), checkpoint.Plugin(), credentials.Plugin(), llm.Plugin(), deepseek.Plugin(),
		tools.Plugin(), tools.TimeoutPlugin(), prompt.Plugin(), commands.Plugin(), agent.Plugin(), loop.Plugin(),
		subagent.Plugin(), inprocess.SpawnPlugin(),
	}
}

// Boot fails the test unless every row becomes active.
func Boot(t testing.TB, options Options) *Tree {
	t.Helper()
	tree, err := TryBoot(t, options)
	require.NoError(t, err)
	return tree
}

// TryBoot is [Boot] for tests of a boot that fails.
func TryBoot(t testing.TB, options Options) (*Tree, error) {
	t.Helper()
	if options.Model == nil {
		options.Model = modeltest.Steps(modeltest.Say("done"))
	}
	tree := &Tree{t: t, Model: modeltest.Start(t, options.Model)}
	home, cwd := directory(t, options.Home), directory(t, options.Cwd)
	tree.auditLater(t, home, tree.Model)
	inherited := []string{
		"PATH=" + os.Getenv("PATH"),
		"DEEPSEEK_BASE_URL=" + tree.Model.URL,
		"DEEPSEEK_API_KEY=sk-test",
	}
	env := launch.ReadEnv(append(inherited, options.Env...), cwd, home, func(err error) { t.Error(err) })
	tree.Info = &launch.Info{Version: "test", Profile: "test", Home: home, Cwd: cwd, Env: env,
		PluginDirs: []string{filepath.Join(home, "plugins")},
		PatchFiles: []string{filepath.Join(home, compose.PatchFile)},
		Stdin:      strings.NewReader(""), Stdout: io.Discard, Stderr: &tree.logs}
	require.NoError(t, os.WriteFile(tree.PatchFiles[0], []byte(options.Patch), 0o600))

	native := slices.Clone(options.Plugins)
	for _, definition := range core() {
		if !slices.ContainsFunc(native, func(d plugin.Definition) bool { return d.Name == definition.Name }) {
			native = append(native, definition)
		}
	}
	bundle := []byte("- insert:\n")
	for _, definition := range native {
		bundle = fmt.Appendf(bundle, "  - {id: %s, name: %[1]s}\n", definition.Name)
	}
	for _, shipped := range options.Shipped {
		bundle = fmt.Appendf(bundle, "  - {id: %s, name: %[1]s}\n", shipped.Module.Name)
	}
	files := fstest.MapFS{
		"profiles/test/profile.yml": {Data: []byte("bundles: [test]")},
		"bundles/test.yml":          {Data: bundle},
	}
	host := wasm.NewHost(sharedCache(t, treeModules), options.Bindings...).WithLanguage(options.Language)
	tree.Loader = loader.New(loader.Options{Profile: compose.Profile{Name: "test", Shipped: files, Home: home},
		Native: compat.Accept(native), Host: host, Shipped: options.Shipped,
		PluginDirs: tree.PluginDirs, Env: env.All(), Cwd: cwd})
	tree.Context = cordis.New(slog.New(slog.NewTextHandler(&tree.logs, nil)))
	t.Cleanup(func() {
		if tree.Close(); t.Failed() {
			t.Log("logs:\n" + tree.Logs())
		}
	})
	require.NoError(t, tree.Defer("plugin host", host.Close))
	require.NoError(t, launch.Key.Provide(tree.Context, tree.Info))
	return tree, tree.Loader.Boot(tree.Context)
}

func directory(t testing.TB, dir string) string {
	if dir != "" {
		return dir
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	return dir
}

// Trees and programs keep compiled guests apart. A test binary does not record wazero's
// version, so each kind would throw away what the other had compiled.
const (
	treeModules    = "wasm-of-trees"
	programModules = "wasm"
)

// sharedCache returns a directory that all tests share, because building or compiling a guest takes seconds.
func sharedCache(t testing.TB, name string) string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return t.TempDir()
	}
	return filepath.Join(dir, "dsh-tests", name)
}

// Close disposes the tree, as the end of a process would.
func (tree *Tree) Close() { tree.Instance().Dispose() }

// Logs returns what has been logged so far.
func (tree *Tree) Logs() string { return tree.logs.String() }

type lockedBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) String() string {
	b.Lock()
	defer b.Unlock()
	return b.text.String()
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

// Service returns a service that must exist.
func Service[T any](tree *Tree, key cordis.Key[T]) T {
	tree.t.Helper()
	service, ok := key.Get(tree.Context)
	require.True(tree.t, ok, "no service %s", key)
	return service
}

// Repatch replaces the patch and reloads.
func (tree *Tree) Repatch(patch string) error {
	require.NoError(tree.t, os.WriteFile(tree.PatchFiles[0], []byte(patch), 0o600))
	return tree.Loader.Reload().Err
}

// Start starts an agent, by default in the tree's directory on the scripted model.
func (tree *Tree) Start(spec agent.Spec) *agent.Agent {
	tree.t.Helper()
	if spec.Header.Cwd == "" {
		spec.Header.Cwd = tree.Cwd
	}
	if spec.Options == (agent.Options{}) {
		spec.Options = agent.Options{Provider: "deepseek-official", Model: "deepseek-flash"}
	}
	a, err := Service(tree, agent.Key).Start(tree.Context, spec)
	require.NoError(tree.t, err)
	return a
}

// Agent starts a new top-level agent.
func (tree *Tree) Agent() *agent.Agent { return tree.Start(agent.Spec{}) }

// Resume starts an agent on a stored session.
func (tree *Tree) Resume(id string) *agent.Agent {
	return tree.Start(agent.Spec{Header: session.Header{ID: id}, Resume: true})
}

// Human returns a message from a person.
func Human(text string) *llm.Message { return llm.NewText(llm.Source{Kind: llm.FromUser}, text) }

// Ask sends a person's message, waits until the agent has settled and returns
// how its last turn ended.
func (tree *Tree) Ask(a *agent.Agent, text string) session.Ending {
	tree.t.Helper()
	require.NoError(tree.t, a.Followup(Human(text)))
	return tree.Wait(a)
}

// Wait is [Tree.Ask] without a message.
func (tree *Tree) Wait(a *agent.Agent) session.Ending {
	tree.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	require.NoError(tree.t, a.WhenSettled(ctx))
	ended, _ := session.TurnEnd.Last(a.Session())
	return ended.Reason
}

// Call runs a tool through the pipeline, outside any turn. The agent may be nil.
func (tree *Tree) Call(a *agent.Agent, tool, arguments string) tools.Result {
	return Service(tree, tools.Key).Run(tree.t.Context(), tools.NewCall(a, "call", tool, arguments))
}

// Logged returns the payloads of a session's events of one type.
func Logged[T any](t testing.TB, s *session.Session, eventType session.Type[T]) (payloads []T) {
	t.Helper()
	for _, e := range s.Events() {
		if eventType.Is(e) {
			payload, err := eventType.Read(e)
			require.NoError(t, err)
			payloads = append(payloads, payload)
		}
	}
	return payloads
}

// Eventually waits for a condition.
func Eventually(t testing.TB, condition func() bool, what string) {
	t.Helper()
	require.Eventually(t, condition, Timeout, 5*time.Millisecond, what)
}
