package defaultmodel_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/agent/defaultmodel"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/openai"
	"github.com/dsh-go/dsh/ctxsvc/host/settings"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func boot(t *testing.T) *dshtest.Tree {
	return dshtest.Boot(t, dshtest.Options{
		Plugins: []plugin.Definition{defaultmodel.Plugin(), defaultmodel.CommandPlugin(), settings.Plugin(), openai.Plugin()},
		Patch:   "- {id: llm-openai, config: {providers: {vllm: {models: [{id: twice}, {id: openai/listed}]}, ollama: {models: [{id: twice}]}}}}",
	})
}

func TestDefaultsFollowTheSettings(t *testing.T) {
	tree := boot(t)
	require.NoError(t, dshtest.Service(tree, settings.Key).Update(defaultmodel.Namespace, agent.Options{Model: "deepseek-v4-pro"}, ""))
	options, err := dshtest.Service(tree, agent.DefaultsKey)()
	require.NoError(t, err)
	assert.Equal(t, agent.Options{Provider: "deepseek-official", Model: "deepseek-v4-pro"}, options)
}

func TestParseModel(t *testing.T) {
	models := dshtest.Service(boot(t), llm.Key)
	for choice, want := range map[string]string{
		"ollama/qwen3:8b":    "ollama qwen3:8b",
		"vllm/Qwen/Qwen3-8B": "vllm Qwen/Qwen3-8B",
		"Qwen/Qwen3-8B":      "vllm Qwen/Qwen3-8B",
		"/models/a.gguf":     "vllm /models/a.gguf",
		"openai/mine":        "vllm openai/mine",
		"openai/listed":      "vllm openai/listed",
		"openai/gpt-oss-20b": "vllm openai/gpt-oss-20b",
		"openai/gpt-5":       "openai gpt-5",
		"openai/o4-mini":     "openai o4-mini",
		"openai/unheard-of":  "openai unheard-of",
		"twice":              "vllm twice",
		"deepseek-v4-pro":    "deepseek-official deepseek-v4-pro",
	} {
		provider, model, err := models.ParseModel(choice, llm.Config{Provider: "vllm", Model: "openai/mine"})
		require.NoError(t, err)
		assert.Equal(t, want, provider+" "+model)
	}
	for _, choice := range []string{"", "ollama", "ollama/", "twice"} {
		_, _, err := models.ParseModel(choice, llm.Config{Provider: "deepseek-official"})
		assert.ErrorContains(t, err, "write provider/model", choice)
	}
}

func TestModelCommand(t *testing.T) {
	tree := boot(t)
	a := tree.Agent()
	run := func(line string) (string, error) {
		return dshtest.Service(tree, commands.Key).Run(t.Context(), a, line)
	}
	for _, step := range [][2]string{
		{"/model", "Model: deepseek-official/deepseek-flash (effort high)\n"},
		{"/model", "  llama.cpp/<model>\n"},
		{"/model effort max", "deepseek-flash (effort max)"},
		{"/model ollama/a/b", "Model: ollama/a/b"},
		{"/model deepseek-v4-pro low", "deepseek-official/deepseek-v4-pro (effort low)"},
	} {
		output, err := run(step[0])
		require.NoError(t, err)
		assert.Contains(t, output, step[1])
	}
	for _, line := range []string{"/model effort", "/model effort huge", "/model a b c", "/model ollama/"} {
		_, err := run(line)
		assert.Error(t, err, line)
	}
	tree.Ask(a, "go")
	sent := tree.Model.Requests()[0]
	assert.Equal(t, "deepseek-v4-pro", sent.Model)
	assert.Contains(t, string(sent.Body), `"reasoning_effort":"low"`)
}
