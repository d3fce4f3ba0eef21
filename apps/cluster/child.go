package cluster

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/longwork/budget"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
)

// A child that is stopped has this long to send its log and its unfinished work. The first fits in
// the time that dsh takes to end after a signal.
const (
	cancelGrace = 3 * time.Second
	budgetGrace = 30 * time.Second
)

// child is the coordinator's side of one child.
type child struct {
	*coordinator
	parent     *agent.Agent
	taskID     string
	isReadOnly bool
	server     client.Client
	run        client.WorkflowRun
	source     *source // These two are nil without an exchange.
	files      *files

	observer atomic.Pointer[func(subagent.Progress) error]
	tokens   int   // These have been put on the parent's accounts.
	attempt  int32 // This is the latest that has been announced.
}

func (c *child) follow(observe func(subagent.Progress) error) { c.observer.Store(&observe) }

// ending is how a child's workflow closed. It has an error if no worker reported on the child.
type ending struct {
	outcome
	err error
}

// wait follows the child to its end. It cancels the workflow once aborting has ended.
func (c *child) wait(aborting context.Context, abort context.CancelCauseFunc) (subagent.Result, error) {
	defer abort(nil)
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	ended, news := make(chan ending, 1), make(chan subagent.Progress)
	go func() { ended <- c.awaitEnding(ctx) }()
	go c.watch(ctx, news)
	aborted := aborting.Done()
	var graceOver <-chan time.Time
	for {
		select {
		case progress := <-news:
			if err := c.report(progress); err != nil {
				abort(err)
			}
		case <-aborted:
			aborted, graceOver = nil, time.After(grace(aborting))
			go func() { _ = c.server.CancelWorkflow(ctx, c.run.GetID(), c.run.GetRunID()) }() // The grace covers a failure.
		case <-graceOver:
			c.terminate(ctx)
			return stoppedBy(aborting, subagent.Result{Tokens: c.tokens}), nil
		case e := <-ended:
			// A result that is given up here stays in the exchange, where a resume finds it.
			context.AfterFunc(aborting, func() { time.AfterFunc(grace(aborting), stop) })
			result, err := c.conclude(ctx, e)
			if err == nil && aborting.Err() != nil && result.StopReason != subagent.Completed {
				result = stoppedBy(aborting, result)
			}
			return result, err
		}
	}
}

func grace(aborting context.Context) time.Duration {
	if errors.Is(context.Cause(aborting), budget.Spent) {
		return budgetGrace
	}
	return cancelGrace
}

// stoppedBy gives a result the reason for which the child was stopped.
func stoppedBy(aborting context.Context, result subagent.Result) subagent.Result {
	stopped := subagent.Stopped(subagent.Aborted)
	if cause := context.Cause(aborting); errors.Is(cause, budget.Spent) {
		stopped = subagent.Failed(cause)
	}
	result.StopReason, result.Cause = stopped.StopReason, stopped.Cause
	return result
}

// awaitEnding waits out a server that is down.
func (c *child) awaitEnding(ctx context.Context) (e ending) {
	for {
		e.err = c.run.Get(ctx, &e.outcome)
		if _, closed := errors.AsType[*temporal.WorkflowExecutionError](e.err); closed || !isTransient(e.err) {
			break
		}
		if !sleep(ctx, time.Second) {
			break
		}
	}
	if failure, ok := errors.AsType[*temporal.ApplicationError](e.err); ok && failure.Type() == childFailure {
		e.err = failure.Details(&e.outcome)
	}
	return e
}

// report pays for a child and passes its progress on. An error says that it must stop.
func (c *child) report(progress subagent.Progress) error {
	progress.Tokens = max(progress.Tokens, c.tokens)
	refusal := budget.Charge(c.parent, progress.Tokens-c.tokens)
	c.tokens = progress.Tokens
	if observe := c.observer.Load(); observe != nil {
		if err := (*observe)(progress); err != nil {
			return err
		}
		return refusal
	}
	if c.files == nil && progress.Notice.Text == "" {
		progress.Notice = noExchangeNotice()
	}
	c.warn(progress.Notice)
	return refusal
}

// terminate ends a workflow without the help of a worker. One that has the child stops at its next heartbeat.
func (c *child) terminate(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	switch err := c.server.TerminateWorkflow(ctx, c.run.GetID(), c.run.GetRunID(), "its parent stopped it"); {
	case err == nil:
		c.dropRefs()
	case !isNotFound(err): // Otherwise it has just closed, and a resume may want its result.
		c.warn(Unreachable.Messagef("Temporal at %s was not told to stop every child, so some may go on", c.Address))
	}
}

func (c *child) dropRefs() {
	if c.source != nil {
		c.source.dropTask(c.taskID)
	}
}
