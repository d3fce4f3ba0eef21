// Package bridge is the whole of the host API that the agent services offer to
// WASM guests. A guest acts only for the agent whose call it is serving.
package bridge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/prompt"
	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/ctxsvc/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// Bindings returns the host API.
func Bindings() []wasm.Binding {
	return append(workBindings(),
		wasm.BindHook(wire.RegisterTool, open(tools.Key), registerTool),
		wasm.BindHook(wire.AddSection, open(prompt.Key), addSection),
		wasm.Bind(wire.AppendEvents, granted(session.Key), appendEvents),
	)
}

// open is access for any guest that injects the service.
func open(service fmt.Stringer) wasm.Access { return wasm.Access{Service: service.String()} }

// granted is access that also takes a grant of the service's name.
func granted(service fmt.Stringer) wasm.Access {
	return wasm.Access{Service: service.String(), Grant: service.String()}
}

func registerTool(guest wasm.Caller, spec wire.Tool, call func(context.Context, wire.ToolCall) (wire.ToolOutput, error)) error {
	tool := tools.Tool{Name: spec.Name, Description: spec.Description, Parameters: spec.Parameters, Output: spec.Output,
		Timeout: time.Duration(spec.TimeoutMs) * time.Millisecond}
	if tool.Output == nil {
		tool.Output = json.RawMessage("{}")
	}
	if spec.Concurrent {
		tool.Concurrent = tools.Always
	}
	tool.Execute = func(ctx context.Context, c *tools.Call) (tools.Output, error) {
		output, err := call(ctx, wire.ToolCall{Name: c.Name, Args: c.Args, Nested: c.Parent != nil})
		if output.Text == "" {
			plain, _ := jsonx.Decode[string](output.Value)
			output.Text = cmp.Or(plain, string(output.Value))
		}
		return tools.Output{Value: output.Value, Text: output.Text}, err
	}
	return tools.Key.Use(guest.Context).Register(guest.Context, tool)
}

func addSection(guest wasm.Caller, spec wire.Section, _ func(context.Context, abi.None) (abi.None, error)) error {
	return prompt.Key.Use(guest.Context).Section(guest.Context, prompt.Section{Name: spec.Name, Order: spec.Order, Text: spec.Text})
}

func callingAgent(ctx context.Context) (*agent.Agent, error) {
	if a := agent.From(ctx); a != nil {
		return a, nil
	}
	return nil, errors.New("this needs a calling agent, and there is none")
}

func appendEvents(ctx context.Context, guest wasm.Caller, events []wire.Event) (abi.None, error) {
	a, err := callingAgent(ctx)
	if err != nil {
		return abi.None{}, err
	}
	return abi.None{}, a.Session().Update(func(tx *session.Tx) error {
		for _, event := range events {
			name := guest.Module + "/" + event.Type
			if event.Type == "" || session.Required(name) {
				return wasm.Denied.Errorf("a plugin cannot log an event of type %q", name)
			}
			if _, err := session.Type[json.RawMessage](name).Add(tx, event.Data); err != nil {
				return err
			}
		}
		return nil
	})
}
