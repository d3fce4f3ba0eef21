// Package shelltest boots the plugins that run commands, for tests.
package shelltest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/ctxsvc/workspace/jobs/jobslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/jobs/jobstool"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/sandboxlocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/sandboxpolicy"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/bash"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/shelltool"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// Boot adds the bash tool and all that it needs, in workspace-write mode. The
// package's TestMain must call [local.ServeIfHelper].
func Boot(t testing.TB, options dshtest.Options) *dshtest.Tree {
	t.Helper()
	options.Plugins = append(options.Plugins,
		subprocesslocal.Plugin(), sandboxlocal.Plugin(), sandboxpolicy.Plugin(), approval.Plugin(),
		shell.EnvPlugin(), bash.SandboxPlugin(), shelltool.Plugin(), jobslocal.Plugin(), jobstool.Plugin())
	options.Patch = "- {id: sandbox-policy, config: {mode: workspace-write}}\n" + options.Patch
	return dshtest.Boot(t, options)
}

// Args returns the arguments of a bash call. More are given as names and values.
func Args(command string, more ...any) string {
	args := map[string]any{"command": command, "description": "Run a test command"}
	for i := 0; i < len(more); i += 2 {
		args[more[i].(string)] = more[i+1]
	}
	return string(jsonx.Must(args))
}

// Bash returns what the model is shown of a call that must not be an error.
func Bash(t testing.TB, tree *dshtest.Tree, a *agent.Agent, command string, more ...any) string {
	t.Helper()
	result := tree.Call(a, "bash", Args(command, more...))
	require.NoError(t, result.Err)
	return result.Text
}
