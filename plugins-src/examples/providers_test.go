package examples_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/openai"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

const (
	echoRow   = "- {id: echo-provider, grants: [models:echo]}"
	ollamaKey = "secret-of-the-stand-in"
	lastLine  = `{"message":{"content":""},"done":true,"done_reason":"stop","prompt_eval_count":7,"eval_count":3}` + "\n"
)

func line(text string) string {
	return `{"model":"m","created_at":"2026-01-01T00:00:00Z","message":{"role":"assistant","content":"` + text + `"},"done":false}` + "\n"
}

// ask is one attempt at a provider's model.
func ask(ctx context.Context, t testing.TB, tree *dshtest.Tree, provider, text string) llm.Stream {
	route, err := dshtest.Service(tree, llm.Key).Resolve(llm.Config{Provider: provider, Model: "m"})
	require.NoError(t, err)
	return route.Stream(ctx, &llm.Request{Config: route.Config, Messages: []*llm.Message{dshtest.Human(text)}})
}

func said(t testing.TB, reply *llm.Reply) string {
	t.Helper()
	require.Nil(t, reply.Failure())
	return llm.Join(reply.Blocks(), llm.Text)
}

// during collects a reply, and does something when its first text has come.
func during(chunks llm.Stream, do func()) *llm.Reply {
	reply := new(llm.Reply)
	for chunk := range chunks {
		if reply.Add(chunk); chunk.Type == llm.TextDelta && do != nil {
			do()
			do = nil
		}
	}
	return reply
}

func resolveError(tree *dshtest.Tree, provider string) error {
	_, err := dshtest.Service(tree, llm.Key).Resolve(llm.Config{Provider: provider, Model: "m"})
	return err
}

func TestProvidersFromTheCommandLine(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer "+ollamaKey, r.Header.Get("Authorization"))
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, strings.Repeat(line("word "), 1000), lastLine)
	}))
	defer server.Close()
	w := dshtest.NewWorld(t, nil)
	w.Env = append(w.Env, "OLLAMA_API_KEY="+ollamaKey)
	dshtest.WriteFile(t, filepath.Join(w.Home, "cordis.patch.yml"), "- id: ollama-provider\n  config: {baseURL: '"+server.URL+"'}\n")
	consents := map[string]string{
		"echo-provider":    "the model provider echo",
		"ollama-provider":  "the plugin never sees it",
		"brief-compaction": "read each conversation that is compacted",
	}
	for example, consent := range consents {
		assert.Contains(t, add(t, w, example), consent)
	}

	assert.Equal(t, "hello, <世界> \"again\"\n", w.Headless("--model", "echo/echo", `hello, <世界> "again"`).Output())
	assert.Contains(t, succeed(t, w, "-p", "--model", "ollama-wasm/m", "Talk."), "word word")
	succeed(t, w, "-p", "--continue", "Go on.")
	assert.Contains(t, succeed(t, w, "-p", "--continue", "/compact"), "Compacted")
	assert.Empty(t, w.Model.Requests())

	for example := range consents {
		succeed(t, w, "plugin", "remove", example)
	}
	assert.NotContains(t, w.Headless("--model", "echo/echo", "hello").Output(), "hello")
	succeed(t, w, "-p", "--continue", "--model", "deepseek-official/deepseek-flash", "Who is left?")
	requests := w.Model.Requests()
	assert.True(t, requests[len(requests)-1].Mentions("The user wrote: Talk."), "the checkpoint outlives its author")
}

func TestEchoProviderIsSwappedWhileItStreams(t *testing.T) {
	tree := dshtest.Boot(t, dshtest.Options{Home: homeWith(t, "echo-provider"), Bindings: bridge.Bindings(), Patch: echoRow})
	long := strings.Repeat("word ", 120_000) // This is more than the guest may be ahead of its reader.
	reply := during(ask(t.Context(), t, tree, "echo", long), func() {
		rebuild(t, tree, "echo-provider")
		require.NoError(t, tree.Repatch("- {id: echo-provider, grants: [models:echo], config: {prefix: 'new: '}}"))
		assert.Equal(t, "new: hi", said(t, llm.Collect(ask(t.Context(), t, tree, "echo", "hi"))))
	})
	assert.Equal(t, long, said(t, reply))
	assert.Equal(t, 120_001, reply.Usage.OutputTokens)

	uninstall(t, tree, "echo-provider")
	assert.ErrorIs(t, resolveError(tree, "echo"), llm.NoAdapter)
}

