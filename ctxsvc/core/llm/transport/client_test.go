package transport_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/chat"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

const secret = "sk-not-a-real-key"

const done = "data: [DONE]\n\n"

func choice(fields string) string { return `data: {"choices":[{` + fields + "}]}\n\n" }
func delta(json string) string    { return choice(`"delta":` + json) }
func say(text string) string      { return delta(`{"content":"` + text + `"}`) }
func finish(reason string) string { return choice(`"finish_reason":"` + reason + `"`) }

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server.URL
}

func connect(t testing.TB, url string, idle time.Duration) *llm.Route {
	c := cordis.New(nil)
	t.Cleanup(c.Instance().Dispose)
	require.NoError(t, launch.Key.Provide(c, &launch.Info{Env: new(launch.Env)}))
	client, err := transport.NewClient(c)
	require.NoError(t, err)
	codec := func(*llm.Request) transport.Codec { return chat.Codec{Bodies: new(chat.Bodies), Replay: chat.Verbatim} }
	return client.Connect(llm.Route{}, transport.Endpoint{BaseURL: url, Key: transport.KeyOf(secret), IdleTimeout: idle, Codec: codec})
}

func hello() *llm.Request {
	return &llm.Request{Config: llm.Config{Model: "m"}, Messages: []*llm.Message{llm.NewText(llm.Source{}, "hello")}}
}

func ask(t *testing.T, route *llm.Route) *llm.Reply {
	reply := new(llm.Reply)
	for chunk := range route.Stream(t.Context(), hello()) {
		reply.Add(chunk)
	}
	return reply
}

// hang sends text and stays until the client leaves, which closes left.
func hang(text string, left chan struct{}) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if text != "" {
			_, _ = io.WriteString(w, text)
			w.(http.Flusher).Flush()
		}
		<-r.Context().Done()
		close(left)
	}
}

