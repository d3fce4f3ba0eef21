package bridge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// policyAPI is for guests that watch or police every tool's calls.
func policyAPI(all *guests) family {
	return family{
		bindings: []wasm.Binding{
			bindListener(wire.Guard, hearsNamed, guard),
			bindListener(wire.PreExecute, hearsNamed, onPreExecute),
			bindListener(wire.Execute, hearsNamed, onExecute),
			bindListener(wire.PostExecute, hearsNamed, onPostExecute),
			bindListener(wire.ToolFinished, hearsNamed, all.onToolFinished),
		},
		grants: []GrantKind{{
			Syntax: "events:tools", Code: "MAY_POLICE_TOOLS",
			May:    "see tool calls and their results, change results, and deny calls or overrule other policies",
			vetoes: true,
		}},
	}
}

func describeCall(call *tools.Call) wire.ToolUse {
	args, err := jsonx.Compact(call.Args)
	if err != nil {
		args = jsonx.Must(string(call.Args))
	}
	return wire.ToolUse{
		Agent:  describeAgent(call.Agent),
		ID:     call.ID,
		Name:   call.Name,
		Args:   args,
		Nested: call.Parent != nil,
	}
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
	listen := func(ctx context.Context, call *tools.Call, next cordis.Next[tools.Decision]) (tools.Decision, error) {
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
	}
	return tools.PreExecute.On(l.Context, listen, l.options()...)
}

func onExecute(l listener[wire.ToolUse, wire.ToolOutput]) error {
	listen := func(ctx context.Context, call *tools.Call, next cordis.Next[tools.Output]) (tools.Output, error) {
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
			return inner, err // Native listeners may rely on the value's Go type.
		}
		output := nativeOutput(reply)
		output.Meta = inner.Meta
		return output, err
	}
	return tools.Execute.On(l.Context, listen, l.options()...)
}

func onPostExecute(l listener[wire.ToolResult, wire.Review]) error {
	listen := func(ctx context.Context, outcome tools.Outcome, next cordis.Next[tools.Review]) (tools.Review, error) {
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
		contexts := slices.Concat(inner.Contexts, added)
		return tools.Review{Block: reply.Block, Text: reply.Text, Value: reply.Value, Contexts: contexts}, err
	}
	return tools.PostExecute.On(l.Context, listen, l.options()...)
}

func (all *guests) onToolFinished(l listener[wire.ToolResult, abi.None]) error {
	notify, err := l.notifier(all)
	if err != nil {
		return err
	}
	return tools.Finished.On(l.Context, func(outcome tools.Outcome) error {
		if l.hears(outcome.Call.Name) {
			origin := agent.With(context.Background(), outcome.Call.Agent)
			size := len(outcome.Call.Args) + len(outcome.Result.Text)
			notify(origin, size, func() wire.ToolResult { return describeOutcome(outcome) })
		}
		return nil
	}, l.options()...)
}
