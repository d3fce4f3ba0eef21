package sdk_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/apps/serve/clienttest"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

type object = clienttest.Object

func start(t testing.TB, w *dshtest.World) *clienttest.Client {
	c := clienttest.Start(t, w, "--profile", "sdk")
	hello := c.Call("initialize", object{"cwd": w.Cwd, "provider": "deepseek-official", "model": "deepseek-v4-pro", "maxTokens": 777})
	require.Equal(t, "deepseek-harness-sdk-runtime", hello.Text("result.serverInfo.name"), hello)
	return c
}

func prompt(text string) object {
	return object{"sessionId": "mine", "contentBlocks": []object{{"type": "text", "text": text}}}
}

func patch(t *testing.T, w *dshtest.World, content string) {
	dshtest.WriteFile(t, filepath.Join(w.Home, "cordis.patch.yml"), content)
}

func delegating(r *modeltest.Request) modeltest.Reply {
	switch {
	case r.Mentions("go on for ever"):
		return modeltest.Reply{Text: "endless", Hang: true}
	case r.Mentions("the child's task"):
		return modeltest.Reply{Text: "the child's answer", Finish: "length"}
	case r.Step() == 0:
		return modeltest.Use("subagent", object{"description": "a child", "prompt": "the child's task", "run_in_background": false})
	}
	return modeltest.Say(fmt.Sprint("answer ", r.Step()))
}

func TestARunSendsEveryEventInOrder(t *testing.T) {
	w := dshtest.NewWorld(t, delegating)
	patch(t, w, "- {id: jsonrpc, config: {maxTokensAsSuccess: true}}")
	c := start(t, w)
	receipt := c.Call("session/prompt", prompt("delegate this")).Text("result.messageId")
	finished := c.Until("method", "subagent.finished")
	c.Until("params.status", "idle")

	require.Len(t, c.All("params.event.data.inserted.0.id", receipt), 1)
	child := finished.Text("params.childSessionId")
	assert.JSONEq(t, fmt.Sprintf(`{"provider": "spawn", "agentId": %q, "childSessionId": %[1]q, "parentSessionId": "mine", "status": "ok",
		"stopReason": "max-tokens", "lastAssistantMessage": [{"type": "text", "text": "the child's answer"}]}`, child), finished.JSON("params"))
	first := slices.IndexFunc(c.Seen, func(f clienttest.Frame) bool { return strings.Contains(f.JSON("params"), child) })
	assert.Equal(t, "subagent.started", c.Seen[first]["method"])
	assert.Len(t, c.All("method", "subagent.started"), 1)
	next := map[string]float64{}
	for _, frame := range c.All("method", "session.event") {
		id := frame.Text("params.sessionId")
		require.Equal(t, next[id], frame.Get("params.event.seq"))
		next[id]++
	}
	for _, request := range w.Model.Requests() {
		assert.Equal(t, "deepseek-v4-pro", request.Model)
		assert.Contains(t, string(request.Body), `"max_tokens":777`)
	}
	assert.Equal(t, "{}", c.Call("shutdown", nil).JSON("result"))
	assert.Zero(t, c.Exit())
	assert.Empty(t, c.Errors())
}

func TestPromptsKeepTheirOrderAndAStoredSessionCarriesOn(t *testing.T) {
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply { return modeltest.Say(fmt.Sprint("answer ", r.Step())) })
	var want []string
	for _, last := range []string{"answer 4", "answer 9"} {
		c := start(t, w)
		for range 5 {
			want = append(want, fmt.Sprint("task ", len(want)))
			c.Send("session/prompt", prompt(want[len(want)-1]))
		}
		c.Until("params.event.data.message.content.0.text", last)
		c.Until("params.status", "idle")
		c.In.Close()
		require.Zero(t, c.Exit())
	}
	requests := w.Model.Requests()
	paragraphs := strings.Split(strings.Join(requests[len(requests)-1].Texts("user"), "\n\n"), "\n\n")
	said := slices.DeleteFunc(paragraphs, func(text string) bool { return !strings.HasPrefix(text, "task ") })
	assert.Equal(t, want, said)

	c := clienttest.Start(t, w, "--profile", "sdk")
	c.Call("initialize", object{"cwd": t.TempDir(), "provider": "deepseek-official", "model": "m"})
	assert.Contains(t, c.Call("session/prompt", prompt("elsewhere")).Text("error.message"), "works in "+w.Cwd)
}

func TestCancelEndsTheTurnAndDropsWhatIsQueued(t *testing.T) {
	w := dshtest.NewWorld(t, delegating)
	c := start(t, w)
	c.Send("session/prompt", prompt("go on for ever"))
	c.Send("session/prompt", prompt("queued"))
	c.Until("params.event.data.chunk.text", "endless")
	id := c.Send("session/cancel", object{"sessionId": "mine"})
	assert.JSONEq(t, `{"kind": "aborted", "reason": {"kind": "user"}}`, c.Until("params.event.type", "turn/end").JSON("params.event.data.reason"))
	c.Until("params.status", "idle")
	assert.Equal(t, "{}", c.Response(id).JSON("result"))
	assert.Len(t, w.Model.Requests(), 1)
}

