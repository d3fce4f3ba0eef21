package web_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/wasm"
)

func TestInChromium(t *testing.T) {
	browser := startBrowser(t)
	for name, test := range map[string]func(*testing.T, *rod.Browser){
		"chat": testChat, "busy": testBusy, "asking": testAsking, "workflow": testWorkflow, "ralph": testRalph,
		"goal": testGoalAcrossRestart, "plugin": testPlugin, "first run": testFirstRun, "long session": testLongSession,
		"plugin's run": testPluginsRun, "another machine": testAnotherMachine,
	} {
		t.Run(name, func(t *testing.T) { test(t, browser) })
	}
}

func testChat(t *testing.T, browser *rod.Browser) {
	const hostile = "<img src=x onerror=alert(1)>"
	s := serve(t, modeltest.Steps(
		modeltest.Reply{Reasoning: "Plan first.", Calls: []modeltest.Call{
			{ID: "a", Tool: "write", Args: object{"file_path": "a.txt", "content": hostile + "\n"}},
			{ID: "b", Tool: "todo_write", Args: object{"todos": []object{{"content": "Check it", "status": "in_progress"}}}},
		}},
		modeltest.Say("**Done** "+hostile+" ![pixel](http://127.0.0.1:1/p.png) [run](javascript:alert(1))\n\n```go\nfunc f() {}\n```"),
	))
	p := s.open(browser)
	p.choose("Model", "1")
	p.say("Write the zebra file")
	p.see(".turn-end", "cached")
	p.see(".markdown strong", "Done")
	p.see(".markdown p", hostile)
	p.see(".markdown .t-keyword", "func")
	p.see(".diff .added", hostile)
	p.see(".todos li", "Check it")
	p.see(".gauges", "Context")
	p.see(".session", "A short title")
	assert.Equal(t, []string{"pixel"}, p.texts(".markdown a"))
	p.gone("main img")
	p.gone(".reasoning .inside")
	p.click(".reasoning summary", "")
	p.see(".reasoning .inside", "Plan first.")

	p.click(".assistant button", "Show the request")
	p.click(".request summary", "Exact body")
	sent := slices.DeleteFunc(s.Model.Requests(), dshtest.IsTitle)[1]
	assert.Equal(t, "deepseek-v4-pro", sent.Model)
	p.see(".request pre", string(sent.Body))
	p.press(input.Escape)

	p.click(".tabs a", "Trajectory")
	require.NoError(t, p.Reload())
	p.see(".lane.tool .span", "")
	assert.Len(t, p.texts(".lane.model .span"), 2)
	p.click(".toolbar button", "Events")
	p.fill(".toolbar [type=search]", "todo/write")
	p.until(func() bool { return slices.Equal(p.texts(".event code"), []string{"todo/write"}) }, "the one match")
	p.click(".event", "todo/write")
	p.see("dialog pre", "in_progress")
	p.press(input.Escape)

	p.click(".tabs a", "Chat")
	p.click("button", "Fork from here")
	p.see(".top", "Forked from")
	p.fill("#message", "/perm")
	p.press(input.Tab)
	require.NoError(t, p.InsertText("read-only"))
	p.press(input.Enter)
	p.see(".command", "Permission preset: read-only")
	p.fill("#search", "zebra")
	p.see(".session small", "zebra")
}

func testBusy(t *testing.T, browser *rod.Browser) {
	release := make(chan struct{})
	s := serve(t, func(r *modeltest.Request) modeltest.Reply {
		switch r.Step() {
		case 0:
			await(r, release)
			return modeltest.Use("glob", object{"pattern": "*"})
		case 1:
			return modeltest.Say(fmt.Sprint("steered: ", r.Mentions("turn left"), ", queued: ", r.Mentions("afterwards")))
		}
		return modeltest.Reply{Text: "Half a *reply*", Hang: true}
	})
	p := s.open(browser)
	p.say("go")
	p.see(".working", "")
	p.say("afterwards")
	p.see(".queued", "afterwards")
	p.fill("#message", "turn left")
	p.click(".composer button", "Steer")
	p.see(".queued", "Next step")
	close(release)
	p.see(".assistant", "steered: true, queued: false")
	p.see(".draft em", "reply")
	p.click("button", "Stop")
	p.see(".turn-end", "Stopped")
	assert.Equal(t, []string{"go", "turn left", "afterwards"}, p.texts(".user"))
}

