package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/longwork/budget"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow/journal"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// serve answers a call, unless the run stops first: then the script hears no more.
func (r *run) serve(c *call) {
	if !r.admit() {
		return
	}
	result, fatal := r.runChild(c)
	if result.Cause != nil && (r.ctx.Err() != nil || r.haltFor(result.Cause)) {
		return
	}
	r.served.Add(1)
	r.conclude(&c.step, result, result.Value, fatal)
}

// admit reports whether a child may start. Admitting the first one stores the journal.
func (r *run) admit() bool {
	if !r.journal.Stored() {
		if err := r.journal.Flush(); err != nil {
			r.slots.halt(wire.HaltStorage, err)
		}
	}
	if err := budget.Check(r.meter.usage()); err != nil {
		r.haltFor(fault.From(err))
	}
	return !r.slots.isHalted()
}

// haltFor halts the run if other children would fail as one has.
func (r *run) haltFor(cause *fault.Error) bool {
	reason := budget.Halt(cause.Code)
	if reason != "" {
		r.slots.halt(reason, fmt.Errorf("%s: %w", string(cause.Code), cause))
	}
	return reason != ""
}

// conclude stores a step's result, and only then gives the script its value.
func (r *run) conclude(s *step, result journal.Result, value json.RawMessage, fatal *fault.Error) {
	if err := r.replay.store(s, result); err != nil {
		r.slots.halt(wire.HaltStorage, err)
		return
	}
	r.replay.finish(s, value, result.Changes, fatal)
}

// runChild is where a call becomes a child. It returns once the child is gone,
// with the error that agent() raises, if it raises one.
func (r *run) runChild(c *call) (result journal.Result, fatal *fault.Error) {
	id := r.taskID(&c.step)
	if stored, ok := r.past.Merging[id]; ok {
		return r.finishMerge(c, stored), nil
	}
	result.Label, result.Phase = c.label, c.phase
	child, err := r.meter.start(func() (*subagent.Run, error) {
		if r.ctx.Err() != nil {
			return nil, r.ctx.Err()
		}
		return r.startChild(c, id)
	})
	if err != nil {
		result.Cause = fault.From(workflow.AgentStart.Errorf("agent() could not start %q: %w", c.label, err))
		return result, result.Cause
	}
	result.ID = child.ID
	defer r.meter.forget(child)
	dispose := sync.OnceFunc(func() { r.dispose(child) })
	defer dispose()
	if r.ctx.Err() != nil { // The child is never announced.
		result.Cause = fault.From(errCancelled())
		return result, nil
	}
	defer context.AfterFunc(r.ctx, dispose)()

	r.events.childStarted(wire.WorkflowProgress{
		Seq: c.seq, Label: c.label, Phase: c.phase, ChildID: child.ID, Rerun: c.rerun,
	})
	if child.Follow != nil {
		child.Follow(r.observer(c, &result.Child))
	}
	if outcome, err := r.await(child); err != nil {
		fatal = fault.From(workflow.AgentResult.Errorf("agent() lost the result of %q: %w", c.label, err))
		result.Cause = fatal
	} else {
		result.Value, result.Cause = c.value(outcome)
		result.Work = outcome.Work
	}
	if c.isolation != "" || result.Work.Commit != "" { // A child on another machine always works in a copy.
		result.Work.ID = id
		r.takeWork(c, &result)
	}
	r.reportEnd(c, result)
	return result, fatal
}

func (r *run) reportEnd(c *call, result journal.Result) {
	switch conflict := conflictOf(result.Changes); {
	case conflict != nil:
		r.events.childEnded(c.seq, wire.Failed, conflict)
	case result.Cause == nil:
		r.events.childEnded(c.seq, wire.Completed, nil)
	case r.ctx.Err() != nil:
		r.events.childEnded(c.seq, wire.Cancelled, nil)
	default:
		r.events.childEnded(c.seq, wire.Failed, result.Cause)
	}
	r.noteChanges(c.seq, c.label, result)
}

func (r *run) await(child *subagent.Run) (subagent.Result, error) {
	outcome, err := guard(child.Wait)
	if child.Agent == nil && child.Follow == nil { // Its requests were made elsewhere, so the meter has not seen them.
		r.meter.charge(outcome.Tokens)
	}
	if err == nil && outcome.Structured != nil && !json.Valid(outcome.Structured) {
		err = errors.New("its value is not JSON")
	}
	return outcome, err
}

// value returns what the script gets from a child, or why it gets null.
func (c *call) value(result subagent.Result) (json.RawMessage, *fault.Error) {
	switch completed := result.StopReason == subagent.Completed; {
	case completed && c.schema == nil:
		return jsonx.Must(result.Output), nil
	case completed && result.Structured != nil:
		return result.Structured, nil
	case completed:
		return nil, fault.From(subagent.NoStructuredOutput.Errorf("the child gave no structured value"))
	case result.Cause != nil:
		return nil, result.Cause
	}
	return nil, fault.From(fault.Unknown.Errorf("the child stopped: %s", result.StopReason))
}

func (r *run) dispose(child *subagent.Run) {
	if _, err := guard(func() (any, error) { return nil, child.Dispose() }); err != nil {
		r.engine.c.Logger().Warn("a workflow's child did not stop cleanly", "child", child.ID, "error", err)
	}
}

// guard keeps a panic in another plugin from ending the process.
func guard[T any](call func() (T, error)) (value T, err error) {
	defer cordis.Recover(&err)
	return call()
}
