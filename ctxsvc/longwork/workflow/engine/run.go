package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/script"
	"github.com/dsh-go/dsh/ctxsvc/longwork/verify"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow/journal"
	"github.com/dsh-go/dsh/ctxsvc/wire"
)

// run is one workflow, from its start event to its end event.
type run struct {
	engine    *engine
	request   workflow.Request
	name      string
	provider  string
	placement workflow.Placement
	maxAgents int64
	verify    string // the check command

	journal  *journal.Journal
	past     *journal.History // what it held when the run began
	replay   *replay
	meter    *meter
	events   *reporter
	slots    *slots
	branches branches
	busy     sync.WaitGroup // the goroutines that work for the script
	served   atomic.Int64   // the calls whose children have ended

	// scriptCtx ends when the run is cancelled, halts or runs away.
	scriptCtx context.Context
	interrupt context.CancelCauseFunc
	// ctx is shared by all children, and also ends when the script does.
	ctx          context.Context
	stopChildren context.CancelFunc

	// These belong to the goroutine that runs the script.
	failure    string // what it gave to fail()
	phase      string
	phases     int
	accepted   int
	refused    int
	reused     int
	lastSchema json.RawMessage
}

func newRun(
	ctx context.Context, e *engine, request workflow.Request, meta wire.WorkflowMeta,
	log *journal.Journal, past *journal.History,
) *run {
	r := &run{engine: e, request: request, name: meta.Name, journal: log, past: past}
	r.replay = newReplay(log, past, request.Resume != "")
	r.meter = &meter{journal: log, parent: request.Parent, tokens: past.Tokens}
	r.events = &reporter{
		c:       request.Parent.Context(),
		runID:   log.ID(),
		meta:    meta,
		observe: request.Observe,
		meter:   r.meter,
		open:    map[int]wire.WorkflowProgress{},
	}
	r.scriptCtx, r.interrupt = context.WithCancelCause(ctx)
	r.ctx, r.stopChildren = context.WithCancel(r.scriptCtx)
	limit := cmp.Or(e.MaxConcurrentAgents, min(max(4*runtime.GOMAXPROCS(0), 8), 16))
	r.slots = &slots{limit: limit, ctx: r.ctx, busy: &r.busy, serve: r.serve, interrupt: r.interrupt}
	return r
}

// begin settles the run's budget and check, and starts its journal. The journal of a
// run that a model starts is not stored until there is a child.
func (r *run) begin(ctx context.Context) error {
	request := r.request
	overrides, byPerson := workflow.Person(ctx)
	if overrides.TokenBudget < 0 {
		return workflow.InvalidArgument.Errorf("a budget must be positive")
	}
	r.meter.setBudget(cmp.Or(overrides.TokenBudget, r.past.TokenBudget, r.engine.TokenBudget))
	r.verify = cmp.Or(overrides.Verify, r.past.Verify)
	if request.Loop != nil {
		r.verify = cmp.Or(r.verify, request.Loop.Verify)
	}
	model := request.Parent.Selection()
	origin := workflow.Origin{
		Session:   cmp.Or(r.past.Session, request.Parent.ID()),
		File:      request.File,
		Request:   request.WorkflowRequest,
		Command:   r.placement.Command,
		SentFiles: r.placement.SendsFiles,
		Model: agent.Options{
			Provider:        model.Provider,
			Model:           model.Model,
			ReasoningEffort: model.ReasoningEffort,
			MaxTokens:       model.MaxTokens,
		},
	}
	journal.Add(r.journal, journal.Began, journal.Beginning{
		Version: journal.Version, Name: r.name, Caller: request.Parent.ID(), Origin: origin,
	})
	if overrides != (workflow.Overrides{}) {
		journal.Add(r.journal, journal.Overridden, overrides)
	}
	if byPerson || r.replay.resumed {
		return r.journal.Flush()
	}
	return nil
}

