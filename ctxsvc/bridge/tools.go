package bridge

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/google/uuid"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/person/slots"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/wasm"
)

func toolAPI() family {
	return family{
		bindings: []wasm.Binding{
			bindHook(wire.RegisterTool, registerTool),
			bind(wire.CallTool, callTool),
		},
		grants: []GrantKind{{
			Syntax: "tool:NAME", Code: "MAY_CALL_TOOL",
			May: "call the tool %s",
		}, {
			Syntax: "tool:*", Code: "MAY_CALL_ANY_TOOL",
			May: "call every tool, and so do whatever an agent can",
		}},
	}
}

// servingKey holds the tool call whose body a guest is running.
type servingKey struct{}

func registerTool(
	guest wasm.Caller, spec wire.Tool, call func(context.Context, wire.ToolCall) (wire.ToolOutput, error),
) error {
	tool := tools.Tool{
		Name:        spec.Name,
		Description: spec.Description,
		Parameters:  spec.Parameters,
		Output:      spec.Output,
		Timeout:     milliseconds(spec.TimeoutMs),
		Display:     spec.Display,
	}
	if len(guest.Grants) == 0 && (tool.Timeout == 0 || tool.Timeout > maxTimeout) {
		tool.Timeout = maxTimeout // It has nothing to wait for, and must not hold an agent for ever.
	}
	if tool.Output == nil {
		tool.Output = json.RawMessage("{}")
	}
	if spec.Concurrent {
		tool.Concurrent = tools.Always
	}
	tool.Execute = func(ctx context.Context, c *tools.Call) (tools.Output, error) {
		request := wire.ToolCall{
			Name:    c.Name,
			Args:    c.Args,
			Nested:  c.Parent != nil,
			Session: describeAgent(c.Agent).ID,
		}
		output, err := call(context.WithValue(ctx, servingKey{}, c), request)
		native := nativeOutput(output)
		if len(output.Card) > 0 {
			native.Meta = slots.WithCard(guest.Context, output.Card)
		}
		return native, err
	}
	return tools.Key.Use(guest.Context).Register(guest.Context, tool)
}

func nativeOutput(output wire.ToolOutput) tools.Output {
	if output.Value == nil {
		output.Value = json.RawMessage("null")
	}
	return tools.Output{Value: output.Value, Text: output.Shown()}
}

func wireOutput(output tools.Output) (wire.ToolOutput, error) {
	value, err := jsonx.Marshal(output.Value)
	return wire.ToolOutput{Value: value, Text: output.Text}, err
}

func callTool(ctx context.Context, guest wasm.Caller, request wire.ToolRequest) (wire.ToolOutput, error) {
	if names := grantsOf(guest, "tool"); !slices.Contains(names, request.Name) && !slices.Contains(names, "*") {
		return wire.ToolOutput{}, needsGrant("calling a tool", "tool:"+request.Name)
	}
	ctx, err := deeper(ctx)
	if err != nil {
		return wire.ToolOutput{}, err
	}
	call := tools.NewCall(agent.From(ctx), "call_"+uuid.NewString(), request.Name, string(request.Args))
	if serving, ok := ctx.Value(servingKey{}).(*tools.Call); ok && serving.Agent == call.Agent {
		call.Parent = serving
	}
	result := tools.Key.Use(guest.Context).Run(ctx, call)
	if call.Parent != nil {
		for _, m := range result.Contexts {
			call.Parent.Defer(m)
		}
	}
	if result.Err != nil {
		return wire.ToolOutput{}, result.Err
	}
	return wireOutput(result.Output)
}
