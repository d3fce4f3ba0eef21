package transcript_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/apps/conversation/transcript"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/sessiontest"
	"github.com/dsh-go/dsh/ctxsvc/wire"
)

func TestCallShowsWhatItsToolDeclared(t *testing.T) {
	file := wire.ToolDisplay{Kind: wire.ReadTool, Path: "at", Line: "from"}
	for name, c := range map[string]struct {
		tool     string
		declared wire.ToolDisplay
		input    string
		want     transcript.Call
	}{
		"first subject given": {"x", wire.Shows(wire.FetchTool, "url", "query"), `{"why": "no", "query": "two\nlines"}`,
			transcript.Call{Kind: wire.FetchTool, Subject: "two lines"}},
		"nested subject": {"x", wire.Shows(wire.AskTool, "all.1.text"), `{"all": [{"text": "a"}, {"text": "b"}]}`,
			transcript.Call{Kind: wire.AskTool, Subject: "b"}},
		"file": {"x", file, `{"from": 7, "at": "a.go"}`,
			transcript.Call{Kind: wire.ReadTool, Subject: "a.go", Path: "a.go", Line: 7}},
		"wrong types": {"x", file, `{"from": "7", "at": 1}`, transcript.Call{Kind: wire.ReadTool}},
		"not JSON":    {"x", wire.Shows(wire.TaskTool, "a.-1"), `{"a": [`, transcript.Call{Kind: wire.TaskTool}},
		"undeclared":  {"x", wire.ToolDisplay{}, `{"n": 1, "z": "first", "a": "next"}`, transcript.Call{Subject: "first"}},
		"name of another": {"bash", wire.Shows(wire.SearchTool, "q"), `{"command": "ls", "q": "cats"}`,
			transcript.Call{Kind: wire.SearchTool, Subject: "cats"}},
		"log of 0.2.0": {"bash", wire.ToolDisplay{}, `{"description": "Lists", "command": "ls"}`,
			transcript.Call{Kind: wire.CommandTool, Subject: "ls"}},
	} {
		assert.Equal(t, c.want, transcript.ToolItem("1", c.tool, c.input, c.declared).Call, name)
	}
}

func TestEditComesFromTheDeclaredArguments(t *testing.T) {
	declared := wire.ToolDisplay{Kind: wire.EditTool, Path: "p", OldText: "was", NewText: "is"}
	edit, ok := transcript.ToolItem("1", "patch", `{"p": "a", "was": "x", "is": ""}`, declared).Edit()
	require.True(t, ok)
	assert.Equal(t, transcript.Edit{Old: new("x")}, edit)
	_, ok = transcript.ToolItem("1", "patch", `{"is": "no file"}`, declared).Edit()
	assert.False(t, ok)
}

func TestEventsAndMessagesShowAsTheyDeclare(t *testing.T) {
	type data = map[string]any
	log := new(sessiontest.Log)
	log.Add("lint/done", data{"display": wire.Display{Kind: wire.ShowNote, Subject: "3\nproblems"}})
	log.Add("lint/posing", data{"display": wire.Display{Kind: wire.ShowRound, Subject: "1/2"}})
	log.Add("lint/quiet", data{"display": "block", "inner": data{"display": wire.Display{Kind: wire.ShowNote}}})
	log.Add("lint/run-start", wire.WorkflowProgress{RunID: "r"})
	log.Add("relay/busy", data{"display": wire.Display{Kind: wire.ShowWait, Subject: "full", Code: "SERVER", DelayMs: 2000}})
	log.Add("llm/paused", data{"delayMs": 500, "failure": llm.Failure{Message: "old", Code: llm.Server}})
	for _, source := range []llm.Source{
		{Kind: llm.FromPlugin, Plugin: "jobs", Display: &wire.Display{Kind: wire.ShowJob, Subject: "bash-1 [status: completed]: make"}},
		{Kind: llm.FromPlugin, Plugin: "quiet"},
		{Kind: "goal", Extra: map[string]json.RawMessage{"round": []byte("4")}},
	} {
		log.Add(string(session.UserMessage), llm.NewText(source, "<goal_round>words for the model"))
	}

	var a transcript.Activity
	a.CatchUp(log.Events)
	var lines []string
	for _, item := range a.Items {
		lines = append(lines, item.Headline())
	}
	assert.Equal(t, []string{
		"lint: 3 problems", "lint: 1/2", "trying again in 2s after SERVER: full", "trying again in 500ms after SERVER: old",
		"background job bash-1: make (done)", "", "goal round 4",
	}, lines)
	assert.Empty(t, a.Runs)
}
