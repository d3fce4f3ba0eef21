// Package chat speaks to model servers over HTTP, for the DeepSeek and the
// OpenAI-compatible adapters: in the streaming chat-completions protocol, or in
// Ollama's own version of it.
package chat

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

const maxMessageLength = 2000

// Client sends the requests of one plugin, over connections that it keeps open.
type Client struct {
	http      http.Client
	userAgent string
	logger    *slog.Logger
	encoder   encoder
	fallbacks sync.Map // from a refused approach to the Dialect that then worked
	answered  sync.Map // the base URLs at which a model server has been heard
}

// approach is one way of asking one model.
type approach struct {
	baseURL, model string
	dialect        Dialect
}

// Endpoint is where and how the requests of a route are sent.
type Endpoint struct {
	BaseURL     string
	Key         Key
	IdleTimeout time.Duration
	Dialect     func(*llm.Request) Dialect
	Headers     func(*llm.Request, http.Header) // may be nil
}

// NewClient returns a client for a plugin that injects [launch.Key]. Its idle
// connections are closed when c is undone.
func NewClient(c *cordis.Context) (*Client, error) {
	info := launch.Key.Use(c)
	transport := newTransport(info.Env)
	client := &Client{
		http:      http.Client{Transport: transport, CheckRedirect: sameOrigin},
		userAgent: fmt.Sprintf("dsh/%s (+https://github.com/dsh-go/dsh)", cmp.Or(info.Version, "dev")),
		logger:    c.Logger(),
	}
	return client, c.Defer("model connections", func() error { transport.CloseIdleConnections(); return nil })
}

// Connect gives route its Encode and Stream, and returns it.
func (c *Client) Connect(route llm.Route, endpoint Endpoint) *llm.Route {
	route.Encode = func(request *llm.Request) []byte {
		return bytes.Join(c.encoder.pieces(request, c.dialect(&endpoint, request)), nil)
	}
	route.Stream = func(ctx context.Context, request *llm.Request) llm.Stream {
		return func(yield func(llm.Chunk) bool) { c.stream(ctx, &endpoint, request, yield) }
	}
	return &route
}

func (e *Endpoint) approach(request *llm.Request) approach {
	return approach{e.BaseURL, request.Config.Model, e.Dialect(request)}
}

func (c *Client) dialect(endpoint *Endpoint, request *llm.Request) Dialect {
	wanted := endpoint.approach(request)
	if fallback, ok := c.fallbacks.Load(wanted); ok {
		return fallback.(Dialect)
	}
	return wanted.dialect
}

// stream yields the reply to a request. However that ends, its last chunk says how.
func (c *Client) stream(ctx context.Context, endpoint *Endpoint, request *llm.Request, yield func(llm.Chunk) bool) {
	d := &decoder{yield: yield, dialect: c.dialect(endpoint, request)}
	reason := c.attempt(ctx, endpoint, request, d)
	if fallback, warning := d.dialect.fallback(reason.Failure); warning != "" && len(d.blocks) == 0 {
		d = &decoder{yield: yield, dialect: fallback}
		reason = c.attempt(ctx, endpoint, request, d)
		if reason.Failure == nil || reason.Failure.Code == llm.ContextWindowExceeded {
			c.fallbacks.Store(endpoint.approach(request), fallback)
			c.logger.Warn(warning, "provider", request.Config.Provider)
		}
	}
	d.emit(llm.Chunk{Type: llm.Finish, Reason: reason})
}

