package openai_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/compaction"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/openai"
	"github.com/dsh-go/dsh/ctxsvc/core/meter"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/host/settings"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/dshtest/vendortest"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func bootWith(t *testing.T, options dshtest.Options) *dshtest.Tree {
	options.Plugins = append(options.Plugins, openai.Plugin(), settings.Plugin())
	return dshtest.Boot(t, options)
}

func addTool(t *testing.T, tree *dshtest.Tree, run func()) {
	tool := tools.Define(tools.Tool{Name: "look"}, func(context.Context, *tools.Call, struct{}) (string, error) {
		run()
		return "seen", nil
	}, nil)
	require.NoError(t, dshtest.Service(tree, tools.Key).Register(tree.Context, tool))
}

func looking(reasoning string) vendortest.Reply {
	look := vendortest.Call{Tool: "look", Args: "{}"}
	return vendortest.Reply{Reasoning: reasoning, Text: "Looking.", Calls: []vendortest.Call{look, look}}
}

// send makes one request to a stand-in, and returns its body and the reply.
func send(t *testing.T, v vendortest.Vendor, request *llm.Request, answer vendortest.Reply) (string, *llm.Reply) {
	server := v.Start(t, answer)
	request.Config.Provider = v.Name
	route, err := dshtest.Service(bootWith(t, dshtest.Options{Env: server.Env}), llm.Key).Resolve(request.Config)
	require.NoError(t, err)
	request.Config = route.Config
	reply := llm.Collect(route.Stream(t.Context(), request))
	return server.Bodies()[0], reply
}

func greeting(config llm.Config) *llm.Request {
	return &llm.Request{Config: config, Messages: []*llm.Message{llm.NewText(llm.Source{}, "hello")}}
}

func TestAVendorGetsItsReasoningBackAfterARestartAndCompacts(t *testing.T) {
	for _, v := range vendortest.Vendors() {
		t.Run(v.Name, func(t *testing.T) {
			done := vendortest.Reply{Text: "## Done"}
			server := v.Start(t, looking("first"), done)
			options := dshtest.Options{Env: server.Env, Home: t.TempDir(), Cwd: t.TempDir()}
			tree := bootWith(t, options)
			addTool(t, tree, func() {})
			a := tree.Start(agent.Spec{Options: agent.Options{Provider: v.Name, Model: v.Model}})
			require.Equal(t, session.Completed, tree.Ask(a, strings.Repeat("A long task. ", 500)).Kind)
			tree.Close()

			options.Plugins = []plugin.Definition{meter.Plugin(), compaction.Plugin()}
			tree = bootWith(t, options)
			a = tree.Resume(a.ID())
			a.Select(agent.Options{Provider: v.Name, Model: v.Model})
			require.Equal(t, session.Completed, tree.Ask(a, "again").Kind)
			_, err := dshtest.Service(tree, compaction.Key).Compact(t.Context(), a, "")
			require.NoError(t, err)
			require.Equal(t, session.Completed, tree.Ask(a, "and again").Kind)

			bodies := server.Bodies()
			require.Len(t, bodies, 5)
			assert.Contains(t, bodies[1], vendortest.Sign(v.Name, "first"))
			assert.Contains(t, bodies[2], vendortest.Sign(v.Name, "first"))
			assert.NotContains(t, bodies[4], "A long task.")
			assert.Empty(t, tree.Model.Requests())
		})
	}
}

