package acp_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/apps/serve/clienttest"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestAPromptCoversItsBackgroundChildren(t *testing.T) {
	for _, tool := range []string{"subagent", "subagent_fork"} {
		for _, want := range []string{"end_turn", "cancelled"} {
			t.Run(tool+" "+want, func(t *testing.T) {
				working, release := make(chan context.Context, 1), make(chan struct{})
				w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
					if !r.Mentions("the child's task") {
						return modeltest.Steps(modeltest.Use(tool, object{"description": "child", "prompt": "the child's task", "run_in_background": true}),
							modeltest.Say("waiting"), modeltest.Say("heard"))(r)
					}
					working <- r.Context
					select {
					case <-release:
					case <-r.Context.Done():
					}
					return modeltest.Say("private")
				})
				e := open(t, w)
				id := e.begin("delegate")
				e.Until("params.update.content.text", "waiting")
				e.Until("params.update.sessionUpdate", "usage_update")
				if child := <-working; want == "cancelled" {
					e.cancel()
					require.Equal(t, want, e.outcome(id))
					<-child.Done()
					assert.Equal(t, "end_turn", e.prompt("/permission"))
					assert.Len(t, w.Model.Requests(), 3, "the child's end wakes nobody")
					return
				}
				close(release)
				require.Equal(t, want, e.outcome(id))
				assert.Equal(t, []string{"waiting", "heard"}, e.messages("agent_message_chunk"))
			})
		}
	}
}

func TestAPromptCoversGoalRoundsAndCancelPausesThem(t *testing.T) {
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Text: []string{"some", "more", "endless"}[min(r.Step(), 2)], Hang: r.Step() == 2}
	})
	patch(t, w, "- {id: goal, merge: {defaultMaxGoalRounds: 4}}")
	e := open(t, w)
	id := e.begin("/goal never finish")
	e.Until("params.update.content.text", "endless")
	e.cancel()
	require.Equal(t, "cancelled", e.outcome(id))
	assert.Contains(t, e.messages("agent_thought_chunk")[2], "goal round 3")
	last := func() string { said := e.messages("agent_message_chunk"); return said[len(said)-1] }
	require.Equal(t, "end_turn", e.prompt("/goal"))
	assert.Contains(t, last(), "paused")
	require.Equal(t, "end_turn", e.prompt("/goal resume"))
	assert.Contains(t, last(), "the goal is blocked (round-limit)")
}

func TestASessionOutlivesAReloadOfItsAgent(t *testing.T) {
	w := dshtest.NewWorld(t, modeltest.Steps(modeltest.Reply{Text: "endless", Hang: true}, modeltest.Say("back")))
	e := open(t, w)
	id := e.begin("remember this")
	e.Until("params.update.content.text", "endless")
	patch(t, w, "- {id: agent-loop, disabled: true}\n- insert: [{id: other-loop, name: agent-loop}]")
	assert.Contains(t, e.outcome(id), "a reload stopped")
	require.Equal(t, "end_turn", e.prompt("carry on"))
	assert.Equal(t, []string{"endless", "back"}, e.messages("agent_message_chunk"))

	patch(t, w, "- {id: acp, disabled: true}")
	assert.Equal(t, 1, e.Exit())
	assert.Contains(t, e.Errors(), "start dsh again")
}

func TestASessionResumedSeveralTimesAtOnceIsStreamedOnce(t *testing.T) {
	e := open(t, dshtest.NewWorld(t, func(*modeltest.Request) modeltest.Reply { return modeltest.Say("once") }))
	require.Equal(t, "end_turn", e.prompt("go"))
	// While this server starts, the session has an agent but is not yet open.
	slow := object{"name": "slow", "command": "/bin/sleep", "args": []string{"0.1"}, "env": []object{}}
	var requests []int
	for _, servers := range [][]object{{slow}, {}, {}, {}} {
		requests = append(requests, e.Send("session/resume", object{"sessionId": e.session, "cwd": e.w.Cwd, "mcpServers": servers}))
	}
	for _, id := range requests {
		assert.Nil(t, e.Response(id)["error"])
	}
	e.Seen = nil
	require.Equal(t, "end_turn", e.prompt("again"))
	assert.Equal(t, []string{"once"}, e.messages("agent_message_chunk"))
}

func TestTheEditorsMCPServersServeOneSession(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "who"}, func(_ context.Context, r *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: r.Extra.Header.Get("X-Who")}}}, nil, nil
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(web.Close)
	named := func(name, who string) object {
		return object{"type": "http", "name": name, "url": web.URL, "headers": []object{{"name": "X-Who", "value": who}}}
	}
	w := dshtest.NewWorld(t, modeltest.Steps(modeltest.Use("mcp__My_tools-2__who", object{}), modeltest.Say("ok")))
	e := connect(t, w)
	e.newSession(named("My tools", "Ada"), named("My/tools", "Grace"),
		object{"type": "http", "name": "bad", "url": "nowhere", "headers": []object{}}, object{"name": "empty"},
		object{"type": "pigeon", "name": "new"}, object{"name": "mistyped", "command": "/bin/true", "args": "-x", "env": object{"A": "b"}},
		object{"name": "dies", "command": "/bin/sh", "args": []string{"-c", `echo "$WHO" > started`}, "env": []object{{"name": "WHO", "value": "Edsger"}}})
	require.Equal(t, "end_turn", e.prompt("who?"))
	assert.Equal(t, "Grace", w.Model.Requests()[1].LastResult())
	assert.FileExists(t, filepath.Join(w.Cwd, "started"))

	e.newSession()
	e.prompt("who?")
	assert.NotContains(t, strings.Join(w.Model.Requests()[2].ToolNames(), " "), "mcp__")
}

func TestTheOfficialTypeScriptClient(t *testing.T) {
	w := dshtest.NewWorld(t, modeltest.Steps(
		modeltest.Use("write", object{"file_path": "note", "content": "hi", "sandbox_permissions": "workspace-write", "justification": "asked to"}),
		modeltest.Reply{Reasoning: "Hm.", Text: "Written."}, modeltest.Reply{Text: "endless", Hang: true}))
	report := clienttest.RunPeer(t, w, "editor.mjs")
	assert.Equal(t, true, report.Get("hello.agentCapabilities.loadSession"))
	assert.Equal(t, "end_turn", report.Text("first.stopReason"))
	assert.Equal(t, "cancelled", report.Text("second.stopReason"))
	assert.Equal(t, "hi", report.Text("asked.0.content.1.newText"))
	assert.FileExists(t, filepath.Join(w.Cwd, "note"))
	for _, want := range []string{`"text":"Hm."`, `"text":"Written."`, `"type":"diff"`, `"status":"completed"`} {
		assert.Contains(t, report.JSON("live"), want)
		assert.Contains(t, report.JSON("replayed"), want)
	}
	assert.Equal(t, w.Cwd, report.Text("listed.sessions.0.cwd"))
	assert.Equal(t, "read-only", report.Text("loaded.modes.currentModeId"))
	assert.EqualValues(t, 0, report["exitCode"])
}

func TestThePeerScriptsAreWellTyped(t *testing.T) {
	dir := clienttest.Peers(t)
	printed, err := exec.Command("node", filepath.Join(dir, "node_modules", "typescript", "bin", "tsc"), "-p", dir).CombinedOutput()
	assert.NoError(t, err, "%s", printed)
}
