// Command echo-provider is the provider echo, whose model streams the user's words back.
// Its row needs the grant models:echo. Try it with --model echo/echo.
package main

import (
	"context"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
)

type config struct {
	Prefix string `json:"prefix,omitzero" doc:"what each reply starts with"`
}

func init() {
	sdk.Serve(sdk.Plugin[config]{Name: "echo-provider", Inject: []string{"llm"}, Setup: setup})
}

func main() {}

func setup(r *sdk.Registry, c config) error {
	provider := wire.ModelProvider{Name: "echo", Models: []wire.ModelInfo{{ID: "echo"}}}
	sdk.ProvideModels(r, provider, c.echo)
	return nil
}

func (c config) echo(
	_ context.Context, request wire.ModelRequest, send func(wire.ModelChunk) error,
) (wire.ModelReply, error) {
	var usage wire.ModelUsage
	for word := range strings.SplitAfterSeq(c.Prefix+lastSaid(request.Messages), " ") {
		if err := send(wire.ModelChunk{Text: word}); err != nil {
			return wire.ModelReply{}, err
		}
		usage.OutputTokens++
	}
	return wire.ModelReply{Usage: &usage}, nil
}

// lastSaid skips tool results and what plugins add, which have the user's role too.
func lastSaid(messages []*wire.Message) string {
	for _, message := range slices.Backward(messages) {
		if message.IsPrompt() {
			return message.Text()
		}
	}
	return "Nobody has said anything."
}