func TestTheProviderCanChangeAtAnyStep(t *testing.T) {
	choices := []agent.Options{
		{Provider: "deepseek-official", Model: "deepseek-flash"},
		{Provider: "anthropic", Model: "claude-haiku-4-5", ReasoningEffort: "high"},
		{Provider: "openai", Model: "gpt-4.1"},
		{Provider: "gemini", Model: "gemini-2.5-pro", ReasoningEffort: "low"},
	}
	var env []string
	var servers []*vendortest.Server
	for _, v := range vendortest.Vendors() {
		server := v.Start(t, looking("a"), looking(""), looking("b"), looking("c"), vendortest.Reply{Text: "done"})
		env, servers = append(env, server.Env...), append(servers, server)
		choices = append(choices, agent.Options{Provider: v.Name, Model: v.Model})
	}
	step := modeltest.Reply{Reasoning: "plain", Calls: []modeltest.Call{{Tool: "look", Args: "{}"}}}
	tree := bootWith(t, dshtest.Options{Env: env, Model: modeltest.Steps(step, step, step, modeltest.Say("done"))})
	a := tree.Agent()
	picks := make(chan agent.Options, 100)
	random := rand.New(rand.NewPCG(1, 2))
	for range cap(picks) {
		picks <- choices[random.IntN(len(choices))]
	}
	addTool(t, tree, func() { a.Select(<-picks) })
	for range 20 {
		require.Equal(t, session.Completed, tree.Ask(a, "go").Kind)
		a.Select(<-picks)
	}
	for _, server := range servers {
		assert.Greater(t, len(server.Bodies()), 4)
	}
}

func TestAnAwkwardHistoryIsTakenWithItsImages(t *testing.T) {
	older := map[string]string{"anthropic": "claude-haiku-4-5", "openai": "gpt-4o", "gemini": "gemini-2.5-flash"}
	for _, v := range vendortest.Vendors() {
		for _, model := range []string{v.Model, older[v.Name], "not-in-the-catalogue"} {
			request := vendortest.Awkward()
			request.Config = llm.Config{Model: model, ReasoningEffort: "high"}
			body, reply := send(t, v, request, looking("hm"))
			require.Nil(t, reply.Failure(), model)
			assert.Equal(t, llm.ToolCalls, reply.Reason.Kind)
			reply.Usage.Cost = nil
			assert.Equal(t, &llm.Usage{InputTokens: 100, CacheReadTokens: 40, OutputTokens: 30, ReasoningTokens: 10}, reply.Usage)
			assert.Equal(t, 2, strings.Count(body, "cGl4ZWxz"), model)
			assert.NotContains(t, body, "unsigned")
			assert.Contains(t, body, `"b":{"type":"number"}`)
			assert.Equal(t, v.Name == "openai", strings.Contains(body, `"items":{}`))
		}
	}
}

func TestEffortsAndCaps(t *testing.T) {
	claude, gpt, gemini := vendortest.Anthropic(), vendortest.OpenAI(), vendortest.Gemini()
	for _, c := range []struct {
		vendor                 vendortest.Vendor
		model, effort, purpose string
		limit                  int
		want                   string
	}{
		{claude, "claude-opus-5-5", "max", "", 0, `"max_tokens":128000.*"drop_block".*"effort":"max"`},
		{claude, "claude-opus-5-5", "high", llm.ForTitle, 64, `"max_tokens":4160.*"effort":"low"`},
		{claude, "claude-sonnet-4-6", "", "", 0, `"thinking":{"type":"adaptive","display":"summarized"},"messages"`},
		{claude, "claude-sonnet-4-6", "off", "", 0, `"stream":true,"messages"`},
		{claude, "claude-sonnet-4-20250514", "", "", 0, `"stream":true,"messages"`},
		{claude, "claude-haiku-4-5", "max", "", 4000, `"budget_tokens":3000`},
		{claude, "claude-haiku-4-5", "low", "", 1000, `"stream":true,"messages"`},
		{claude, "other", "", "", 0, `"max_tokens":32000,"stream":true,"messages"`},
		{gpt, "gpt-5.5", "", "", 0, `encrypted_content"\],"reasoning":{"summary":"auto"},"input"`},
		{gpt, "gpt-5.5", "off", "", 1, `"effort":"none"},"max_output_tokens":16,`},
		{gpt, "gpt-5.5", "", llm.ForTitle, 64, `"effort":"low".*"max_output_tokens":4160`},
		{gemini, "gemini-3.5-flash", "medium", "", 0, `{"thinkingConfig":{"includeThoughts":true,"thinkingLevel":"MEDIUM"}}`},
		{gemini, "models/gemini-2.5-flash", "off", "", 9, `"maxOutputTokens":9,"thinkingConfig":{"thinkingBudget":0}`},
		{gemini, "gemini-2.5-pro", "", llm.ForTitle, 64, `"thinkingBudget":128`},
		{gemini, "gemini-2.0-flash", "high", "", 0, `"generationConfig":{}`},
	} {
		request := greeting(llm.Config{Model: c.model, ReasoningEffort: c.effort, MaxTokens: c.limit})
		request.Purpose = c.purpose
		body, _ := send(t, c.vendor, request, vendortest.Reply{Text: "hi"})
		assert.Regexp(t, c.want, body)
	}
}

