package web_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/session/logfile"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/internal/jsonx"
)

type frame struct {
	Session struct {
		Items []struct {
			At      int    `json:"at"`
			Kind    string `json:"kind"`
			Text    string `json:"text"`
			Pending bool   `json:"pending"`
		} `json:"items"`
		Status struct {
			Asks []struct {
				ID string `json:"id"`
			} `json:"asks"`
		} `json:"status"`
	} `json:"session"`
}

func decode(t testing.TB, data []byte) frame {
	f, err := jsonx.Decode[frame](data)
	require.NoError(t, err)
	return f
}

func TestReconnectingMissesAndRepeatsNothing(t *testing.T) {
	const steps = 30
	limiter := make(chan struct{}, steps)
	c := serve(t, func(r *modeltest.Request) modeltest.Reply { await(r, limiter); return longScript(steps)(r) }).signIn()
	session := c.begin("go")
	replies, pending := map[int]string{}, map[int]bool{}
	for ended := false; !ended; {
		tab := c.watch(object{"session": session, "from": 0})
		for range 3 {
			for range 2 {
				select {
				case limiter <- struct{}{}:
				default:
				}
			}
			for _, item := range decode(t, tab.until(`"session"`)).Session.Items {
				if pending[item.At] = item.Pending; item.Kind == "assistant" {
					replies[item.At] = item.Text
				}
				ended = ended || item.Kind == "turn-end"
			}
			if ended {
				break
			}
		}
		require.NoError(t, tab.CloseNow())
	}
	var got, want []string
	for at := range len(pending) {
		assert.False(t, pending[at])
		if text, ok := replies[at]; ok {
			got, want = append(got, text), append(want, fmt.Sprint("Step ", len(want)))
		}
	}
	assert.Len(t, got, steps)
	assert.Equal(t, want, got)
}

func TestStalledTabHoldsNobodyUp(t *testing.T) {
	c := serve(t, modeltest.Steps(modeltest.Say(strings.Repeat("a *b* ", 20_000)))).signIn()
	session := c.call("create", object{})["session"].(string)
	c.watch(object{"session": session, "from": 0}) // never read, so its buffers fill
	tab := c.watch(object{"session": session, "from": -1})
	for range 6 {
		c.call("send", object{"session": session, "text": "more"})
		tab.until(`"turn-end"`)
	}
	c.awaitTurns(session, 6)
}

func TestReloadsCostNoAgentAndNoQuestion(t *testing.T) {
	s := serve(t, func(r *modeltest.Request) modeltest.Reply {
		if r.Step()%2 == 0 {
			return modeltest.Use("ask_user_question", object{"questions": []object{{"id": "q", "question": "Well?"}}})
		}
		return modeltest.Say("heard " + r.LastResult())
	})
	c := s.signIn()
	session := c.begin("go")
	tab := c.watch(object{"session": session, "from": 0})
	awaitQuestion := func() string { return decode(t, tab.until(`"questions":[`)).Session.Status.Asks[0].ID }
	answer := func(id, text string) {
		c.call("answer", object{"id": id, "answers": []object{{"id": "q", "custom": text}}})
		tab.until(`"turn-end"`)
		assert.Contains(t, c.call("export", object{"session": session, "markdown": true})["text"], text)
	}
	id := awaitQuestion()
	c.call("patch", object{"id": "web-app", "config": "idleMs: 500000"})
	answer(id, "first answer")
	assert.Contains(t, c.refusal("answer", object{"id": id}), "already answered")

	// The store is below nearly everything.
	c.call("patch", object{"id": "session-persistence-sqlite", "config": "writeBatchMaxDelayMs: 150"})
	tab.until("updated session-persistence-sqlite")
	c.call("send", object{"session": session, "text": "again"})
	answer(awaitQuestion(), "second answer")

	dshtest.WriteFile(t, filepath.Join(s.Home, "cordis.patch.yml"), "- {id: web-app, disabled: true}\n")
	assert.Equal(t, 1, s.process.Exit())
	assert.Contains(t, s.process.Errors(), "its row (web-app) was disabled")
}

