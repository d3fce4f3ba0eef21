package web_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-rod/rod"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/dshtest/vendortest"
	"github.com/dsh-go/dsh/runtime/wasm/wasmtest"
)

func TestManagingInChromium(t *testing.T) {
	browser := startBrowser(t)
	for name, test := range map[string]func(*testing.T, *rod.Browser){
		"grants": testGrants, "config": testConfig, "connect": testConnect, "picked model": testPickedModel,
	} {
		t.Run(name, func(t *testing.T) { test(t, browser) })
	}
}

// toolModule is a guest with one tool, which injects a service and has more registrations.
func toolModule(tool, service string, more ...string) []byte {
	const spec = `{"name": %q, "description": "Says hello", "parameters": {"type": "object"}}`
	registration := fmt.Sprintf(`{"method": "tools.register", "payload": `+spec+`}`, tool)
	const manifest = `{"abi": 1, "name": "x", "inject": ["tools", %q], "registrations": [%s]}`
	return wasmtest.Guest{
		Manifest: fmt.Sprintf(manifest, service, strings.Join(append(more, registration), ",")),
		Reply:    `{"value": "hello"}`,
	}.Bytes()
}

// screenshot saves what the page shows, for a person who names a directory for that.
func (p page) screenshot(name string) {
	if dir := os.Getenv("DSH_TEST_SCREENSHOTS"); dir != "" {
		image, err := p.Screenshot(false, nil)
		require.NoError(p.t, err)
		dshtest.WriteFile(p.t, filepath.Join(dir, name+".png"), image)
	}
}

func testGrants(t *testing.T, browser *rod.Browser) {
	s := serve(t, nil)
	p := s.open(browser)
	module, patchFile := filepath.Join(s.Home, "plugins", "x.wasm"), filepath.Join(s.Home, "cordis.patch.yml")
	first := toolModule("one", "tools", `{"method": "grants.want", "payload": "read:docs"}`)
	p.drop("x.wasm", first)
	p.see(".offer", "It may read the files in the workspace's docs")
	assert.Equal(t, []string{"Adds the tool one: Says hello"}, p.texts(".adds li"))
	assert.NotContains(t, p.texts("dialog")[0], "Loading")
	assert.NoFileExists(t, module)
	p.click(".offer [type=checkbox]", "")
	p.screenshot("offer")
	p.click(".offer button", "Install")
	p.see(".facts", "read:docs")
	p.screenshot("row")

	p.fill("[name=more]", "bogus:thing")
	p.click(".configure button", "Save")
	p.see(".configure .problem", "there is no grant")
	assert.NotContains(t, readFile(t, patchFile), "bogus")

	p.eval(`() => localStorage.setItem('language', 'zh')`)
	p.drop("x.wasm", toolModule("two", "tools", `{"method": "grants.want", "payload": "events:session"}`))
	p.see(".offer", "不再授予：read:docs")
	p.see(".offer", "实时读取")
	p.screenshot("offer-zh")
	assert.Equal(t, string(first), readFile(t, module))
	p.click(".offer button", "安装")
	p.see(".tryout", "two")
	assert.NotContains(t, readFile(t, patchFile), "grants")

	p.click("article header button", "移除")
	p.click("dialog .primary", "移除")
	p.see(".reloads", "已移除 x")
	assert.NoFileExists(t, module)
}

func testConfig(t *testing.T, browser *rod.Browser) {
	s := newSite(t, nil)
	patchFile := filepath.Join(s.Home, "cordis.patch.yml")
	const mine = "- id: tool-ralph\n  merge:\n    stallRounds: !!js 1 + 2 # computed\n"
	dshtest.WriteFile(t, patchFile, mine)
	p := s.start("--no-open").open(browser)
	p.click(".nav", "Plugins")
	p.click(".plugins a", "tool-ralph")
	typed := func() string { return p.see("[name=config]", "").MustProperty("value").Str() }
	shown := typed()
	p.fill("[name=config]", shown+"nonsense: 1\n")
	p.click(".configure button", "Save")
	p.see(".configure .problem", "nonsense")
	p.see(".configure", "Comes with the name").MustScrollIntoView()
	p.screenshot("config")
	assert.Equal(t, shown+"nonsense: 1\n", typed())
	assert.Equal(t, mine, readFile(t, patchFile))

	p.fill("[name=config]", strings.Replace(shown, "maxRounds: 256", "maxRounds: 7", 1))
	p.click(".configure button", "Save")
	p.see(".toasts", "Saved")
	assert.Equal(t, mine+"    maxRounds: 7\n", readFile(t, patchFile))
}