func testAsking(t *testing.T, browser *rod.Browser) {
	escalate := func(file string) modeltest.Reply {
		return modeltest.Use("bash", object{"command": "touch " + file, "description": "Touch", "sandbox_permissions": "workspace-write", "justification": "It must write."})
	}
	s := serve(t, func(r *modeltest.Request) modeltest.Reply {
		return modeltest.Steps(escalate("refused"), escalate("allowed"),
			modeltest.Use("ask_user_question", object{"questions": []object{{"id": "q", "question": "Which?", "options": []object{{"label": "Red"}, {"label": "Blue"}}}}}),
			modeltest.Say("You said "+r.LastResult()), modeltest.Use("exit_plan_mode", object{"plan": "# The plan"}), modeltest.Say(r.LastResult()))(r)
	})
	p := s.open(browser)
	p.choose("Permission", "read-only")
	p.say("go")
	p.see(".approval", "touch refused")
	p.click("button", "Reject")
	p.see(".approval", "touch allowed")
	require.NoError(t, p.Reload())
	p.see(".approval", "It must write.")
	p.click("button", "Allow once")
	p.click(".option", "Blue")
	p.click(".ask button", "Answer")
	p.see(".assistant", "Blue")
	assert.NoFileExists(t, filepath.Join(s.Cwd, "refused"))
	assert.FileExists(t, filepath.Join(s.Cwd, "allowed"))

	p.see(".turn-end", "")
	p.say("/plan think")
	p.see(".plan h1", "The plan")
	p.see(".top", "Plan mode")
	p.click("button", "Approve")
	p.see(".assistant", "The plan is approved")
}

func testWorkflow(t *testing.T, browser *rod.Browser) {
	var broke atomic.Bool
	broke.Store(true)
	s := serve(t, func(r *modeltest.Request) modeltest.Reply {
		switch {
		case r.Mentions("child two") && broke.Load():
			return modeltest.Reply{Status: 402, Text: "Insufficient Balance"}
		case r.Mentions("child "):
			return modeltest.Say("a child's answer")
		}
		return modeltest.Steps(modeltest.Use("workflow", object{"meta": object{"name": "survey", "description": "Looks"}, "script": `
			phase('Look'); await agent('child one', {label: 'first'}); log('<i>halfway</i>')
			phase('Judge'); return await agent('child two', {label: 'second'})`}), modeltest.Say("over"))(r)
	})
	p := s.open(browser)
	p.say("go")
	p.see(".run header", "Quota spent")
	assert.Equal(t, []string{"Look", "Judge"}, p.texts(".phase strong"))
	p.see(".run .log", "<i>halfway</i>")
	p.see(".turn-end", "")

	broke.Store(false)
	p.click(".run button", "Resume")
	p.see(".run header", "Completed")
	p.see(".run header", "1 reused")
	p.click("a.child", "second")
	p.see(".assistant", "a child's answer")
	p.gone("#message")
	p.click(".top a", "Parent")
	p.see(".run header", "Resumed below")
}

func testPluginsRun(t *testing.T, browser *rod.Browser) {
	s := newSite(t, func(r *modeltest.Request) modeltest.Reply {
		switch {
		case r.Mentions("Review a draft"):
			return modeltest.Use("structured_output", object{"approved": true, "problems": []string{}})
		case r.Mentions("Write what this task asks"):
			return modeltest.Say("a draft")
		}
		return modeltest.Steps(modeltest.Use("write_review", object{"task": "A slogan."}), modeltest.Say("over"))(r)
	})
	guest := dshtest.Guest(t, "plugins-src/examples/write-review")
	dshtest.WriteFile(t, filepath.Join(s.Home, "plugins", "write-review.wasm"), guest)
	dshtest.WriteFile(t, filepath.Join(s.Home, "cordis.patch.yml"), "- {id: write-review, grants: [workflowEngine]}\n")
	p := s.start("--no-open").open(browser)
	p.say("go")
	p.see(".tool summary", "A slogan.")
	p.see(".run header", "write-review")
	p.see(".run header", "2 of 2 done")
	p.click("a.child", "Writer 1")
	p.see(".assistant", "a draft")
}