func TestVendorsFailures(t *testing.T) {
	claude, gpt, gemini := vendortest.Anthropic(), vendortest.OpenAI(), vendortest.Gemini()
	event := func(data string) vendortest.Reply { return vendortest.Reply{Raw: "data: " + data + "\n\n"} }
	status := func(status int, body string) vendortest.Reply {
		return vendortest.Reply{Status: status, Raw: `{"error":` + body + `}`}
	}
	stop := func(delta string) vendortest.Reply { return event(`{"type":"message_delta","delta":` + delta + `}`) }
	failed := func(code string) vendortest.Reply {
		return event(`{"type":"response.failed","response":{"error":{"code":"` + code + `","message":"why"}}}`)
	}
	cut := func(v vendortest.Vendor) vendortest.Reply {
		whole := v.Stream(looking("hm"), 0)
		return vendortest.Reply{Raw: whole[:strings.LastIndex(whole[:len(whole)/2], "\r\n\r\n")+4]}
	}
	quota := `{"code":429,"message":"You exceeded your current quota","details":[{"quotaId":"%s"},{"retryDelay": "7s"}]}`
	for i, c := range []struct {
		vendor vendortest.Vendor
		answer vendortest.Reply
		code   fault.Code
		says   string
	}{
		{claude, status(400, `{"message":"prompt is too long: 208310 tokens > 200000 maximum"}`), llm.ContextWindowExceeded, "208310"},
		{claude, status(400, `{"message":"input length and max_tokens exceed context limit: 9 + 9 > 10"}`), llm.ContextWindowExceeded, ""},
		{claude, status(400, `{"message":"Your credit balance is too low to access the Anthropic API."}`), llm.Quota, ""},
		{claude, status(529, `{"type":"overloaded_error","message":"Overloaded"}`), llm.Server, "Overloaded"},
		{claude, event(`{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`), llm.Server, ""},
		{claude, event(`{"type":"error","error":{"type":"rate_limit_error","message":"slow"}}`), llm.RateLimit, "slow"},
		{claude, stop(`{"stop_reason":"refusal","stop_details":{"explanation":"why"}}`), "REFUSAL", "why"},
		{claude, stop(`{"stop_reason":"model_context_window_exceeded"}`), llm.ContextWindowExceeded, ""},
		{claude, stop(`{"stop_reason":"end_turn"}`), llm.EmptyResponse, ""},
		{claude, stop(`{"stop_reason":"max_tokens"}`), "", ""},
		{claude, event(`[1]`), llm.MalformedResponse, ""},
		{claude, cut(claude), llm.StreamClosed, ""},
		{gpt, failed("context_length_exceeded"), llm.ContextWindowExceeded, "why"},
		{gpt, failed("insufficient_quota"), llm.Quota, ""},
		{gpt, failed("invalid_prompt"), llm.InvalidRequest, "why"},
		{gpt, failed("server_error"), llm.Server, ""},
		{gpt, event(`{"type":"error","code":"rate_limit_exceeded","message":"slow"}`), llm.RateLimit, "slow"},
		{gpt, event(`{"type":"response.completed","response":{"output":[{"type":"message","content":[{"refusal":"why"}]}]}}`), "REFUSAL", "why"},
		{gpt, event(`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"content_filter"}}}`), "CONTENT_FILTER", ""},
		{gpt, event(`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"max_output_tokens"}}}`), "", ""},
		{gpt, cut(gpt), llm.StreamClosed, ""},
		{gemini, status(400, `{"code":400,"message":"The input token count (9) exceeds the maximum number of tokens allowed (8)."}`), llm.ContextWindowExceeded, ""},
		{gemini, status(400, `{"code":400,"message":"API key not valid. Please pass a valid API key."}`), llm.Auth, ""},
		{gemini, status(429, fmt.Sprintf(quota, "RequestsPerMinutePerProject")), llm.RateLimit, ""},
		{gemini, status(429, fmt.Sprintf(quota, "RequestsPerDayPerProject")), llm.Quota, ""},
		{gemini, event(`{"error":{"code":503,"message":"busy"}}`), llm.Server, "busy"},
		{gemini, event(`{"promptFeedback":{"blockReason":"PROHIBITED_CONTENT"}}`), "REFUSAL", "PROHIBITED_CONTENT"},
		{gemini, event(`{"candidates":[{"finishReason":"SAFETY"}]}`), "SAFETY", ""},
		{gemini, event(`{"candidates":[{"finishReason":"MALFORMED_FUNCTION_CALL"}]}`), llm.EmptyResponse, "MALFORMED"},
		{gemini, event(`{"candidates":[{"finishReason":"MAX_TOKENS"}]}`), "", ""},
		{gemini, cut(gemini), llm.StreamClosed, ""},
	} {
		_, reply := send(t, c.vendor, greeting(llm.Config{Model: c.vendor.Model}), c.answer)
		failure := reply.Failure()
		if c.code == "" {
			assert.Equal(t, llm.MaxTokens, reply.Reason.Kind, i)
		} else if assert.NotNil(t, failure, i) {
			assert.Equal(t, c.code, failure.Code, "%d: %s", i, failure.Message)
			assert.Contains(t, failure.Message, c.says, i)
			if failure.Status == 429 {
				assert.EqualValues(t, 7000, failure.RetryAfterMs)
			}
		}
	}
}

