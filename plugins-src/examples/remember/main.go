// Command remember gives the model a memory, on the service of the example notes.
// Its row needs the grant plugin:notes.
package main

import (
	"context"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/examples/notes/api"
	"github.com/dsh-go/dsh/plugins-src/sdk"
)

type arguments struct {
	Fact string `json:"fact" doc:"One sentence that makes sense on its own."`
}

func init() {
	sdk.Serve(sdk.Plugin[struct{}]{
		Name:   "remember",
		Inject: []string{"tools", "systemPrompt", "commands", api.Service},
		Setup:  setup,
	})
}

func main() {}

func setup(r *sdk.Registry, _ struct{}) error {
	sdk.Tool(r, wire.Tool{Name: "remember", Description: "Keep a fact for later sessions."}, remember)
	sdk.Register(r, wire.AddContext, wire.Context{Name: "facts"}, func(ctx context.Context, _ string) (string, error) {
		return list(ctx, "")
	})
	command := wire.Command{Name: "notes", Description: "Search what was remembered", Usage: "[text]"}
	sdk.Register(r, wire.RegisterCommand, command, func(ctx context.Context, call wire.CommandCall) (string, error) {
		return list(ctx, call.Input)
	})
	return nil
}

func remember(ctx context.Context, a arguments) (string, error) {
	n, err := sdk.Call(ctx, api.Add, a.Fact)
	return "Kept. That makes " + sdk.Count(n, "note") + ".", err
}

func list(ctx context.Context, text string) (string, error) {
	notes, err := sdk.Call(ctx, api.Find, text)
	if len(notes) == 0 {
		return "", err
	}
	return "Remembered:\n- " + strings.Join(notes, "\n- "), nil
}