func testRalph(t *testing.T, browser *rod.Browser) {
	var s *site
	s = newSite(t, func(r *modeltest.Request) modeltest.Reply {
		switch {
		case r.Mentions("This is round 1"):
			return worker("continue", "Made a start")
		case r.Mentions("This is round 2"):
			return worker("complete", "Claimed too much")
		case r.Mentions("This is round 3"):
			assert.NoError(t, os.WriteFile(filepath.Join(s.Cwd, "done"), nil, 0o600))
			return worker("complete", "Finished it")
		}
		return modeltest.Steps(modeltest.Use("ralph", object{"objective": "Do it", "maxRounds": 5}), modeltest.Say("over"))(r)
	})
	dshtest.WriteFile(t, filepath.Join(s.Home, "cordis.patch.yml"), "- {id: tool-ralph, merge: {verify: test -f done}}\n")
	p := s.start("--no-open").open(browser)
	p.say("go")
	p.see(".run.loop header", "Verified")
	p.see(".run.loop header", "Round 3 of 5")
	assert.Equal(t, []string{"Continue", "Check failed", "Check passed"}, p.texts(".round > summary .badge"))
	p.see(".check", "test -f done")
	p.click(".round summary", "Made a start")
	p.see(".handoff li", `Go on from "Made a start"`)
}

func testGoalAcrossRestart(t *testing.T, browser *rod.Browser) {
	var restarted atomic.Bool
	s := serve(t, func(r *modeltest.Request) modeltest.Reply {
		if r.Step() == 0 {
			return modeltest.Say("first round")
		} else if !restarted.Load() {
			return modeltest.Reply{Text: "cut off", Hang: true}
		}
		return modeltest.Reply{Text: "after the restart", PromptTokens: 900_000}
	})
	p := s.open(browser)
	p.say("/goal --budget 500000 Ship it")
	p.see(".goal", "Round 2 of 256")
	p.see(".draft", "cut off")
	s.kill()
	p.see(".banner", "connection to dsh is lost")

	restarted.Store(true)
	s.start("--no-open")
	p.see(".banner", "Signed out")
	require.NoError(t, s.open(browser).Close()) // which signs the first tab in too
	p.see(".goal", "Waiting to be resumed")
	p.see(".goal", "Round 2 of 256")
	p.gone(".banner, .working")
	assert.Equal(t, []string{"first round"}, p.texts(".assistant:not(.draft)"))

	p.click(".goal button", "Resume")
	p.see(".goal", "Budget spent")
	p.see(".goal", "Round 3 of 256")
	assert.Equal(t, []string{"first round", "after the restart"}, p.texts(".assistant"))

	p.click(".goal button", "Resume")
	p.fill("[name=budget]", "1000000")
	p.fill("[name=verify]", "test 'a b' = x")
	p.click("dialog button", "Resume")
	p.see(".goal", "Round 4 of 256")
	p.see(".goal", "of 1M tokens")
	p.click("button", "Edit the goal")
	assert.Equal(t, "test 'a b' = x", p.see("[name=verify]", "").MustProperty("value").Str())
}

func (p page) drop(name string, content []byte) {
	_, err := p.Eval(`(name, content) => {
		const dataTransfer = new DataTransfer()
		dataTransfer.items.add(new File([Uint8Array.from(atob(content), c => c.charCodeAt(0))], name))
		document.body.dispatchEvent(new DragEvent('drop', { dataTransfer, bubbles: true }))
	}`, name, base64.StdEncoding.EncodeToString(content))
	require.NoError(p.t, err)
}

