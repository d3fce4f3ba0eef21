package web_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestPageShowsWhatHappened(t *testing.T) {
	browser := startBrowser(t)
	for name, test := range map[string]func(*testing.T, *rod.Browser){
		"calls": testCallOutcomes, "stopped approval": testStoppedApproval, "failed runs": testFailedRuns,
		"queued and stopped": testQueuedAndStopped, "budget": testRunBudget, "silence": testSilence,
		"phone": testPhone, "signed out": testSignedOut,
	} {
		t.Run(name, func(t *testing.T) { test(t, browser) })
	}
}

func shellCall(command string) modeltest.Reply {
	return modeltest.Use("bash", object{"command": command, "description": "Run it"})
}

func workflowCall(script string) modeltest.Reply {
	return modeltest.Use("workflow", object{"meta": object{"name": "survey", "description": "Looks"}, "script": script})
}

// inChinese changes the language of the page that is open.
func (p page) inChinese() {
	p.eval(`() => { localStorage.setItem('language', 'zh'); dispatchEvent(new Event('storage')) }`)
}

func testCallOutcomes(t *testing.T, browser *rod.Browser) {
	var s *site
	s = newSite(t, func(r *modeltest.Request) modeltest.Reply {
		lines := func(word string) string { return strings.Repeat(word+strings.Repeat(" filler", 8)+"\n", 400) }
		return modeltest.Steps(
			modeltest.Use("write", object{"file_path": "big.txt", "content": lines("old")}),
			modeltest.Use("write", object{"file_path": "big.txt", "content": lines("new")}),
			modeltest.Use("str_replace_editor", object{"command": "view", "path": filepath.Join(s.Cwd, "big.txt")}),
			shellCall(`printf '\033[31mred\033[0m\n'; exit 3`),
			modeltest.Use("bash", object{"command": "sleep 60", "description": "Wait", "timeoutMs": 50}),
			shellCall("true"),
			modeltest.Reply{Text: "over", PromptTokens: 500_000},
		)(r)
	})
	dshtest.WriteFile(t, filepath.Join(s.Home, "cordis.patch.yml"), "- {id: tool-str-replace-editor, disabled: false}\n")
	p := s.start("--no-open").open(browser)
	p.say("go")
	p.see(".turn-end", "")
	assert.Equal(t, []string{"+400 -0", "+400 -400"}, p.texts(".counts"))
	assert.Contains(t, p.texts(".tool summary")[2], "big.txt")
	assert.Equal(t, []string{"Exit code 3", "Timed out"}, p.texts(".tool .badge.bad"))
	p.click(".tool summary", "exit 3")
	p.see(".tool .code", "red\n[exit code: 3]")

	p.click(".tabs a", "Trajectory")
	p.see(".step.total", "Steps: 7")
	p.see("button.step", "500K")
	p.click("button.step", "sleep 60")
	p.see("dialog h2", "turn 1, step 5")
}

func testStoppedApproval(t *testing.T, browser *rod.Browser) {
	s := serve(t, modeltest.Steps(modeltest.Use("bash", object{
		"command": "true", "description": "Try", "sandbox_permissions": "workspace-write", "justification": "To write.",
	})))
	p := s.open(browser)
	p.choose("Permission", "read-only")
	p.say("go")
	p.see(".approval", "To write.")
	p.inChinese()
	p.see(".approval", "提升为“可写工作区”：To write.")
	p.click(".composer button", "停止")
	p.see(".tool .badge", "已停止")
	p.say("/permission")
	p.see(".command", "权限预设：read-only")
}

func testFailedRuns(t *testing.T, browser *rod.Browser) {
	s := serve(t, func(r *modeltest.Request) modeltest.Reply {
		switch {
		case r.Mentions("bad child"), r.Mentions("This is round 1"):
			return modeltest.Reply{Status: 400, Text: "no"}
		case r.Mentions("good child"):
			return modeltest.Say("fine")
		}
		return modeltest.Steps(
			workflowCall(`phase('A'); await agent('bad' + ' child'); await agent('bad' + ' child 2')`),
			workflowCall(`phase('B'); await agent('bad' + ' child'); await agent('good' + ' child', {label: 'the good one'})`),
			modeltest.Use("ralph", object{"objective": "Do it"}),
			modeltest.Say("over"),
		)(r)
	})
	p := s.open(browser)
	p.say("go")
	p.see(".turn-end", "")
	assert.Equal(t, []string{"Failed", "Partly done", "Failed"}, p.texts(".run > header .badge"))
	assert.Equal(t, []string{"A0/2", "B1/2"}, p.texts(".phase"))
	p.click(".tabs a", "Trajectory")
	p.lists("button.step .badge", "1 failed", "1 failed", "1 failed")
	p.click(".tabs a", "Chat")
	p.click("a.child", "the good one")
	p.see("h1", "the good one")
}

