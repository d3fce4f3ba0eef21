package acp_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestATurnIsStreamedAndLaterReplayed(t *testing.T) {
	use := func(tool string, args any) modeltest.Reply {
		return modeltest.Reply{Calls: []modeltest.Call{{ID: "same", Tool: tool, Args: args}}}
	}
	first := use("todo_write", object{"todos": []object{{"content": "Fix it", "status": "in_progress"}}})
	first.Text, first.Reasoning = "I will look.", "Hm."
	w := dshtest.NewWorld(t, modeltest.Steps(first,
		use("read", object{"file_path": "a.txt", "offset": 2}),
		use("edit", object{"file_path": "a.txt", "old_string": "two", "new_string": "二"}),
		use("write", object{"file_path": "a.txt", "content": "all new\n"}),
		use("write", object{"file_path": "b.txt", "content": "fresh\n"}),
		use("bash", object{"command": "echo '```'", "description": "Print a fence"}),
		use("grep", "{broken"),
		modeltest.Say("Done.")))
	path := filepath.Join(w.Cwd, "a.txt")
	dshtest.WriteFile(t, path, "one\ntwo\nthree")
	live := open(t, w)
	require.Equal(t, "end_turn", live.prompt("fix it"))

	assert.Equal(t, []string{"I will look.", "Done."}, live.messages("agent_message_chunk"))
	assert.Equal(t, []string{"Hm."}, live.messages("agent_thought_chunk"))
	assert.Empty(t, live.updates("user_message_chunk"))
	assert.JSONEq(t, `[{"content": "Fix it", "status": "in_progress", "priority": "medium"}]`, live.updates("plan")[0].JSON("entries"))
	assert.NotEmpty(t, live.updates("usage_update"))
	assert.Len(t, live.All("params.update.status", "in_progress"), 7)
	calls := live.calls()
	var shown []string
	for _, call := range calls {
		shown = append(shown, fmt.Sprint(call["kind"], ", ", call["title"], ", ", call["status"]))
	}
	require.Equal(t, []string{"think, todo_write, completed", "read, read a.txt, completed", "edit, edit a.txt, completed", "edit, write a.txt, completed",
		"edit, write b.txt, completed", "execute, echo '```', completed", "search, grep, failed"}, shown)
	assert.Equal(t, object{"path": path, "line": 2.0}, calls[1].Get("locations.0"))
	assert.Equal(t, object{"type": "diff", "path": path, "oldText": "one\ntwo\nthree", "newText": "one\n二\nthree"}, calls[2].Get("content.0"))
	assert.Equal(t, object{"type": "diff", "path": path, "oldText": "one\n二\nthree", "newText": "all new\n"}, calls[3].Get("content.0"))
	assert.Equal(t, object{"type": "diff", "path": filepath.Join(w.Cwd, "b.txt"), "newText": "fresh\n"}, calls[4].Get("content.0"))
	assert.Equal(t, "````\n```\n````", calls[5].Text("content.0.content.text"))

	later := connect(t, w)
	later.session = live.session
	load := object{"sessionId": live.session, "cwd": w.Cwd, "mcpServers": []object{}}
	assert.Contains(t, later.Call("session/load", load).Text("error.message"), "SESSION_LOCKED")
	live.In.Close()
	require.Zero(t, live.Exit())
	assert.Empty(t, live.Errors())
	assert.Equal(t, live.session, later.Call("session/list", object{"cwd": w.Cwd}).Text("result.sessions.0.sessionId"))
	assert.Equal(t, "[]", later.Call("session/list", object{"cwd": w.Home}).JSON("result.sessions"))
	assert.Equal(t, "workspace-write", later.Call("session/load", load).Text("result.modes.currentModeId"))
	assert.Equal(t, []string{"fix it"}, later.messages("user_message_chunk"))
	assert.Equal(t, live.messages("agent_message_chunk"), later.messages("agent_message_chunk"))
	assert.Equal(t, live.messages("agent_thought_chunk"), later.messages("agent_thought_chunk"))
	assert.Equal(t, calls, later.calls())

	later.Seen = nil
	assert.Nil(t, later.Call("session/resume", load)["error"])
	require.Equal(t, "end_turn", later.prompt("again"))
	assert.Equal(t, []string{"Done."}, later.messages("agent_message_chunk"))
}

func TestPermissionRequestsShowTheArguments(t *testing.T) {
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		if r.Step()%2 == 1 {
			return modeltest.Say("ok")
		}
		return modeltest.Use("bash", object{"command": fmt.Sprint("touch made-", r.Step()), "description": "Make a file",
			"sandbox_permissions": "danger-full-access", "justification": "I must"})
	})
	e := open(t, w)
	for i, option := range []string{"allow-once", "reject-once", "made-up"} {
		id := e.begin("go")
		request := e.Until("method", "session/request_permission")
		command := fmt.Sprint("touch made-", 2*i)
		assert.Equal(t, command, request.Text("params.toolCall.rawInput.command"))
		assert.Contains(t, request.Text("params.toolCall.content.0.content.text"), "escalate sandbox to danger-full-access: I must")
		assert.Contains(t, request.Text("params.toolCall.content.1.content.text"), command)
		assert.Equal(t, e.calls()[i]["toolCallId"], request.Get("params.toolCall.toolCallId"))
		e.choose(request, option)
		require.Equal(t, "end_turn", e.outcome(id))
	}
	id := e.begin("go")
	e.Until("method", "session/request_permission")
	e.cancel()
	assert.Equal(t, "cancelled", e.outcome(id))
	assert.Equal(t, "failed", e.calls()[3]["status"])
	made, _ := filepath.Glob(filepath.Join(w.Cwd, "made-*"))
	assert.Equal(t, []string{filepath.Join(w.Cwd, "made-0")}, made)
}

