package examples_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/compaction"
	"github.com/dsh-go/dsh/ctxsvc/core/meter"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func TestBriefCompactionIsGrantedUsedSwappedAndRemoved(t *testing.T) {
	model := func(r *modeltest.Request) modeltest.Reply {
		if dshtest.IsSummary(r) {
			return modeltest.Say("The model's summary.")
		}
		return modeltest.Say(strings.Repeat("答案 ", 1000))
	}
	tree := dshtest.Boot(t, dshtest.Options{Home: homeWith(t, "brief-compaction"), Bindings: bridge.Bindings(), Model: model,
		Plugins: []plugin.Definition{meter.Plugin(), compaction.Plugin(), compaction.CommandPlugin()}})
	a := tree.Agent()
	// compactAfter returns the checkpoint as the model is then shown it.
	compactAfter := func(question string) string {
		tree.Ask(a, question)
		tree.Ask(a, "Go on.")
		_, err := dshtest.Service(tree, commands.Key).Run(t.Context(), a, "/compact")
		require.NoError(t, err)
		tree.Ask(a, "And then?")
		requests := tree.Model.Requests()
		return requests[len(requests)-1].Texts("user")[0]
	}
	assert.Contains(t, tree.Logs(), "grants: [compaction]")
	assert.Contains(t, compactAfter("First?"), "The model's summary.")

	const row = "- {id: brief-compaction, grants: [compaction], config: {lineLength: "
	require.NoError(t, tree.Repatch(row+"2}}"))
	checkpoint := compactAfter("Second?")
	assert.Contains(t, checkpoint, "<compacted-summary>\nThe model's summary.\n")
	assert.Contains(t, checkpoint, "The user wrote: Second?\nYou said: 答案…\n")

	swap, err := tree.Effect("swap", func(c *cordis.Context) error {
		return compaction.Summarizing.On(c, func(context.Context, compaction.Job) (*compaction.Summary, error) {
			rebuild(t, tree, "brief-compaction")
			return nil, tree.Repatch(row + "1}}")
		}, cordis.Prepend)
	})
	require.NoError(t, err)
	checkpoint = compactAfter("Third?")
	swap.Dispose()
	assert.Contains(t, checkpoint, "The user wrote: Second?\nYou said: 答案…\n")
	assert.Contains(t, checkpoint, "The user wrote: Third?\nYou said: 答…\n")

	uninstall(t, tree, "brief-compaction")
	assert.NotContains(t, compactAfter("Fourth?"), "The user wrote")
}
