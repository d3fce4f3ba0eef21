// Package sdk is the front end that lets a program drive agents over JSON-RPC. It
// speaks the protocol of DeepSeek Harness's client libraries.
package sdk

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/apps/serve"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

const help = `Usage: dsh --profile sdk

Serves JSON-RPC 2.0 on standard input and output, one message on each line. The
methods are initialize, session/prompt, session/cancel and shutdown.
`

type config struct {
	MaxTokensAsSuccess bool `json:"maxTokensAsSuccess,omitzero" doc:"report a subagent that ran out of tokens as ok"`
	serve.Limits
}

// Plugin provides [launch.AppKey].
func Plugin() plugin.Definition {
	defaults := config{Limits: serve.DefaultLimits()}
	return plugin.Define("jsonrpc", defaults, func(c *cordis.Context, config config) error {
		return serve.Provide(c, help, config.Limits, func(ctx context.Context, link serve.Link) error {
			s := &server{
				Link:          link,
				config:        config,
				out:           &output{to: link.Out},
				conversations: conversation.New(link.Context),
				cwd:           launch.Key.Use(c).Cwd,
				prompted:      map[string]bool{},
			}
			if err := s.listen(); err != nil {
				return err
			}
			done := make(chan error, 1)
			go func() { done <- answerRequests(s.In, s.out, s.call) }() // A read cannot be interrupted.
			select {
			case err := <-done:
				return err
			case <-ctx.Done():
				return nil
			}
		})
	}, launch.Key)
}

type server struct {
	serve.Link
	config        config
	out           *output
	conversations *conversation.Controller

	// Only requests, which come one at a time, use these.
	cwd      string
	options  agent.Options
	prompted map[string]bool // by session
}

func (s *server) call(method string, params json.RawMessage) (object, error) {
	switch method {
	case "initialize":
		return with(params, s.initialize)
	case "session/prompt":
		return with(params, s.prompt)
	case "session/cancel":
		return with(params, s.cancel)
	case shutdown:
		return object{}, nil
	}
	return nil, unknownMethod(method)
}

func with[P any](raw json.RawMessage, handle func(P) (object, error)) (object, error) {
	params, err := jsonx.Decode[P](raw)
	if err != nil {
		return nil, fmt.Errorf("invalid params: %w", err)
	}
	return handle(params)
}