func TestAnEditIsADiffWhoseApprovalCanBeKept(t *testing.T) {
	write := func(content string) modeltest.Reply {
		return modeltest.Use("write", object{"file_path": "a", "content": content,
			"sandbox_permissions": "danger-full-access", "justification": "I must"})
	}
	e := open(t, dshtest.NewWorld(t, modeltest.Steps(write("one"), write("two"), write("three"), modeltest.Say("ok"))))
	id := e.begin("go")
	e.choose(e.Until("method", "session/request_permission"), "allow-once")
	request := e.Until("method", "session/request_permission")
	assert.Equal(t, "one", request.Text("params.toolCall.content.1.oldText"))
	assert.Equal(t, "two", request.Text("params.toolCall.content.1.newText"))
	assert.Equal(t, "allow_always", request.Text("params.options.2.kind"))
	e.choose(request, "allow-session")
	require.Equal(t, "end_turn", e.outcome(id))
	assert.Equal(t, "completed", e.calls()[2]["status"])
}

func TestCommandsModesAndPlanReview(t *testing.T) {
	w := dshtest.NewWorld(t, modeltest.Steps(modeltest.Use("write", object{"file_path": "a", "content": "a"}), modeltest.Say("denied"),
		modeltest.Use("exit_plan_mode", object{"plan": "# The plan"}), modeltest.Say("approved")))
	dshtest.WriteFile(t, filepath.Join(w.Home, "skills", "tidy", "SKILL.md"), "---\nname: tidy\ndescription: Tidies\n---\nTidy up.\n")
	e := open(t, w)
	offered := e.Until("params.update.sessionUpdate", "available_commands_update").JSON("params.update.availableCommands")
	assert.Contains(t, offered, `"input":{"hint":"[preset | remove NUMBER]"},"name":"permission"`)
	assert.Contains(t, offered, `"name":"tidy"`)

	assert.Equal(t, "end_turn", e.prompt("/permission danger-full-access"))
	assert.Contains(t, e.messages("agent_message_chunk")[0], "Permission preset: danger-full-access")
	assert.Len(t, e.All("params.update.currentModeId", "danger-full-access"), 1)
	assert.Contains(t, e.prompt("/nonsense"), "there is no command /nonsense")
	assert.Empty(t, w.Model.Requests())

	assert.EqualValues(t, -32602, e.Call("session/set_mode", object{"sessionId": e.session, "modeId": "root"}).Get("error.code"))
	assert.Nil(t, e.Call("session/set_mode", object{"sessionId": e.session, "modeId": "read-only"})["error"])
	assert.Equal(t, "end_turn", e.prompt("write"))
	assert.NoFileExists(t, filepath.Join(w.Cwd, "a"))

	e.prompt("/plan")
	id := e.begin("make a plan")
	request := e.Until("method", "session/request_permission")
	assert.Equal(t, "# The plan", request.Text("params.toolCall.content.0.content.text"))
	e.choose(request, "allow-once")
	require.Equal(t, "end_turn", e.outcome(id))
	assert.Contains(t, e.calls()[1].JSON("content"), "The plan is approved")
}

