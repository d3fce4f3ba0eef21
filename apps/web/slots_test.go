package web_test

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/wasm/wasmtest"
)

func fieldNamed(name string) string { return "[data-field=" + name + "]" }

func (p page) valueOf(name string) string {
	return p.eval(`s => document.querySelector(s).value`, fieldNamed(name))
}

func (p page) background() string {
	return p.eval(`() => getComputedStyle(document.body).backgroundColor`)
}

// TestSlotsInChromium uses one page throughout, since nothing may need it to be loaded again.
func TestSlotsInChromium(t *testing.T) {
	module := dshtest.Guest(t, "ctxsvc/person/slots/testdata/board")
	s := serve(t, modeltest.Steps(modeltest.Use("add_task", object{"title": "Ship it", "hours": 5}), modeltest.Say("Done.")))
	p := s.open(startBrowser(t))
	p.eval(`() => { window.neverReloaded = true }`)
	p.drop("board.wasm", module)
	p.see(".offer", "show status items and panels, marked as its own")
	p.see(".offer", "run pages of its own in your browser")
	p.see(".adds", "the panel tasks")
	p.eval(`() => document.querySelectorAll('.offer [type=checkbox]:not(:checked)').forEach(box => box.click())`)
	p.click(".offer button", "Install")
	p.see(".status-bar", "boardSprint: 0 open")

	useSettings(t, s, p)
	usePanel(t, p)

	p.click(".nav", "New session")
	p.say("add a task")
	p.see(".plugin-card", "Plugin board")
	p.see(".plugin-card strong", "Ship it")
	p.see(".status-bar", "3 open")
	p.see(".plugin-panel td", "Ship it")
	p.see(".turn-end", "")
	p.screenshot("slots-light")
	session := p.eval(`() => location.pathname`)

	p.fill(fieldNamed("title"), "half a thought")
	dshtest.WriteFile(t, filepath.Join(s.Home, "plugins", "board.wasm"), bytes.ReplaceAll(module, []byte("%s: %d open"), []byte("%s: %d left")))
	p.see(".status-bar", "3 left")
	assert.Equal(t, "half a thought", p.valueOf("title"))

	own := p.background()
	p.click(".nav", "Settings")
	p.choose("Colours", "board/night")
	p.until(func() bool { return p.background() == "rgb(15, 30, 39)" }, "the theme")
	assert.Contains(t, readFile(t, filepath.Join(s.Home, "settings.yaml")), "theme: board/night")
	p.screenshot("slots-theme")
	p.click("a.session", "")
	p.see(".plugin-card", "")
	p.eval(`() => { localStorage.setItem('language', 'zh'); dispatchEvent(new Event('storage')) }`)
	p.see(".plugin-panel header", "插件 board")
	p.screenshot("slots-dark-zh")
	p.resize(390, 760)
	p.screenshot("slots-narrow-panel")
	p.click(".plugin-panel header button", "")
	p.gone(".plugin-panel")
	p.screenshot("slots-narrow")
	p.resize(1280, 800)
	p.eval(`() => { localStorage.setItem('language', 'en'); dispatchEvent(new Event('storage')) }`)

	p.eval(`() => addEventListener('message', event => { window.told = event.data })`)
	p.click(".slot-links a", "Wall")
	p.see(".top", "Plugin board")
	p.until(func() bool { return p.eval(`() => window.told`) == "Tasks: 3" }, "the page's call")
	p.click(".slot-links button", "Tasks")
	p.click(".plugin-panel button", "Lunch")
	p.until(func() bool { return p.eval(`() => window.told`) == "Tasks: 4" }, "the page's refresh")
	p.click(".slot-links button", "Broken")
	p.see(".plugin-panel .problem", "the board fell over")
	p.screenshot("slots-page")

	require.NoError(t, os.Remove(filepath.Join(s.Home, "plugins", "board.wasm")))
	p.gone(".status-bar, .plugin-panel, .slot-links, iframe")
	assert.Equal(t, own, p.background())
	p.click("a.session", "")
	p.see(".plugin-card td", "Ship it")
	assert.Equal(t, session, p.eval(`() => window.neverReloaded && location.pathname`))
}