func TestAProviderWithoutItsGrantIsRefused(t *testing.T) {
	tree := dshtest.Boot(t, dshtest.Options{Home: homeWith(t, "echo-provider"), Bindings: bridge.Bindings(),
		Patch: "- {id: echo-provider, grants: [models:other]}"})
	assert.ErrorIs(t, resolveError(tree, "echo"), llm.NoAdapter)
	assert.Contains(t, tree.Logs(), "models:echo")
}

// bootOllama installs the example against a stand-in. The row lacks its closing braces.
func bootOllama(t testing.TB, serve http.HandlerFunc, plugins ...plugin.Definition) (_ *dshtest.Tree, row string) {
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	row = fmt.Sprintf(`- {id: ollama-provider, grants: [models:ollama-wasm, "http:%[1]s", "key:OLLAMA_API_KEY@%[1]s"],`+
		` config: {baseURL: "http://%[1]s"`, server.Listener.Addr())
	return dshtest.Boot(t, dshtest.Options{Home: homeWith(t, "ollama-provider"), Bindings: bridge.Bindings(),
		Plugins: plugins, Env: []string{"OLLAMA_API_KEY=" + ollamaKey}, Patch: row + "}}"}), row
}

func TestOllamaProviderRunsATurnWithATool(t *testing.T) {
	clock := plugin.Simple("clock", func(c *cordis.Context) error {
		return tools.Key.Use(c).Register(c, tools.Define(tools.Tool{Name: "clock"}, func(context.Context, *tools.Call, struct{}) (int, error) { return 1234, nil }, nil))
	}, tools.Key)
	tree, _ := bootOllama(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "POST /api/chat Bearer "+ollamaKey, r.Method+" "+r.URL.Path+" "+r.Header.Get("Authorization"))
		body, _ := io.ReadAll(r.Body)
		assert.Contains(t, string(body), `{"function":{"name":"clock"`)
		if strings.Contains(string(body), `{"role":"tool","content":"1234","tool_name":"clock"}`) {
			fmt.Fprint(w, line(`It \"is`), line(`\"\n`), line("1234."), lastLine)
			return
		}
		fmt.Fprint(w, `{"message":{"thinking":"Look."}}`+"\n", `{"message":{"tool_calls":[{"function":{"name":"clock","arguments":{}}}]}}`+"\n", lastLine)
	}, clock)
	a := tree.Start(agent.Spec{Options: agent.Options{Provider: "ollama-wasm", Model: "m"}})
	tree.Ask(a, "What time is it?")
	replies := dshtest.Logged(t, a.Session(), session.AssistantMessage)
	require.Len(t, replies, 2)
	assert.Equal(t, "Look.", llm.Join(replies[0].Message.Content, llm.Reasoning))
	assert.Equal(t, "It \"is\"\n1234.", replies[1].Message.Text())
	assert.Equal(t, 10, replies[1].Usage.Total())
}

func TestOllamaProviderSendsImages(t *testing.T) {
	picture := modeltest.PNG(2, 2)
	tree, row := bootOllama(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.Contains(t, string(body), `"images":["`+base64.StdEncoding.EncodeToString(picture)+`"]`)
		fmt.Fprint(w, line("A square."), lastLine)
	})
	require.NoError(t, tree.Repatch(row+", models: [{id: m, seesImages: true}]}}"))
	a := tree.Start(agent.Spec{Options: agent.Options{Provider: "ollama-wasm", Model: "m"}})
	block, err := a.Session().AddImage(wire.ImageData{Data: picture})
	require.NoError(t, err)
	message := dshtest.Human("What is this?")
	message.Content = append(message.Content, block)
	require.NoError(t, a.Followup(message))
	assert.Equal(t, session.Completed, tree.Wait(a).Kind)
}

func TestOllamaProviderIsSwappedWhileItStreams(t *testing.T) {
	swapped := make(chan struct{})
	tree, row := bootOllama(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, line("before, "))
		w.(http.Flusher).Flush()
		select {
		case <-swapped:
			fmt.Fprint(w, line("after"), lastLine)
		case <-r.Context().Done():
		}
	})
	reply := during(ask(t.Context(), t, tree, "ollama-wasm", "hi"), func() {
		rebuild(t, tree, "ollama-provider")
		require.NoError(t, tree.Repatch(row+", models: [{id: m, contextWindow: 999}]}}"))
		close(swapped)
	})
	assert.Equal(t, "before, after", said(t, reply))
	route, err := dshtest.Service(tree, llm.Key).Resolve(llm.Config{Provider: "ollama-wasm", Model: "m"})
	require.NoError(t, err)
	assert.Equal(t, 999, route.ContextWindow)
	assert.Equal(t, "before, after", said(t, llm.Collect(ask(t.Context(), t, tree, "ollama-wasm", "hi"))))

	uninstall(t, tree, "ollama-provider")
	assert.ErrorIs(t, resolveError(tree, "ollama-wasm"), llm.NoAdapter)
}