func TestRefusedEditsLeaveTheFilesAlone(t *testing.T) {
	s := newSite(t, nil)
	const mine = "# mine\n"
	patchFile := filepath.Join(s.Home, "cordis.patch.yml")
	dshtest.WriteFile(t, patchFile, mine)
	c := s.start("--no-open").signIn()
	for want, edit := range map[string]object{
		"nonsense":        {"id": "tool-todo", "config": "nonsense: 1"},
		"serves the page": {"id": "web-app", "disabled": true},
		"skills":          {"id": "skill", "disabled": true},
		"no row":          {"id": "absent", "disabled": true},
	} {
		assert.Contains(t, c.refusal("patch", edit), want)
		assert.Equal(t, mine, readFile(t, patchFile))
	}
	for _, name := range []string{"", "../x.wasm", ".x.wasm", "x.txt", "tools.wasm"} {
		assert.Equal(t, http.StatusBadRequest, c.post("install?name="+name, "\x00asm").status, name)
	}
	assert.Contains(t, c.post("install?name=x.wasm", "text").body, "not a WebAssembly module")
	left, _ := filepath.Glob(filepath.Join(s.Home, "plugins", "*"))
	assert.Empty(t, left)
	assert.Contains(t, c.refusal("create", object{"cwd": "absent"}), "not a directory")
	assert.Contains(t, c.refusal("send", object{"session": "absent", "text": "hi"}), "SESSION_NOT_FOUND")
}

func TestIdleAgentIsLetGoAndKeepsItsModel(t *testing.T) {
	s := serve(t, modeltest.Steps(modeltest.Say("hello")))
	c := s.signIn()
	session := c.begin("first")
	c.awaitTurns(session, 1)
	c.call("choose", object{"session": session, "provider": "deepseek-official", "model": "deepseek-v4-pro"})
	c.call("patch", object{"id": "web-app", "config": "idleMs: 1"})
	dshtest.Eventually(t, func() bool { return s.Headless("--session-id", session, "from elsewhere").Exit() == 0 }, "the lease")

	c.call("send", object{"session": session, "text": "third"})
	c.awaitTurns(session, 3)
	last := slices.DeleteFunc(s.Model.Requests(), dshtest.IsTitle)[2]
	assert.True(t, last.Mentions("from elsewhere"))
	assert.Equal(t, "deepseek-v4-pro", last.Model)
	log, err := logfile.Decode("export", strings.NewReader(c.call("export", object{"session": session})["text"].(string)))
	require.NoError(t, err)
	assert.Equal(t, session, log.Header.ID)
}

func TestSessionOfAnotherProcess(t *testing.T) {
	s := serve(t, modeltest.Steps(modeltest.Reply{Text: "so far", Hang: true}))
	other := s.Start("--profile", "headless", "--session-id", "theirs", "go")
	c := s.signIn()
	tab := c.watch(object{"session": "theirs", "from": 0})
	assert.NotContains(t, string(tab.until(`"elsewhere":true`)), "interrupted")
	assert.Contains(t, c.refusal("send", object{"session": "theirs", "text": "hi"}), "SESSION_LOCKED")
	require.NoError(t, other.Process.Kill())
	tab.until(`"name":"interrupted"`)
}

func TestQueueIsShownAfterARestart(t *testing.T) {
	s := serve(t, modeltest.Steps(modeltest.Reply{Text: "so far", Hang: true}))
	c := s.signIn()
	session := c.begin("go")
	c.call("send", object{"session": session, "text": "later"})
	s.kill()
	s.start("--no-open").signIn().watch(object{"session": session, "from": 0}).until(`"text":"later","steer":false`)
}

func TestLocalServerGetsOnlyItsOwnKey(t *testing.T) {
	c := serve(t, modeltest.Steps(modeltest.Say("hello"))).signIn()
	assert.Contains(t, c.refusal("setup", object{"baseURL": "nowhere", "model": "m"}), "baseURL")
	otherOrigin := strings.Replace(c.Model.URL, "127.0.0.1", "localhost", 1)
	for _, step := range []struct{ address, key, want string }{
		{c.Model.URL, "local-key", "Bearer local-key"},
		{c.Model.URL, "", "Bearer local-key"},
		{otherOrigin, "", ""},
	} {
		c.call("setup", object{"baseURL": step.address, "model": "small", "key": step.key})
		c.awaitTurns(c.begin("hi"), 1)
		requests := slices.DeleteFunc(c.Model.Requests(), dshtest.IsTitle)
		for _, request := range requests[len(requests)-2:] { // These are the trial and the turn.
			assert.Equal(t, "small", request.Model)
			assert.Equal(t, step.want, request.Header.Get("Authorization"))
		}
	}
}

