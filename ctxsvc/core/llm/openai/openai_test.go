package openai_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/openai"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/host/settings"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func boot(t *testing.T, userSettings, patch string) *dshtest.Tree {
	home := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(home, "settings.yaml"), []byte(userSettings), 0o600))
	return dshtest.Boot(t, dshtest.Options{Plugins: []plugin.Definition{openai.Plugin(), settings.Plugin()}, Home: home, Patch: patch, Env: []string{"OFFICE_KEY=office"}})
}

func ask(tree *dshtest.Tree, provider string) session.Ending {
	return tree.Ask(tree.Start(agent.Spec{Options: agent.Options{Provider: provider, Model: "org/m"}}), "go")
}

func TestReadyRoutesGetNoKeyAndNothingOfDeepSeeks(t *testing.T) {
	for provider, field := range map[string]string{"ollama": "reasoning", "vllm": "reasoning", "llama.cpp": "reasoning_content"} {
		server := modeltest.Start(t, modeltest.Steps(modeltest.Reply{Reasoning: "hm", Calls: []modeltest.Call{{Tool: "x", Args: "{cut"}}}, modeltest.Say("done")))
		tree := boot(t, "llm-openai: {providers: {"+provider+": {protocol: openai, baseURL: '"+server.URL+"/v1'}}}", "")
		require.Equal(t, session.Completed, ask(tree, provider).Kind)
		sent := server.Requests()[1]
		assert.Empty(t, sent.Header.Get("Authorization"))
		assert.Empty(t, sent.SessionID())
		assert.NotRegexp(t, `"(thinking|reasoning_effort|max_tokens)"`, string(sent.Body))
		assert.Contains(t, string(sent.Body), `"`+field+`":"hm"`)
		assert.Contains(t, string(sent.Body), `"arguments":"{}"`)
	}
}

// ollama answers as Ollama 0.24 does on a small machine, counting a token for each byte.
func ollama(t *testing.T, bodies *[]string) string {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/chat", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		*bodies = append(*bodies, string(body))
		var request struct {
			Truncate *bool
			Options  struct {
				Window int `json:"num_ctx"`
			}
		}
		assert.NoError(t, json.Unmarshal(body, &request))
		switch tooLong := len(body) > cmp.Or(request.Options.Window, 4096); {
		case request.Options.Window > 100_000:
			http.Error(w, `{"error":"model requires more system memory (21.4 GiB) than is available (7.1 GiB)"}`, http.StatusInternalServerError)
		case tooLong && request.Truncate != nil && !*request.Truncate:
			http.Error(w, `{"error":"the input length exceeds the context length"}`, http.StatusBadRequest)
		case tooLong || len(*bodies) > 1:
			fmt.Fprintln(w, `{"message":{"content":"done"},"done":true,"done_reason":"stop"}`)
		default:
			fmt.Fprintln(w, `{"message":{"thinking":"hm","tool_calls":[{"id":"c","function":{"name":"x","arguments":{"p":1}}}]},"done":true,"done_reason":"stop"}`)
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func TestOllamaIsToldItsWindowAndMayDropNothing(t *testing.T) {
	var bodies []string
	tree := boot(t, "llm-openai: {providers: {ollama: {baseURL: '"+ollama(t, &bodies)+"/v1/'}}}", "")
	a := tree.Start(agent.Spec{Options: agent.Options{Provider: "ollama", Model: "m", ReasoningEffort: "off", MaxTokens: 7}})
	require.Equal(t, session.Completed, tree.Ask(a, strings.Repeat("a", 8000)).Kind)
	assert.Contains(t, bodies[0], `"truncate":false,"shift":false,"think":false,"options":{"num_ctx":32768,"num_predict":7}`)
	assert.Contains(t, bodies[1], `"function":{"name":"x","arguments":{"p":1}}}],"thinking":"hm"}`)
	assert.Contains(t, bodies[1], `"tool_name":"x"`)
	assert.Equal(t, llm.ContextWindowExceeded, tree.Ask(a, strings.Repeat("a", 40_000)).Error.Code)
}

func TestOllamaKeepsItsOwnWindowIfOursDoesNotFit(t *testing.T) {
	var bodies []string
	tree := boot(t, "llm-openai: {providers: {ollama: {defaultContextWindow: 200000, baseURL: '"+ollama(t, &bodies)+"'}}}", "")
	require.Equal(t, session.Completed, ask(tree, "ollama").Kind)
	require.Equal(t, session.Completed, ask(tree, "ollama").Kind)
	require.Len(t, bodies, 3, "the load that fails is tried once")
	assert.Contains(t, bodies[2], `"truncate":false,"shift":false,"options":{}`)
	assert.Contains(t, tree.Logs(), "no memory for a context of 200000 tokens")
}

func TestOllamaBehindAGatewayForChatCompletions(t *testing.T) {
	model, _ := url.Parse(modeltest.Start(t, modeltest.Steps(modeltest.Say("done"))).URL)
	for _, status := range []int{http.StatusNotFound, http.StatusForbidden, http.StatusOK} {
		mux := http.NewServeMux()
		mux.Handle("/v1/", httputil.NewSingleHostReverseProxy(model))
		mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "<html>", status) })
		gateway := httptest.NewServer(mux)
		t.Cleanup(gateway.Close)
		tree := boot(t, fmt.Sprintf("llm-openai: {providers: {ollama: {baseURL: '%s/v1'}, gateway: {protocol: openai, baseURL: '%[1]s/v1'}}}", gateway.URL), "")
		refused := ask(tree, "ollama")
		require.Equal(t, session.Errored, refused.Kind)
		assert.Contains(t, refused.Error.Message, "`protocol: openai`")
		assert.Equal(t, session.Completed, ask(tree, "gateway").Kind)
	}
}

