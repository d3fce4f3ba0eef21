package bridge

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/agent/authority"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/goal"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// workflowAPI is for the guests that keep agents working.
func workflowAPI() family {
	kinds := new(jobKinds)
	return family{
		bindings: []wasm.Binding{
			bind(wire.GetSubagentProvider, getSubagentProvider),
			bindStream(wire.RunWorkflow, runWorkflow),
			bindHook(wire.RegisterJob, kinds.register),
			bind(wire.StartJob, kinds.start),
			bindHook(wire.DriveGoals, driveGoals),
		},
		grants: []GrantKind{{
			Syntax: "subagents", Code: "MAY_LIST_SUBAGENTS",
			May: "learn what the providers of subagents can do",
		}, {
			Syntax: "workflowEngine", Code: "MAY_START_SUBAGENTS",
			May: "start subagents, which use tools and cost tokens, for the agent that it is serving",
		}, {
			Syntax: "goals", Code: "MAY_DRIVE_GOALS",
			May: "see goals, and decide when and with what prompt they continue",
		}, {
			Syntax: "jobs", Code: "MAY_USE_JOBS",
			May:      "do nothing more, since background jobs come with workflowEngine",
			obsolete: true,
		}},
	}
}

func getSubagentProvider(_ context.Context, guest wasm.Caller, name string) (wire.SubagentProvider, error) {
	provider, err := subagent.Key.Use(guest.Context).Provider(name)
	if err != nil {
		return wire.SubagentProvider{}, err
	}
	return provider.SubagentProvider, nil
}

func runWorkflow(
	ctx context.Context, guest wasm.Caller, request wire.WorkflowRequest, send func(wire.WorkflowEvent),
) (none wire.WorkflowResult, _ error) {
	parent, err := callingAgent(ctx)
	if err != nil {
		return none, err
	}
	_, byPerson := workflow.Person(ctx)
	switch {
	case request.Record && !slices.Contains(guest.Grants, session.Key.String()):
		return none, needsGrant("recording a run", session.Key.String())
	case request.Loop != nil && request.Loop.Verify != "" && !slices.Contains(guest.Grants, "tool:bash"):
		return none, needsGrant("a check command", "tool:bash")
	case request.Resume != "" && !byPerson && !authority.Human(parent):
		return none, workflow.ResumeDenied.Errorf("you can resume a run only in a turn " +
			"in which a person has spoken to you")
	}

	observers := []observer{func(event workflow.Event) {
		send(wire.WorkflowEvent{Kind: event.Kind, Data: jsonx.Must(event.WorkflowProgress)})
	}}
	call := startingCall(ctx)
	record := recorder{guest: guest, log: parent.Session(), request: request, call: call}
	switch {
	case request.Record:
		observers[0] = record.add
	case call == nil || call.Parent == nil: // A program's runs show as the calls that it made.
		observers = append(observers, record.add)
	}
	job, inJob := ctx.Value(jobRunKey{}).(*jobRun)
	if inJob {
		observers = append(observers, job.observe)
	} else if !byPerson && request.Tool != "" {
		observers = append(observers, recoveryNote(guest, parent.Session(), request.Tool))
	}
	observe := func(event workflow.Event) {
		for _, tell := range observers {
			tell(event)
		}
	}

	engine := workflow.Key.Use(guest.Context)
	result, err := engine.Run(ctx, workflow.Request{WorkflowRequest: request, Parent: parent, Observe: observe})
	cutShort := result.Error != "" && !result.Returned
	if readByModel := inJob || !byPerson; readByModel && cutShort && result.Resumable && request.Tool != "" {
		result.Error += "\n" + howToResume(result.RunID, request.Tool)
	}
	return result, err
}

type observer = func(workflow.Event)

// recoveryNote logs how to resume a run as soon as it has a journal, for the model
// to read if a crash cuts the call short.
func recoveryNote(guest wasm.Caller, log *session.Session, tool string) observer {
	noted := false
	return func(event workflow.Event) {
		if noted || event.Kind != wire.WorkflowAgentStart && event.Kind != wire.WorkflowResume {
			return
		}
		noted = true
		if err := errors.Join(session.Recovery.Append(log, howToResume(event.RunID, tool)), log.Flush()); err != nil {
			guest.Context.Logger().Warn("cannot note the id of a run", "error", err)
		}
	}
}

func howToResume(runID, tool string) string {
	return fmt.Sprintf("What run %s had finished is stored. If the user wants it carried on, "+
		"call %s with resume set to that id instead of starting again.", runID, tool)
}

func driveGoals(
	guest wasm.Caller, _ abi.None, decide func(context.Context, wire.GoalQuestion) (wire.GoalDecision, error),
) error {
	return goal.Key.Use(guest.Context).Drive(guest.Context, decide)
}
