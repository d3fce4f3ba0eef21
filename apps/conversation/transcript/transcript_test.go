package transcript_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/apps/conversation/transcript"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session/sessiontest"
)

func TestCompactionErasesNothing(t *testing.T) {
	log := new(sessiontest.Log).Turn("one", "first answer")
	log.Add("command/run", commands.Use{ID: "1", Name: "compact"})
	log.Compact(2, "summary")
	log.Add("command/done", commands.Use{ID: "1", Kind: "success", Output: "done"})
	log.Ask("two")
	log.Stream("a failed attempt", llm.Errored)
	log.Add("llm/retry", map[string]any{"failure": llm.Failure{Message: "busy", Code: llm.Server}})
	log.Reply("reading", "a", "b")
	log.Add("tool/code-dispatch-start", map[string]any{"parentCallId": "b", "subCallId": "b:1", "name": "glob", "arguments": map[string]int{"n": 1}})
	log.Add("tool/code-dispatch", map[string]any{"subCallId": "b:1", "content": []llm.Block{{Type: llm.Text, Text: "inner"}}})
	log.Answer("b", "output")

	whole := transcript.Of(log.Events)
	var shown []string
	for _, item := range whole.Items {
		shown = append(shown, string(item.Kind)+" "+item.Name+": "+item.Text)
	}
	assert.Equal(t, []string{
		"user : one", "assistant : first answer", "turn-end completed: ", "command compact: done", "compaction : summary",
		"user : two", "retry : busy", "assistant : reading", "tool read: ", "tool read: output", "tool glob: inner",
	}, shown)
	assert.True(t, whole.Items[8].Pending)
	assert.Equal(t, llm.Usage{InputTokens: 20, OutputTokens: 4}, whole.Usage)
	assert.Equal(t, &llm.Usage{InputTokens: 10, OutputTokens: 2}, whole.Items[2].Usage)
}

func TestDraftHoldsOnlyTheCurrentAttempt(t *testing.T) {
	log := new(sessiontest.Log)
	log.Ask("q")
	log.Stream("failed", llm.Errored)
	log.Reply("so far")
	_, text := transcript.Of(log.Events[:len(log.Events)-1]).Draft()
	assert.Equal(t, "so far", text)
	_, text = transcript.Of(log.Events).Draft()
	assert.Empty(t, text)
}

func TestReportedChangesKeepACopyUpToDate(t *testing.T) {
	for seed := range uint64(10) {
		events := sessiontest.Random(seed, 5).Events
		var live transcript.Transcript
		var screen []transcript.Item
		for _, e := range events {
			for _, i := range live.Add(e) {
				if i == len(screen) {
					screen = append(screen, transcript.Item{})
				}
				screen[i] = live.Items[i]
			}
		}
		require.Equal(t, transcript.Of(events).Items, screen)
	}
}