func TestARetriedReplyIsMarked(t *testing.T) {
	var attempts atomic.Int32
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		if attempts.Add(1) == 1 {
			fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"It is 4"}}]}`+"\n\n")
		} else {
			fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"It is 42."},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
		}
	}))
	defer model.Close()
	w := dshtest.NewWorld(t, nil)
	w.Env = append(w.Env, "DEEPSEEK_BASE_URL="+model.URL)
	e := open(t, w)
	require.Equal(t, "end_turn", e.prompt("what is it?"))
	assert.Equal(t, []string{"It is 4\n\n[dsh: the model's reply broke off here, and is discarded]\n\n", "It is 42."}, e.messages("agent_message_chunk"))
	assert.Regexp(t, `trying again in \S+ after STREAM_CLOSED`, e.messages("agent_thought_chunk")[0])

	e.Seen = nil
	e.Call("session/load", object{"sessionId": e.session, "cwd": w.Cwd, "mcpServers": []object{}})
	assert.Equal(t, []string{"It is 42."}, e.messages("agent_message_chunk"))
}

func TestHowPromptsEnd(t *testing.T) {
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		switch {
		case r.Mentions("fail"):
			return modeltest.Reply{Status: 401, Text: "bad key"}
		case r.Mentions("at length"):
			return modeltest.Reply{Text: "long", Finish: "length"}
		}
		return modeltest.Reply{Text: "endless", Hang: true}
	})
	e := open(t, w)
	for range 10 { // however soon the cancel follows
		id := e.begin("hang")
		e.cancel()
		require.Equal(t, "cancelled", e.outcome(id))
	}
	first := e.begin("hang")
	e.Until("params.update.content.text", "endless")
	assert.Equal(t, "max_tokens", e.prompt("at length"))
	assert.Equal(t, "cancelled", e.outcome(first))
	assert.Contains(t, e.prompt("fail"), "AUTH: ")

	e.newSession()
	id := e.begin("hang")
	e.Until("params.update.content.text", "endless")
	assert.Nil(t, e.Call("session/close", object{"sessionId": e.session})["error"])
	assert.Equal(t, "cancelled", e.outcome(id))
	assert.Contains(t, e.prompt("hang"), "is not open")

	e.newSession()
	e.begin("hang")
	e.Until("params.update.content.text", "endless")
	e.In.Close()
	assert.Zero(t, e.Exit())
}

func TestPromptContentAndBadRequests(t *testing.T) {
	w := dshtest.NewWorld(t, nil)
	e := open(t, w)
	_, err := e.In.WriteString("not json\n\r\n")
	require.NoError(t, err)
	prompt := func(blocks ...object) object { return object{"sessionId": e.session, "prompt": blocks} }
	none := []object{}
	for _, bad := range []struct {
		method string
		params object
		code   int
		want   string
	}{
		{"session/new", object{"cwd": "here", "mcpServers": none}, -32602, "absolute path"},
		{"session/new", object{"cwd": w.Cwd, "mcpServers": none, "additionalDirectories": []string{w.Home}}, -32602, "additionalDirectories"},
		{"session/load", object{"sessionId": "other", "cwd": w.Cwd, "mcpServers": none}, -32002, "no session"},
		{"session/load", object{"sessionId": e.session, "cwd": w.Home, "mcpServers": none}, -32602, "is open in"},
		{"session/list", object{"cursor": "-1"}, -32602, "cursor"},
		{"session/prompt", prompt(), -32602, "empty"},
		{"session/prompt", prompt(object{"type": "image", "data": "AA==", "mimeType": "image/png"}), -32602, "prompt[0]"},
		{"nonsense", object{}, -32601, "not found"},
	} {
		response := e.Call(bad.method, bad.params)
		assert.EqualValues(t, bad.code, response.Get("error.code"), bad.want)
		assert.Contains(t, response.Text("error.message"), bad.want)
	}
	e.Call("session/prompt", prompt(object{"type": "text", "text": "compare "}, object{"type": "resource_link", "name": "a", "uri": "file:///a"},
		object{"type": "text", "text": " with "}, object{"type": "resource", "resource": object{"uri": "file:///b", "text": "```\nb"}}))
	assert.Contains(t, w.Model.Requests()[0].Texts("user")[0], "compare [a](file:///a) with <file:///b>\n\nThe contents of <file:///b>:\n````\n```\nb\n````")

	_, _ = e.In.WriteString(strings.Repeat("x", 11<<20)) // dsh leaves part of the way through
	assert.Equal(t, 1, e.Exit())
	assert.Contains(t, e.Errors(), "more than 10 MiB")
}

func TestARequestJustBeforeTheEndOfInputIsAnswered(t *testing.T) {
	w := dshtest.NewWorld(t, nil)
	cmd := w.Command("--profile", "acp")
	cmd.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":1}}` + "\n")
	p := w.Launch(cmd)
	assert.Zero(t, p.Exit())
	assert.Contains(t, p.Output(), "deepseek-harness-acp")
}

func TestSessionsAreListedInPages(t *testing.T) {
	e := connect(t, dshtest.NewWorld(t, nil))
	e.Check = nil // the schema is slow to check
	var made, listed []string
	for range 101 {
		e.newSession()
		e.prompt("/permission")
		made, e.Seen = append(made, e.session), nil
	}
	params := object{}
	for _, want := range []int{100, 1} {
		page := e.Call("session/list", params)
		require.Len(t, page.Get("result.sessions"), want)
		for i := range want {
			listed = append(listed, page.Text(fmt.Sprint("result.sessions.", i, ".sessionId")))
		}
		params["cursor"] = page.Get("result.nextCursor")
	}
	assert.Nil(t, params["cursor"])
	assert.ElementsMatch(t, made, listed)
}

func TestADiffThatWasCutShortIsShownAsText(t *testing.T) {
	w := dshtest.NewWorld(t, modeltest.Steps(modeltest.Use("read", object{"file_path": "a"}),
		modeltest.Use("write", object{"file_path": "a", "content": strings.Repeat("a new line\n", 2000)}), modeltest.Say("ok")))
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "a"), "old\n")
	e := open(t, w)
	e.prompt("rewrite it")
	assert.Regexp(t, "(?s)^```diff\n.*\n-old\n.*…\n```$", e.calls()[1].Text("content.0.content.text"))
}
