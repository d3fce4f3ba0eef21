// Package chat is the streaming chat-completions protocol, which the DeepSeek and
// OpenAI-compatible adapters share.
package chat

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/dsh-go/dsh/ctxsvc/launch"
	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

const (
	maxIdleConnections = 64
	maxRedirects       = 5
	maxMessageLength   = 2000
	// drainWait is how long a finished reply's connection is given to become reusable.
	drainWait = 25 * time.Millisecond
)

// Client sends the requests of one plugin, over connections that it keeps open.
type Client struct {
	http      http.Client
	userAgent string
	encoder   encoder
}

// Endpoint is where and how the requests of a route are sent.
type Endpoint struct {
	BaseURL     string
	Key         Key
	IdleTimeout time.Duration
	Dialect     func(*llm.Request) Dialect
	Headers     func(*llm.Request, http.Header) // may be nil
	// SharedIndexes is for servers that may give several tool calls one index.
	SharedIndexes bool
}

// NewClient returns a client for a plugin that injects [launch.Key]. Its idle
// connections are closed when c is undone.
func NewClient(c *cordis.Context) (*Client, error) {
	info := launch.Key.Use(c)
	transport := &http.Transport{
		Proxy:               proxyFrom(info.Env),
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: maxIdleConnections,
		IdleConnTimeout:     90 * time.Second,
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSHandshakeTimeout: 30 * time.Second,
		ReadBufferSize:      readBytes,
		// Without pings, every retry would go down the same dead connection.
		HTTP2: &http.HTTP2Config{SendPingTimeout: time.Minute},
	}
	client := &Client{
		http:      http.Client{Transport: transport, CheckRedirect: sameOrigin},
		userAgent: fmt.Sprintf("dsh/%s (+https://github.com/dsh-go/dsh)", cmp.Or(info.Version, "dev")),
	}
	return client, c.Defer("model connections", func() error { transport.CloseIdleConnections(); return nil })
}

func proxyFrom(env *launch.Env) func(*http.Request) (*url.URL, error) {
	get := func(name string) string { return cmp.Or(env.Get(strings.ToLower(name)), env.Get(name)) }
	all := get("ALL_PROXY")
	config := httpproxy.Config{HTTPProxy: cmp.Or(get("HTTP_PROXY"), all), HTTPSProxy: cmp.Or(get("HTTPS_PROXY"), all), NoProxy: get("NO_PROXY")}
	proxy := config.ProxyFunc()
	return func(request *http.Request) (*url.URL, error) { return proxy(request.URL) }
}

// sameOrigin keeps the key and the conversation with the server they were meant for.
func sameOrigin(next *http.Request, via []*http.Request) error {
	first := via[0]
	if next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host || next.Method != first.Method || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// Connect gives route its Encode and Stream, and returns it.
func (c *Client) Connect(route llm.Route, endpoint Endpoint) *llm.Route {
	route.Encode = func(request *llm.Request) []byte {
		return bytes.Join(c.encoder.pieces(request, endpoint.Dialect(request)), nil)
	}
	route.Stream = func(ctx context.Context, request *llm.Request) llm.Stream {
		return func(yield func(llm.Chunk) bool) { c.stream(ctx, &endpoint, request, yield) }
	}
	return &route
}

func (c *Client) stream(caller context.Context, endpoint *Endpoint, request *llm.Request, yield func(llm.Chunk) bool) {
	ctx, cancel := context.WithCancel(caller)
	defer cancel()
	body := &watchedBody{limit: endpoint.IdleTimeout, watchdog: time.AfterFunc(endpoint.IdleTimeout, cancel)}
	defer body.watchdog.Stop()
	d := &decoder{body: body, yield: yield, sharedIndexes: endpoint.SharedIndexes}

	var kind, requestID string
	response, err := c.post(ctx, endpoint, request)
	if err == nil {
		defer response.Body.Close()
		body.Reader = response.Body
		requestID = cmp.Or(response.Header.Get("X-Request-Id"), response.Header.Get("X-Deepseek-Request-Id"))
		switch {
		case response.StatusCode >= http.StatusMultipleChoices:
			err = refusal(response, body)
		case response.ContentLength == 0:
			err = llm.EmptyResponse.Errorf("the server's response has no body")
		default:
			kind, err = d.run()
		}
	}
	if err == nil {
		body.drain()
		d.emit(llm.Chunk{Type: llm.Finish, Reason: &llm.Reason{Kind: kind}})
		return
	}

	kind = llm.Errored
	switch {
	case caller.Err() != nil:
		kind, err = llm.Aborted, llm.Cancelled.Errorf("the request was cancelled")
	case fault.CodeOf(err) != fault.Unknown:
	case ctx.Err() != nil:
		err = llm.Timeout.Errorf("the model's server sent nothing for %v (streamIdleTimeoutMs)", endpoint.IdleTimeout)
	default:
		err = llm.Transport.Errorf("the connection to the model's server failed: %w", err)
	}
	failure := *llm.FailureOf(err)
	failure.Message = text.Inert(text.Clip(endpoint.Key.redact(failure.Message), maxMessageLength))
	failure.RequestID = text.Line(requestID, 200)
	d.emit(llm.Chunk{Type: llm.Finish, Reason: &llm.Reason{Kind: kind, Failure: &failure}})
}

func (c *Client) post(ctx context.Context, endpoint *Endpoint, request *llm.Request) (*http.Response, error) {
	if endpoint.Key.err != nil {
		return nil, endpoint.Key.err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint.BaseURL, nil)
	if err != nil {
		return nil, err
	}
	post.URL.Path, post.URL.RawPath = strings.TrimRight(post.URL.Path, "/")+"/chat/completions", ""
	pieces := c.encoder.pieces(request, endpoint.Dialect(request))
	for _, piece := range pieces {
		post.ContentLength += int64(len(piece))
	}
	open := func() io.ReadCloser { return io.NopCloser(new(net.Buffers(slices.Clone(pieces)))) }
	post.Body, post.GetBody = open(), func() (io.ReadCloser, error) { return open(), nil }
	post.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"text/event-stream"}, "User-Agent": {c.userAgent}}
	if endpoint.Key.secret != "" {
		post.Header.Set("Authorization", "Bearer "+endpoint.Key.secret)
	}
	if endpoint.Headers != nil {
		endpoint.Headers(request, post.Header)
	}
	return c.http.Do(post)
}

// watchedBody runs the watchdog only while it waits for the server, so a slow
// consumer is never taken for a silent model.
type watchedBody struct {
	io.Reader
	limit    time.Duration
	watchdog *time.Timer
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.watchdog.Reset(b.limit)
	defer b.watchdog.Stop()
	return b.Reader.Read(p)
}

// drain reads to the end of the response, without which its connection is closed.
func (b *watchedBody) drain() {
	b.watchdog.Reset(drainWait)
	_, _ = io.Copy(io.Discard, b.Reader) // the reply is whole, whatever happens here
}
