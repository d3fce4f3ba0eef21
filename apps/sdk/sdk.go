// Package sdk is the front end that lets a program drive agents over JSON-RPC. It
// speaks the protocol of DeepSeek Harness's client libraries.
package sdk

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/dsh-go/dsh/apps/serve"
	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/launch"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

const help = `Usage: dsh --profile sdk

Serves JSON-RPC 2.0 on standard input and output, one message on each line. The
methods are initialize, session/prompt, session/cancel and shutdown.
`

const maxFrameBytes = 16 << 20

type config struct {
	MaxTokensAsSuccess bool `json:"maxTokensAsSuccess,omitzero" doc:"report a subagent that ran out of tokens as ok"`
	serve.Limits
}

// Plugin provides [launch.AppKey].
func Plugin() plugin.Definition {
	return plugin.Define("jsonrpc", config{Limits: serve.DefaultLimits()}, func(c *cordis.Context, config config) error {
		return serve.Provide(c, help, config.Limits, func(ctx context.Context, link serve.Link) error {
			s := &server{Link: link, config: config, cwd: launch.Key.Use(c).Cwd, agents: map[string]*agent.Agent{}}
			if err := s.listen(); err != nil {
				return err
			}
			done := make(chan error, 1)
			go func() { done <- s.read() }() // a read cannot be interrupted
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
	config config

	// Only read's goroutine uses these.
	cwd     string
	options agent.Options
	agents  map[string]*agent.Agent
}

// read handles one request at a time, so prompts are queued in the order they were sent.
func (s *server) read() error {
	lines := bufio.NewScanner(s.In)
	lines.Buffer(nil, maxFrameBytes)
	for lines.Scan() {
		message, _ := jsonrpc.DecodeMessage(lines.Bytes()) // the protocol ignores malformed lines
		request, ok := message.(*jsonrpc.Request)
		if !ok {
			continue
		}
		result, err := s.call(request.Method, request.Params)
		if request.IsCall() {
			s.send(response(request.ID, result, err))
		}
		if request.Method == "shutdown" {
			return nil
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("the client sent a line of more than %d MiB", maxFrameBytes>>20)
	}
	return lines.Err()
}

func (s *server) call(method string, params json.RawMessage) (any, error) {
	switch method {
	case "initialize":
		return with(params, s.initialize)
	case "session/prompt":
		return with(params, s.prompt)
	case "session/cancel":
		return with(params, s.cancel)
	case "shutdown":
		return object{}, nil
	}
	return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: fmt.Sprintf("there is no method %.80q", method)}
}

type object = map[string]any

func with[P any](raw json.RawMessage, handle func(P) (object, error)) (object, error) {
	params, err := jsonx.Decode[P](raw)
	if err != nil {
		return nil, fmt.Errorf("invalid params: %w", err)
	}
	return handle(params)
}

func response(id jsonrpc.ID, result any, err error) *jsonrpc.Response {
	if err == nil {
		return &jsonrpc.Response{ID: id, Result: jsonx.Must(result)}
	}
	if _, coded := errors.AsType[*jsonrpc.Error](err); !coded {
		err = &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: serve.Explain(err)}
	}
	return &jsonrpc.Response{ID: id, Error: err}
}

func (s *server) send(message jsonrpc.Message) {
	frame, _ := jsonrpc.EncodeMessage(message) // its parts are JSON already
	_, _ = s.Out.Write(append(frame, '\n'))
}
