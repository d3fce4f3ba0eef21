package web_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestControlsInChromium(t *testing.T) {
	browser := startBrowser(t)
	for name, test := range map[string]func(*testing.T, *rod.Browser){
		"second clicks": testSecondClicks, "second approval": testSecondApproval, "drafts": testDrafts,
		"cut send": testCutSend, "server away": testServerAway, "questions": testQuestionDrafts,
		"plan note": testPlanNote, "queue": testQueueEditing, "path": testPathMessage, "delete": testDeleting,
		"background": testBackground, "ralph": testRalphCommand, "search": testSearchHit, "folders": testFolderPicker,
		"terminal": testTerminal,
	} {
		t.Run(name, func(t *testing.T) { test(t, browser) })
	}
}

func sayDone(*modeltest.Request) modeltest.Reply  { return modeltest.Say("done") }
func neverEnd(*modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: "half", Hang: true} }

// clickTwice clicks with the mouse, and again in the same place once the page has changed.
// The events carry their own times, 300 ms apart, so a slow machine changes nothing.
func (p page) clickTwice(selector, text string, awaitChange func()) {
	p.t.Helper()
	shape, err := p.see(selector, text).Shape()
	require.NoError(p.t, err)
	point := shape.OnePointInside()
	now, err := p.Eval(`() => Date.now() / 1000`)
	require.NoError(p.t, err)
	click := func(seconds float64) {
		for _, kind := range []proto.InputDispatchMouseEventType{"mousePressed", "mouseReleased"} {
			require.NoError(p.t, proto.InputDispatchMouseEvent{
				Type: kind, X: point.X, Y: point.Y, Button: "left", ClickCount: 1,
				Timestamp: proto.TimeSinceEpoch(now.Value.Num() + seconds),
			}.Call(p))
		}
	}
	click(0)
	awaitChange()
	click(0.3)
}

func (p page) holds(selector, value string) {
	p.t.Helper()
	const script = `(s, value) => document.querySelector(s)?.value === value`
	p.until(func() bool { return p.eval(script, selector, value) == "true" }, selector+" holding "+value)
}

func (p page) lists(selector string, want ...string) {
	p.t.Helper()
	p.until(func() bool { return slices.Equal(p.texts(selector), want) }, fmt.Sprint(selector, " being ", want))
}

// reload waits for the new document, so that what follows cannot find the old one.
func (p page) reload() {
	p.eval(`() => { document.body.dataset.old = 1 }`)
	require.NoError(p.t, p.Reload())
	p.gone("[data-old]")
}

func testSecondClicks(t *testing.T, browser *rod.Browser) {
	p := serve(t, neverEnd).open(browser)
	p.say("/model")
	p.see(".command", "")
	p.fill("#message", "go")
	p.clickTwice(".composer button", "Send", func() { p.see(".draft", "half") })
	for _, text := range []string{"one", "two", "three"} {
		p.say(text)
	}
	p.lists(".queued .clip", "one", "two", "three")
	p.clickTwice(".queued:last-child button", "Remove", func() { p.lists(".queued .clip", "one", "two") })
	p.say("four")
	p.lists(".queued .clip", "one", "two", "four")
	p.gone(".turn-end")
}

func testSecondApproval(t *testing.T, browser *rod.Browser) {
	escalate := func(file string) modeltest.Reply {
		return modeltest.Use("bash", object{
			"command": "touch " + file, "description": "Touch",
			"sandbox_permissions": "workspace-write", "justification": "It must write.",
		})
	}
	s := serve(t, modeltest.Steps(escalate("first"), escalate("other"), modeltest.Say("over")))
	p := s.open(browser)
	p.choose("Permission", "read-only")
	p.say("go")
	const allow = ".approval button:enabled"
	p.clickTwice(allow, "Allow once", func() { p.see(".approval", "touch other"); p.see(allow, "") })
	p.click(".approval button", "Reject")
	p.see(".assistant", "over")
	assert.FileExists(t, filepath.Join(s.Cwd, "first"))
	assert.NoFileExists(t, filepath.Join(s.Cwd, "other"))
}

// intercept has the page's requests to one method go through a function of (send) to a response.
func (p page) intercept(method, through string) {
	_, err := p.Eval(`method => {
		const fetch = window.fetch, through = `+through+`
		window.fetch = (url, init) => url.endsWith(method) ? through(() => fetch(url, init)) : fetch(url, init)
	}`, method)
	require.NoError(p.t, err)
}

func testDrafts(t *testing.T, browser *rod.Browser) {
	p := serve(t, sayDone).open(browser)
	p.fill("#message", "first")
	p.reload()
	p.holds("#message", "first")

	p.intercept("create", `send => new Promise(go => { window.release = go }).then(send)`)
	p.say("first")
	p.say("second")
	require.NoError(t, p.InsertText("typed "))
	p.eval(`() => release()`)
	p.lists(".user", "first", "second")
	require.NoError(t, p.InsertText("on"))
	p.reload()
	p.holds("#message", "typed on")
	assert.Len(t, p.texts(".session"), 1)
}

