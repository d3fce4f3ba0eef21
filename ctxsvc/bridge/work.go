package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/agent/authority"
	"github.com/dsh-go/dsh/ctxsvc/goal"
	"github.com/dsh-go/dsh/ctxsvc/jobs"
	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/ctxsvc/subagent"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workflow"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// workBindings are for the guests that keep agents working.
func workBindings() []wasm.Binding {
	kinds := new(jobKinds)
	return []wasm.Binding{
		wasm.Bind(wire.GetSubagentProvider, granted(subagent.Key), getSubagentProvider),
		wasm.BindStream(wire.RunWorkflow, granted(workflow.Key), runWorkflow),
		wasm.BindHook(wire.RegisterJob, granted(workflow.Key), kinds.register),
		wasm.Bind(wire.StartJob, granted(workflow.Key), kinds.start),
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

func runWorkflow(ctx context.Context, guest wasm.Caller, request wire.WorkflowRequest, send func(wire.WorkflowEvent)) (none wire.WorkflowResult, _ error) {
	parent, err := callingAgent(ctx)
	_, byPerson := workflow.Person(ctx)
	switch {
	case err != nil:
		return none, err
	case request.Record && !slices.Contains(guest.Grants, session.Key.String()):
		return none, needsGrant("recording a run", session.Key.String())
	case request.Loop != nil && request.Loop.Verify != "" && !slices.Contains(guest.Grants, "tool:bash"):
		return none, needsGrant("a check command", "tool:bash")
	case request.Resume != "" && !byPerson && !authority.Human(parent):
		return none, workflow.ResumeDenied.Errorf("you can resume a run only in a turn in which a person has spoken to you")
	}
	tell := func(event workflow.Event) {
		send(wire.WorkflowEvent{Kind: event.Kind, Data: jsonx.Must(event.WorkflowProgress)})
	}
	if request.Record {
		tell = recorder(guest, parent.Session())
	}
	began, inJob := ctx.Value(beganKey{}).(func(runID string))
	noted := inJob || byPerson || request.Tool == ""
	observe := func(event workflow.Event) {
		if tell(event); inJob {
			began(event.RunID)
		}
		if !noted && (event.Kind == wire.WorkflowAgentStart || event.Kind == wire.WorkflowResume) { // it has a journal by now
			noted = true
			if err := errors.Join(session.Recovery.Append(parent.Session(), howToResume(event.RunID, request.Tool)), parent.Session().Flush()); err != nil {
				guest.Context.Logger().Warn("cannot note the id of a run", "error", err)
			}
		}
	}
	result, err := workflow.Key.Use(guest.Context).Run(ctx, workflow.Request{WorkflowRequest: request, Parent: parent, Observe: observe})
	if result.Error != "" && result.Resumable && request.Tool != "" && (inJob || !byPerson) {
		result.Error += "\n" + howToResume(result.RunID, request.Tool)
	}
	return result, err
}

func howToResume(runID, tool string) string {
	return fmt.Sprintf("What run %s had finished is stored. If the user wants it carried on, call %s with resume set to that id instead of starting again.", runID, tool)
}

// recorder logs a run's events under the guest's name. It gives up at the first
// failure, since a prefix is still a valid record.
func recorder(guest wasm.Caller, log *session.Session) func(workflow.Event) {
	var failure error
	return func(event workflow.Event) {
		if failure != nil {
			return
		}
		if event.Kind == wire.WorkflowStart || event.Kind == wire.WorkflowResume || event.Kind == wire.WorkflowEnd {
			event.Kind = "run-" + event.Kind
		}
		eventType, err := ownType(guest, event.Kind)
		if failure = err; err == nil {
			failure = eventType.Append(log, jsonx.Must(event.WorkflowProgress))
		}
		if failure != nil {
			guest.Context.Logger().Warn("the rest of a workflow run will not be recorded", "error", failure)
		}
	}
}

// beganKey holds, in the context of a job, the function to tell that its run has begun.
type beganKey struct{}

type jobKinds struct {
	work cordis.Registry[func(context.Context, wire.WorkflowRequest) (string, error)]
}

func (k *jobKinds) register(guest wasm.Caller, kind string, work func(context.Context, wire.WorkflowRequest) (string, error)) error {
	return k.work.Add(guest.Context, "kind of job", guest.Module+"/"+kind, work)
}

// start holds its caller until the run has begun, so that a refusal is the call's
// own error, and a resume is judged by the caller's turn.
func (k *jobKinds) start(caller context.Context, guest wasm.Caller, job wire.Job) (started wire.StartedJob, _ error) {
	owner, err := callingAgent(caller)
	work, _, registered := k.work.Lookup(guest.Context.Scope(), guest.Module+"/"+job.Kind)
	service, hasJobs := jobs.Key.Get(guest.Context)
	if err != nil || !registered || !hasJobs {
		return started, cmp.Or(err, jobs.NoController.Errorf("background jobs of kind %.80q are not available: do the work in the foreground", job.Kind))
	}
	var output string
	var failure error
	runID, done := make(chan string, 1), make(chan struct{})
	begin := func(ctx context.Context) error {
		if terms, ok := workflow.Person(caller); ok {
			ctx = workflow.ByPerson(ctx, terms)
		}
		var once sync.Once
		ctx = context.WithValue(ctx, beganKey{}, func(id string) { once.Do(func() { runID <- id }) })
		go func() {
			defer close(done)
			defer cordis.Recover(&failure)
			output, failure = work(ctx, job.Input)
		}()
		select {
		case started.RunID = <-runID:
		case <-caller.Done():
			return context.Cause(caller)
		case <-done:
			if len(runID) == 0 {
				return failure
			}
			started.RunID = <-runID
		}
		return nil
	}
	wait := func(context.Context) (string, error) {
		<-done
		return output, failure
	}
	snapshot, err := service.Start(jobs.Spec{Kind: job.Kind, Label: job.Label, Owner: owner, Debt: agent.OwedChild, Begin: begin, Run: wait})
	started.JobID = snapshot.ID
	return started, err
}

func driveGoals(guest wasm.Caller, _ abi.None, decide func(context.Context, wire.GoalQuestion) (wire.GoalDecision, error)) error {
	return goal.Key.Use(guest.Context).Drive(guest.Context, decide)
}
