// Command ollama-provider is the provider ollama-wasm, which speaks Ollama's streaming
// chat protocol. dsh adds the API key to its requests, so the plugin never holds it.
package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/url"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
	"github.com/dsh-go/dsh/runtime/fault"
)

type config struct {
	BaseURL string           `json:"baseURL,omitzero"`
	Key     string           `json:"key,omitzero" doc:"the name of the credential; empty for a server that takes none"`
	Models  []wire.ModelInfo `json:"models,omitzero"`
}

func init() {
	defaults := config{BaseURL: "https://ollama.com", Key: "OLLAMA_API_KEY"}
	sdk.Serve(sdk.Plugin[config]{Name: "ollama-provider", Inject: []string{"llm"}, Defaults: defaults, Setup: setup})
}

func main() {}

func setup(r *sdk.Registry, c config) error {
	server, err := url.Parse(c.BaseURL)
	if err != nil {
		return err
	}
	sdk.Want(r, "http:"+server.Host)
	if c.Key != "" {
		sdk.Want(r, "key:"+c.Key+"@"+server.Host)
	}
	provider := wire.ModelProvider{Name: "ollama-wasm", Models: c.Models, Key: c.Key}
	sdk.ProvideModels(r, provider, c.chat)
	return nil
}

// event is one line of a reply.
type event struct {
	Message      message `json:"message"`
	Error        string  `json:"error"`
	Done         bool    `json:"done"`
	DoneReason   string  `json:"done_reason"`
	InputTokens  int     `json:"prompt_eval_count"`
	OutputTokens int     `json:"eval_count"`
}

func (c config) chat(
	ctx context.Context, request wire.ModelRequest, send func(wire.ModelChunk) error,
) (reply wire.ModelReply, _ error) {
	response, err := sdk.Open(ctx, wire.HTTPRequest{
		URL:       c.BaseURL + "/api/chat",
		Method:    "POST",
		Headers:   map[string]string{"content-type": "application/json"},
		Body:      encode(ctx, request),
		Key:       wire.HTTPKey{Name: c.Key},
		TimeoutMs: 300_000,
	})
	if err != nil {
		return reply, err
	}
	defer response.Close()
	if response.Status != 200 {
		reply.Refusal, err = response.Whole(64 << 10)
		return reply, err
	}
	return relay(bufio.NewReader(response), send)
}

func relay(lines *bufio.Reader, send func(wire.ModelChunk) error) (none wire.ModelReply, _ error) {
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return none, fault.Code("STREAM_CLOSED").Errorf("the reply ended before its last line")
		} else if err != nil {
			return none, err
		}
		e, err := sdk.Decode[event](line)
		if err != nil {
			return none, err
		} else if e.Error != "" {
			return none, errors.New(e.Error)
		}
		if err := e.Message.pass(send); err != nil {
			return none, err
		}
		if e.Done {
			usage := wire.ModelUsage{InputTokens: e.InputTokens, OutputTokens: e.OutputTokens}
			return wire.ModelReply{Usage: &usage, Truncated: e.DoneReason == "length"}, nil
		}
	}
}

func (m message) pass(send func(wire.ModelChunk) error) error {
	for _, call := range m.ToolCalls {
		made := wire.ModelCall{Name: call.Function.Name, Arguments: string(call.Function.Arguments)}
		if err := send(wire.ModelChunk{Call: &made}); err != nil {
			return err
		}
	}
	return send(wire.ModelChunk{Reasoning: m.Thinking, Text: m.Content})
}
