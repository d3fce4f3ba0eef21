package bridge

import (
	"context"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/jobs"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// beganKey holds, in the context of a job, the function to tell that its run has begun.
type beganKey struct{}

// jobWork runs a job's workflow, and returns the job's output.
type jobWork = func(context.Context, wire.WorkflowRequest) (string, error)

// jobKinds holds the guests' ways of running a workflow in the background.
type jobKinds struct {
	work cordis.Registry[jobWork]
}

func (k *jobKinds) register(guest wasm.Caller, kind string, work jobWork) error {
	return k.work.Add(guest.Context, "kind of job", guest.Module+"/"+kind, work)
}

// start holds its caller until the run has begun, so that a refusal is the call's
// own error, and a resume is judged by the caller's turn.
func (k *jobKinds) start(caller context.Context, guest wasm.Caller, job wire.Job) (started wire.StartedJob, _ error) {
	owner, err := callingAgent(caller)
	if err != nil {
		return started, err
	}
	work, _, registered := k.work.Lookup(guest.Context.Scope(), guest.Module+"/"+job.Kind)
	service, hasJobs := jobs.Key.Get(guest.Context)
	if !registered || !hasJobs {
		const message = "background jobs of kind %.80q are not available: do the work in the foreground"
		return started, jobs.NoController.Errorf(message, job.Kind)
	}
	var output string
	var failure error
	runID, done := make(chan string, 1), make(chan struct{})
	begin := func(ctx context.Context) error {
		if overrides, ok := workflow.Person(caller); ok {
			ctx = workflow.ByPerson(ctx, overrides)
		}
		ctx = context.WithValue(ctx, jobCallKey{}, startingCall(caller))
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
	snapshot, err := service.Start(jobs.Spec{
		Kind:     job.Kind,
		Label:    job.Label,
		Owner:    owner,
		WorkKind: agent.ChildWork,
		Begin:    begin,
		Run:      wait,
		Worker:   func() string { return started.RunID },
	})
	started.JobID = snapshot.ID
	return started, err
}
