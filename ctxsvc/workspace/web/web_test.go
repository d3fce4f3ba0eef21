package web_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/openai"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/longwork/budget"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/sandboxpolicy"
	"github.com/dsh-go/dsh/ctxsvc/workspace/web"
	"github.com/dsh-go/dsh/ctxsvc/workspace/web/anthropicsearch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/web/webfetch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/web/websearch"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func boot(t *testing.T, policy string, options dshtest.Options) *dshtest.Tree {
	options.Plugins = []plugin.Definition{
		sandboxpolicy.Plugin(), approval.Plugin(), openai.Plugin(),
		web.Plugin(), webfetch.Plugin(), websearch.Plugin(), anthropicsearch.Plugin(),
	}
	options.Patch += "\n- {id: sandbox-policy, config: {" + policy + "}}"
	return dshtest.Boot(t, options)
}

func serve(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

func fetch(tree *dshtest.Tree, url string) tools.Result {
	return tree.Call(nil, "web_fetch", fmt.Sprintf(`{"url": %q}`, url))
}

func TestFetchGivesMarkdownAndText(t *testing.T) {
	pages := map[string][2]string{
		"/docs/page": {"text/html", `<meta charset="gbk"><script>hidden()</script><h1>` + "\xc4\xe3\xba\xc3" + `</h1>` +
			`<a href="next">Next</a><img src="data:image/png;base64,AAAA"><pre><code>if a &lt; b {}</code></pre>`},
		"/data": {"application/json", "\uFEFF" + `{"é": 1}`},
		"/long": {"text/plain", strings.Repeat("x", 2000)},
		"/file": {"application/pdf", "%PDF-1.7\x00"},
	}
	site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		page, known := pages[r.URL.Path]
		switch {
		case known:
			w.Header().Set("Content-Type", page[0])
			fmt.Fprint(w, page[1])
		case r.URL.Query().Has("to"):
			http.Redirect(w, r, r.URL.Query().Get("to"), http.StatusFound)
		case r.URL.Path == "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		default:
			http.NotFound(w, r)
		}
	})
	tree := boot(t, "mode: danger-full-access", dshtest.Options{Patch: "- {id: tool-web-fetch, config: {maxBytes: 1000}}"})

	page := fetch(tree, site+"/?to=/docs/page").Text
	assert.Contains(t, page, "<content>\n# 你好\n\n[Next]("+site+"/docs/next)\n\n```\nif a < b {}\n```\n</content>")
	assert.Contains(t, fetch(tree, site+"/data").Text, "<content>\n{\"é\": 1}\n")
	assert.Contains(t, fetch(tree, site+"/long").Text, "\n"+strings.Repeat("x", 1000)+"\n</content>\n(The page is too long")
	for url, why := range map[string]string{
		site + "/file": "application/pdf, not text", site + "/missing": "404 Not Found", site + "/loop": "10 redirects",
		site + "/?to=file:///x": "not an http", "file:///x": "not an http",
	} {
		assert.ErrorContains(t, fetch(tree, url).Err, why)
	}
}

func TestEachPrivateAddressNeedsItsOwnApproval(t *testing.T) {
	second := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a refused address was reached") })
	var visits atomic.Int32
	first := serve(t, func(w http.ResponseWriter, r *http.Request) {
		visits.Add(1)
		http.Redirect(w, r, map[string]string{"/": "/again", "/again": second}[r.URL.Path], http.StatusFound)
	})
	script := modeltest.Steps(modeltest.Use("web_fetch", map[string]string{"url": first}), modeltest.Say("done"))
	tree := boot(t, "mode: workspace-write", dshtest.Options{Model: script})
	for _, url := range []string{second, strings.Replace(second, "127.0.0.1", "localhost", 1)} {
		assert.ErrorIs(t, fetch(tree, url).Err, web.PrivateAddress)
	}

	var reasons []string
	require.NoError(t, approval.Answer(tree.Context, func(_ context.Context, r approval.Request) (approval.Outcome, error) {
		if reasons = append(reasons, r.Reason); len(reasons) == 1 {
			return approval.AllowedOnce, nil
		}
		return approval.Rejected, nil
	}))
	tree.Ask(tree.Agent(), "go")
	require.Len(t, reasons, 2)
	assert.Equal(t, "fetch "+second+": it is at the private address 127.0.0.1", reasons[1])
	assert.EqualValues(t, 2, visits.Load())
	assert.Contains(t, tree.Model.Requests()[1].LastResult(), "the user rejected")
}

func TestNoNetworkWithholdsBothTools(t *testing.T) {
	site := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the network was used") })
	tree := boot(t, "mode: workspace-write, network: false", dshtest.Options{Env: []string{"DEEPSEEK_SEARCH_BASE_URL=" + site}})
	a := tree.Agent()
	tree.Ask(a, "go")
	assert.Empty(t, tree.Model.Requests()[0].ToolNames())
	assert.ErrorIs(t, fetch(tree, site).Err, web.NoNetwork)
	assert.ErrorIs(t, tree.Call(a, "web_search", `{"queries": ["q"]}`).Err, web.NoNetwork)
}

