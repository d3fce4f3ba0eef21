package transcript_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dsh-go/dsh/apps/conversation/transcript"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/sessiontest"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/internal/jsonx"
)

func TestCommandsThatDidNotSucceed(t *testing.T) {
	denial := sandbox.DenialMarker("read-only") + "\n" + sandbox.EscalationHint
	for output, want := range map[string]string{
		"ok\n":                             "",
		"[exit code: 1]\nand then fine":    "",
		"context canceled\n[exit code: 2]": "exit code 2",
		"[killed by signal: SIGSEGV]":      "killed by SIGSEGV",
		"[timed out after 5ms]\n[killed by signal: SIGTERM]": "timed out",
		"no\n" + denial + "\n[exit code: 1]":                 "denied by the sandbox",
		"no\n" + denial:                                      "denied by the sandbox",
	} {
		log := new(sessiontest.Log)
		log.Add("tool/code-dispatch-start", map[string]any{"subCallId": "1", "name": "bash"})
		log.Add("tool/code-dispatch", map[string]any{"subCallId": "1", "content": output})
		item := transcript.Of(log.Events).Items[0]
		assert.Equal(t, output, item.Text)
		if assert.Equal(t, want != "", item.Failed, output) && item.Failed {
			assert.Equal(t, want, item.Failure())
		}
	}
}

func TestBackgroundCommandThatFailed(t *testing.T) {
	for status, ending := range map[string]string{
		"completed, exit code: 0": "done", "completed, exit code: 4": "exit code 4",
		"failed, no [luck]": "failed", "killed": "stopped",
	} {
		display := &wire.Display{Kind: wire.ShowJob, Subject: "bash-1 [status: " + status + "]: make"}
		log := new(sessiontest.Log)
		log.Add("user/message", llm.NewText(llm.Source{Kind: llm.FromPlugin, Display: display}, "It has ended."))
		item := transcript.Of(log.Events).Items[0]
		assert.Equal(t, ending != "done", item.Failed, status)
		assert.Equal(t, "background job bash-1: make ("+ending+")", item.Headline())

		log.Add("tool/code-dispatch-start", map[string]any{"subCallId": "1", "name": "job_output"})
		log.Add("tool/code-dispatch", map[string]any{"subCallId": "1", "content": "said\n[status: " + status + "]"})
		assert.Equal(t, ending != "done", transcript.Of(log.Events).Items[1].Failed, "job_output with %s", status)
	}
}

func TestMarkdownKeepsRepliesAsProse(t *testing.T) {
	const rich = "**Done**, see [this](https://example.com) and `a<b>`.\n\n```html\n<p>\n```"
	for reply, want := range map[string]string{
		rich:                       rich,
		"a Vec<T> and <img src=x>": `a Vec\<T> and \<img src=x>`,
		"<script>\nx()\n</script>": "\\<script>\nx()\n\\</script>",
		"- > <div>":                `- > \<div>`,
		"![p](http://a/p.png)":     `\![p](http://a/p.png)`,
		"[run](javascript:x())":    `\[run](javascript:x())`,
		"[p]: http://a/p.png":      `\[p]: http://a/p.png`,
		"cut off\n```go\nfunc":     "``````\ncut off\n```go\nfunc\n``````",
	} {
		page := transcript.Of(new(sessiontest.Log).Turn("q", reply).Events).Markdown(session.Header{})
		_, after, _ := strings.Cut(page, "### Assistant\n\n")
		got, _, _ := strings.Cut(after, "\n\n### End")
		assert.Equal(t, want, got)
	}
}

func TestBackgroundSubagentThatFailed(t *testing.T) {
	for _, reason := range []string{"completed", "error", "aborted", "max-tokens"} {
		source := llm.Source{Kind: "subagent-settled", Display: &wire.Display{Kind: wire.ShowChild, Subject: "id " + reason}}
		log := new(sessiontest.Log)
		log.Add("user/message", llm.NewText(source, "It has settled."))
		source.Extra = map[string]json.RawMessage{"stopReason": jsonx.Must(reason)}
		source.Display = &wire.Display{Kind: wire.ShowChild, Subject: "Its label: ended"}
		log.Add("user/message", llm.NewText(source, "It has settled."))
		for _, item := range transcript.Of(log.Events).Items {
			assert.Equal(t, reason != "completed", item.Failed, reason)
		}
	}
}

func TestRunWhoseChildNeverStartedFellShort(t *testing.T) {
	log := new(sessiontest.Log)
	log.Add("tool-workflow/run-start", wire.WorkflowProgress{RunID: "r"})
	log.Add("tool-workflow/run-end", wire.WorkflowProgress{RunID: "r", StopReason: wire.Completed, AgentsStarted: 1})
	var a transcript.Activity
	a.CatchUp(log.Events)
	assert.True(t, a.Runs[0].FellShort())
}
