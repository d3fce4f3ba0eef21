package bridge

import (
	"context"

	"github.com/dsh-go/dsh/ctxsvc/goal"
	"github.com/dsh-go/dsh/ctxsvc/subagent"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workflow"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// workBindings are for the guests that keep agents working.
func workBindings() []wasm.Binding {
	return []wasm.Binding{
		wasm.Bind(wire.GetSubagentProvider, granted(subagent.Key), getSubagentProvider),
		wasm.BindStream(wire.RunWorkflow, granted(workflow.Key), runWorkflow),
		wasm.BindHook(wire.DriveGoals, granted(goal.Key), driveGoals),
	}
}

func getSubagentProvider(_ context.Context, guest wasm.Caller, name string) (wire.SubagentProvider, error) {
	provider, err := subagent.Key.Use(guest.Context).Provider(name)
	if err != nil {
		return wire.SubagentProvider{}, err
	}
	return provider.SubagentProvider, nil
}

func runWorkflow(ctx context.Context, guest wasm.Caller, request wire.WorkflowRequest, send func(wire.WorkflowEvent)) (wire.WorkflowResult, error) {
	parent, err := callingAgent(ctx)
	if err != nil {
		return wire.WorkflowResult{}, err
	}
	observe := func(event workflow.Event) {
		send(wire.WorkflowEvent{Kind: event.Kind, Data: jsonx.Must(event.WorkflowProgress)})
	}
	return workflow.Key.Use(guest.Context).Run(ctx, workflow.Request{WorkflowRequest: request, Parent: parent, Observe: observe})
}

func driveGoals(guest wasm.Caller, _ abi.None, decide func(context.Context, wire.GoalQuestion) (wire.GoalDecision, error)) error {
	return goal.Key.Use(guest.Context).Drive(guest.Context, decide)
}
