package examples_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/apps/conversation/transcript"
	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow/engine"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func TestDenyCommands(t *testing.T) {
	type arguments struct {
		Command string `json:"command"`
	}
	bash := plugin.Simple("bash", func(c *cordis.Context) error {
		return tools.Key.Use(c).Register(c, tools.Define(tools.Tool{Name: "bash"}, func(context.Context, *tools.Call, arguments) (bool, error) { return true, nil }, nil))
	}, tools.Key)
	tree := dshtest.Boot(t, dshtest.Options{Home: homeWith(t, "deny-commands"), Bindings: bridge.Bindings(), Plugins: []plugin.Definition{bash},
		Patch: "- {id: deny-commands, grants: [events:tools]}"})
	assert.NoError(t, tree.Call(nil, "bash", `{"command": "git push origin main"}`).Err)
	denied := tree.Call(nil, "bash", `{"command": "git push --force"}`)
	assert.ErrorIs(t, denied.Err, tools.Denied)
	assert.Contains(t, denied.Text, `"git push --force" is not allowed`)
	disguised := tree.Call(nil, "bash", `{"command": "git push --force", "COMMAND": "ls"}`) // the guard would read ls
	assert.ErrorIs(t, disguised.Err, tools.InvalidArgs)
}

func TestRememberUsesNotesAcrossARestart(t *testing.T) {
	options := dshtest.Options{Home: homeWith(t, "notes", "remember"), Bindings: bridge.Bindings(), Patch: "- {id: notes, config: {keep: 2}}\n- {id: remember, grants: [plugin:notes]}"}
	tree := dshtest.Boot(t, options)
	for _, fact := range []string{"It is Monday.", "Tabs, not spaces.", "The build needs Go."} {
		require.NoError(t, tree.Call(nil, "remember", `{"fact": "`+fact+`"}`).Err)
	}
	tree.Close()

	tree = dshtest.Boot(t, options)
	a := tree.Agent()
	tree.Ask(a, "hello")
	assert.True(t, tree.Model.Requests()[0].Mentions("Remembered:\n- Tabs, not spaces.\n- The build needs Go."))
	found, err := dshtest.Service(tree, commands.Key).Run(t.Context(), a, "/notes tabs")
	require.NoError(t, err)
	assert.Equal(t, "Remembered:\n- Tabs, not spaces.", found)
}

func TestWriteReviewRevisesUntilApproved(t *testing.T) {
	model := func(r *modeltest.Request) modeltest.Reply {
		switch {
		case r.Mentions("Draft:\nlong draft"):
			return modeltest.Use("structured_output", `{"approved": false, "problems": ["too long"]}`)
		case r.Mentions("Draft:\nshort draft"):
			return modeltest.Use("structured_output", `{"approved": true, "problems": []}`)
		case r.Mentions("too long"):
			return modeltest.Say("short draft")
		}
		return modeltest.Say("long draft")
	}
	const row = "- {id: write-review, grants: [workflowEngine], config: {maxRounds: "
	tree := dshtest.Boot(t, dshtest.Options{Home: homeWith(t, "write-review"), Bindings: bridge.Bindings(), Model: model,
		Plugins: []plugin.Definition{engine.Plugin()}, Patch: row + "3}}"})
	run := func() string { return tree.Call(tree.Agent(), "write_review", `{"task": "A slogan."}`).Text }
	assert.JSONEq(t, `{"approved": true, "rounds": 2, "draft": "short draft", "problems": []}`, run())
	require.NoError(t, tree.Repatch(row+"1}}"))
	assert.JSONEq(t, `{"approved": false, "rounds": 1, "draft": "long draft", "problems": ["too long"]}`, run())
}

func TestWriteReviewGetsTheRunView(t *testing.T) {
	model := func(r *modeltest.Request) modeltest.Reply {
		switch {
		case r.Mentions("Review a draft"):
			return modeltest.Use("structured_output", `{"approved": true, "problems": []}`)
		case r.Mentions("Write what this task asks"):
			return modeltest.Say("a draft")
		}
		return modeltest.Steps(modeltest.Use("write_review", `{"task": "A slogan."}`), modeltest.Say("done"))(r)
	}
	tree := dshtest.Boot(t, dshtest.Options{Home: homeWith(t, "write-review"), Bindings: bridge.Bindings(), Model: model,
		Plugins: []plugin.Definition{engine.Plugin()}, Patch: "- {id: write-review, grants: [workflowEngine]}"})
	a := tree.Agent()
	tree.Ask(a, "go")
	require.NoError(t, tree.Repatch("- {id: write-review, disabled: true}")) // The log alone has to tell it.

	var view transcript.Activity
	view.CatchUp(a.Session().Events())
	require.Len(t, view.Runs, 1)
	run := view.Runs[0]
	assert.Equal(t, "write-review", run.Name)
	assert.Equal(t, wire.Completed, run.Outcome)
	assert.Equal(t, transcript.Call{Kind: wire.WorkflowTool, Subject: "A slogan."}, view.Items[run.Item].Call)
	var children []string
	for _, entry := range run.Entries {
		children = append(children, entry.Text+" "+entry.Outcome)
	}
	assert.Equal(t, []string{"Writer 1 completed", "Reviewer 1 completed"}, children)
}
