package openai_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/ctxsvc/llm/openai"
	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/ctxsvc/settings"
	"github.com/dsh-go/dsh/internal/dshtest"
	"github.com/dsh-go/dsh/internal/modeltest"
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
