package tools

import (
	"context"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Batch is a series of calls that are admitted and finished in order, while the
// bodies of neighbouring concurrent ones overlap.
type Batch struct {
	Calls <-chan *Call // closed after the last
	Limit int          // how many bodies may run at once
	Begin func(*Call)  // before a call's first stage
	End   func(*Call, Result)
}

// RunBatch returns when every call has ended. Begin and End run on the calling
// goroutine, once for each call even after ctx ends.
func (s *Service) RunBatch(ctx context.Context, batch Batch) {
	r := batchRun{Batch: batch, service: s, finished: make(chan *begunCall)}
	for r.Calls != nil || r.next != nil || len(r.begun) > 0 {
		switch {
		case len(r.begun) > 0 && r.begun[0].done:
			r.endOldest(ctx)
		case r.mayBeginNext():
			r.beginNext(ctx)
		default:
			r.wait()
		}
	}
}

type batchRun struct {
	Batch
	service  *Service
	next     *Call        // taken from Calls but not begun
	begun    []*begunCall // not yet ended, in order
	running  int          // how many of their bodies are at work
	finished chan *begunCall
}

type begunCall struct {
	call   *Call
	result Result
	done   bool // it has its result, which is yet to be reviewed
}

// mayBeginNext need not ask whether an exclusive call is in the way: that runs on
// this goroutine, and has ended before another call is looked at.
func (r *batchRun) mayBeginNext() bool {
	if r.next == nil {
		return false
	}
	return len(r.begun) == 0 || r.running < r.Limit && r.service.concurrent(r.next)
}

func (r *batchRun) beginNext(ctx context.Context) {
	b := &begunCall{call: r.next}
	r.begun, r.next = append(r.begun, b), nil
	ctx = agent.With(ctx, b.call.Agent)
	// A call that joins others was found concurrent a moment ago.
	concurrent := len(r.begun) > 1 || r.service.concurrent(b.call)
	r.Begin(b.call)
	if refusal := r.service.admit(ctx, b.call); refusal != nil {
		b.result, b.done = *refusal, true
	} else if !concurrent {
		b.result, b.done = r.service.execute(ctx, b.call), true
	} else {
		r.running++
		go func() {
			b.result = r.service.execute(ctx, b.call)
			r.finished <- b
		}()
	}
}

func (r *batchRun) endOldest(ctx context.Context) {
	b := r.begun[0]
	r.begun = r.begun[1:]
	r.End(b.call, r.service.finish(agent.With(ctx, b.call.Agent), b.call, b.result))
}

// wait blocks until a body has finished or, if none is waiting, another call comes.
func (r *batchRun) wait() {
	calls := r.Calls
	if r.next != nil {
		calls = nil
	}
	select {
	case b := <-r.finished:
		b.done = true
		r.running--
	case call, more := <-calls:
		r.next = call
		if !more {
			r.Calls = nil
		}
	}
}

func (s *Service) concurrent(call *Call) (safe bool) {
	var failedCheck error // A check that panics leaves the call exclusive.
	defer cordis.Recover(&failedCheck)
	tool := s.Get(call.Agent, call.Name)
	if tool == nil || tool.Concurrent == nil {
		return false
	}
	return tool.parameters.validate(call.Args) == nil && tool.Concurrent(call.Args)
}
