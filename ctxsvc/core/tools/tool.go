// Package tools is the registry of what models can call, and the guarded
// pipeline that every call takes.
package tools

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/fault"
)

// The codes of the pipeline. Tools add their own.
const (
	UnknownTool           fault.Code = "UNKNOWN_TOOL"
	InvalidArgs           fault.Code = "INVALID_ARGS"
	InvalidOutput         fault.Code = "INVALID_TOOL_OUTPUT"
	Denied                fault.Code = "TOOL_DENIED"
	Blocked               fault.Code = "TOOL_BLOCKED"
	TimedOut              fault.Code = "TOOL_TIMEOUT"
	Aborted               fault.Code = "ABORTED"
	AbortedBeforeDispatch fault.Code = "ABORTED_BEFORE_DISPATCH"
)

// Tool is something that a model can call. The model is sent the first three
// fields. Parameters is any JSON Schema whose root has the type object.
type Tool struct {
	Name        string
	Description string
	Parameters  json.RawMessage
	Output      json.RawMessage // the schema of the value
	// LenientSchemas is for a tool that checks its own arguments, as an MCP server does. Its
	// schemas are never refused, and what cannot be checked of them is left to the tool.
	LenientSchemas bool

	// Display says how calls show to people. It is logged with them.
	Display wire.ToolDisplay

	// Usable says whether the tool can work for an agent. Nil means always. If it cannot, the model
	// is not told of it, and Execute must still refuse. An answer that changes loses the provider's cache.
	Usable func(*agent.Agent) bool

	// Equivalent is for a tool that is another way to do what a second tool does. It returns the call
	// of that tool to which a call amounts. Policies and guards judge both, and the caller must have both.
	Equivalent func(*Call) (name string, args any)

	// Execute gets arguments that fit Parameters.
	Execute func(context.Context, *Call) (Output, error)
	// Render words a value that a listener put in the place of the tool's own.
	// Without it the model is shown the value's JSON.
	Render func(*Call, json.RawMessage) (string, error)
	// Finalize may change the text of every outcome.
	Finalize func(*Call, Result) string

	// Concurrent says whether a call may overlap its neighbours. Nil means never.
	Concurrent func(args json.RawMessage) bool
	// ReadOnly promises no effect outside the session's own log, which then need
	// not be synced to disk before the call.
	ReadOnly bool
	Timeout  time.Duration // zero for none

	Owner string // set by the registry: the row that registered it

	parameters, output lazySchema
}

// Always is the [Tool.Concurrent] of a tool that may always overlap.
func Always(json.RawMessage) bool { return true }

// Output is what a tool's body gives.
type Output struct {
	// Value is what programs get. A json.RawMessage is checked against the
	// tool's output schema; a Go value is trusted to be what the schema describes.
	Value any
	Text  string // what the model gets
	// Images follow the text. The agent loop stores them in the session.
	Images []wire.ImageData
	Meta   any // logged, for display
}

// Define completes a tool from a typed function, deriving its schemas from A and
// V (see [abi.SchemaOf] for the tags) unless it has them. A nil render shows the
// model the value's JSON.
func Define[A, V any](tool Tool, run func(context.Context, *Call, A) (V, error), render func(A, V) string) Tool {
	if tool.Parameters == nil {
		tool.Parameters = abi.ArgumentsOf[A]()
		tool.parameters.derived = tool.Parameters
	}
	if tool.Output == nil {
		tool.Output = abi.SchemaOf[V]()
		tool.output.derived = tool.Output
	}
	if render == nil {
		render = func(_ A, value V) string { return string(jsonx.Must(value)) }
	}
	tool.Execute = func(ctx context.Context, call *Call) (Output, error) {
		args, err := jsonx.Decode[A](call.Args)
		if err != nil {
			return Output{}, InvalidArgs.Errorf("invalid arguments: %w", err)
		}
		value, err := run(ctx, call, args)
		if err != nil {
			return Output{}, err
		}
		return Output{Value: value, Text: render(args, value), Images: call.Images, Meta: call.Meta}, nil
	}
	tool.Render = func(call *Call, raw json.RawMessage) (string, error) {
		args, argsErr := jsonx.Decode[A](call.Args)
		value, valueErr := jsonx.Decode[V](raw)
		return render(args, value), errors.Join(argsErr, valueErr)
	}
	return tool
}
