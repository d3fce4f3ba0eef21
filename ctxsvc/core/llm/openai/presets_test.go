package openai_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/openai"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// vendor is a stand-in for a provider, which gives every request the same answer.
type vendor struct {
	t          *testing.T
	tree       *dshtest.Tree
	config     llm.Config
	cache      llm.Cache
	status     int
	answer     string
	path, sent string
}

func startVendor(t *testing.T, provider, answer string) *vendor {
	v := &vendor{t: t, config: llm.Config{Provider: provider, Model: "m"}, status: http.StatusOK, answer: answer}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		v.path, v.sent = r.URL.Path, string(body)
		w.WriteHeader(v.status)
		fmt.Fprint(w, v.answer)
	}))
	t.Cleanup(server.Close)
	const row = "- {id: llm-openai, config: {providers: {%s: {baseURL: '%s', apiKeyEnv: KEY}}}}"
	v.tree = dshtest.Boot(t, dshtest.Options{
		Plugins: []plugin.Definition{openai.Plugin()},
		Patch:   fmt.Sprintf(row, provider, server.URL),
		Env:     []string{"KEY=key"},
	})
	return v
}

func (v *vendor) ask(messages ...*llm.Message) (*llm.Reply, error) {
	service, _ := llm.Key.Get(v.tree.Context)
	route, err := service.Resolve(v.config)
	require.NoError(v.t, err)
	return route.Complete(v.t.Context(), v.tree.Context,
		&llm.Request{Config: route.Config, Messages: messages, Cache: &v.cache})
}

// replay sends the vendor's reply back to it, and returns the reply.
func (v *vendor) replay() *llm.Reply {
	question := said("go")
	reply, err := v.ask(question)
	require.NoError(v.t, err)
	source := llm.Source{Kind: llm.FromModel, Provider: v.config.Provider, Model: v.config.Model}
	_, err = v.ask(question, llm.NewMessage(llm.Assistant, source, reply.Blocks()...), said("more"))
	require.NoError(v.t, err)
	return reply
}

func said(text string) *llm.Message { return llm.NewText(llm.Source{Kind: llm.FromUser}, text) }

// streamOf ends with a finish reason, but has no [DONE] and no last blank line.
func streamOf(deltas ...string) string {
	var stream strings.Builder
	for _, delta := range deltas {
		stream.WriteString(`data: {"choices":[{"delta":` + delta + "}]}\n\n")
	}
	return stream.String() + `data: {"choices":[{"delta":{},"finish_reason":"stop"}]}` + "\n"
}

const hello = `{"content":"hi"}`

func TestReasoningGoesBackAsItCame(t *testing.T) {
	for want, deltas := range map[string][]string{
		`"content":"hi","reasoning":"hm"}`:         {`{"reasoning":"hm"}`, hello},
		`"content":"hi","reasoning_content":"hm"}`: {`{"reasoning_content":"hm"}`, hello},
		`"content":[{"type":"thinking","thinking":[{"type":"text","text":"hm"}]},{"type":"text","text":"hi"}]`: {
			`{"content":[{"type":"thinking","thinking":[{"type":"text","text":"hm"}]},{"type":"text","text":"hi"}]}`,
		},
		`"reasoning_details":[{"index":0,"signature":"s","text":"ab","type":"reasoning.text"},` +
			`{"data":"x","type":"reasoning.encrypted"}]`: {
			`{"reasoning_details":[{"type":"reasoning.text","index":0,"text":"a","signature":""}]}`,
			`{"reasoning_details":[{"type":"reasoning.text","index":0,"text":"b"}]}`,
			`{"reasoning_details":[{"type":"reasoning.text","index":0,"signature":"s"}]}`,
			`{"reasoning_details":[{"type":"reasoning.encrypted","data":"x"}]}`, hello,
		},
		`"arguments":"{}"},"extra_content":{"google":1}}`: {
			`{"tool_calls":[{"id":"a","function":{"name":"f","arguments":"{}"},"extra_content":{"google":1}}]}`, hello,
		},
	} {
		v := startVendor(t, "office", streamOf(deltas...))
		v.replay()
		assert.Contains(t, v.sent, want)
	}
}

func TestCallsWithoutAnIndexStayApart(t *testing.T) {
	for _, calls := range []string{
		`{"function":{"name":"f","arguments":"{\"a\":1}"}},{"function":{"name":"f","arguments":{"a":2}}}`,
		`{"id":"x","function":{"name":"f","arguments":"{\"a\":"}},{"id":"y","function":{"name":"f","arguments":null}},` +
			`{"id":"x","function":{"arguments":"1}"}},{"id":"y","function":{"name":"f","arguments":"{\"a\":2}"}}`,
	} {
		blocks := startVendor(t, "office", streamOf(`{"tool_calls":[`+calls+`]}`)).replay().Blocks()
		require.Len(t, blocks, 2)
		assert.Equal(t, []string{`{"a":1}`, `{"a":2}`}, []string{blocks[0].Arguments, blocks[1].Arguments})
	}
}

