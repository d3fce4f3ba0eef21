// Command mydsh is dsh with one more native plugin, which adds the tool greet.
package main

import (
	"context"

	"github.com/dsh-go/dsh/apps/launcher"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func main() { launcher.Main(greeter()) }

type config struct {
	Word string `json:"word,omitzero" doc:"what a greeting starts with"`
}

type arguments struct {
	Name string `json:"name" doc:"Who to greet."`
}

func greeter() plugin.Definition {
	return plugin.Define("greeter", config{Word: "Hello"}, register, tools.Key)
}

func register(c *cordis.Context, config config) error {
	greet := func(_ context.Context, _ *tools.Call, args arguments) (string, error) {
		return config.Word + ", " + args.Name + "!", nil
	}
	render := func(_ arguments, greeting string) string { return greeting }
	tool := tools.Tool{Name: "greet", Description: "Greet someone.", ReadOnly: true}
	return tools.Key.Use(c).Register(c, tools.Define(tool, greet, render))
}