func testCutSend(t *testing.T, browser *rod.Browser) {
	p := serve(t, sayDone).open(browser)
	p.intercept("send", `send => send().then(() => Promise.reject(new TypeError('cut')))`)
	p.say("only once")
	p.see(".turn-end", "")
	p.gone(".outgoing")
	p.reload()
	p.say("next")
	p.lists(".user", "only once", "next")
	p.gone(".outgoing")
}

func testServerAway(t *testing.T, browser *rod.Browser) {
	s := serve(t, sayDone)
	p := s.open(browser)
	p.say("before")
	p.see(".turn-end", "")
	s.kill()
	p.see(".banner", "lost")
	p.say("meanwhile")
	p.see(".outgoing", "meanwhile")
	p.fill("#message", "unsent")
	s.start("--no-open").open(browser)
	_, err := p.Activate()
	require.NoError(t, err)
	p.lists(".user", "before", "meanwhile")
	p.holds("#message", "unsent")
}

func testQuestionDrafts(t *testing.T, browser *rod.Browser) {
	ask := modeltest.Use("ask_user_question", object{"questions": []object{
		{"id": "name", "question": "What name?"},
		{"id": "colour", "question": "Which?", "options": []object{{"label": "Red"}, {"label": "Blue"}}},
	}})
	s := serve(t, modeltest.Steps(ask, ask))
	p := s.open(browser)
	p.say("go")
	p.see(".questions button:enabled", "")
	p.fill("[name=own0]", "Zebra")
	p.press(input.Enter)
	p.see("[name=choice1]:focus", "")
	p.click(".option", "Blue")
	p.click(".tabs a", "Trajectory")
	p.click(".tabs a", "Chat")
	p.reload()
	p.holds("[name=own0]", "Zebra")
	p.click(".ask button", "Answer")
	p.holds("[name=own0]", "")
	requests := slices.DeleteFunc(s.Model.Requests(), dshtest.IsTitle)
	assert.Regexp(t, "(?s)Zebra.*Blue", requests[1].LastResult())

	p.fill("[name=own1]", "a long answer")
	p.press(input.Escape)
	p.see(".turn-end", "Stopped")
	p.holds("#message", "a long answer")
}

func testPlanNote(t *testing.T, browser *rod.Browser) {
	p := serve(t, func(r *modeltest.Request) modeltest.Reply {
		heard := modeltest.Say(fmt.Sprint(r.Mentions("keep the tests"), ": ", r.LastResult()))
		return modeltest.Steps(modeltest.Use("exit_plan_mode", object{"plan": "# The plan"}), heard)(r)
	}).open(browser)
	p.say("/plan think")
	p.fill("[name=feedback]", "keep the tests")
	p.click("button", "Approve with this note")
	p.see(".assistant", "true: The plan is approved")
	p.see(".user", "keep the tests")
	p.holds("#message", "")
}

func testQueueEditing(t *testing.T, browser *rod.Browser) {
	p := serve(t, neverEnd).open(browser)
	p.say("go")
	p.see(".draft", "half")
	p.say("one")
	p.say("two")
	p.lists(".queued .clip", "one", "two")
	p.click(".queued button", "Edit")
	p.holds(".editing textarea:focus", "one")
	p.press(input.Escape)
	p.click(".queued button", "Edit")
	p.fill(".editing textarea", "uno")
	p.press(input.Enter)
	p.lists(".queued .clip", "uno", "two")
	p.gone(".turn-end")

	p.click(".tabs a", "Trajectory")
	p.press(input.Escape)
	p.click(".tabs a", "Chat")
	p.see(".turn-end", "Stopped")
}

func testPathMessage(t *testing.T, browser *rod.Browser) {
	p := serve(t, sayDone).open(browser)
	p.say("/tmp is full")
	p.see(".turn-end", "")
	p.say("/var/log/absent is missing")
	p.lists(".user", "/tmp is full", "/var/log/absent is missing")
	p.say("/elsewhere is too")
	p.see(".toasts", "no command /elsewhere")
	p.click("button", "Send as a message")
	p.lists(".user", "/tmp is full", "/var/log/absent is missing", "/elsewhere is too")
}

func testDeleting(t *testing.T, browser *rod.Browser) {
	s := serve(t, neverEnd)
	s.SkipAudit()
	p := s.open(browser)
	p.say("go")
	p.see(".draft", "half")
	p.fill("#message", "private")
	p.click(".listed button", "Delete")
	p.click("dialog button", "Delete")
	p.see("h1", "New session")
	p.see(".sidebar", "No sessions yet")
	assert.NotContains(t, p.eval(`() => JSON.stringify(localStorage)`), "private")
}