func TestMistralTakesAHistoryFromElsewhere(t *testing.T) {
	v := startVendor(t, "mistral", streamOf(hello))
	_, err := v.ask(said("one"), said("two"),
		llm.NewMessage(llm.Assistant, llm.Source{Provider: "other"},
			llm.Block{Type: llm.Reasoning, Text: "hm"}, llm.Block{Type: llm.ToolCall, ID: "call_1", Name: "f"}),
		llm.NewMessage(llm.User, llm.Source{}, llm.Block{Type: llm.ToolResult, ToolCallID: "call_1"}),
		said("three"), said("four"))
	require.NoError(t, err)
	assert.Regexp(t, `^\{"model":"m","stream":true,"messages":\[\{"role":"user","content":"one\\n\\ntwo"\},`+
		`\{"role":"assistant","content":"","tool_calls":\[\{"id":"\w{9}".*"tool_call_id":"\w{9}".*`+
		`\{"role":"assistant","content":"[^"]+"\},\{"role":"user","content":"three\\n\\nfour"\}\]\}$`, v.sent)
}

func TestPresetsNameTheirOptions(t *testing.T) {
	for provider, want := range map[string]string{
		"azure":      `"reasoning_effort":"none","max_completion_tokens":9,`,
		"dashscope":  `"enable_thinking":false,"max_tokens":9,`,
		"zai":        `"stream":true,"thinking":{"type":"disabled"},"max_tokens":9,`,
		"openrouter": `"cache_control":{"type":"ephemeral"}`,
	} {
		v := startVendor(t, provider, streamOf(hello))
		v.config.Model, v.config.ReasoningEffort, v.config.MaxTokens = "anthropic/m", "off", 9
		v.replay()
		assert.Contains(t, v.sent, want)
		assert.Equal(t, provider == "azure", v.path == "/openai/v1/chat/completions")
		v.config.MaxTokens = 0
		v.replay()
		assert.NotContains(t, v.sent, `"max_`)
	}
}

func TestUsageCountsHiddenReasoningAndAReportedCost(t *testing.T) {
	const usage = `data: {"usage":{"prompt_tokens":10,"completion_tokens":2,"total_tokens":17,"cost":0.5}}` + "\n\n"
	reply := startVendor(t, "openrouter", usage+streamOf(hello)).replay()
	assert.Equal(t, &llm.Usage{InputTokens: 10, OutputTokens: 7, Cost: new(0.5)}, reply.Usage)
	assert.Nil(t, startVendor(t, "office", usage+streamOf(hello)).replay().Usage.Cost)
}

func TestTheCauseIsFoundInEveryShape(t *testing.T) {
	v := startVendor(t, "office", "")
	for _, v.answer = range []string{
		"[{\n \"error\": {\"code\": 400,\n \"message\": \"CAUSE\"}}]",
		`{"code":"Client specified an invalid argument","error":"CAUSE"}`,
		`{"object":"error","message":{"detail":[{"loc":["body","x"],"msg":"CAUSE"}]}}`,
		`{"detail":"CAUSE"}`,
		`{"errors":[{"message":"CAUSE"}]}`,
		`{"error":{"message":"Provider returned error","metadata":{"raw":"{\"error\":{\"message\":\"CAUSE\"}}"}}}`,
	} {
		for _, v.status = range []int{200, 400, 422} {
			_, err := v.ask(said("go"))
			assert.ErrorContains(t, err, "CAUSE", v.answer)
			assert.Equal(t, llm.InvalidRequest, fault.CodeOf(err), v.answer)
		}
	}
	for _, v.answer = range []string{"CAUSE in plain text", "<html><head><title>400 CAUSE</title></head></html>"} {
		_, err := v.ask(said("go"))
		assert.ErrorContains(t, err, "CAUSE")
	}
	v.status, v.answer = 200, `data: {"error":{"code":"CAUSE"}}`+"\n\n"
	_, err := v.ask(said("go"))
	assert.ErrorContains(t, err, "CAUSE")
}

func TestEachVendorsOverflowIsRecognised(t *testing.T) {
	v := startVendor(t, "office", "")
	v.status = http.StatusBadRequest
	for _, wording := range []string{
		"Range of input length should be [1, 9000]",
		"Invalid request: Your request exceeded model token limit: 262144",
		"This model's maximum prompt length is 131072 but the request contains 537812 tokens",
		"Please reduce the length of the messages or completion.",
		"Prompt contains 66385 tokens, too large for model with 32768 maximum context length",
		"Prompt exceeds max length",
		"The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)",
		"The number of tokens to keep from the initial prompt is greater than the context length",
		"Input tokens exceed the configured limit of 272000 tokens.",
	} {
		v.answer = `{"error":{"message":"` + wording + `"}}`
		_, err := v.ask(said("go"))
		assert.Equal(t, llm.ContextWindowExceeded, fault.CodeOf(err), wording)
	}
}
