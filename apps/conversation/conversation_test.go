package conversation_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/agent/defaultmodel"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func boot(t *testing.T, model modeltest.Script) (*dshtest.Tree, *conversation.Controller) {
	tree := dshtest.Boot(t, dshtest.Options{
		Plugins: []plugin.Definition{defaultmodel.Plugin(), defaultmodel.CommandPlugin()},
		Patch:   "- {id: agent-default-model, config: {provider: deepseek-official, model: deepseek-flash, reasoningEffort: low, maxTokens: 777}}",
		Model:   model,
	})
	return tree, conversation.New(tree.Context)
}

func open(t *testing.T, ctl *conversation.Controller, target conversation.Target) *conversation.Conversation {
	conv, err := ctl.Open(target)
	require.NoError(t, err)
	return conv
}

func run(t *testing.T, conv *conversation.Conversation, line string) conversation.Task {
	task, err := conv.Run(t.Context(), line, nil)
	require.NoError(t, err)
	return task
}

func status(ctl *conversation.Controller, id string) conversation.Status {
	view := ctl.View(id)
	view.Refresh()
	return view.Status()
}

func TestOpening(t *testing.T) {
	_, ctl := boot(t, modeltest.Steps(modeltest.Say("hello")))
	for _, mode := range []conversation.Mode{conversation.Resume, conversation.ResumeLatest} {
		_, err := ctl.Open(conversation.Target{Mode: mode, ID: "absent"})
		require.ErrorIs(t, err, session.NotFound)
	}
	conv := open(t, ctl, conversation.Target{Mode: conversation.Create})
	task := run(t, conv, "hi")
	assert.Equal(t, "hello", task.Answer())
	assert.Equal(t, session.Completed, task.Ending().Kind)
	assert.Same(t, conv, open(t, ctl, conversation.Target{ID: conv.ID()}))
	conv.Close()

	_, err := ctl.Open(conversation.Target{ID: conv.ID(), Cwd: t.TempDir()})
	require.ErrorContains(t, err, "works in")
	latest := open(t, ctl, conversation.Target{Mode: conversation.ResumeLatest})
	assert.Equal(t, conv.ID(), latest.ID())
	assert.Nil(t, run(t, latest, "/model").Ending(), "a command takes no turn")
}

func TestEffortAndCapStayWithTheirModel(t *testing.T) {
	_, ctl := boot(t, nil)
	conv := open(t, ctl, conversation.Target{Mode: conversation.Create})
	require.NoError(t, conv.ChooseModel("", "max"))
	want := llm.Config{Provider: "deepseek-official", Model: "deepseek-flash", ReasoningEffort: "max", MaxTokens: 777}
	assert.Equal(t, want, conv.Agent().Selection())
	require.Error(t, conv.ChooseModel("deepseek-v4-pro", "huge"))
	assert.Equal(t, want, conv.Agent().Selection())
	require.NoError(t, conv.ChooseModel("deepseek-v4-pro", ""))
	assert.Equal(t, llm.Config{Provider: "deepseek-official", Model: "deepseek-v4-pro"}, conv.Agent().Selection())
}

func TestChoiceHoldsWithoutARequest(t *testing.T) {
	_, ctl := boot(t, modeltest.Steps(modeltest.Say("hello")))
	flash := agent.Options{Provider: "deepseek-official", Model: "deepseek-flash"}
	for _, lines := range [][]string{{"/model deepseek-v4-pro max"}, {"hi", "/model deepseek-v4-pro max"}} {
		conv := open(t, ctl, conversation.Target{Mode: conversation.Create})
		for _, line := range lines {
			run(t, conv, line)
		}
		conv.Close()
		want := conversation.Choice{Provider: "deepseek-official", Model: "deepseek-v4-pro", Effort: "max"}
		assert.Equal(t, want, status(ctl, conv.ID()).Choice, "stored")
		conv = open(t, ctl, conversation.Target{ID: conv.ID(), DefaultModel: flash})
		assert.Equal(t, want, status(ctl, conv.ID()).Choice, "resumed")
		conv.Close()

		conv = open(t, ctl, conversation.Target{ID: conv.ID(), Model: flash})
		run(t, conv, "go on")
		conv.Close()
		assert.Equal(t, flash.Model, status(ctl, conv.ID()).Choice.Model, "a later request supersedes it")
	}
}

func TestChoiceMadeWhileARequestIsPreparedHolds(t *testing.T) {
	_, ctl := boot(t, modeltest.Steps(modeltest.Say("hello")))
	conv := open(t, ctl, conversation.Target{Mode: conversation.Create})
	chooseLate := func(ctx context.Context, _ agent.Step, next cordis.Next[llm.Config]) (llm.Config, error) {
		defer func() { assert.NoError(t, conv.ChooseModel("deepseek-v4-pro", "")) }()
		return next(ctx)
	}
	require.NoError(t, agent.Request.On(conv.Agent().Context(), chooseLate))
	run(t, conv, "hi")
	conv.Close()
	assert.Equal(t, "deepseek-v4-pro", status(ctl, conv.ID()).Choice.Model)
}

func TestStopKeepsOrDropsTheQueue(t *testing.T) {
	tree, ctl := boot(t, modeltest.Steps(modeltest.Reply{Text: "half", Hang: true}))
	conv := open(t, ctl, conversation.Target{Mode: conversation.Create})
	_, err := conv.Send(t.Context(), "first")
	require.NoError(t, err)
	dshtest.Eventually(t, func() bool { return len(tree.Model.Requests()) > 0 }, "the request")
	id, err := conv.Queue(llm.Block{Type: llm.Text, Text: "/not a command"})
	require.NoError(t, err)
	assert.True(t, status(ctl, conv.ID()).Running)

	ctl.Stop(conv.ID(), conversation.KeepQueue)
	stopped := status(ctl, conv.ID())
	assert.False(t, stopped.Running)
	assert.Equal(t, []conversation.Queued{{ID: id, Text: "/not a command"}}, stopped.Queue)
	ctl.Stop(conv.ID(), conversation.DropQueue)
	assert.Empty(t, status(ctl, conv.ID()).Queue)
}

func TestAnAskTakesOneAnswer(t *testing.T) {
	_, ctl := boot(t, nil)
	conv := open(t, ctl, conversation.Target{Mode: conversation.Create})
	outcomes := make(chan approval.Outcome)
	go func() {
		outcome, _ := ctl.AwaitApproval(t.Context(), approval.Request{Agent: conv.Agent()})
		outcomes <- outcome
	}()
	dshtest.Eventually(t, func() bool { return len(status(ctl, conv.ID()).Asks) > 0 }, "the ask")
	assert.Empty(t, status(ctl, "another").Asks)
	answer := conversation.Answer{ID: status(ctl, conv.ID()).Asks[0].ID, Allow: true}
	require.NoError(t, ctl.Answer(answer))
	require.Error(t, ctl.Answer(answer))
	assert.Equal(t, approval.AllowedOnce, <-outcomes)
}