func TestOllamaProviderFailsAsABuiltInOneDoes(t *testing.T) {
	refuse := func(status int, message string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, `{"error":"`+message+`"}`, status) }
	}
	cases := map[fault.Code]http.HandlerFunc{
		llm.Auth:                  refuse(401, "bad key "+ollamaKey),
		llm.RateLimit:             refuse(429, "slow down"),
		llm.ContextWindowExceeded: refuse(400, "the prompt is too long"),
		llm.StreamClosed:          func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, line("half")) },
		llm.EmptyResponse:         func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, lastLine) },
		llm.Transport:             func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	}
	next := make(chan http.HandlerFunc, 1)
	tree, _ := bootOllama(t, func(w http.ResponseWriter, r *http.Request) { (<-next)(w, r) })
	for code, serve := range cases {
		next <- serve
		failure := llm.Collect(ask(t.Context(), t, tree, "ollama-wasm", "hi")).Failure()
		require.NotNil(t, failure, code)
		assert.Equal(t, code, failure.Code, failure.Message)
		assert.NotContains(t, failure.Message, ollamaKey)
	}
}

func TestASlowReaderHoldsUpTheServerAndCancellingHangsUp(t *testing.T) {
	stalled, hungUp := make(chan bool, 1), make(chan struct{})
	tree, _ := bootOllama(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); !strings.Contains(string(body), "endless") {
			fmt.Fprint(w, line("short"), lastLine)
			return
		}
		defer close(hungUp)
		watch := time.AfterFunc(time.Hour, func() {
			select {
			case stalled <- true:
			default:
			}
		})
		defer watch.Stop()
		for piece := line(strings.Repeat("x", 1000)); ; watch.Reset(300 * time.Millisecond) {
			if _, err := io.WriteString(w, piece); err != nil {
				return
			}
		}
	})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	reply := during(ask(ctx, t, tree, "ollama-wasm", "endless"), func() {
		<-stalled
		assert.Equal(t, "short", said(t, llm.Collect(ask(t.Context(), t, tree, "ollama-wasm", "hi"))))
		cancel()
	})
	<-hungUp
	assert.Equal(t, llm.Aborted, reply.Reason.Kind)
	assert.LessOrEqual(t, len(llm.Join(reply.Blocks(), llm.Text)), 128*5000, "the guest ran no further ahead than its window")
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkFiftyThousandChunks times a whole turn, from the message to the logged reply.
// The native provider and the guest ollama-provider read the same stream from the same server.
func BenchmarkFiftyThousandChunks(b *testing.B) {
	const chunks = 50_000
	stream := strings.Repeat(line("word "), chunks) + lastLine
	serve := func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, stream)
	}
	turns := func(b *testing.B, tree *dshtest.Tree, provider, message string) {
		turn := func() {
			a := tree.Start(agent.Spec{Options: agent.Options{Provider: provider, Model: "m"}})
			tree.Ask(a, message)
			reply, _ := session.AssistantMessage.Last(a.Session())
			require.Len(b, reply.Message.Text(), chunks*len("word "))
		}
		turn() // It loads the module.
		before := cpuTime(b)
		for b.Loop() {
			turn()
		}
		b.ReportMetric((cpuTime(b)-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
	}
	b.Run("native", func(b *testing.B) {
		server := httptest.NewServer(http.HandlerFunc(serve))
		defer server.Close()
		row := fmt.Sprintf("- {id: %s, config: {providers: {native: {baseURL: %q, protocol: ollama}}}}", openai.Plugin().Name, server.URL)
		turns(b, dshtest.Boot(b, dshtest.Options{Plugins: []plugin.Definition{openai.Plugin()}, Patch: row}), "native", "go")
	})
	b.Run("echo-provider", func(b *testing.B) {
		tree := dshtest.Boot(b, dshtest.Options{Home: homeWith(b, "echo-provider"), Bindings: bridge.Bindings(), Patch: echoRow})
		turns(b, tree, "echo", strings.Repeat("word ", chunks))
	})
	b.Run("ollama-provider", func(b *testing.B) {
		tree, _ := bootOllama(b, serve)
		turns(b, tree, "ollama-wasm", "go")
	})
}
