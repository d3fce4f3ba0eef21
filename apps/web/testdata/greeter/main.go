// Command greeter is a plugin whose version is set when it is built.
package main

import (
	"context"
	"fmt"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
)

var version string

type config struct {
	Greeting string `json:"greeting,omitzero"`
}

type arguments struct {
	Name string `json:"name"`
}

func init() {
	sdk.Serve(sdk.Plugin[config]{
		Name: "greeter", Inject: []string{"tools"}, Defaults: config{"Hello"},
		Setup: func(r *sdk.Registry, c config) error {
			sdk.Tool(r, wire.Tool{Name: "greet", Description: "Greets."}, func(_ context.Context, a arguments) (string, error) {
				fmt.Println("<b>greeted</b>", a.Name)
				return fmt.Sprintf("%s, %s, from v%s", c.Greeting, a.Name, version), nil
			})
			return nil
		},
	})
}

func main() {}
