package web_test

import (
	"net/http"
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
	"github.com/dsh-go/dsh/runtime/wasm/wasmtest"
)

func TestRecoveryInChromium(t *testing.T) {
	browser := startBrowser(t)
	for name, test := range map[string]func(*testing.T, *rod.Browser){
		"recalled": testRecalledMessage, "refused key": testRefusedKey, "busy button": testBusyButton,
		"double enter": testDoubleEnter, "config draft": testConfigDrafts, "goal draft": testGoalDraft,
		"setup draft": testSetupDraft, "no key": testLongWorkWithNoKey, "huge budget": testHugeBudget,
	} {
		t.Run(name, func(t *testing.T) { test(t, browser) })
	}
}

func (p page) storage() string { return p.eval(`() => JSON.stringify([localStorage, sessionStorage])`) }

func testRecalledMessage(t *testing.T, browser *rod.Browser) {
	p := serve(t, sayDone).open(browser)
	p.say("first")
	p.see(".turn-end", "")
	// A try fails at once, but can be made to reach the server later.
	p.intercept("send", `send => window.mended ? send() : (window.late = send, Promise.reject(new TypeError('cut')))`)
	p.say("second")
	p.click(".outgoing button", "Edit")
	p.holds("#message", "second")
	p.eval(`() => late()`)
	p.holds("#message", "")

	p.say("third")
	p.click(".outgoing button", "Edit")
	p.holds("#message", "third")
	p.eval(`() => { window.mended = true }`)
	p.say("third")
	p.see(".user", "third")
	p.eval(`() => late()`)
	p.say("last")
	p.lists(".user", "first", "second", "third", "last")
}

func testRefusedKey(t *testing.T, browser *rod.Browser) {
	s := serve(t, func(r *modeltest.Request) modeltest.Reply {
		if r.Model == "small" {
			return modeltest.Say("hello")
		}
		return modeltest.Reply{Status: http.StatusUnauthorized, Text: "bad key"}
	})
	c := s.signIn()
	sessions := []string{c.begin("one"), c.begin("two")}
	for _, session := range sessions {
		c.awaitTurns(session, 1)
	}
	p := s.open(browser)
	p.click(".nav", "Settings")
	p.choose("Provider", "local")
	p.fill("[name=baseURL]", s.Model.URL)
	p.fill(".setup [name=model]", "small")
	p.click(".setup button", "Save")
	p.see(".setup", "New sessions use local/small")
	p.gone(".setup [aria-busy]")
	for _, session := range sessions {
		c.call("send", object{"session": session, "text": "again"})
		c.awaitTurns(session, 2)
		assert.Contains(t, c.call("export", object{"session": session, "markdown": true})["text"], "hello")
	}
}

func testBusyButton(t *testing.T, browser *rod.Browser) {
	p := serve(t, sayDone).open(browser)
	p.say("go")
	p.intercept("fork", `send => new Promise(go => (window.held ??= []).push(go)).then(send)`)
	p.see(".turn-end button", "Fork").MustEval(`() => { this.click(); this.click() }`)
	assert.Equal(t, "1", p.eval(`() => held.length`))
	p.eval(`() => held[0]()`)
	p.see(".top", "Forked from")
}

// The keys carry their own times, so a slow machine changes nothing.
func testDoubleEnter(t *testing.T, browser *rod.Browser) {
	p := serve(t, sayDone).open(browser)
	p.say("go")
	p.intercept("fork", `() => (window.tries = (window.tries ?? 0) + 1, Promise.reject(new TypeError('cut')))`)
	p.see(".turn-end button", "Fork").MustEval(`() => this.focus()`)
	now := p.MustEval(`() => Date.now() / 1000`).Num()
	triesAfterEnter := func(seconds float64) string {
		key := input.Enter.Encode(proto.InputDispatchKeyEventTypeKeyDown, 0)
		key.Timestamp = proto.TimeSinceEpoch(now + seconds)
		require.NoError(t, key.Call(p))
		p.gone("[aria-busy]")
		return p.eval(`() => tries`)
	}
	assert.Equal(t, "1", triesAfterEnter(0))
	assert.Equal(t, "1", triesAfterEnter(0.3))
	assert.Equal(t, "2", triesAfterEnter(5))
}