func testConnect(t *testing.T, browser *rod.Browser) {
	s := newSite(t, func(*modeltest.Request) modeltest.Reply { return modeltest.Say("hello") })
	withKey := s.Env
	s.Env = slices.DeleteFunc(slices.Clone(s.Env), func(e string) bool { return strings.HasPrefix(e, "DEEPSEEK_API_KEY") })
	settingsFile := filepath.Join(s.Home, "settings.yaml")
	const mine = "agent-default-model:\n  maxTokens: 900 # short\nllm-openai:\n  providers:\n    local:\n" +
		"      baseURL: %s\n      defaultContextWindow: 99000\n      models:\n        - id: big # mine\n"
	gone := httptest.NewServer(nil)
	gone.Close()
	dshtest.WriteFile(t, settingsFile, fmt.Sprintf(mine, gone.URL))
	p := s.start("--no-open").open(browser)
	p.say("too early")
	p.click(".turn-end a", "Connect a model in Settings")
	p.fill(".setup [name=key]", "Bearer sk-typed")
	p.click(".setup button", "Save")
	p.see(".setup .problem", "give the key alone")

	p.choose("Provider", "local")
	assert.Equal(t, gone.URL, p.see("[name=baseURL]", "").MustProperty("value").Str())
	p.fill(".setup [name=model]", "small")
	p.click(".setup button", "Save")
	p.see(".setup .problem", "nothing was saved")
	p.screenshot("setup")
	assert.Equal(t, fmt.Sprintf(mine, gone.URL), readFile(t, settingsFile))

	p.fill("[name=baseURL]", s.Model.URL)
	p.click(".setup button", "Save")
	p.see(".setup", "New sessions use local/small")
	for _, kept := range []string{"maxTokens: 900 # short", "defaultContextWindow: 99000", "- id: big # mine"} {
		assert.Contains(t, readFile(t, settingsFile), kept)
	}
	p.see(".toasts", "Saved")
	p.click(".session", "")
	p.say("again")
	p.see(".assistant", "hello")

	s.kill()
	s.Env = withKey
	p = s.start("--no-open").open(browser)
	p.click(".nav", "Settings")
	assert.Equal(t, s.Model.URL, p.see("[name=baseURL]", "").MustProperty("value").Str())
	p.choose("Provider", "deepseek-official")
	p.see(".setup", "in the environment")
	p.click(".setup button", "Save")
	p.see(".setup", "New sessions use deepseek-official/deepseek-flash")
}

func testPickedModel(t *testing.T, browser *rod.Browser) {
	s := serve(t, sayDone)
	settingsFile := filepath.Join(s.Home, "settings.yaml")
	p := s.open(browser)
	p.choose("Model", p.see("option", "deepseek-v4-pro").MustProperty("value").Str())
	p.see("button", "Make default")
	s.kill()
	p = s.start("--no-open").open(browser)
	p.see("option:checked", "deepseek-v4-pro")
	assert.NoFileExists(t, settingsFile)
	p.click("button", "Make default")
	p.see(".toasts", "New sessions use deepseek-official/deepseek-v4-pro")
	assert.Contains(t, readFile(t, settingsFile), "model: deepseek-v4-pro")
}

func TestAKeyIsSavedForEachKindOfProvider(t *testing.T) {
	s := newSite(t, sayDone)
	s.SkipAudit()
	s.Env = append(s.Env, "AZURE_OPENAI_ENDPOINT="+s.Model.URL)
	servers := map[string]*vendortest.Server{}
	for _, v := range vendortest.Vendors() {
		refusal := vendortest.Reply{Status: http.StatusUnauthorized, Raw: `{"error": {"message": "bad key"}}`}
		servers[v.Name] = v.Start(t, refusal, vendortest.Reply{Text: "hello from " + v.Name})
		s.Env = append(s.Env, v.BaseURLEnv+"="+servers[v.Name].URL)
	}
	c := s.start("--no-open").signIn()
	answer := func() any {
		session := c.begin("go")
		c.awaitTurns(session, 1)
		return c.call("export", object{"session": session, "markdown": true})["text"]
	}
	for _, v := range vendortest.Vendors() {
		form := object{"provider": v.Name, "key": vendortest.Key, "model": v.Model}
		assert.Contains(t, c.refusal("setup", form), "nothing was saved")
		assert.Contains(t, c.refusal("setup", object{"provider": v.Name, "model": v.Model}), "EMPTY_KEY")
		c.call("setup", form)
		assert.Contains(t, answer(), "hello from "+v.Name)
	}

	c.call("setup", object{"provider": "azure", "key": "azure-key", "model": "my-deployment"})
	assert.Contains(t, answer(), "done")
	requests := s.Model.Requests()
	assert.Equal(t, "my-deployment", requests[len(requests)-1].Model)
	assert.Equal(t, "Bearer azure-key", requests[len(requests)-1].Header.Get("Authorization"))
	assert.NotContains(t, readFile(t, filepath.Join(s.Home, "settings.yaml")), "azure-key")
}

