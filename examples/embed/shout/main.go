// Command shout is a filter for the example program embed.
package main

import (
	"context"
	"strings"

	"github.com/dsh-go/dsh/plugins-src/sdk"
	"github.com/dsh-go/dsh/runtime/abi"
)

const addFilter abi.Hook[string, string, string] = "filters.add"

type config struct {
	Suffix string `json:"suffix,omitzero"`
}

func init() {
	sdk.Serve(sdk.Plugin[config]{
		Name:   "shout",
		Inject: []string{"filters"},
		Setup: func(r *sdk.Registry, c config) error {
			sdk.Register(r, addFilter, "shout", func(_ context.Context, line string) (string, error) {
				return strings.ToUpper(line) + c.Suffix, nil
			})
			return nil
		},
	})
}

func main() {}
