package shelltool_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/longwork/verify"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/shelltest"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestTwoAgentsRunCommandsInTwoWorlds(t *testing.T) {
	here := shelltest.Boot(t, dshtest.Options{Env: []string{"PLACE=here"}, Model: modeltest.Steps(modeltest.Say("ok"))})
	there := shelltest.Boot(t, dshtest.Options{
		Env:   []string{"PLACE=there"},
		Patch: "- {id: sandbox-policy, config: {mode: read-only}}",
	})
	local, moved := here.Agent(), here.Agent()
	assert.Equal(t, "here\n", shelltest.Bash(t, here, moved, "echo $PLACE"))
	require.NoError(t, world.Assign(here.Context, moved, world.Of(there.Context, nil)))

	const command = "echo $PLACE $DSH_HOME; touch $PLACE"
	assert.Equal(t, "here "+here.Home+"\n", shelltest.Bash(t, here, local, command))
	assert.FileExists(t, filepath.Join(here.Cwd, "here"))
	said := shelltest.Bash(t, here, moved, command)
	assert.Contains(t, said, "there "+there.Home+"\n")
	assert.Contains(t, said, sandbox.DenialMarker(sandbox.ReadOnly))
	assert.NoFileExists(t, filepath.Join(here.Cwd, "there"))

	check, err := verify.Check(t.Context(), moved, "echo $PLACE")
	require.NoError(t, err)
	assert.Equal(t, "there", check.Output)

	shelltest.Bash(t, here, moved, "echo job $PLACE", "run_in_background", true)
	assert.Contains(t, here.Call(moved, "job_output", `{"job_id": "bash-1", "wait": true}`).Text, "job there")
}

func TestAWorldNeverBorrowsFromAnother(t *testing.T) {
	tree := shelltest.Boot(t, dshtest.Options{})
	noSandbox, noProcesses := world.Of(tree.Context, nil), world.Of(tree.Context, nil)
	noSandbox.Sandbox, noProcesses.Processes = nil, nil
	for want, w := range map[error]world.World{sandbox.Unavailable: noSandbox, world.Incomplete: noProcesses} {
		a := tree.Agent()
		require.NoError(t, world.Assign(tree.Context, a, w))
		assert.ErrorIs(t, tree.Call(a, "bash", shelltest.Args("touch ran")).Err, want)
		assert.NoFileExists(t, filepath.Join(tree.Cwd, "ran"))
	}
}
