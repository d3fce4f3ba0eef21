package web_test

import (
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
)

func startBrowser(t testing.TB) *rod.Browser {
	dshtest.Slow(t, "chromium")
	chromium := launcher.New().Bin(needProgram(t, "chromium")).Leakless(false).NoSandbox(os.Geteuid() == 0).
		Set("disable-gpu").Set("disable-quic").Set("disable-component-update").Set("lang", "en").
		Set("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	address, err := chromium.Launch()
	require.NoError(t, err)
	browser := rod.New().ControlURL(address).NoDefaultDevice()
	t.Cleanup(func() {
		if browser.Close() != nil {
			chromium.Kill()
		}
		chromium.Cleanup()
	})
	require.NoError(t, browser.Connect())
	return browser
}

// page is a tab, which fails its test if a script throws or the content policy is broken.
type page struct {
	*rod.Page
	t testing.TB
}

// open signs in as dsh has a browser do it: through the private file.
func (s *site) open(browser *rod.Browser) page {
	tab, err := browser.Page(proto.TargetCreateTarget{})
	require.NoError(s.t, err)
	p := page{tab, s.t}
	var mu sync.Mutex
	var problems []string
	note := func(problem string) { mu.Lock(); problems = append(problems, problem); mu.Unlock() }
	go tab.EachEvent(func(e *proto.RuntimeExceptionThrown) { note(e.ExceptionDetails.Exception.Description) },
		func(e *proto.LogEntryAdded) {
			if e.Entry.Source == proto.LogLogEntrySourceSecurity {
				note(e.Entry.Text)
			}
		})()
	s.t.Cleanup(func() {
		if s.t.Failed() {
			s.t.Log("the page showed:\n", p.eval(`() => document.body.innerText`))
		}
		_ = tab.Close()
		mu.Lock()
		defer mu.Unlock()
		assert.Empty(s.t, problems)
	})
	p.resize(1280, 800)
	require.NoError(s.t, tab.Navigate("file://"+s.linkFile()))
	p.see("h1", "New session")
	return p
}

func (p page) resize(width, height int) {
	require.NoError(p.t, p.SetViewport(&proto.EmulationSetDeviceMetricsOverride{Width: width, Height: height, DeviceScaleFactor: 1}))
}

// eval returns a script's result as text, or "" while the page is changing.
func (p page) eval(script string, args ...any) string {
	result, err := p.Eval(script, args...)
	if err != nil {
		return ""
	}
	return result.Value.String()
}

// until polls less often than dshtest does, because asking a browser is costly.
func (p page) until(condition func() bool, what string) {
	p.t.Helper()
	if !condition() {
		require.Eventually(p.t, condition, dshtest.Timeout, 40*time.Millisecond, what)
	}
}

const findScript = `(selector, text) => [...document.querySelectorAll(selector)].find(e => (e.textContent + e.ariaLabel).includes(text))`

// see waits for an element whose text or label holds text.
func (p page) see(selector, text string) *rod.Element {
	p.t.Helper()
	var found *rod.Element
	p.until(func() bool {
		found, _ = p.Sleeper(rod.NotFoundSleeper).ElementByJS(rod.Eval(`(s, t) => (`+findScript+`)(s, t) ?? null`, selector, text))
		return found != nil
	}, selector+" with "+text)
	return found
}

func (p page) gone(selector string) {
	p.t.Helper()
	p.until(func() bool { return p.eval(`s => !document.querySelector(s)`, selector) == "true" }, "the end of "+selector)
}

func (p page) texts(selector string) []string {
	return strings.Split(p.eval(`s => [...document.querySelectorAll(s)].map(e => e.textContent).join('|')`, selector), "|")
}

// click finds and clicks in one step, so that a redraw cannot come between.
func (p page) click(selector, text string) {
	p.t.Helper()
	p.until(func() bool {
		return p.eval(`(s, t) => { const e = (`+findScript+`)(s, t); if (!e || e.disabled || e.closest('[aria-busy]')) return false; e.click(); return true }`, selector, text) == "true"
	}, selector+" with "+text)
}

func (p page) fill(selector, text string) {
	p.t.Helper()
	_, err := p.see(selector, "").Eval(`() => { this.focus(); this.select() }`)
	require.NoError(p.t, err)
	require.NoError(p.t, p.InsertText(text))
}

func (p page) choose(label, value string) {
	p.t.Helper()
	_, err := p.see("select[aria-label="+label+"]", "").Eval(`value => { this.value = value; this.dispatchEvent(new Event('change')) }`, value)
	require.NoError(p.t, err)
}

func (p page) press(keys ...input.Key) { require.NoError(p.t, p.Keyboard.Type(keys...)) }

func (p page) say(text string) {
	p.t.Helper()
	p.fill("#message", text)
	p.press(input.Enter)
}
