package sdk

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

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
	// encoding/json is slow in WebAssembly, and would go over the arguments and the
	// value again for the wire.ToolCall and the wire.ToolOutput around them.
	r.add(string(wire.RegisterTool), tool, func(ctx context.Context, request []byte) ([]byte, error) {
		const key = `"args":`
		before, rest, _ := bytes.Cut(request, []byte(key))
		var args A
		decoder := json.NewDecoder(bytes.NewReader(rest))
		if err := decoder.Decode(&args); err != nil {
			return nil, err
		}
		envelope := slices.Concat(before, []byte(key+"null"), rest[decoder.InputOffset():])
		value, err := run(context.WithValue(ctx, envelopeKey{}, envelope), args)
		if err != nil {
			return nil, err
		}
		var text []byte
		if worded, ok := any(value).(fmt.Stringer); ok {
			text = append([]byte(`,"text":`), JSON(worded.String())...)
		}
		return slices.Concat([]byte(`{"value":`), encodeValue(value), text, []byte("}")), nil
	})
}

// envelopeKey holds the JSON of the tool call being served, without its arguments.
type envelopeKey struct{}

func toolCall(ctx context.Context) (call wire.ToolCall) {
	envelope, _ := ctx.Value(envelopeKey{}).([]byte)
	_ = json.Unmarshal(envelope, &call) // there is none outside a tool
	return call
}

// Nested reports whether a program, not the model, made the tool call that ctx serves.
func Nested(ctx context.Context) bool { return toolCall(ctx).Nested }

// Session returns the id of the agent that made the tool call that ctx serves, or "".
func Session(ctx context.Context) string { return toolCall(ctx).Session }