func testBackground(t *testing.T, browser *rod.Browser) {
	command := func(id, line string) modeltest.Call {
		args := object{"command": line, "description": "Run", "run_in_background": true}
		return modeltest.Call{ID: id, Tool: "bash", Args: args}
	}
	delegate := func(label string) modeltest.Call {
		return modeltest.Call{ID: label, Tool: "subagent", Args: object{"description": label, "prompt": "child's task"}}
	}
	const server = `echo $((6*7)); until [ -e more ]; do sleep 0.1; done; printf '4\033[0m9'; sleep 600`
	s := serve(t, func(r *modeltest.Request) modeltest.Reply {
		switch {
		case r.Mentions("child's task") && !r.Mentions("begin"):
			return neverEnd(r)
		case r.Step() == 0:
			return modeltest.Reply{Calls: []modeltest.Call{
				command("a", server), command("b", "exit 3"), delegate("Scout"), delegate("Judge"),
			}}
		case r.Mentions("read it") && !strings.Contains(r.LastResult(), "[status"):
			return modeltest.Use("job_output", object{"job_id": "bash-1"})
		}
		return modeltest.Say(fmt.Sprint("told: ", r.Mentions("The user stopped"), ", read: ", r.LastResult()))
	})
	p := s.open(browser)
	p.say("begin")
	p.see(".background > summary", "3 running · 1 failed")
	p.click(".job summary", "echo")
	p.see(".job .output", "42")
	dshtest.WriteFile(t, filepath.Join(s.Cwd, "more"), "")
	p.see(".job .output", "49")

	p.click(".job:has([title=Scout]) button", "Stop")
	p.see(".job:has([title=Scout])", "Stopped")
	p.click(".tabs a", "Trajectory")
	p.see(".job:has([title=Judge])", "Running")
	p.click(".job:has([title^=echo]) button", "Stop")
	p.see(".job:has([title^=echo])", "Stopped")
	p.click(".job a", "Judge")
	p.see(".draft", "half")
	p.click(".top a", "Parent")
	p.say("read it")
	p.see(".assistant", "told: true, read: 42\n4")
}

func testRalphCommand(t *testing.T, browser *rod.Browser) {
	p := serve(t, func(r *modeltest.Request) modeltest.Reply {
		if slices.Contains(r.ToolNames(), "structured_output") {
			return worker("complete", "Did it")
		}
		return modeltest.Say("over")
	}).open(browser)
	p.say("/ralph make it pass --verify true")
	p.see(".command", "they go first")
	p.holds("#message", "/ralph make it pass --verify true")
	p.say("/ralph --max-rounds 1 --verify 'test -e absent' make it pass")
	p.see(".run header", "Out of rounds")
	p.lists("h1", "make it pass")
	p.see(".background > summary", "1 failed")
	p.say("/ralph --verify 'test -d .' make it pass")
	p.see(".run header", "Verified")
	p.see(".background > summary", "1 failed · 1 ended")
	p.click(".background > summary", "")
	p.click(".job a", "make it pass")
	p.see("#place + .run", "Verified")
}

func testSearchHit(t *testing.T, browser *rod.Browser) {
	s := serve(t, sayDone)
	c := s.signIn()
	session := c.begin("start")
	for i := range 50 {
		text := fmt.Sprint("filler ", i)
		if i == 10 {
			text = "where the zebra is"
		}
		c.call("send", object{"session": session, "text": text})
	}
	c.awaitTurns(session, 51)
	p := s.open(browser)
	p.fill("#search", "zebra")
	p.see(".session small", "zebra")
	p.click(".session", "zebra")
	const inView = `() => {
		const [match] = CSS.highlights.get('match'), { top } = match.getBoundingClientRect()
		return top > 48 && top < 500 && match.toString()
	}`
	p.until(func() bool { return p.eval(inView) == "zebra" }, "the match in view")
	p.reload()
	p.until(func() bool { return p.eval(inView) == "zebra" }, "the match in view again")
}

func testFolderPicker(t *testing.T, browser *rod.Browser) {
	s := serve(t, sayDone)
	dshtest.WriteFile(t, filepath.Join(s.Cwd, "项目", "inner", "file"), "")
	dshtest.WriteFile(t, filepath.Join(s.Cwd, "file"), "")
	require.NoError(t, os.Symlink("项目", filepath.Join(s.Cwd, "link")))
	p := s.open(browser)
	p.click("button", "Browse")
	p.lists(".folders li", "link", "项目")
	p.fill(".folders input", filepath.Join(s.Cwd, "absent"))
	p.click("button", "Use this folder")
	p.see(".folders .problem", "not a directory")
	p.click(".folders li button", "项目")
	p.lists(".folders li", "inner")
	p.click("button", "Use this folder")
	p.gone("dialog")
	p.reload()
	p.say("go")
	p.see(".top", "项目")
}