func TestRefusedChangeDisturbsNoTurn(t *testing.T) {
	asked, release := make(chan struct{}, 9), make(chan struct{})
	s := newSite(t, func(r *modeltest.Request) modeltest.Reply {
		asked <- struct{}{}
		await(r, release)
		return modeltest.Say("undisturbed")
	})
	dshtest.WriteFile(t, filepath.Join(s.Home, "settings.yaml"), "llm-deepseek: {maxTokens: 500}\n")
	c := s.start("--no-open").signIn()
	session := c.begin("go")
	<-asked
	for _, id := range []string{"tools", "llm", "subprocess"} {
		assert.Contains(t, c.refusal("patch", object{"id": id, "disabled": true}), "ROW_LEFT_WAITING")
	}
	for want, edit := range map[string]object{
		"not a directory":  {"id": "session-persistence-sqlite", "config": "path: settings.yaml/sessions.db"},
		"VALUE_OVERRIDDEN": {"id": "llm-deepseek", "config": "maxTokens: 9"},
		"GRANT_SHIPPED":    {"id": "tool-ralph", "grants": []string{}},
	} {
		assert.Contains(t, c.refusal("patch", edit), want)
	}
	assert.NoFileExists(t, filepath.Join(s.Home, "cordis.patch.yml"))
	close(release)
	c.awaitTurns(session, 1)
	assert.Contains(t, c.call("export", object{"session": session, "markdown": true})["text"], "undisturbed")
}

func TestBadModuleNeverReplacesAGoodOne(t *testing.T) {
	c := serve(t, nil).signIn()
	good := string(toolModule("one", "tools"))
	assert.Contains(t, c.post("install?name=x.wasm", good).body, `"id":"x"`)
	for _, disabled := range []bool{false, true} {
		c.call("patch", object{"id": "x", "disabled": disabled})
		for want, bad := range map[string][]byte{
			"PLUGIN_NOT_LOADABLE": []byte(good[:40]),
			"PLUGIN_WOULD_WAIT":   toolModule("one", "absent"),
			"already registered":  toolModule("bash", "tools"),
		} {
			assert.Contains(t, c.post("install?name=x.wasm", string(bad)).body, want)
			assert.Equal(t, good, readFile(t, filepath.Join(c.Home, "plugins", "x.wasm")))
		}
	}
}

func TestAChangeIsJudgedWithTheProgramsOwnServices(t *testing.T) {
	s := newSite(t, nil)
	s.Program = dshtest.Program(t, "./apps/web/testdata/custom")
	c := s.start("--no-open").signIn()
	assert.Contains(t, c.post("install?name=x.wasm", string(toolModule("one", "colour"))).body, `"id":"x"`)
	assert.Contains(t, c.refusal("patch", object{"id": "palette", "disabled": true}), "painter would be left waiting")
	c.call("patch", object{"id": "painter", "disabled": false})
}

func TestRevokingANeededGrantDisablesTheRow(t *testing.T) {
	c := serve(t, nil).signIn()
	guard := toolModule("one", "tools", `{"method": "tools.guard", "payload": {"only": ["*"]}}`)
	assert.Contains(t, c.post(`install?name=x.wasm&grants=["events:tools"]`, string(guard)).body, `"id":"x"`)
	assert.Equal(t, object{"disabled": true}, c.call("patch", object{"id": "x", "grants": []string{}}))
	assert.NotContains(t, readFile(t, filepath.Join(c.Home, "cordis.patch.yml")), "events:tools")
	assert.Contains(t, c.refusal("patch", object{"id": "x", "disabled": false}), "needs a grant")
}