func TestRefusals(t *testing.T) {
	for _, test := range []struct {
		status int
		body   string
		code   fault.Code
	}{
		{401, `{"error":{"message":"insufficient balance"}}`, llm.Auth},
		{403, ``, llm.Auth},
		{413, `{"error":{"message":"context length exceeded"}}`, llm.InvalidRequest},
		{402, `{"error":{"message":"Insufficient Balance"}}`, llm.Quota},
		{429, `{"error":{"code":"insufficient_quota"}}`, llm.Quota},
		{429, `{"error":{"message":"You exceeded your current quota"}}`, llm.Quota},
		{500, `{"error":{"type":"usage_limit_reached"}}`, llm.Quota},
		{429, `{"error":{"message":"Rate limit reached"}}`, llm.RateLimit},
		{429, `{"error":{"message":"Quota exceeded for metric 'Requests per minute'"}}`, llm.RateLimit},
		{429, `{"error":{"message":"You exceeded your current quota","details":[{"quotaId":"TokensPerMinutePerModel"}]}}`, llm.RateLimit},
		{429, `{"error":{"message":"You exceeded your current quota. Please retry in 34.5s."}}`, llm.RateLimit},
		{429, `{"error":{"message":"Quota exceeded. Please retry in 3s.","details":[{"quotaId":"RequestsPerDay"}]}}`, llm.Quota},
		{403, `{"error":{"message":"TPM quota exceeded"}}`, llm.RateLimit},
		{429, `{"error":{"message":"Quota exceeded, please try again later."}}`, llm.RateLimit},
		{429, `{"error":{"message":"Monthly quota exceeded, please try again later."}}`, llm.Quota},
		{429, `{"error":{"message":"Request too large for m on tokens per min (TPM): Limit 8, Requested 9."}}`, llm.InvalidRequest},
		{500, `{"error":{"message":"Context size has been exceeded."}}`, llm.ContextWindowExceeded},
		{501, `<html>Unsupported method`, "HTTP_501"},
		{200, "data: " + `{"error":{"type":"invalid_request_error","message":"bad schema"}}` + "\n\n", llm.InvalidRequest},
		{402, ``, llm.Quota},
		{503, `{"error":{"message":"upstream quota exceeded"}}`, llm.Server},
		{503, `{"error":{"message":"insufficient balance"}}`, llm.Quota},
		{200, `{"error":{"type":"server_error","message":"Server overloaded"}}`, llm.Server},
		{408, ``, llm.Timeout},
		{400, `{"error":{"code":"context_length_exceeded"}}`, llm.ContextWindowExceeded},
		{400, `{"error":{"message":"This model's maximum context length is 9 tokens"}}`, llm.ContextWindowExceeded},
		{400, `{"error":{"message":"The input is too long for this model"}}`, llm.ContextWindowExceeded},
		{400, `{"error":{"code":400,"message":"request (9 tokens) exceeds the available context size (8 tokens)"}}`, llm.ContextWindowExceeded},
		{400, `{"object":"error","message":"The decoder prompt (length 9) is longer than the maximum model length of 8"}`, llm.ContextWindowExceeded},
		{400, `{"message":"Please reduce the length of the prompt"}`, llm.ContextWindowExceeded},
		{400, `{"message":"total number of tokens in the prompt cannot exceed 9"}`, llm.ContextWindowExceeded},
		{400, `{"message":"The prompt (total length 9) is too long to fit into the model"}`, llm.ContextWindowExceeded},
		{422, "{\"error\":\"`inputs` tokens + `max_new_tokens` must be <= 9\"}", llm.ContextWindowExceeded},
		{400, `{"error":{"message":"tool name is too long"}}`, llm.InvalidRequest},
		{502, `<html>` + strings.Repeat("x", 1<<20), llm.Server},
		{404, `{"error":"no such model"}`, "HTTP_404"},
		{200, ``, llm.EmptyResponse},
		{204, ``, llm.EmptyResponse},
	} {
		url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(test.status)
			_, _ = io.WriteString(w, test.body)
		})
		failure := ask(t, connect(t, url, time.Minute)).Failure()
		assert.Equal(t, test.code, failure.Code, "%d %.80s", test.status, test.body)
		assert.NotEmpty(t, failure.Message)
	}
}

func TestFailureKeepsTheProvidersAccountButNotTheKey(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "1.5")
		w.Header().Set("X-Deepseek-Request-Id", "r1")
		w.WriteHeader(http.StatusTooManyRequests)
		_, _ = io.WriteString(w, `{"error":{"message":"slow down, `+secret+`\u001b"}}`)
	})
	assert.Equal(t, &llm.Failure{Code: llm.RateLimit, Message: "slow down, [redacted]\uFFFD", Status: 429, RetryAfterMs: 1500, RequestID: "r1"},
		ask(t, connect(t, url, time.Minute)).Failure())
}

func TestRepliesThatAreNoAnswer(t *testing.T) {
	thought := delta(`{"reasoning_content":"next I will edit the file"}`)
	for stream, code := range map[string]fault.Code{
		thought + finish("stop"):                           llm.EmptyResponse,
		thought + finish("tool_calls"):                     llm.EmptyResponse,
		thought + say(`\n\n`):                              llm.EmptyResponse,
		say("ha") + finish("aborted"):                      llm.Server,
		say("ha") + finish("insufficient_system_resource"): llm.Overloaded,
	} {
		url := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, stream+done) })
		failure := ask(t, connect(t, url, time.Minute)).Failure()
		require.NotNil(t, failure, stream)
		assert.Equal(t, code, failure.Code, stream)
		assert.True(t, llm.DefaultRetryPolicy().Allows(failure, 1), stream)
	}
}

