package engine

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/subagent"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workflow"
	"github.com/dsh-go/dsh/ctxsvc/workflow/journal"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// enqueue gives a call a free slot, or a place in the queue. Only slots have goroutines.
func (r *run) enqueue(c *call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.slots == r.MaxConcurrentAgents {
		r.queue = append(r.queue, c)
		return
	}
	r.slots++
	r.busy.Go(func() {
		for ; c != nil; c = r.next() {
			r.serve(c)
		}
	})
}

// next returns the call that has waited longest, or frees the slot. The last slot
// to go ends a run that has halted.
func (r *run) next() (c *call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.queue) == 0 || r.ctx.Err() != nil || r.halted != nil {
		if r.queue, r.slots = nil, r.slots-1; r.slots == 0 && r.halted != nil {
			r.interrupt(r.halted)
		}
		return nil
	}
	c, r.queue[0] = r.queue[0], nil
	r.queue = r.queue[1:]
	return c
}

// serve answers a call, unless the run stops first: then the script hears no more.
func (r *run) serve(c *call) {
	if !r.admit() {
		return
	}
	result, fatal := r.runChild(c)
	if result.Cause != nil && (r.ctx.Err() != nil || r.haltFor(result.Cause)) {
		return
	}
	r.conclude(&c.step, result, result.Value, fatal)
}

// conclude stores a step's result, and only then gives the script its value.
func (r *run) conclude(s *step, result journal.Result, value json.RawMessage, fatal *fault.Error) {
	if err := r.replay.store(s, result); err != nil {
		r.halt(wire.HaltStorage, err)
		return
	}
	r.replay.finish(s, value, fatal)
}

// runChild is where a call becomes a child. It returns once the child is gone,
// with the error that agent() raises, if it raises one.
func (r *run) runChild(c *call) (result journal.Result, fatal *fault.Error) {
	result.Label, result.Phase = c.label, c.phase
	child, err := r.meter.start(func() (*subagent.Run, error) {
		if r.ctx.Err() != nil {
			return nil, r.ctx.Err()
		}
		return r.subagents.Start(r.ctx, r.provider, subagent.Request{Prompt: c.prompt, Parent: r.parent, Options: c.options, OutputSchema: c.schema})
	})
	if err != nil {
		result.Cause = fault.From(workflow.AgentStart.Errorf("agent() could not start %q: %w", c.label, err))
		return result, result.Cause
	}
	defer r.meter.children.Delete(child.Agent)
	dispose := sync.OnceFunc(func() { r.dispose(child) })
	defer dispose()
	if result.ID = child.ID; r.ctx.Err() != nil {
		result.Cause = fault.From(errCancelled())
		return result, nil
	}
	defer context.AfterFunc(r.ctx, dispose)()

	r.events.childStarted(wire.WorkflowProgress{Seq: c.seq, Label: c.label, Phase: c.phase, ChildID: child.ID})
	outcome, err := guard(child.Wait)
	if child.Agent == nil { // its requests were made elsewhere
		r.meter.charge(outcome.Tokens)
	}
	if err == nil && outcome.Structured != nil && !json.Valid(outcome.Structured) {
		err = errors.New("its value is not JSON")
	}
	if result.Value, result.Cause = c.value(outcome); err != nil {
		fatal = fault.From(workflow.AgentResult.Errorf("agent() lost the result of %q: %w", c.label, err))
		result.Value, result.Cause = nil, fatal
	}
	switch {
	case result.Cause == nil:
		r.events.childEnded(c.seq, wire.Completed, nil)
	case r.ctx.Err() != nil:
		r.events.childEnded(c.seq, wire.Cancelled, nil)
	default:
		r.events.childEnded(c.seq, wire.Failed, result.Cause)
	}
	return result, fatal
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
		r.c.Logger().Warn("a workflow's child did not stop cleanly", "child", child.ID, "error", err)
	}
}

// guard keeps a panic in another plugin from ending the process.
func guard[T any](call func() (T, error)) (value T, err error) {
	defer cordis.Recover(&err)
	return call()
}
