package bridge

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/ctxsvc/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/wasm"
)

func toolBindings(rs *rows) []wasm.Binding {
	listening := wasm.Access{Grant: toolEvents, Vetoes: true}
	return []wasm.Binding{
		wasm.BindHook(wire.RegisterTool, open(tools.Key), registerTool),
		wasm.Bind(wire.CallTool, open(tools.Key), callTool),
		bindListener(wire.Guard, wasm.Access{Service: tools.Key.String(), Grant: toolEvents, Vetoes: true}, true, guard),
		bindListener(wire.PreExecute, listening, true, onPreExecute),
		bindListener(wire.Execute, listening, true, onExecute),
		bindListener(wire.PostExecute, listening, true, onPostExecute),
		bindListener(wire.ToolFinished, listening, true, rs.onToolFinished),
	}
}

// servingKey holds the tool call whose body a guest is running.
type servingKey struct{}

func registerTool(guest wasm.Caller, spec wire.Tool, call func(context.Context, wire.ToolCall) (wire.ToolOutput, error)) error {
	tool := tools.Tool{Name: spec.Name, Description: spec.Description, Parameters: spec.Parameters, Output: spec.Output,
		Timeout: time.Duration(min(spec.TimeoutMs, 1<<40)) * time.Millisecond}
	if len(guest.Grants) == 0 && (tool.Timeout <= 0 || tool.Timeout > maxTimeout) {
		tool.Timeout = maxTimeout // it has nothing to wait for, and must not hold an agent for ever
	}
	if tool.Output == nil {
		tool.Output = json.RawMessage("{}")
	}
	if spec.Concurrent {
		tool.Concurrent = tools.Always
	}
	tool.Execute = func(ctx context.Context, c *tools.Call) (tools.Output, error) {
		request := wire.ToolCall{Name: c.Name, Args: c.Args, Nested: c.Parent != nil, Session: describeAgent(c.Agent).ID}
		output, err := call(context.WithValue(ctx, servingKey{}, c), request)
		return nativeOutput(output), err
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

func describeCall(call *tools.Call) wire.ToolUse {
	args, err := jsonx.Compact(call.Args)
	if err != nil {
		args = jsonx.Must(string(call.Args))
	}
	return wire.ToolUse{Agent: describeAgent(call.Agent), ID: call.ID, Name: call.Name, Args: args, Nested: call.Parent != nil}
}

func describeOutcome(outcome tools.Outcome) wire.ToolResult {
	result := wire.ToolResult{Call: describeCall(outcome.Call), Text: outcome.Result.Text}
	if outcome.Result.Err != nil {
		result.Error = fault.From(outcome.Result.Err)
	} else {
		result.Value = jsonx.Must(outcome.Result.Value)
	}
	return result
}

func policyFailed(guest wasm.Caller, err error) error {
	return fmt.Errorf("the policy of plugin %s failed, which denies the call: %w", guest.Module, err)
}

func guard(l listener[wire.ToolUse, string]) error {
	return tools.Key.Use(l.Context).Guard(l.Context, func(ctx context.Context, call *tools.Call) error {
		if !l.hears(call.Name) {
			return nil
		}
		objection, err := l.ask(ctx, describeCall(call))
		if err != nil {
			return policyFailed(l.Caller, err)
		} else if objection != "" {
			return errors.New(objection)
		}
		return nil
	})
}

func onPreExecute(l listener[wire.ToolUse, wire.Decision]) error {
	return tools.PreExecute.On(l.Context, func(ctx context.Context, call *tools.Call, next cordis.Next[tools.Decision]) (tools.Decision, error) {
		if !l.hears(call.Name) {
			return next(ctx)
		}
		decision, err := l.around(ctx, describeCall(call), func(ctx context.Context) (wire.Decision, error) {
			decision, err := next(ctx)
			return wire.Decision(decision), err
		})
		if err != nil {
			return tools.Decision{}, tools.Denied.Errorf("%w", policyFailed(l.Caller, err))
		}
		return tools.Decision(decision), nil
	}, l.options()...)
}

func onExecute(l listener[wire.ToolUse, wire.ToolOutput]) error {
	return tools.Execute.On(l.Context, func(ctx context.Context, call *tools.Call, next cordis.Next[tools.Output]) (tools.Output, error) {
		if !l.hears(call.Name) {
			return next(ctx)
		}
		var inner tools.Output
		var shown wire.ToolOutput
		reply, err := l.around(ctx, describeCall(call), func(ctx context.Context) (_ wire.ToolOutput, err error) {
			if inner, err = next(ctx); err == nil {
				shown, err = wireOutput(inner)
			}
			return shown, err
		})
		if shown.Value != nil && bytes.Equal(reply.Value, shown.Value) && reply.Text == shown.Text {
			return inner, err // native listeners may rely on the value's Go type
		}
		output := nativeOutput(reply)
		output.Meta = inner.Meta
		return output, err
	}, l.options()...)
}

func onPostExecute(l listener[wire.ToolResult, wire.Review]) error {
	return tools.PostExecute.On(l.Context, func(ctx context.Context, outcome tools.Outcome, next cordis.Next[tools.Review]) (tools.Review, error) {
		if !l.hears(outcome.Call.Name) {
			return next(ctx)
		}
		var inner tools.Review
		reply, err := l.around(ctx, describeOutcome(outcome), func(ctx context.Context) (_ wire.Review, err error) {
			inner, err = next(ctx)
			return wire.Review{Block: inner.Block, Text: inner.Text, Value: inner.Value}, err
		})
		var added []*llm.Message
		if err == nil {
			added, err = notes(l.Caller, reply.Notes...)
		}
		if isNull(reply.Value) {
			reply.Value = nil
		}
		return tools.Review{Block: reply.Block, Text: reply.Text, Value: reply.Value, Contexts: slices.Concat(inner.Contexts, added)}, err
	}, l.options()...)
}

func (rs *rows) onToolFinished(l listener[wire.ToolResult, abi.None]) error {
	notify, err := l.notifier(rs)
	return cmp.Or(err, tools.Finished.On(l.Context, func(outcome tools.Outcome) error {
		if l.hears(outcome.Call.Name) {
			origin := agent.With(context.Background(), outcome.Call.Agent)
			notify(origin, len(outcome.Call.Args)+len(outcome.Result.Text), func() wire.ToolResult { return describeOutcome(outcome) })
		}
		return nil
	}, l.options()...))
}
