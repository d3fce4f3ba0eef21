package deepseek_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/deepseek"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/host/credentials"
	"github.com/dsh-go/dsh/ctxsvc/host/settings"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func resolve(tree *dshtest.Tree, model, effort string) (*llm.Route, error) {
	return dshtest.Service(tree, llm.Key).Resolve(llm.Config{Provider: deepseek.Provider, Model: model, ReasoningEffort: effort})
}

func TestWhatIsSent(t *testing.T) {
	tree := dshtest.Boot(t, dshtest.Options{Env: []string{"DEEPSEEK_API_KEY= sk-padded\n"}})
	route, err := resolve(tree, "deepseek-v4-pro", "")
	require.NoError(t, err)
	request := &llm.Request{Config: route.Config, System: "be <brief>", SessionID: "s1", Purpose: llm.ForCompaction,
		Tools: []llm.Tool{{Name: "read", Description: "Reads.", Parameters: []byte(`{"type":"object"}`)}},
		Messages: []*llm.Message{
			llm.NewMessage(llm.User, llm.Source{}, llm.Block{Type: llm.Text, Text: "a"}, llm.Block{Type: "future"}, llm.Block{Type: llm.Text, Text: "b"}),
			llm.NewMessage(llm.Assistant, llm.Source{}, llm.Block{Type: llm.ToolCall, ID: "c", Name: "read", Arguments: "{cut"}),
			llm.NewToolResult("c", "", true),
			llm.NewMessage(llm.Assistant, llm.Source{}, llm.Block{Type: llm.Reasoning, Text: "hm"}),
			llm.NewMessage(llm.Assistant, llm.Source{}, llm.Block{Type: llm.Text, Text: "ok"}),
		}}
	request.Config.Temperature, request.Config.Stop = new(0.0), []string{"END"}
	var reply llm.Reply
	for chunk := range route.Stream(t.Context(), request) {
		reply.Add(chunk)
	}
	require.Nil(t, reply.Failure())

	sent := tree.Model.Requests()[0]
	assert.Equal(t, string(route.Encode(request)), string(sent.Body))
	assert.JSONEq(t, `{"model":"deepseek-v4-pro","stream":true,"stream_options":{"include_usage":true},
		"thinking":{"type":"enabled"},"reasoning_effort":"high","temperature":0,"stop":["END"],
		"tools":[{"type":"function","function":{"name":"read","description":"Reads.","parameters":{"type":"object"}}}],
		"messages":[{"role":"system","content":"be <brief>"},{"role":"user","content":"ab"},
			{"role":"assistant","content":"","reasoning_content":"","tool_calls":[{"id":"c","type":"function","function":{"name":"read","arguments":"{cut"}}]},
			{"role":"tool","tool_call_id":"c","content":"(no output)"},
			{"role":"assistant","content":"","reasoning_content":"hm"},{"role":"assistant","content":"ok"}]}`, string(sent.Body))
	for name, want := range map[string]string{"Authorization": "Bearer sk-padded", "Accept": "text/event-stream", "Content-Type": "application/json",
		"X-Deepseek-Harness-Session-Id": "s1", "X-Deepseek-Harness-Compact": "1", "X-Deepseek-Harness-User-Id": ""} {
		assert.Equal(t, want, sent.Header.Get(name), name)
	}

	title := &llm.Request{Config: route.Config, Purpose: llm.ForTitle, Messages: request.Messages[:3]}
	assert.Contains(t, string(route.Encode(title)), `"thinking":{"type":"disabled"}`)
	assert.NotRegexp(t, `reasoning_|"tools"|system`, string(route.Encode(title)))
}

func TestReasoningSurvivesResume(t *testing.T) {
	script := modeltest.Steps(modeltest.Reply{Reasoning: "想", Calls: []modeltest.Call{{Tool: "x", Args: ""}}}, modeltest.Use("x", ""), modeltest.Say("done"))
	tree := dshtest.Boot(t, dshtest.Options{Model: script})
	a := tree.Agent()
	tree.Ask(a, "go")
	a.Dispose()
	require.Equal(t, session.Completed, tree.Ask(tree.Resume(a.ID()), "again").Kind)
	var reasoning []*string
	for _, m := range tree.Model.Requests()[3].Messages {
		if m.Role == "assistant" {
			reasoning = append(reasoning, m.Reasoning)
		}
	}
	assert.Equal(t, []*string{new("想"), new(""), nil}, reasoning)
}

func TestLimitsAndEfforts(t *testing.T) {
	tree := dshtest.Boot(t, dshtest.Options{Patch: "- {id: llm-deepseek, config: {thinking: disabled, models: [{id: small, contextWindow: 10, maxTokens: 20}]}}"})
	small, err := resolve(tree, "small", "")
	require.NoError(t, err)
	assert.Equal(t, llm.Config{Provider: deepseek.Provider, Model: "small", ReasoningEffort: "off", MaxTokens: 20}, small.Config)
	assert.Equal(t, 10, small.ContextWindow)
	unlisted, err := resolve(tree, "unlisted", "off")
	require.NoError(t, err)
	assert.Equal(t, 1_000_000, unlisted.ContextWindow)
	assert.Equal(t, 65_536, unlisted.Config.MaxTokens, "without thinking the server would stop at 8K")
	_, err = resolve(tree, "small", "high")
	assert.ErrorIs(t, err, llm.UnsupportedEffort)

	for config, want := range map[string]string{
		"{thinking: disabled, reasoningEffort: max}": "reasoningEffort must be off",
		"{baseURL: api.deepseek.com}":                "baseURL must be an address",
		"{apiKeyEnv: sk-pasted-key}":                 "not the secret itself",
		"{models: [{id: a}, {id: a}]}":               "models[1].id must not",
	} {
		assert.ErrorContains(t, tree.Repatch("- {id: llm-deepseek, config: "+config+"}"), want)
	}
}

func TestKeyAndSettingsApplyFromTheNextRequest(t *testing.T) {
	tree := dshtest.Boot(t, dshtest.Options{Plugins: []plugin.Definition{settings.Plugin()}, Patch: "- {id: llm-deepseek, config: {apiKeyEnv: MY_KEY}}"})
	a, store := tree.Agent(), dshtest.Service(tree, credentials.Key)
	failure := tree.Ask(a, "one").Error
	assert.Equal(t, llm.MissingCredential, failure.Code)
	assert.Contains(t, failure.Message, "export MY_KEY=")

	require.NoError(t, store.Set("MY_KEY", "Bearer hunter2"))
	failure = tree.Ask(a, "two").Error
	assert.Equal(t, llm.InvalidCredential, failure.Code)
	assert.NotContains(t, failure.Message, "hunter2")
	assert.Empty(t, tree.Model.Requests())

	require.NoError(t, store.Set("MY_KEY", "sk-good"))
	require.NoError(t, dshtest.Service(tree, settings.Key).Update("llm-deepseek", map[string]any{"reasoningEffort": "low"}, ""))
	require.Equal(t, session.Completed, tree.Ask(a, "three").Kind)
	sent := tree.Model.Requests()[0]
	assert.Equal(t, "Bearer sk-good", sent.Header.Get("Authorization"))
	assert.Contains(t, string(sent.Body), `"reasoning_effort":"low"`)
}