const searchReply = `{"content": [
	{"type": "web_search_tool_result", "content": [
		{"type": "web_search_result", "url": "https://a.test/", "title": "A", "page_age": "May 1"},
		{"type": "web_search_result", "url": "https://a.test/", "title": "A again", "page_age": null}]},
	{"type": "text", "text": "See https://invented.test/", "citations": [{"url": "https://a.test/", "cited_text": "Quoted."}]}]}`

func TestSearchUsesOnlyStructuredResults(t *testing.T) {
	site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		assert.Equal(t, "/v1/messages sk-test", r.URL.Path+" "+r.Header.Get("x-api-key"))
		assert.Contains(t, string(data), `"type":"web_search_20250305"`)
		switch body := string(data); {
		case strings.Contains(body, "PROSE"):
			fmt.Fprint(w, `{"content": [{"type": "text", "text": "From memory."}]}`)
		case strings.Contains(body, "BUSY"):
			fmt.Fprint(w, `{"content": [{"type": "web_search_tool_result",
				"content": {"type": "web_search_tool_result_error", "error_code": "too_many_requests"}}]}`)
		case strings.Contains(body, "DOWN"):
			http.Error(w, "bad key sk-test", http.StatusUnauthorized)
		default:
			fmt.Fprint(w, searchReply)
		}
	})
	tree := boot(t, "mode: read-only", dshtest.Options{Env: []string{"DEEPSEEK_SEARCH_BASE_URL=" + site + "/v1/"}})
	a := tree.Agent()
	assert.Equal(t, "Results for \"q\":\n- A <https://a.test/> (May 1)\n  Quoted.\n\n"+
		"Results for \"PROSE\":\nThe search failed: the provider ran no search",
		tree.Call(a, "web_search", `{"queries": ["q", "PROSE"]}`).Text)
	assert.ErrorContains(t, tree.Call(a, "web_search", `{"queries": ["BUSY"]}`).Err, "too_many_requests")
	assert.ErrorContains(t, tree.Call(a, "web_search", `{"queries": ["DOWN"]}`).Err, "401 Unauthorized: bad key [redacted]")
	assert.ErrorIs(t, tree.Call(a, "web_search", `{"queries": []}`).Err, tools.InvalidArgs)
}

func TestASearchIsCharged(t *testing.T) {
	site := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"content": [], "usage": {"input_tokens": 900, "output_tokens": 100}}`)
	})
	options := dshtest.Options{Env: []string{"DEEPSEEK_SEARCH_BASE_URL=" + site}}
	tree, spent := boot(t, "mode: read-only", options), 0
	require.NoError(t, budget.Meter(tree.Context, func(*agent.Agent) (func(int), error) {
		return func(tokens int) { spent += tokens }, nil
	}))
	tree.Call(tree.Agent(), "web_search", `{"queries": ["q"]}`)
	assert.Equal(t, 1000, spent)
}

func TestSearchStaysWithTheChosenVendor(t *testing.T) {
	site := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a query went to another vendor") })
	tree := boot(t, "mode: read-only", dshtest.Options{
		Env:   []string{"DEEPSEEK_SEARCH_BASE_URL=" + site},
		Patch: "- {id: llm-openai, config: {providers: {own: {baseURL: '" + site + "'}}}}",
	})
	registry := dshtest.Service(tree, tools.Key)
	other := tree.Start(agent.Spec{Options: agent.Options{Provider: "own", Model: "m"}})
	assert.True(t, registry.CanUse(tree.Agent(), "web_search"))
	assert.False(t, registry.CanUse(other, "web_search"))
	assert.ErrorIs(t, tree.Call(other, "web_search", `{"queries": ["q"]}`).Err, web.SearchUnavailable)

	search := func(context.Context, *agent.Agent, string) ([]web.Result, error) {
		return []web.Result{{URL: "https://own.test/"}}, nil
	}
	provider := web.SearchProvider{Name: "mine", Search: search}
	require.NoError(t, dshtest.Service(tree, web.Key).RegisterSearch(tree.Context, provider))
	for _, a := range []*agent.Agent{other, tree.Agent()} {
		assert.Contains(t, tree.Call(a, "web_search", `{"queries": ["q"]}`).Text, "own.test")
	}
}

func TestSearchDefaultsToTheModelsOwnHost(t *testing.T) {
	site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/anthropic/v1/messages", r.URL.Path)
		fmt.Fprint(w, searchReply)
	})
	tree := boot(t, "mode: read-only", dshtest.Options{Patch: "- {id: llm-deepseek, config: {baseURL: '" + site + "/v1'}}"})
	assert.Contains(t, tree.Call(tree.Agent(), "web_search", `{"queries": ["q"]}`).Text, "a.test")
}

func TestAnAnthropicModelSearchesAtAnthropic(t *testing.T) {
	site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/gateway/v1/messages sk-ant", r.URL.Path+" "+r.Header.Get("x-api-key"))
		fmt.Fprint(w, searchReply)
	})
	env := []string{"ANTHROPIC_BASE_URL=" + site + "/gateway", "ANTHROPIC_API_KEY=sk-ant"}
	tree := boot(t, "mode: read-only", dshtest.Options{Env: env})
	a := tree.Start(agent.Spec{Options: agent.Options{Provider: "anthropic", Model: "claude"}})
	assert.Contains(t, tree.Call(a, "web_search", `{"queries": ["q"]}`).Text, "a.test")
}