func TestOllamaIsKnownByNameOrPort(t *testing.T) {
	tree := boot(t, `llm-openai: {providers: {
		ollama: {baseURL: 'http://box.test/gateway'},
		local: {baseURL: 'http://box.test:11434/v1'},
		plain: {baseURL: 'http://box.test:11434/v1', protocol: openai}}}`, "")
	for provider, want := range map[string]bool{"ollama": true, "local": true, "plain": false, "vllm": false} {
		route, err := dshtest.Service(tree, llm.Key).Resolve(llm.Config{Provider: provider, Model: "m"})
		require.NoError(t, err)
		assert.Equal(t, want, strings.Contains(string(route.Encode(&llm.Request{})), "num_ctx"), provider)
	}
}

func TestRoutesFollowTheSettings(t *testing.T) {
	server := modeltest.Start(t, modeltest.Steps(modeltest.Say("done")))
	tree := boot(t, "llm-openai: {providers: {office: {baseURL: '"+server.URL+"', apiKeyEnv: OFFICE_KEY}}}", "")
	require.Equal(t, session.Completed, ask(tree, "office").Kind)
	assert.Equal(t, "Bearer office", server.Requests()[0].Header.Get("Authorization"))

	lab := map[string]any{"providers": map[string]any{"lab": map[string]any{"baseURL": server.URL}}}
	require.NoError(t, dshtest.Service(tree, settings.Key).Replace("llm-openai", lab, ""))
	assert.Equal(t, session.Completed, ask(tree, "lab").Kind)
	assert.Equal(t, llm.NoAdapter, ask(tree, "office").Error.Code)
}

func TestSettingsMergeIntoARowsRoute(t *testing.T) {
	tree := boot(t, "llm-openai: {providers: {office: {maxTokens: 7}}}",
		"- {id: llm-openai, config: {providers: {office: {baseURL: 'http://office.test', maxTokens: 1, models: [{id: m, contextWindow: 9}]}}}}")
	route, err := dshtest.Service(tree, llm.Key).Resolve(llm.Config{Provider: "office", Model: "m", ReasoningEffort: "off"})
	require.NoError(t, err)
	assert.Equal(t, 9, route.ContextWindow)
	assert.Contains(t, string(route.Encode(&llm.Request{Config: route.Config})), `"reasoning_effort":"none","max_tokens":7`)
}

func TestMistakesNameTheirLine(t *testing.T) {
	for entry, want := range map[string]string{
		"office:\n      maxTokens: 1":               ":3: llm-openai.providers.office.baseURL is required",
		"ollama:\n      baseUrl: x":                 ":4: llm-openai.providers.ollama.baseUrl is not a known key",
		"vllm:\n      apiKeyEnv: DEEPSEEK_API_KEY":  ":4: llm-openai.providers.vllm.apiKeyEnv must name a key for this server",
		"a/b:\n      baseURL: 'http://office.test'": ":3: llm-openai.providers.a/b must have a name without slashes",
	} {
		tree := boot(t, "llm-openai:\n  providers:\n    "+entry, "")
		_, err := dshtest.Service(tree, llm.Key).Resolve(llm.Config{Provider: "ollama", Model: "m"})
		assert.ErrorContains(t, err, "settings.yaml"+want)
		assert.Contains(t, tree.Logs(), want)
	}
}