func testConfigDrafts(t *testing.T, browser *rod.Browser) {
	const manifest = `{"abi": 1, "name": "mine", "config": {"type": "object", "properties": {
		"count": {"type": "integer"}, "pin": {"type": "string", "writeOnly": true}}}}`
	s := newSite(t, nil)
	dshtest.WriteFile(t, filepath.Join(s.Home, "plugins", "mine.wasm"), wasmtest.Guest{Manifest: manifest}.Bytes())
	p := s.start("--no-open").open(browser)
	p.click(".nav", "Plugins")
	p.click(".plugins a", "mine")
	p.fill(fieldNamed("count"), "7")
	p.fill(fieldNamed("pin"), "s3cret")
	for _, config := range []string{"pin: s3cret", "apiKey: s3cret"} {
		p.fill("[name=config]", config)
		p.holds("[name=config]", config)
		assert.NotContains(t, p.storage(), "s3cret")
	}
	p.fill("[name=config]", "count: many")
	p.click(".configure button", "Save")
	p.see(".configure .problem", "count")
	p.reload()
	p.holds("[name=config]", "count: many")
	p.holds(fieldNamed("count"), "7")
	p.holds(fieldNamed("pin"), "")

	p.click(".row-settings button", "Save")
	p.until(func() bool { return !strings.Contains(p.storage(), "form:settings") }, "the end of the draft")
}

func testGoalDraft(t *testing.T, browser *rod.Browser) {
	p := serve(t, neverEnd).open(browser)
	p.say("/goal do it")
	p.click(".goal button", "Edit the goal")
	p.see("dialog[open]", "")
	p.fill("[name=objective]", "do it well")
	p.reload()
	p.click(".goal button", "Edit the goal")
	p.holds("[name=objective]", "do it well")
	p.click("dialog button", "Save")
	p.gone("dialog")
	p.see(".goal strong", "do it well")
	assert.NotContains(t, p.storage(), "form:goal")
}

func testSetupDraft(t *testing.T, browser *rod.Browser) {
	s := serve(t, nil)
	p := s.open(browser)
	p.click(".nav", "Settings")
	p.choose("Provider", "local")
	p.fill("[name=baseURL]", s.Model.URL)
	p.fill("[name=key]", "s3cret")
	p.fill(".setup [name=model]", "small")
	assert.NotContains(t, p.storage(), "s3cret")
	p.reload()
	p.holds("[name=baseURL]", s.Model.URL)
	p.holds(".setup [name=model]", "small")
	p.fill("[name=baseURL]", "http://me:s3cret@127.0.0.1/v1")
	assert.NotContains(t, p.storage(), "s3cret")
}

func testLongWorkWithNoKey(t *testing.T, browser *rod.Browser) {
	for command, card := range map[string]string{"/ralph do it": ".run", "/goal do it": ".goal"} {
		s := newSite(t, nil)
		s.Env = slices.DeleteFunc(s.Env, func(entry string) bool { return strings.HasPrefix(entry, "DEEPSEEK_API_KEY") })
		p := s.start("--no-open").open(browser)
		p.say(command)
		p.see(card+" .badge", "No API key")
		p.see(card+" a", "Connect a model in Settings")
		assert.NotRegexp(t, "MISSING_CREDENTIAL|Key refused|export ", p.texts(card)[0])
		p.eval(`() => localStorage.setItem('language', 'zh')`)
		p.reload()
		p.see(card+" .badge", "密钥")
		assert.NotRegexp(t, "MISSING_CREDENTIAL|密钥被拒|export ", p.texts(card)[0])
	}
}

func testHugeBudget(t *testing.T, browser *rod.Browser) {
	p := serve(t, neverEnd).open(browser)
	p.say("/goal do it")
	p.click(".goal button", "Edit the goal")
	p.see("dialog[open]", "")
	for _, field := range []string{"[name=budget]", "[name=rounds]"} {
		p.fill(field, "1e30")
		p.see(field+":out-of-range", "")
	}
}