func testQueuedAndStopped(t *testing.T, browser *rod.Browser) {
	s := newSite(t, func(r *modeltest.Request) modeltest.Reply {
		switch {
		case r.Mentions("slow child"):
			return modeltest.Reply{Hang: true}
		case r.Mentions("quick child"):
			return modeltest.Say("fine")
		}
		return workflowCall(`phase('All'); await Promise.all(Array.from({length: 25}, (_, i) =>
			agent((i < 20 ? 'quick' : 'slow') + ' child', {label: 'number ' + i})))`)
	})
	patch := "- {id: workflow-worker-thread, merge: {maxConcurrentAgents: 2}}\n"
	dshtest.WriteFile(t, filepath.Join(s.Home, "cordis.patch.yml"), patch)
	p := s.start("--no-open").open(browser)
	p.say("go")
	p.see(".run header", "20 of 25 done · 3 queued")
	p.until(func() bool {
		return p.eval(`() => {
			const list = document.querySelector('.run .rows').getBoundingClientRect()
			const last = [...document.querySelectorAll('.child .dot.busy')].at(-1)?.getBoundingClientRect()
			return last?.top >= list.top && last.bottom <= list.bottom
		}`) == "true"
	}, "the running children to be in view")
	p.click(".composer button", "Stop")
	p.see(".run header", "20 of 25 done · 2 stopped · 3 not started")
	p.see(".child", "Stopped")
	p.see(".turn-end", "Stopped")
	p.gone(".run .bad, .run .problem")
	assert.NotContains(t, p.texts("main")[0], "context canceled")
}

func testRunBudget(t *testing.T, browser *rod.Browser) {
	release := make(chan struct{})
	s := serve(t, func(r *modeltest.Request) modeltest.Reply {
		if r.Mentions("costly child") {
			await(r, release)
			return modeltest.Reply{Text: "fine", PromptTokens: 5000}
		}
		return modeltest.Steps(workflowCall(`for (const i of [1, 2, 3]) await agent('costly' + ' child ' + i)`),
			modeltest.Say("over"))(r)
	})
	p := s.open(browser)
	setBudget := func(tokens string) {
		p.click(".run button", "Budget")
		p.see("dialog[open] [name=budget]", "").MustEval(`value => { this.value = value }`, tokens)
		p.click("dialog button", "Save")
		p.gone("dialog")
	}
	p.say("go")
	p.see(".child", "")
	setBudget("1000")
	p.see(".run header", "0 of 1K tokens")
	close(release)
	p.see(".run header", "Budget spent")
	p.see(".turn-end", "")

	setBudget("7000")
	s.kill()
	p = s.start("--no-open").open(browser)
	p.click(".session", "")
	p.see(".run header", "of 7K tokens")
	p.click(".run button", "Resume")
	p.see(".run header", "10K of 7K tokens")
	p.see(".run button", "Resume")
	setBudget("")
	p.see(".run header", "10K tokens")
	p.click(".run button", "Resume")
	p.see(".run header", "Completed")
}

func testSilence(t *testing.T, browser *rod.Browser) {
	var requests atomic.Int32
	s := serve(t, func(r *modeltest.Request) modeltest.Reply {
		if requests.Add(1) == 1 {
			return modeltest.Reply{Status: 503, Text: "overloaded"}
		}
		await(r, nil)
		return modeltest.Reply{}
	})
	p := s.open(browser)
	p.say("go")
	p.see(".working", "Waiting for the model for")
	p.see(".working", "Retries: 1")
}

func testPhone(t *testing.T, browser *rod.Browser) {
	p := serve(t, modeltest.Steps(modeltest.Say("hello"))).open(browser)
	p.say("go")
	p.click("button", "Fork from here")
	p.see(".top", "Forked from")
	p.resize(390, 700)
	p.eval(`async () => (await import(document.querySelector('[href$="/state.js"]').href)).toast('Oh no', true)`)
	p.see(".toasts .failed", "Oh no")
	assert.Empty(t, p.eval(`() => [...document.querySelectorAll('.top > *, main button:not(.hover *)')].filter(e => {
		const { x, y, width, height, right } = e.getBoundingClientRect()
		return width * height > 0 && (right > innerWidth || !e.contains(document.elementFromPoint(x + width / 2, y + height / 2)))
	}).map(e => e.outerHTML).join()`), "it is covered, or off the page")

	focused := func(label string) {
		p.until(func() bool { return p.eval(`() => document.activeElement.ariaLabel`) == label }, "focus on "+label)
	}
	require.NoError(t, p.see(".top button", "Export").Focus())
	p.press(input.Enter)
	p.see("dialog[open]", "Markdown")
	p.press(input.Escape)
	focused("Export")
	require.NoError(t, p.see("body > :first-child", "Skip to the content").Focus())
	p.press(input.Enter)
	focused("Message")
}

func testSignedOut(t *testing.T, browser *rod.Browser) {
	s := serve(t, nil)
	assert.Equal(t, http.StatusUnauthorized, s.request("GET", s.origin, "").status)
	p := s.open(browser)
	p.MustSetCookies()
	require.NoError(t, p.Navigate(s.origin+"/settings"))
	p.see("code", s.linkFile())
	assert.Equal(t, "560px", p.eval(`() => getComputedStyle(document.querySelector('main')).maxWidth`))
}
