// Package transport talks to model servers over HTTP, whatever their protocol. It has the
// connections, keys, timeouts, stream framing and failures, and a [Codec] has the rest.
package transport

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
	degraded  sync.Map // It maps a refused target to the Codec that then worked.
	answered  sync.Map // It holds the base URLs at which a model server has been heard.
}

// target is one model, asked in one way.
type target struct {
	baseURL, model string
	codec          Codec
}

// Endpoint is where and how the requests of a route are sent.
type Endpoint struct {
	BaseURL     string
	Key         Key
	IdleTimeout time.Duration
	Codec       func(*llm.Request) Codec
	Headers     func(*llm.Request, http.Header) // It may be nil.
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
	route.KeyName, route.KeyError = endpoint.Key.name, endpoint.Key.err
	if endpoint.Key.secret != "" {
		route.Account = func() (string, string) { return endpoint.BaseURL, endpoint.Key.secret }
	}
	route.Encode = func(request *llm.Request) []byte {
		return bytes.Join(c.codec(&endpoint, request).Encode(request), nil)
	}
	route.Stream = func(ctx context.Context, request *llm.Request) llm.Stream {
		return func(yield func(llm.Chunk) bool) { c.stream(ctx, &endpoint, request, yield) }
	}
	return &route
}

func (e *Endpoint) target(request *llm.Request) target {
	return target{e.BaseURL, request.Config.Model, e.Codec(request)}
}

func (c *Client) codec(endpoint *Endpoint, request *llm.Request) Codec {
	wanted := endpoint.target(request)
	if degraded, ok := c.degraded.Load(wanted); ok {
		return degraded.(Codec)
	}
	return wanted.codec
}

// exchange is one request to a server and its reply.
type exchange struct {
	endpoint *Endpoint
	request  *llm.Request
	codec    Codec
	reply    *Reply
}

// stream yields the reply to a request. However that ends, its last chunk says how.
func (c *Client) stream(ctx context.Context, endpoint *Endpoint, request *llm.Request, yield func(llm.Chunk) bool) {
	x := exchange{endpoint, request, c.codec(endpoint, request), &Reply{yield: yield}}
	reason := c.attempt(ctx, x)
	if next, warning := x.degrade(reason.Failure); next != nil {
		x.codec, x.reply = next, &Reply{yield: yield}
		reason = c.attempt(ctx, x)
		if reason.Failure == nil || reason.Failure.Code == llm.ContextWindowExceeded {
			c.degraded.Store(endpoint.target(request), next)
			c.logger.Warn(warning, "provider", request.Config.Provider)
		}
	}
	if adviser, ok := x.codec.(Adviser); ok && reason.Failure != nil {
		if advice := adviser.Advise(reason.Failure); advice != "" {
			reason.Failure.Message += " (" + advice + ")"
		}
	}
	x.reply.emit(llm.Chunk{Type: llm.Finish, Reason: reason})
}

// degrade returns another codec to try, unless part of a reply has gone out already.
func (x exchange) degrade(failure *llm.Failure) (next Codec, warning string) {
	degrader, ok := x.codec.(Degrader)
	if !ok || failure == nil || len(x.reply.blocks) > 0 {
		return nil, ""
	}
	return degrader.Degrade(failure)
}

// attempt sends the request once, and has the reply yield all but the last chunk.
func (c *Client) attempt(caller context.Context, x exchange) *llm.Reason {
	endpoint, reply := x.endpoint, x.reply
	ctx, cancel := context.WithCancel(caller)
	defer cancel()
	body := &watchedBody{limit: endpoint.IdleTimeout, watchdog: time.AfterFunc(endpoint.IdleTimeout, cancel)}
	defer body.watchdog.Stop()
	body.size = func() int { return reply.contentBytes }
	reply.body = body

	var kind, requestID string
	response, err := c.post(ctx, x)
	if err == nil {
		defer response.Body.Close()
		body.Reader = response.Body
		requestID = cmp.Or(response.Header.Get("X-Request-Id"), response.Header.Get("X-Deepseek-Request-Id"),
			response.Header.Get("Request-Id"))
		switch {
		case response.StatusCode >= http.StatusMultipleChoices:
			err = Refusal(response, body)
		case response.ContentLength == 0:
			err = llm.EmptyResponse.Errorf("the server's response has no body")
		default:
			kind, err = reply.decode(x.codec)
		}
		if len(reply.blocks) > 0 || isFromModelServer(response) {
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
	case errors.Is(err, llm.StreamClosed) && len(reply.blocks) == 0 && isWebPage(response):
		err = llm.StreamClosed.Errorf("%s answered with a web page: check baseURL", response.Request.URL.Redacted())
	case fault.CodeOf(err) != fault.Unknown: // The error speaks for itself.
	case ctx.Err() != nil:
		err = llm.Timeout.Errorf("the model's server sent nothing for %v (streamIdleTimeoutMs)", endpoint.IdleTimeout)
	default:
		err = llm.Transport.Errorf("the connection to the model's server failed: %w", err)
	}
	failure := *llm.FailureOf(err)
	failure.Message = text.Inert(text.Clip(endpoint.Key.redact(failure.Message), maxMessageLength))
	failure.Message += endpoint.Key.remedy(failure.Code)
	failure.RequestID = text.Line(requestID, 200)
	if failure.Code == llm.Transport || failure.Code == llm.StreamClosed {
		failure.MaxRetries = c.retryLimit(endpoint, response, reply, err)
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
func (c *Client) retryLimit(endpoint *Endpoint, response *http.Response, reply *Reply, err error) *int {
	// A server that never marks the end of a stream would be paid for a whole reply each time.
	if reply.FinishReason != "" {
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

func (c *Client) post(ctx context.Context, x exchange) (*http.Response, error) {
	if x.endpoint.Key.err != nil {
		return nil, x.endpoint.Key.err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, x.endpoint.BaseURL, nil)
	if err != nil {
		return nil, err
	}
	post.URL.RawPath = ""
	post.Header = http.Header{"Content-Type": {"application/json"}, "User-Agent": {c.userAgent}}
	x.codec.Address(post, x.request, x.endpoint.Key.secret)
	if x.endpoint.Headers != nil {
		x.endpoint.Headers(x.request, post.Header)
	}

	pieces := x.codec.Encode(x.request)
	for _, piece := range pieces {
		post.ContentLength += int64(len(piece))
	}
	open := func() io.ReadCloser { return io.NopCloser(new(net.Buffers(slices.Clone(pieces)))) }
	post.Body = open()
	post.GetBody = func() (io.ReadCloser, error) { return open(), nil }
	return c.http.Do(post)
}