func TestBadRequestsCostOnlyThemselves(t *testing.T) {
	w := dshtest.NewWorld(t, nil)
	c := start(t, w)
	_, err := c.In.WriteString("not json\n\n[1]\r\n{}\nnull\n" + strings.Repeat("[", 1<<20) + "\n")
	require.NoError(t, err)
	assert.EqualValues(t, -32601, c.Call("nonsense", nil).Get("error.code"))
	for _, bad := range []struct {
		method string
		params any
		want   string
	}{
		{"initialize", object{"cwd": w.Cwd, "provider": "nobody", "model": "m"}, `no adapter serves provider "nobody"`},
		{"initialize", object{"cwd": "here", "provider": "deepseek-official", "model": "m"}, "absolute path"},
		{"initialize", object{"cwd": w.Cwd, "provider": "deepseek-official", "model": "m", "maxTokens": 0}, "positive"},
		{"session/prompt", 7, "invalid params"},
		{"session/prompt", prompt(" "), "no text"},
		{"session/prompt", object{"sessionId": "mine", "contentBlocks": []object{{"type": "tool-result"}}}, "contentBlocks[0]"},
		{"session/prompt", object{"contentBlocks": prompt("hi")["contentBlocks"]}, "SESSION_INVALID_ID"},
		{"session/cancel", object{"sessionId": "other"}, "SESSION_NOT_FOUND"},
	} {
		response := c.Call(bad.method, bad.params)
		assert.EqualValues(t, -32603, response.Get("error.code"))
		assert.Contains(t, response.Text("error.message"), bad.want)
	}
	c.Send("session/prompt", prompt("hi"))
	c.Until("params.event.data.reason.kind", "completed")
	require.NoError(t, c.Process.Process.Signal(syscall.SIGTERM))
	assert.Zero(t, c.Exit())
}

func TestAClientThatStopsReading(t *testing.T) {
	long := strings.Repeat("word ", 40_000)
	for name, test := range map[string]struct {
		patch, want string
		act         func(*clienttest.Client)
	}{
		"is given up": {"- {id: jsonrpc, config: {maxBacklogBytes: 1000, stallTimeoutMs: 300}}", "the client has stopped reading", func(*clienttest.Client) {}},
		"or hangs up": {"", "cannot write to the client", func(c *clienttest.Client) { c.Out.Close() }},
	} {
		t.Run(name, func(t *testing.T) {
			w := dshtest.NewWorld(t, modeltest.Steps(modeltest.Say(long)))
			patch(t, w, test.patch)
			c := start(t, w)
			c.Call("session/prompt", prompt("remember this"))
			test.act(c)
			assert.Equal(t, 1, c.Exit())
			assert.Contains(t, c.Errors(), test.want)
			assert.Contains(t, w.Run("session", "list").Output(), "mine")
		})
	}
	t.Run("for a while holds nothing up and misses nothing", func(t *testing.T) {
		w := dshtest.NewWorld(t, modeltest.Steps(modeltest.Say(long)))
		c := start(t, w)
		c.Send("session/prompt", prompt("one"))
		c.Send("session/prompt", prompt("two"))
		dshtest.Eventually(t, func() bool { return len(w.Model.Requests()) >= 2 }, "the second turn")
		c.Send("shutdown", nil)
		assert.True(t, c.Until("params.event.type", "assistant/message").Text("params.event.data.message.content.0.text") == long)
		c.Until("params.event.data.turn", 2.0)
		c.Until("params.status", "idle")
		assert.Zero(t, c.Exit())
	})
}

func TestTheClientLibraryOfDeepSeekHarness(t *testing.T) {
	report := clienttest.RunPeer(t, dshtest.NewWorld(t, delegating), "program.mjs")
	assert.Equal(t, "answer 1", report.Text("first.finalResponse"))
	assert.Equal(t, "answer 2", report.Text("second.finalResponse"))
	assert.Contains(t, report.JSON("first.notifications"), `"method":"subagent.finished"`)
	assert.Contains(t, report.JSON("first.notifications"), `"type":"subagent/descriptor"`)
	assert.Contains(t, report.JSON("third.events"), `"kind":"aborted"`)
}

func TestAReceiptComesBeforeTheEventsOfItsPrompt(t *testing.T) {
	c := start(t, dshtest.NewWorld(t, func(*modeltest.Request) modeltest.Reply { return modeltest.Say("done") }))
	for range 20 {
		receipt := c.Call("session/prompt", prompt("hi")).Text("result.messageId")
		require.Empty(t, c.All("params.event.data.inserted.0.id", receipt))
		c.Until("params.event.data.inserted.0.id", receipt)
		c.Until("params.status", "idle")
	}
}