// execute interrupts the script as soon as the run is cancelled, rather than failing
// its hooks one by one: nothing that it could still do would have any effect.
func (r *run) execute(compiled *script.Script) wire.WorkflowResult {
	// The run waits for its children to go, but no longer than the grace period.
	waiting, stopWaiting := context.WithCancel(context.Background())
	defer stopWaiting()
	startGrace := sync.OnceValue(func() *time.Timer {
		grace := time.Duration(min(r.engine.DisposeGraceMs, math.MaxInt32)) * time.Millisecond
		return time.AfterFunc(grace, func() {
			compiled.Kill()
			stopWaiting()
		})
	})
	defer context.AfterFunc(r.scriptCtx, func() { startGrace() })()

	kind := wire.WorkflowStart
	if r.replay.resumed {
		kind = wire.WorkflowResume
	}
	r.events.report(kind, wire.WorkflowProgress{Name: r.name, Verify: r.verify, MaxAgents: r.maxAgents})
	r.events.notice(r.placement.Notice)
	result := r.result(compiled.Run(r.scriptCtx))

	// A script that forgets an await would otherwise look as if it had done its work.
	if left := r.accepted - r.reused - int(r.served.Load()); left > 0 && result.StopReason == wire.Completed {
		const stopped = "The script returned without awaiting %d of its agents, so they were stopped."
		r.events.report(wire.WorkflowLog, wire.WorkflowProgress{Message: fmt.Sprintf(stopped, left)})
	}
	r.stopChildren()
	defer startGrace().Stop()
	go func() {
		r.busy.Wait()
		stopWaiting()
	}()
	<-waiting.Done()
	if result.StopReason == wire.Completed {
		result = r.checkResult(result)
	}
	return r.end(result)
}

// checkResult fails a run whose script returned, if the user's check or the script itself
// says so. The check is never stored: only the workspace as it is now can pass it.
func (r *run) checkResult(result wire.WorkflowResult) wire.WorkflowResult {
	result.Returned, result.Error = true, r.failure
	if r.verify != "" && r.request.Loop == nil { // A loop runs its own checks.
		r.events.report(wire.WorkflowLog, wire.WorkflowProgress{Message: "Checking: " + r.verify})
		check, err := guard(func() (*wire.Check, error) {
			return verify.Check(r.scriptCtx, r.request.Parent, r.verify)
		})
		if err != nil {
			return r.result(nil, err)
		}
		result.Check = check
		if !check.Passed {
			failed := fmt.Sprintf("the check failed (%s): %s\n%s", check.Ending, check.Command, check.Output)
			result.Error = strings.TrimSpace(r.failure + "\n" + failed)
		}
	}
	if result.Error != "" {
		result.StopReason = wire.Errored
	}
	return result
}

func (r *run) result(value json.RawMessage, err error) wire.WorkflowResult {
	result := wire.WorkflowResult{
		RunID:         r.journal.ID(),
		Name:          r.name,
		StopReason:    wire.Errored,
		Value:         json.RawMessage("null"),
		AgentsStarted: r.accepted,
		AgentsReused:  r.reused,
	}
	cause := context.Cause(r.scriptCtx)
	halt, halted := errors.AsType[*halt](cause)
	switch {
	case errors.Is(cause, ranAway):
		result.Error = cause.Error()
	case halted:
		result.StopReason, result.Halt, result.Error = wire.Halted, halt.reason, halt.Error()
	case cause != nil:
		result.StopReason, result.Error = wire.Cancelled, "the workflow was cancelled: "+cause.Error()
	case errors.Is(err, script.NotJSON):
		result.Error = fmt.Sprintf("WorkflowError: the script must return plain JSON, but %v [%s]",
			err, workflow.ResultUnserializable)
	case errors.Is(err, script.Timeout):
		result.Error = "syncTimeoutMs: " + err.Error()
	case errors.Is(err, script.Memory):
		result.Error = "maxMemoryMb: " + err.Error()
	case err != nil:
		result.Error = err.Error()
	case value == nil:
		result.StopReason = wire.Completed
	default:
		result.StopReason, result.Value = wire.Completed, value
	}
	return result
}

// end adds what the children came to, and then stores and announces the result.
func (r *run) end(result wire.WorkflowResult) wire.WorkflowResult {
	r.meter.close()
	result.Tokens, _ = r.meter.usage()
	unmerged, conflicts := r.branches.left()
	result.Unmerged, result.Failures = unmerged, append(r.events.failed(), conflicts...)
	result.Resumable = r.journal.Stored()
	if result.Resumable {
		journal.Add(r.journal, journal.Ended, result)
	}
	if err := r.journal.Close(); err != nil {
		r.engine.c.Logger().Error("the end of a run was not stored", "error", err)
	}
	r.events.end(result)
	return result
}
