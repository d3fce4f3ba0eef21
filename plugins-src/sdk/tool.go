package sdk

import (
	"context"
	"fmt"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/abi"
)

// Tool adds a tool whose schemas come from A and V, unless it has them. A V with
// a String method words itself for the model. It needs the service tools.
func Tool[A, V any](r *Registry, tool wire.Tool, run func(context.Context, A) (V, error)) {
	if tool.Parameters == nil {
		tool.Parameters = abi.ArgumentsOf[A]()
	}
	if tool.Output == nil {
		tool.Output = abi.SchemaOf[V]()
	}
	r.add(string(wire.RegisterTool), tool, func(ctx context.Context, request []byte) ([]byte, error) {
		var call struct { // a wire.ToolCall, with its arguments decoded on the way
			toolCaller
			Args A `json:"args"`
		}
		if err := codec.Unmarshal(request, &call); err != nil {
			return nil, err
		}
		value, err := run(context.WithValue(ctx, callerKey{}, call.toolCaller), call.Args)
		if err != nil {
			return nil, err
		}
		return encodeOutput(value)
	})
}

func encodeOutput(value any) ([]byte, error) {
	output := struct { // a wire.ToolOutput
		Value any    `json:"value"`
		Text  string `json:"text,omitzero"`
	}{Value: value}
	if worded, ok := value.(fmt.Stringer); ok {
		output.Text = worded.String()
	}
	return codec.MarshalFilled(output)
}

type toolCaller struct {
	Nested  bool   `json:"nested"`
	Session string `json:"session"`
}

type callerKey struct{}

func callerOf(ctx context.Context) toolCaller {
	caller, _ := ctx.Value(callerKey{}).(toolCaller) // there is none outside a tool
	return caller
}

// Nested reports whether a program, not the model, made the tool call that ctx serves.
func Nested(ctx context.Context) bool { return callerOf(ctx).Nested }

// Session returns the id of the agent that made the tool call that ctx serves, or "".
func Session(ctx context.Context) string { return callerOf(ctx).Session }