func useSettings(t *testing.T, s *site, p page) {
	patchFile := filepath.Join(s.Home, "cordis.patch.yml")
	before := readFile(t, patchFile)
	assert.Equal(t, "Sprint", p.see(fieldNamed("heading"), "").MustProperty("placeholder").Str())
	p.fill(fieldNamed("heading"), "Week: 12")
	p.fill(fieldNamed("limit"), "0")
	p.fill(fieldNamed("pin"), "hunter2")
	p.fill(fieldNamed("labels"), "[red, green]")
	p.click(".row-settings .check input", "")
	p.click(".row-settings button", "Save")
	assert.Equal(t, "limit must be at least 1", p.see(".row-settings .problem", "limit").MustText())
	p.screenshot("slots-settings")
	assert.Equal(t, before, readFile(t, patchFile))
	assert.Equal(t, "Week: 12", p.valueOf("heading"))
	assert.Equal(t, "hunter2", p.valueOf("pin"))

	p.fill(fieldNamed("limit"), "4")
	p.click(".row-settings button", "Save")
	p.see(".status-bar", "Week: 12: 0 open")
	p.until(func() bool { return p.valueOf("pin") == "" }, "the secret to go")
	assert.Contains(t, readFile(t, patchFile), "hunter2")
	assert.Contains(t, readFile(t, patchFile), "sorted: true")
	frame := s.signIn().watch(object{"plugins": true, "row": "board"}).until(`"settings"`)
	assert.NotContains(t, string(frame), "hunter2")
	assert.Contains(t, string(frame), "pin: (hidden)")
}

func usePanel(t *testing.T, p page) {
	p.click(".status-bar button", "open")
	p.see(".plugin-panel header", "Plugin board")
	p.see(".plugin-panel .markdown", "<img src=x onerror=alert(1)>")
	p.click(".plugin-panel button", "Add")
	p.see(".plugin-panel .problem", "Title is required")
	p.fill(fieldNamed("title"), "nothing")
	p.press(input.Enter)
	p.see(".plugin-panel .problem", "that is no task")
	assert.Equal(t, "nothing", p.valueOf("title"))

	p.fill(fieldNamed("title"), "Write the docs")
	p.click(".plugin-panel .check input", "")
	p.until(func() bool { // A press that closely follows the last counts as its repeat.
		p.eval(`() => document.querySelector('.plugin-panel .said') ?? document.querySelector('.plugin-panel form button').click()`)
		return strings.Contains(p.texts(".plugin-panel .said")[0], "Added Write the docs")
	}, "the task")
	p.see(".plugin-panel tr", "Write the docssmalltrue2")
	assert.Empty(t, p.valueOf("title"))

	require.NoError(t, p.see(".plugin-panel button", "Tea").Click(proto.InputMouseButtonLeft, 2))
	p.see(".plugin-panel .said", "Noted")
	p.see(".bars", "Tea")
	p.see(".status-bar", "2 open")
}

// TestAPageReachesOnlyItsPlugin has a page ask for what it must not get, and tell the test what came of it.
func TestAPageReachesOnlyItsPlugin(t *testing.T) {
	var requests atomic.Int32
	outside := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer outside.Close()
	html := strings.ReplaceAll(`<!doctype html><img src="OUTSIDE/image"><script>
		const attempt = async use => { try { await use(); return 'open' } catch { return 'shut' } }
		Promise.all([
			() => parent.document.title, () => localStorage.length, () => document.cookie,
			() => fetch('OUTSIDE/fetch', { mode: 'no-cors' }), () => fetch('/api/ping', { mode: 'no-cors' }),
			() => open('OUTSIDE/popup').name, () => new RTCPeerConnection(),
		].map(attempt)).then(async outcomes => {
			parent.postMessage(outcomes.join() + ' ' + await dsh.call({ any: 'thing' }), '*')
			location = 'OUTSIDE/away'
		})
	</script>`, "OUTSIDE", outside.URL)
	registration := object{"method": "slots.page", "payload": object{"name": "p", "title": "Probe", "html": html}}
	manifest := object{"abi": 1, "name": "probe", "inject": []string{"slots"}, "registrations": []object{registration}}
	s := newSite(t, nil)
	dshtest.WriteFile(t, filepath.Join(s.Home, "plugins", "probe.wasm"),
		wasmtest.Guest{Manifest: string(jsonx.Must(manifest)), Reply: `"answered"`}.Bytes())
	dshtest.WriteFile(t, filepath.Join(s.Home, "cordis.patch.yml"), "- {id: probe, grants: [pages]}")
	s.start("--no-open")

	tab, err := startBrowser(t).Page(proto.TargetCreateTarget{URL: "file://" + s.linkFile()})
	require.NoError(t, err)
	p := page{tab, t} // It is not from open, since the content policy is meant to be broken.
	p.resize(1280, 800)
	p.see(".slot-links a", "Probe")
	p.eval(`() => {
		addEventListener('message', event => { window.told = event.data })
		addEventListener('securitypolicyviolation', event => { window.stopped = event.violatedDirective })
	}`)
	p.click(".slot-links a", "Probe")
	p.until(func() bool { return p.eval(`() => window.stopped`) == "frame-src" }, "the page's attempt to leave")
	assert.Equal(t, "shut,shut,shut,shut,shut,shut,shut answered", p.eval(`() => window.told`))
	assert.Zero(t, requests.Load())
}
