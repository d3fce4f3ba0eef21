// Command answer is a guest that says its version, which a benchmark edits in the built file.
package main

import (
	"context"

	"github.com/dsh-go/dsh/plugins-src/sdk"
	"github.com/dsh-go/dsh/runtime/abi"
)

const answer abi.Hook[string, abi.None, string] = "answer"

func init() {
	sdk.Serve(sdk.Plugin[struct{}]{Name: "answer", Setup: func(r *sdk.Registry, _ struct{}) error {
		sdk.Register(r, answer, "g", func(context.Context, abi.None) (string, error) { return "version 00000000", nil })
		return nil
	}})
}

func main() {}