func TestSavingAKeyLeavesTheLocalServer(t *testing.T) {
	s := newSite(t, modeltest.Steps(modeltest.Say("OK")))
	s.Env = slices.DeleteFunc(s.Env, func(entry string) bool { return strings.HasPrefix(entry, "DEEPSEEK_API_KEY") })
	c := s.start("--no-open").signIn()
	c.call("setup", object{"baseURL": c.Model.URL, "model": "small"})
	c.call("setup", object{"key": "sk-typed"})
	assert.Contains(t, string(c.watch(object{}).until(`"overview"`)), `"defaults":{"provider":"deepseek-official"`)
	assert.Contains(t, c.refusal("setup", object{"key": strings.Repeat("k", 8<<20)}), "larger than the limit of 8 MiB")
}

func TestStopEndsBackgroundWorkAndWakesNobody(t *testing.T) {
	for name, call := range map[string]modeltest.Reply{
		"subagent": modeltest.Use("subagent", object{"description": "Look", "prompt": "child work", "run_in_background": true}),
		"workflow": modeltest.Use("workflow", object{"meta": object{"name": "long", "description": "Looks"}, "run_in_background": true,
			"script": `await agent('child work'); await agent('child work again')`}),
	} {
		t.Run(name, func(t *testing.T) {
			began, ended := make(chan struct{}, 9), make(chan struct{}, 9)
			c := serve(t, func(r *modeltest.Request) modeltest.Reply {
				if !r.Mentions("delegate it") {
					began <- struct{}{}
					await(r, nil)
					ended <- struct{}{}
				}
				return modeltest.Steps(call, modeltest.Say("it is under way"))(r)
			}).signIn()
			session := c.begin("delegate it")
			tab := c.watch(object{"session": session, "from": 0})
			tab.until(`"owed":true`)
			dshtest.Eventually(t, func() bool { return len(began) > 0 }, "the child's request")
			c.call("stop", object{"session": session})
			dshtest.Eventually(t, func() bool { return len(ended) > 0 }, "the end of the child's request")
			tab.until(`"running":false,"choice"`)
			assert.Len(t, began, 1)
			assert.EqualValues(t, 1, c.call("events", object{"session": session, "text": "turn/start"})["total"])
		})
	}
}

func TestStopEndsTheGoalsRoundsAndKeepsTheQueue(t *testing.T) {
	c := serve(t, modeltest.Steps(modeltest.Reply{Text: "half a round", Hang: true})).signIn()
	session := c.begin("/goal Ship it")
	c.watch(object{"session": session, "from": 0}).until("half a round")
	c.call("send", object{"session": session, "text": "later"})
	c.call("stop", object{"session": session})
	shown := string(c.watch(object{"session": session, "from": 0}).until(`"status"`))
	assert.Contains(t, shown, `"running":false,"choice"`)
	assert.Contains(t, shown, `"text":"later","steer":false`)
	assert.NotContains(t, shown, `"armed":true`)
}

func TestStoredSessionGetsItsContextMeter(t *testing.T) {
	s := serve(t, modeltest.Steps(modeltest.Say("hello")))
	require.Zero(t, s.Headless("--session-id", "stored", "go").Exit())
	s.signIn().watch(object{"session": "stored", "from": -1}).until(`"reported":true`)
}

func TestToolIsTriedWhateverModeModelsAreIn(t *testing.T) {
	s := newSite(t, nil)
	s.Env = append(s.Env, "DSH_TOOLS_MODE=code")
	dshtest.WriteFile(t, filepath.Join(s.Cwd, "a.txt"), "zebra")
	tried := s.start("--no-open").signIn().call("try", object{"name": "read", "arguments": `{"file_path": "a.txt"}`})
	assert.Contains(t, tried["text"], "zebra")
}

func TestPageGetsSkillsAndTheLogsOfNativeRows(t *testing.T) {
	s := newSite(t, nil)
	dshtest.WriteFile(t, filepath.Join(s.Home, "skills", "tidy", "SKILL.md"), "---\nname: tidy\ndescription: Tidies up\n---\nTidy up.")
	dshtest.WriteFile(t, filepath.Join(s.Home, "cordis.patch.yml"),
		"- insert: [{id: absent, name: mcp-client, config: {serverName: s, transport: stdio, command: no-such-name}}]")
	c := s.start("--no-open").signIn()
	first := string(c.watch(object{"plugins": true}).until(`"plugins"`))
	assert.Regexp(t, `"logs":\["[\d:]+ MCP server \\"s\\" did not start`, first)
	assert.Contains(t, string(c.watch(object{}).until(`"overview"`)), `{"name":"tidy","usage":"[task]","description":"Tidies up"}`)
}
