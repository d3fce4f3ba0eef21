package mcp

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func (s *server) endpoint() *url.URL {
	endpoint, _ := url.Parse(s.URL) // Validate has parsed it
	return endpoint
}

func (s *server) overHTTP(l *link) sdk.Transport {
	const unlimited = -1 // The courier applies the limit, before a message grows by being kept verbatim.
	client := &http.Client{Transport: courier{s, l}}
	if s.Transport == SSE {
		return &sdk.SSEClientTransport{Endpoint: s.URL, MaxEventSize: unlimited, HTTPClient: client}
	}
	return &sdk.StreamableClientTransport{Endpoint: s.URL, MaxEventSize: unlimited, MaxRetries: 2, HTTPClient: client}
}

// courier carries the requests of one connection.
type courier struct {
	server *server
	link   *link
}

func (c courier) RoundTrip(request *http.Request) (*http.Response, error) {
	if home := c.server.endpoint(); request.URL.Scheme != home.Scheme || request.URL.Host != home.Host {
		return nil, errors.New("it redirects to another origin, which must not get its headers: " +
			"put the new address in url")
	}
	ctx := request.Context()
	switch request.Method { // the SDK would wait for these long after we have given up
	case http.MethodGet:
		ctx = c.link.life
	case http.MethodDelete:
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		time.AfterFunc(farewell, cancel)
	}
	request = request.Clone(ctx)
	for name, value := range c.server.Headers {
		request.Header.Set(name, value)
	}
	send := http.DefaultTransport.RoundTrip
	if request.Header.Get("Authorization") == "" {
		send = c.sendSignedIn
	}
	response, err := send(request)
	if err != nil {
		return nil, err
	}
	opensSSE := c.server.Transport == SSE && request.Method == http.MethodGet
	switch {
	case response.StatusCode >= http.StatusBadRequest && (request.Method == http.MethodPost || opensSSE):
		return nil, c.server.readRefusal(response)
	case opensSSE || strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream"):
		response.Body = eventBody(c.link, response.Body)
	default:
		response.Body = plainBody(c.link, response.Body)
	}
	return response, nil
}
