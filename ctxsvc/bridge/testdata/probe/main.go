// Command probe registers whatever its config lists, and has a tool that makes any host call.
package main

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
	"github.com/dsh-go/dsh/runtime/abi"
)

type raw = json.RawMessage

// heard shows the test each callback, and lets it hold the callback up.
const heard abi.Method[hostCall, abi.None] = "test.heard"

type hostCall struct {
	Method  string `json:"method"`
	Request raw    `json:"request,omitzero"`
}

type registration struct {
	On    string     `json:"on"`
	With  raw        `json:"with,omitzero"`
	Calls []hostCall `json:"calls,omitzero"`
	Items []raw      `json:"items,omitzero" doc:"what it streams before it replies"`
	Reply raw        `json:"reply,omitzero" doc:"the last call's, if left out"`
	Then  string     `json:"then,omitzero" enum:"hang,panic,trap"`
}

type config struct {
	Tool string         `json:"tool,omitzero"`
	Add  []registration `json:"add,omitzero"`
}

func init() {
	sdk.Serve(sdk.Plugin[config]{Name: "probe", Inject: []string{"tools", "systemPrompt", "commands", "sessions", "llm", "subagents"}, Defaults: config{Tool: "host"},
		Setup: func(r *sdk.Registry, c config) error {
			sdk.Tool(r, wire.Tool{Name: c.Tool}, call)
			sdk.Tool(r, wire.Tool{Name: c.Tool + "_count"}, func(ctx context.Context, _ struct{}) (int, error) {
				return sdk.Update(ctx, "count", func(n *int) { *n++ })
			})
			for _, added := range c.Add {
				if added.With == nil {
					added.With = raw("{}")
				}
				sdk.RegisterStream(r, abi.StreamHook[raw, raw, raw, raw](added.On), added.With, added.serve)
			}
			return nil
		}})
}

func main() {}

func call(ctx context.Context, c hostCall) (raw, error) {
	switch c.Method {
	case "probe.converse":
		return play(ctx, c.Request, converse)
	case "probe.upload":
		return play(ctx, c.Request, upload)
	}
	return sdk.Call(ctx, abi.Method[raw, raw](c.Method), c.Request)
}

func (r registration) serve(ctx context.Context, request raw, send func(raw) error) (reply raw, err error) {
	_, err = sdk.Call(ctx, heard, hostCall{r.On, request})
	for _, c := range r.Calls {
		if err == nil {
			reply, err = call(ctx, c)
		}
	}
	for _, item := range r.Items {
		if err == nil {
			err = send(item)
		}
	}
	switch r.Then {
	case "hang":
		<-ctx.Done()
		return nil, nil
	case "panic":
		fmt.Println("about to panic")
		panic("the probe gives up")
	case "trap":
		go panic("nothing recovers this")
		<-ctx.Done()
	}
	if r.Reply != nil {
		reply = r.Reply
	}
	return reply, err
}
