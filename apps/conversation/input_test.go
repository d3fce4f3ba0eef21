package conversation_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/apps/conversation/transcript"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func sayDone(*modeltest.Request) modeltest.Reply { return modeltest.Say("done") }

func TestAnInputIsDeliveredOnce(t *testing.T) {
	_, ctl := boot(t, sayDone)
	target := conversation.Target{Mode: conversation.ResumeOrCreate, ID: "twice"}
	inputs := []conversation.Input{{ID: "a", Text: "hi"}, {ID: "a", Text: "hi"}, {ID: "b", Text: "/model"}}
	var kinds []transcript.Kind
	for range 2 {
		conv := open(t, ctl, target)
		for _, in := range inputs {
			_, err := conv.Submit(t.Context(), in)
			require.NoError(t, err)
			require.NoError(t, conv.Agent().WhenSettled(t.Context()))
		}
		conv.Close()
	}
	view := ctl.View(target.ID)
	view.Refresh()
	for _, item := range view.Transcript().Items {
		if item.Kind == transcript.User || item.Kind == transcript.Command {
			kinds = append(kinds, item.Kind)
		}
	}
	assert.Equal(t, []transcript.Kind{transcript.User, transcript.Command}, kinds)
}

func TestAnUnknownCommandCanBeSentAsAMessage(t *testing.T) {
	tree, ctl := boot(t, sayDone)
	conv := open(t, ctl, conversation.Target{Mode: conversation.Create})
	in := conversation.Input{Text: "/no-such-place is full"}
	_, err := conv.Submit(t.Context(), in)
	require.ErrorIs(t, err, commands.Unknown)
	in.Literal = true
	_, err = conv.Submit(t.Context(), in)
	require.NoError(t, err)
	require.NoError(t, conv.Agent().WhenSettled(t.Context()))
	assert.True(t, tree.Model.Requests()[0].Mentions(in.Text))
}

func TestAnEditedMessageKeepsItsPlace(t *testing.T) {
	tree, ctl := boot(t, modeltest.Steps(modeltest.Reply{Text: "half", Hang: true}))
	conv := open(t, ctl, conversation.Target{Mode: conversation.Create})
	queue := func(text string) string {
		id, err := conv.Queue(llm.Block{Type: llm.Text, Text: text})
		require.NoError(t, err)
		return id
	}
	taken := queue("first")
	dshtest.Eventually(t, func() bool { return len(tree.Model.Requests()) > 0 }, "the request")
	long := strings.Repeat("long ", 200)
	second, third := queue(long), queue("third")

	whole, err := conv.QueuedText(second)
	require.NoError(t, err)
	assert.Equal(t, long, whole)
	require.NoError(t, conv.EditQueued(second, "short"))
	require.Error(t, conv.EditQueued(second, " "))
	require.ErrorContains(t, conv.EditQueued(taken, "late"), "already taken")
	want := []conversation.Queued{{ID: second, Text: "short"}, {ID: third, Text: "third"}}
	assert.Equal(t, want, status(ctl, conv.ID()).Queue)
}

func TestDeletingStopsTheTurnAndKeepsForks(t *testing.T) {
	tree, ctl := boot(t, modeltest.Steps(modeltest.Say("hello"), modeltest.Reply{Text: "half", Hang: true}))
	conv := open(t, ctl, conversation.Target{Mode: conversation.Create})
	tree.SkipAudit()
	events := run(t, conv, "hi").Events()
	fork, err := ctl.Fork(conv.ID(), events[len(events)-1].Seq)
	require.NoError(t, err)
	_, err = conv.Send(t.Context(), "more")
	require.NoError(t, err)
	dshtest.Eventually(t, func() bool { return len(tree.Model.Requests()) > 1 }, "the request")

	require.NoError(t, ctl.Delete(conv.ID()))
	list, err := ctl.List("", 0)
	require.NoError(t, err)
	require.Len(t, list, 1)
	assert.Equal(t, fork, list[0].Header.ID)
	require.ErrorIs(t, ctl.Delete(conv.ID()), session.NotFound)
}
