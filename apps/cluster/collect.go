package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.temporal.io/sdk/temporal"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/logfile"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree"
	"github.com/dsh-go/dsh/internal/text"
)

// conclude turns the end of a child's workflow into its result.
func (c *child) conclude(ctx context.Context, e ending) (subagent.Result, error) {
	if closed, ok := errors.AsType[*temporal.WorkflowExecutionError](e.err); ok {
		c.dropRefs()
		return unreported(closed), nil
	} else if e.err != nil {
		return subagent.Result{}, Unreachable.Errorf("Temporal did not give the child's result: %w", e.err)
	}
	worker := text.Line(e.Worker, 100)
	_ = c.report(subagent.Progress{Worker: worker, Tokens: e.Tokens}) // There is nothing left to stop.
	result, err := c.collect(ctx, e.outcome)
	if err != nil {
		return subagent.Result{}, fmt.Errorf("cannot collect the child's work from %s: %w", worker, err)
	}
	c.dropRefs()
	if result.Tokens = e.Tokens; result.Cause != nil {
		result.Cause.Message += " (on " + worker + ")"
	}
	return result, nil
}

// unreported is the result of a child whose workflow closed with no word from a worker.
func unreported(closed error) subagent.Result {
	if temporal.IsCanceledError(closed) || temporal.IsTerminatedError(closed) {
		return subagent.Stopped(subagent.Aborted)
	}
	why := fmt.Sprintf("it lost its worker %d times", maxAttempts)
	if failure, ok := errors.AsType[*temporal.ApplicationError](closed); ok {
		why = failure.Message()
	}
	return subagent.Failed(WorkerFailed.Errorf("%s", text.Line(why, 1000)))
}

// collect brings back a child's work and logs. It can be repeated, even once the refs have been removed.
func (c *child) collect(ctx context.Context, ended outcome) (none subagent.Result, _ error) {
	var from *repository
	if c.source != nil && ended.Report.Commit != "" {
		from = c.source.repository
		if dirOf(ended.Report.Ref) == "" {
			return none, fmt.Errorf("%.200q is not a ref of dsh's", ended.Report.Ref)
		}
	}
	if from != nil && !c.hasCollected(c.run.GetRunID()) {
		if err := c.fetchResult(ctx, ended.Report.Ref); err != nil {
			return none, err
		}
	}
	var r report
	if err := ended.Report.open(ctx, from, &r); err != nil {
		return none, err
	}
	if from == nil || c.isReadOnly || r.Result.Work.Commit == "" {
		r.Result.Work = worktree.Work{}
	} else if err := c.source.keep(ctx, r.Result.Work); err != nil {
		return none, err
	}
	r.Result.Work.ID = c.taskID
	if r.LogsLeft != "" {
		const note = "a child's log is too large to come back without --exchange, and stays on its worker"
		c.c.Logger().Warn(note, "worker", ended.Worker, "session", r.LogsLeft)
	}
	if err := c.importLogs(r.Logs); err != nil { // The work is worth more than its log.
		c.c.Logger().Warn("a child's log was not stored", "worker", ended.Worker, "error", err)
	}
	return r.Result, nil
}

func (c *child) fetchResult(ctx context.Context, ref string) error {
	result := wanted{ref, c.files.Base}
	err := c.source.fetch(ctx, briefly, result)
	if err == nil || ctx.Err() != nil {
		return err
	}
	notice := exchangeAway.Messagef("trying for a minute to fetch a child's result: %s", err.Error())
	_ = c.report(subagent.Progress{Notice: notice}) // There is nothing left to stop.
	return c.source.fetch(ctx, patiently, result)
}

// hasCollected reports whether all of a result is on this machine. The child's own log is stored last.
func (o *coordinator) hasCollected(runID string) bool {
	_, err := o.sessions.Store().Stat(sessionID(runID))
	return err == nil
}

// importLogs stores the logs as those of the parent's child and its descendants. They bring no permissions.
func (c *child) importLogs(exports []string) error {
	logs := make([]logfile.Log, len(exports))
	known := map[string]string{} // from an id on the worker to the one here
	for i, export := range exports {
		log, err := logfile.DecodeBytes("the worker's log", []byte(export), maxUnpackedBytes)
		if err != nil {
			return err
		}
		id, header := log.Header.ID, &log.Header
		if i == 0 {
			header.ID, header.ParentSession = sessionID(c.run.GetRunID()), c.parent.ID()
		} else if header.ParentSession = known[header.ParentSession]; header.ParentSession == "" {
			return fmt.Errorf("session %s is not a descendant of the child", id)
		}
		header.Cwd, header.Origin, header.Plugin = c.parent.Cwd(), session.OriginSubagent, ""
		known[id], logs[i] = header.ID, log
	}
	for _, log := range slices.Backward(logs) {
		if err := c.sessions.Import(log.Header, log.Events, log.Images...); err != nil && !errors.Is(err, session.AlreadyExists) {
			return err
		}
	}
	return nil
}