func testPlugin(t *testing.T, browser *rod.Browser) {
	v1, v2 := dshtest.Guest(t, "apps/web/testdata/greeter", "version=1"), dshtest.Guest(t, "apps/web/testdata/greeter", "version=2")
	s := newSite(t, nil)
	patchFile, module := filepath.Join(s.Home, "cordis.patch.yml"), filepath.Join(s.Home, "plugins", "greeter.wasm")
	dshtest.WriteFile(t, patchFile, "# mine\n- id: tool-todo # no lists\n  disabled: true\n")
	p := s.start("--no-open").open(browser)
	greets := func(want string) {
		p.fill(".tryout [name=name]", "Ada")
		p.click(".tryout button", "Run")
		p.see("output", want)
	}
	p.drop("greeter.wasm", v1)
	p.see(".facts", wasm.Hash(v1))
	greets("Hello, Ada, from v1")
	p.see("article pre", "<b>greeted</b> Ada")

	dshtest.WriteFile(t, module, v2)
	p.see(".facts", wasm.Hash(v2))
	p.click(".top a", "Plugins")
	p.see(".reloads", "updated greeter")
	p.click(".plugins a", "greeter")
	p.drop("greeter.wasm", v1[:100])
	p.see(".toasts .failed", "was not installed")
	assert.Equal(t, wasm.Hash(v2), wasm.Hash([]byte(readFile(t, module))))

	p.fill("[name=config]", "greeting: Hi")
	p.click(".configure button", "Save")
	p.see(".facts", "Patched by")
	greets("Hi, Ada, from v2")
	p.click("article button", "Disable")
	p.see("article header", "Disabled")
	assert.Regexp(t, `(?s)^# mine\n.*# no lists.*greeting: Hi`, readFile(t, patchFile))
}

func testFirstRun(t *testing.T, browser *rod.Browser) {
	s := newSite(t, modeltest.Steps(modeltest.Say("hello")))
	s.Env = slices.DeleteFunc(s.Env, func(entry string) bool { return strings.HasPrefix(entry, "DEEPSEEK_API_KEY") })
	p := s.start("--no-open").open(browser)
	p.say("too early")
	p.see(".turn-end .problem", "No API key")
	p.see(".turn-end a", "Connect a model in Settings")
	p.click(".nav", "New session")
	p.fill(".setup [name=key]", " sk-typed ")
	p.press(input.Enter)
	p.gone(".setup")
	p.say("hi")
	p.see(".assistant", "hello")
	assert.Equal(t, "Bearer sk-typed", s.Model.Requests()[0].Header.Get("Authorization"))
	stat, err := os.Stat(filepath.Join(s.Home, ".credentials.yaml"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), stat.Mode())

	p.resize(360, 700)
	p.click(".nav", "Settings")
	p.choose("Theme", "dark")
	p.choose("Language", "zh")
	p.see("h1", "设置")
	assert.Equal(t, "dark", p.eval(`() => getComputedStyle(document.documentElement).colorScheme`))
	p.click(".session", "")
	p.fill("#message", "/comp")
	p.see("#commands", "压缩为摘要")
	p.say("/nonsense")
	p.see(".toasts .failed", "没有 /nonsense 这个命令（可用：/compact")
	p.see("#message", "消息")
	assert.Equal(t, "true", p.eval(`() => [...document.querySelectorAll('main *')].every(e => e.getBoundingClientRect().right <= innerWidth)`))
}

// longScript takes a number of steps, each with a numbered reply and a tool call.
func longScript(steps int) modeltest.Script {
	return func(r *modeltest.Request) modeltest.Reply {
		reply := modeltest.Use("todo_write", object{"todos": []object{{"content": fmt.Sprint("Task ", r.Step()), "status": "pending"}}})
		if reply.Text = fmt.Sprint("Step ", r.Step()); r.Step() == steps-1 {
			reply.Calls = nil
		}
		return reply
	}
}

func testLongSession(t *testing.T, browser *rod.Browser) {
	const steps = 100
	s := serve(t, longScript(steps))
	c := s.signIn()
	c.awaitTurns(c.begin("go"), 1)
	p := s.open(browser)
	p.click(".session", "")
	p.see(".turn-end", "")
	assert.Less(t, len(p.texts(".assistant")), steps/2)
	p.until(func() bool {
		return p.eval(`() => { document.getElementById('history').scrollTop = 0; return !!document.querySelector('.user') }`) == "true"
	}, "the first message")
	var want []string
	for i := range steps {
		want = append(want, fmt.Sprint("Step ", i))
	}
	assert.Equal(t, want, p.texts(".assistant"))
}