func TestOnlyAServerThatHasAnsweredIsWaitedFor(t *testing.T) {
	policy := llm.DefaultRetryPolicy()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close")
		_, _ = io.WriteString(w, say("a")+done)
	}))
	known := connect(t, server.URL, time.Minute)
	require.Nil(t, ask(t, known).Failure())
	server.Close()
	assert.True(t, policy.Allows(ask(t, known).Failure(), 100))
	assert.False(t, policy.Allows(ask(t, connect(t, server.URL, time.Minute)).Failure(), 1))

	page := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") })
	assert.False(t, policy.Allows(ask(t, connect(t, page, time.Minute)).Failure(), 1))
	assert.ErrorContains(t, ask(t, connect(t, page, time.Minute)).Failure(), "web page: check baseURL")
	wrongScheme := strings.Replace(page, "http:", "https:", 1)
	assert.False(t, policy.Allows(ask(t, connect(t, wrongScheme, time.Minute)).Failure(), 1))
}

func TestAFinishedReplyIsNotPaidForAgainAndAgain(t *testing.T) {
	for stream, waitedFor := range map[string]bool{delta(`{"content":"a"}`): true, say("a") + finish("stop"): false} {
		url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "9999") // The connection breaks before the body is whole.
			_, _ = io.WriteString(w, stream)
		})
		failure := ask(t, connect(t, url, time.Minute)).Failure()
		assert.Equal(t, waitedFor, llm.DefaultRetryPolicy().Allows(failure, llm.FewRetries+1), stream)
	}
}

func TestSilenceTimesOut(t *testing.T) {
	for _, sent := range []string{"", say("a")} {
		url := serve(t, hang(sent, make(chan struct{})))
		assert.Equal(t, llm.Timeout, ask(t, connect(t, url, 50*time.Millisecond)).Failure().Code)
	}
}

func TestDroppedConnection(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, say("a"))
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	})
	assert.Equal(t, llm.Transport, ask(t, connect(t, url, time.Minute)).Failure().Code)
}

func TestADeltaArrivesWithoutWaitingAndStoppingHangsUp(t *testing.T) {
	left := make(chan struct{})
	for chunk := range connect(t, serve(t, hang(say("a"), left)), time.Hour).Stream(t.Context(), hello()) {
		if chunk.Text == "a" {
			break
		}
	}
	<-left
}

func TestCancelling(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var reply llm.Reply
	for chunk := range connect(t, serve(t, hang(say("a"), make(chan struct{}))), time.Hour).Stream(ctx, hello()) {
		reply.Add(chunk)
		cancel()
	}
	assert.Equal(t, llm.Aborted, reply.Reason.Kind)
	assert.Equal(t, llm.Cancelled, reply.Failure().Code)
}

func TestAResponseLeftOpenAfterDoneStillFinishes(t *testing.T) {
	url := serve(t, hang(say("a")+done, make(chan struct{})))
	assert.Equal(t, llm.Reason{Kind: llm.Stop}, ask(t, connect(t, url, time.Hour)).Reason)
}

func TestConcurrentRequestsReuseConnections(t *testing.T) {
	const agents, steps = 16, 12
	var connections atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, say("a")+done)
		w.(http.Flusher).Flush()
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	route := connect(t, server.URL, time.Minute)
	for range steps {
		var group sync.WaitGroup
		for range agents {
			group.Go(func() { assert.Nil(t, ask(t, route).Failure()) })
		}
		group.Wait()
	}
	assert.Less(t, int(connections.Load()), agents*steps/2)
}

func TestRedirectsStayOnTheServer(t *testing.T) {
	other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/away/chat/completions":
			http.Redirect(w, r, other, http.StatusTemporaryRedirect)
		case "/near/chat/completions":
			http.Redirect(w, r, "/moved", http.StatusPermanentRedirect)
		default:
			body, _ := io.ReadAll(r.Body)
			assert.Contains(t, string(body), "hello")
			_, _ = io.WriteString(w, say("a")+done)
		}
	})
	assert.Nil(t, ask(t, connect(t, url+"/near/", time.Minute)).Failure())
	failure := ask(t, connect(t, url+"/away", time.Minute)).Failure()
	assert.Equal(t, fault.Code("HTTP_307"), failure.Code)
	assert.Contains(t, failure.Message, other)
}
