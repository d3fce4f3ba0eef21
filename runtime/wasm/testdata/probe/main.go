// Command probe is a guest whose one tool does what a test asks, well or badly.
package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
	"github.com/dsh-go/dsh/runtime/abi"
)

var kept [][]byte

type arguments struct {
	Do   string `json:"do,omitzero"`
	Text string `json:"text,omitzero"`
	N    int    `json:"n,omitzero"`
}

func init() {
	sdk.Serve(sdk.Plugin[struct{}]{Name: "probe", Inject: []string{"tools", "workflowEngine"}, Setup: func(r *sdk.Registry, _ struct{}) error {
		sdk.Tool(r, wire.Tool{Name: "probe", Description: "Does as it is told."}, run)
		return nil
	}})
}

func main() {}

func run(ctx context.Context, a arguments) (_ string, err error) {
	switch a.Do {
	case "loop":
		for {
			a.N++
		}
	case "exit":
		fmt.Println("last words")
		os.Exit(3)
	case "eat":
		for {
			kept = append(kept, make([]byte, 8<<20))
		}
	case "sleep":
		for ; a.N > 0 && err == nil; a.N-- {
			err = sdk.Sleep(ctx, 50*time.Millisecond)
		}
	case "nap":
		time.Sleep(time.Duration(a.N) * time.Millisecond)
	case "call":
		_, err = sdk.Call(ctx, abi.Method[abi.None, abi.None](a.Text), abi.None{})
		a.Text = ""
	case "hoard":
		for err == nil {
			go func() { _, _ = sdk.Call(ctx, abi.Method[string, abi.None](a.Text), strings.Repeat("x", 128<<10)) }()
			err = sdk.Sleep(ctx, 0)
		}
	case "workflow":
		_, err = sdk.Stream(ctx, wire.RunWorkflow, wire.WorkflowRequest{Meta: []byte(`{"name":"probe","description":"Waits."}`), Script: a.Text}, nil)
		a.Text = ""
	case "fetch":
		fetch(a.Text)
	case "look":
		a.Text = strings.Join(look(a.Text), " ")
	}
	return "v1" + a.Text, err
}

// look lists what of the host's it can reach.
func look(file string) (seen []string) {
	if _, err := os.ReadFile(file); err == nil {
		seen = append(seen, file)
	}
	for fd := 3; fd < 64; fd++ { // WASI can only be handed its directories and sockets
		if syscall.Fstat(fd, new(syscall.Stat_t)) == nil {
			seen = append(seen, fmt.Sprint("descriptor ", fd))
		}
	}
	return append(append(seen, os.Environ()...), os.Args...)
}
