// Package shelltest boots the plugins that run commands, for tests.
package shelltest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/approval"
	joblocal "github.com/dsh-go/dsh/ctxsvc/jobs/local"
	jobtool "github.com/dsh-go/dsh/ctxsvc/jobs/tool"
	sandboxlocal "github.com/dsh-go/dsh/ctxsvc/sandbox/local"
	"github.com/dsh-go/dsh/ctxsvc/sandbox/policy"
	"github.com/dsh-go/dsh/ctxsvc/shell"
	"github.com/dsh-go/dsh/ctxsvc/shell/bash"
	"github.com/dsh-go/dsh/ctxsvc/shell/tool"
	"github.com/dsh-go/dsh/ctxsvc/subprocess/local"
	"github.com/dsh-go/dsh/internal/dshtest"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// Boot adds the bash tool and all that it needs, in workspace-write mode. The
// package's TestMain must call [local.ServeIfHelper].
func Boot(t testing.TB, options dshtest.Options) *dshtest.Tree {
	t.Helper()
	options.Plugins = append(options.Plugins, local.Plugin(), sandboxlocal.Plugin(), policy.Plugin(), approval.Plugin(),
		shell.EnvPlugin(), bash.SandboxPlugin(), tool.Plugin(), joblocal.Plugin(), jobtool.Plugin())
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
