package bridge

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/jobs"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// jobRunKey holds a [jobRun] in the context of a job.
type jobRunKey struct{}

// jobRun is how a job hears of its run.
type jobRun struct {
	id   chan string // It gets the run's id once that has begun.
	once sync.Once

	mu       sync.Mutex
	loopEnd  string // why its last round ended the loop
	answered bool   // Some child gave a result.
	failed   bool   // Some child gave none.
}

func (r *jobRun) observe(event workflow.Event) {
	r.once.Do(func() { r.id <- event.RunID })
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case event.Round != nil:
		r.loopEnd = event.Round.Status
	case event.Kind == wire.WorkflowReused, event.Kind == wire.WorkflowAgentEnd && event.Outcome == wire.Completed:
		r.answered = true
	case event.Kind == wire.WorkflowAgentEnd:
		r.failed = true
	}
}

// shortfall says why a job has failed although its script returned.
func (r *jobRun) shortfall() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.loopEnd != "" && r.loopEnd != workflow.LoopComplete:
		return fmt.Errorf("the loop ended as %s", r.loopEnd)
	case r.failed && !r.answered:
		return errors.New("none of its agents gave a result")
	}
	return nil
}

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
	run, done := &jobRun{id: make(chan string, 1)}, make(chan struct{})
	begin := func(ctx context.Context) error {
		if overrides, ok := workflow.Person(caller); ok {
			ctx = workflow.ByPerson(ctx, overrides)
		}
		ctx = context.WithValue(ctx, jobCallKey{}, startingCall(caller))
		ctx = context.WithValue(ctx, jobRunKey{}, run)
		go func() {
			defer close(done)
			defer cordis.Recover(&failure)
			output, failure = work(ctx, job.Input)
		}()
		select {
		case started.RunID = <-run.id:
		case <-caller.Done():
			return context.Cause(caller)
		case <-done:
			if len(run.id) == 0 {
				return failure
			}
			started.RunID = <-run.id
		}
		return nil
	}
	wait := func(context.Context) (string, error) {
		<-done
		if failure != nil {
			return output, failure
		}
		return output, run.shortfall()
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
