package transcript_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/apps/conversation/transcript"
	"github.com/dsh-go/dsh/ctxsvc/core/session/sessiontest"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/fault"
)

func TestActivityIsTheSameHoweverItIsFed(t *testing.T) {
	log := new(sessiontest.Log).Turn("one", "first answer")
	log.Ask("two")
	log.Reply("reading", "a")
	log.Answer("a", "output")

	var whole, piecemeal transcript.Activity
	whole.CatchUp(log.Events)
	for n := range log.Events {
		piecemeal.CatchUp(log.Events[:n+1])
	}
	assert.Equal(t, transcript.Of(log.Events).Items, whole.Items)
	assert.Equal(t, whole.Marks, piecemeal.Marks)
	assert.Equal(t, whole.Spans, piecemeal.Spans)
	assert.Equal(t, 2, whole.Stats.Requests)
	assert.Equal(t, transcript.Mark{Rev: len(log.Events) - 1, Step: 1}, whole.Marks[len(whole.Marks)-1])
	tool := whole.Spans[len(whole.Spans)-1]
	assert.Equal(t, []any{transcript.ToolLane, "read", 2, len(log.Events) - 1}, []any{tool.Lane, tool.Label, tool.Turn, tool.Rev})
}

func TestRunThatIsCutShortAndResumed(t *testing.T) {
	type progress = wire.WorkflowProgress
	log := new(sessiontest.Log).Turn("one", "answer")
	log.Add("tool-ralph/run-start", progress{RunID: "r", MaxAgents: 5, TokenBudget: 100})
	log.Add("tool-ralph/agent-start", progress{RunID: "r", Seq: 1, ChildID: "first"})
	log.Add("tool-ralph/agent-end", progress{RunID: "r", Seq: 1, Outcome: wire.Completed, Tokens: 40})
	log.Add("tool-ralph/round", progress{RunID: "r", Round: &wire.Round{Number: 1, Report: []byte("{}"), Check: &wire.Check{Ending: "exit code 1"}}})
	log.Add("tool-ralph/agent-start", progress{RunID: "r", Seq: 2, ChildID: "second"})
	log.Add("tool-ralph/log", progress{RunID: "unknown", Message: "stray"})
	log.Add("session/end-seed", struct{}{})
	log.Add("tool-ralph/run-resume", progress{RunID: "r", Tokens: 40})
	log.Add("tool-ralph/agent-reused", progress{RunID: "r", Seq: 1, ChildID: "first"})
	log.Add("tool-ralph/run-end", progress{RunID: "r", StopReason: wire.Halted, Halt: wire.HaltBudget, Resumable: true})

	var a transcript.Activity
	a.CatchUp(log.Events)
	require.Len(t, a.Runs, 2)
	cut, resumed := a.Runs[0], a.Runs[1]
	require.Len(t, cut.Entries, 2)
	assert.Equal(t, []any{transcript.Interrupted, true, 40, 100}, []any{cut.Outcome, cut.Resumed, cut.Tokens, cut.TokenBudget})
	assert.Equal(t, "exit code 1", cut.Entries[0].Round.Check.Ending)
	assert.Equal(t, transcript.Interrupted, cut.Entries[1].Outcome)
	assert.Equal(t, []any{wire.HaltBudget, true, transcript.Reused}, []any{resumed.Halt, resumed.Resumable, resumed.Entries[0].Outcome})
}

func TestRunShowsAChildsLatestWorkerAndItsNotices(t *testing.T) {
	type progress = wire.WorkflowProgress
	notice := fault.Code("NO_WORKER").Messagef("no worker is polling")
	log := new(sessiontest.Log).Turn("one", "answer")
	log.Add("tool-workflow/run-start", progress{RunID: "r"})
	log.Add("tool-workflow/agent-start", progress{RunID: "r", Seq: 1, Label: "edit"})
	log.Add("tool-workflow/log", progress{RunID: "r", Seq: 1, Worker: "east", Message: "edit: on east"})
	log.Add("tool-workflow/log", progress{RunID: "r", Message: notice.Text, Notice: &notice})
	log.Add("tool-workflow/log", progress{RunID: "r", Seq: 1, Worker: "west", Message: "edit: on west"})

	var a transcript.Activity
	a.CatchUp(log.Events)
	entries := a.Runs[0].Entries
	require.Len(t, entries, 2, "a change of worker is no line of the log")
	assert.Equal(t, "west", entries[0].Worker)
	assert.Equal(t, notice.Code, entries[1].Notice.Code)
}
