// Command greeter is a guest whose versions differ only in what they answer.
package main

import (
	"context"
	"fmt"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
)

var word = "Hello" // set by the linker

type person struct {
	Name string `json:"name"`
}

type greeting struct {
	Text string `json:"text"`
}

func init() {
	sdk.Serve(sdk.Plugin[struct{}]{Name: "greeter", Inject: []string{"tools"}, Setup: func(r *sdk.Registry, _ struct{}) error {
		sdk.Tool(r, wire.Tool{Name: "greet", Description: "Greets."}, func(_ context.Context, p person) (greeting, error) {
			fmt.Println("this must not reach the client")
			return greeting{word + ", " + p.Name}, nil
		})
		return nil
	}})
}

func main() {}
