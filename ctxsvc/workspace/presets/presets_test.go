package presets_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/host/settings"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/ctxsvc/workspace/presets"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/sandboxpolicy"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/bash"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/shelltest"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func boot(t *testing.T, home, patch string) (*dshtest.Tree, *presets.Service) {
	tree := shelltest.Boot(t, dshtest.Options{
		Plugins: []plugin.Definition{presets.Plugin(), settings.Plugin()}, Home: home, Patch: patch, Model: modeltest.Steps(modeltest.Say("ok")),
	})
	return tree, dshtest.Service(tree, presets.Key)
}

func TestCommand(t *testing.T) {
	tree, service := boot(t, "", "")
	a, run := tree.Agent(), dshtest.Service(tree, commands.Key).Run
	for line, want := range map[string]string{"/permission": "preset: workspace-write", "/permission workspace-write": "approval ask"} {
		output, err := run(t.Context(), a, line)
		require.NoError(t, err)
		assert.Contains(t, output, want)
	}
	require.NoError(t, service.Select(a, "read-only"))
	assert.Equal(t, []sandbox.ModeChange{{Mode: sandbox.WorkspaceWrite}, {Mode: sandbox.ReadOnly}}, dshtest.Logged(t, a.Session(), sandbox.ModeSet))
	assert.Len(t, dshtest.Logged(t, a.Session(), approval.PolicySet), 1, "only changes are logged")

	require.NoError(t, approval.PolicySet.Append(a.Session(), approval.PolicyChange{Policy: approval.Never}))
	assert.Equal(t, presets.Custom, service.Current(a))
	_, err := run(t.Context(), a, "/permission custom")
	assert.ErrorContains(t, err, "available: danger-full-access, read-only, workspace-write")
	assert.ErrorContains(t, service.Select(tree.Start(agent.Spec{Owner: a}), "danger-full-access"), "fixed")
}

func TestSessionsKeepThePresetTheyBeganWith(t *testing.T) {
	tree, _ := boot(t, "", "")
	used, unused := tree.Agent(), tree.Agent()
	tree.Ask(used, "hello")
	unused.Dispose()
	_, err := dshtest.Service(tree, session.StoreKey).Stat(unused.ID())
	assert.ErrorIs(t, err, session.NotFound)
	tree.Close()

	require.NoError(t, os.WriteFile(filepath.Join(tree.Home, "settings.yaml"), []byte("permission: {defaultPreset: danger-full-access}\n"), 0o600))
	tree, service := boot(t, tree.Home, "- {id: sandbox-policy, config: {mode: read-only}}")
	assert.Equal(t, "workspace-write", service.Current(tree.Resume(used.ID())))
	assert.Equal(t, "danger-full-access", service.Current(tree.Agent()))
}

func TestRefusals(t *testing.T) {
	for config, want := range map[string]string{
		`{"defaultPreset":"loose"}`:                                       "must be one of",
		`{"presets":{"custom":{"sandbox":"read-only","approval":"ask"}}}`: "reserved",
		`{"presets":{"a":{"sandbox":"none","approval":"ask"}}}`:           "needs a sandbox",
		`{"presets":{"a":{"sandbox":"read-only"}}}`:                       "needs an approval",
	} {
		_, err := presets.Plugin().Configure([]byte(config))
		assert.ErrorContains(t, err, want)
	}
	_, err := dshtest.TryBoot(t, dshtest.Options{Plugins: []plugin.Definition{subprocesslocal.Plugin(), bash.LocalPlugin(), sandboxpolicy.Plugin(), approval.Plugin(), presets.Plugin()}})
	assert.ErrorContains(t, err, "need a shell that confines")
}

func TestASelectionIsStoredBeforeItIsAcknowledged(t *testing.T) {
	tree, service := boot(t, "", "- {id: session-persistence-sqlite, config: {writeBatchMaxDelayMs: 60000}}")
	a := tree.Agent()
	require.NoError(t, service.Select(a, "read-only"))
	_, stored, err := dshtest.Service(tree, session.StoreKey).Read(a.ID())
	require.NoError(t, err)
	assert.Len(t, stored, len(a.Session().Events()))
}