// attempt sends the request once, and has d yield all but the last chunk.
func (c *Client) attempt(caller context.Context, endpoint *Endpoint, request *llm.Request, d *decoder) *llm.Reason {
	ctx, cancel := context.WithCancel(caller)
	defer cancel()
	body := &watchedBody{limit: endpoint.IdleTimeout, watchdog: time.AfterFunc(endpoint.IdleTimeout, cancel)}
	defer body.watchdog.Stop()
	body.size = func() int { return d.contentBytes }
	d.body = body

	var kind, requestID string
	response, err := c.post(ctx, endpoint, request, d.dialect)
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
		if len(d.blocks) > 0 || isFromModelServer(response) {
			c.answered.Store(endpoint.BaseURL, true)
		}
	}
	if err == nil {
		body.drain()
		return &llm.Reason{Kind: kind}
	}

	kind = llm.Errored
	switch {
	case caller.Err() != nil:
		kind, err = llm.Aborted, llm.Cancelled.Errorf("the request was cancelled")
	case errors.Is(err, llm.StreamClosed) && len(d.blocks) == 0 && isWebPage(response):
		err = llm.StreamClosed.Errorf("%s answered with a web page: check baseURL", response.Request.URL.Redacted())
	case fault.CodeOf(err) != fault.Unknown: // it speaks for itself
	case ctx.Err() != nil:
		err = llm.Timeout.Errorf("the model's server sent nothing for %v (streamIdleTimeoutMs)", endpoint.IdleTimeout)
	default:
		err = llm.Transport.Errorf("the connection to the model's server failed: %w", err)
	}
	failure := *llm.FailureOf(err)
	failure.Message = text.Inert(text.Clip(endpoint.Key.redact(failure.Message), maxMessageLength))
	failure.RequestID = text.Line(requestID, 200)
	if failure.Code == llm.Transport || failure.Code == llm.StreamClosed {
		failure.MaxRetries = c.retryLimit(endpoint, response, d, err)
	}
	return &llm.Reason{Kind: kind, Failure: &failure}
}

// isFromModelServer is false for what a wrong address gives, such as a web page or a 404.
func isFromModelServer(response *http.Response) bool {
	return llm.IsOutage(apiError{}.code(response.StatusCode)) ||
		strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream")
}

func isWebPage(response *http.Response) bool {
	return response != nil && strings.HasPrefix(response.Header.Get("Content-Type"), "text/html")
}

// retryLimit tells a server that is restarting, which is waited for, from a wrong address.
// The response is nil if none came.
func (c *Client) retryLimit(endpoint *Endpoint, response *http.Response, d *decoder, err error) *int {
	// A server that never marks the end of a stream would be paid for a whole reply each time.
	if d.finishReason != "" {
		return new(llm.FewRetries)
	}
	if _, known := c.answered.Load(endpoint.BaseURL); known {
		return nil
	}
	if isWebPage(response) || isUnreachable(err) {
		return new(0)
	}
	return new(llm.FewRetries)
}

func (c *Client) post(ctx context.Context, endpoint *Endpoint, request *llm.Request, dialect Dialect) (*http.Response, error) {
	if endpoint.Key.err != nil {
		return nil, endpoint.Key.err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint.BaseURL, nil)
	if err != nil {
		return nil, err
	}
	base := strings.TrimRight(post.URL.Path, "/")
	path, accept := base+"/chat/completions", "text/event-stream"
	if dialect.Ollama {
		path, accept = strings.TrimSuffix(base, "/v1")+"/api/chat", "application/x-ndjson"
	}
	post.URL.Path, post.URL.RawPath = path, ""

	pieces := c.encoder.pieces(request, dialect)
	for _, piece := range pieces {
		post.ContentLength += int64(len(piece))
	}
	open := func() io.ReadCloser { return io.NopCloser(new(net.Buffers(slices.Clone(pieces)))) }
	post.Body, post.GetBody = open(), func() (io.ReadCloser, error) { return open(), nil }

	post.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {accept}, "User-Agent": {c.userAgent}}
	if endpoint.Key.secret != "" {
		post.Header.Set("Authorization", "Bearer "+endpoint.Key.secret)
	}
	if endpoint.Headers != nil {
		endpoint.Headers(request, post.Header)
	}
	return c.http.Do(post)
}