func TestAnUnverifiedOrganizationDoesWithoutSummaries(t *testing.T) {
	const refusal = `{"error":{"message":"Your organization must be verified to generate reasoning summaries."}}`
	server := vendortest.OpenAI().Start(t, vendortest.Reply{Status: 400, Raw: refusal}, vendortest.Reply{Text: "hi"})
	require.Equal(t, session.Completed, ask(bootWith(t, dshtest.Options{Env: server.Env}), "openai").Kind)
	assert.NotContains(t, server.Bodies()[1], "summary")
}

func TestAProjectCannotMoveAVendor(t *testing.T) {
	for _, v := range vendortest.Vendors() {
		users, projects := v.Start(t, vendortest.Reply{Text: "hi"}), v.Start(t, vendortest.Reply{Text: "hi"})
		options := dshtest.Options{Home: t.TempDir(), Cwd: t.TempDir()}
		dshtest.WriteFile(t, filepath.Join(options.Home, ".env"), strings.Join(users.Env, "\n"))
		dshtest.WriteFile(t, filepath.Join(options.Cwd, ".env"), strings.Join(projects.Env, "\n"))
		require.Equal(t, session.Completed, ask(bootWith(t, options), v.Name).Kind)
		assert.Empty(t, projects.Bodies())
	}
}

func TestAProviderWithAVendorsNameAndItsOwnAddress(t *testing.T) {
	vendor := vendortest.OpenAI().Start(t, vendortest.Reply{Text: "hi"})
	bootAt := func(provider string) *dshtest.Tree {
		patch := "- {id: llm-openai, config: {providers: {openai: {" + provider + "}}}}"
		return bootWith(t, dshtest.Options{Env: vendor.Env, Patch: patch})
	}
	chat := modeltest.Start(t, modeltest.Steps(modeltest.Say("hi")))
	require.Equal(t, session.Completed, ask(bootAt("baseURL: '"+chat.URL+"'"), "openai").Kind)
	assert.Empty(t, chat.Requests()[0].Header.Get("Authorization"))

	gateway := vendortest.OpenAI().Start(t, vendortest.Reply{Text: "hi"})
	require.Equal(t, session.Completed, ask(bootAt("protocol: responses, baseURL: '"+gateway.URL+"'"), "openai").Kind)
	assert.Empty(t, vendor.Bodies())
}
