package engine

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/subagent"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workflow"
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
			value, err := r.runChild(c)
			if r.ctx.Err() != nil {
				value, err = nil, errCancelled()
			}
			c.reply(value, err)
		}
	})
}

// next returns the call that has waited longest, or frees the slot.
func (r *run) next() (c *call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.queue) == 0 || r.ctx.Err() != nil {
		r.queue = nil
		r.slots--
		return nil
	}
	c, r.queue[0] = r.queue[0], nil
	r.queue = r.queue[1:]
	return c
}

// runChild is where a call becomes a child. It returns what agent() gives, once
// the child is gone.
func (r *run) runChild(c *call) (json.RawMessage, error) {
	child, err := guard(func() (*subagent.Run, error) {
		if r.ctx.Err() != nil {
			return nil, r.ctx.Err()
		}
		return r.subagents.Start(r.ctx, r.provider, subagent.Request{Prompt: c.prompt, Parent: r.parent, Options: c.options, OutputSchema: c.schema})
	})
	if err != nil {
		return nil, workflow.AgentStart.Errorf("agent() could not start %q: %w", c.label, err)
	}
	dispose := sync.OnceFunc(func() { r.dispose(child) })
	defer dispose()
	if r.ctx.Err() != nil {
		return nil, errCancelled()
	}
	defer context.AfterFunc(r.ctx, dispose)()

	r.events.childStarted(wire.WorkflowProgress{Seq: c.seq, Label: c.label, Phase: c.phase, ChildID: child.ID})
	result, err := guard(child.Wait)
	if err == nil && result.Structured != nil && !json.Valid(result.Structured) {
		err = errors.New("its value is not JSON")
	}
	value, cause := c.value(result)
	if err != nil {
		err = workflow.AgentResult.Errorf("agent() lost the result of %q: %w", c.label, err)
		value, cause = nil, fault.From(err)
	}
	switch {
	case cause == nil:
		r.events.childEnded(c.seq, wire.Completed, nil)
	case r.ctx.Err() != nil:
		r.events.childEnded(c.seq, wire.Cancelled, nil)
	default:
		r.events.childEnded(c.seq, wire.Failed, cause)
	}
	return value, err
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
