package sdk

import (
	"bytes"
	"context"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/abi"
)

// Tool adds a tool whose schemas come from A and V, unless it has them. A V with
// a String method words itself for the model. It needs the service tools.
func Tool[A, V any](r *Registry, tool wire.Tool, run func(context.Context, A) (V, error)) {
	if tool.Parameters == nil && r.describing {
		tool.Parameters = abi.ArgumentsOf[A]()
	}
	if tool.Output == nil && r.describing {
		tool.Output = abi.SchemaOf[V]()
	}
	r.add(string(wire.RegisterTool), tool, func(ctx context.Context, request []byte) ([]byte, error) {
		_, rawArgs := splitCall(request)
		args, err := Decode[A](rawArgs)
		if err != nil {
			return nil, err
		}
		value, err := run(ctx, args)
		if err != nil {
			return nil, err
		}
		return encodeOutput(value), nil
	})
}

const argsKey = `"args":`

// splitCall separates a wire.ToolCall from its last member. encoding/json is slow in
// WebAssembly, and most tools need only the arguments.
func splitCall(request []byte) (before, args []byte) {
	before, args, _ = bytes.Cut(request, []byte(argsKey))
	return before, bytes.TrimSuffix(args, []byte("}"))
}

// toolCall returns the tool call that ctx serves, if any, without its arguments.
func toolCall(ctx context.Context) (call wire.ToolCall) {
	if from, ok := ctx.Value(originKey{}).(*origin); ok && from.call.Name == string(wire.RegisterTool) {
		before, _ := splitCall(from.call.Body)
		call, _ = Decode[wire.ToolCall](slices.Concat(before, []byte(argsKey+"null}")))
	}
	return call
}

// Nested reports whether a program, not the model, made the tool call that ctx serves.
func Nested(ctx context.Context) bool { return toolCall(ctx).Nested }

// Session returns the id of the agent that made the tool call that ctx serves, or "".
func Session(ctx context.Context) string { return toolCall(ctx).Session }
