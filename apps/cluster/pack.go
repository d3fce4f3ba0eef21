package cluster

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/logfile"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
)

// pack puts a child's answer, work and logs where the coordinator will find them.
func (at *attempt) pack(ctx context.Context, done finished) (ended outcome, err error) {
	r := report{Result: done.result}
	if r.Logs, err = at.exportLogs(done.family); err != nil {
		return ended, err
	}
	if at.mirror != nil {
		ended.Report, err = at.push(ctx, r)
	} else {
		ended.Report, err = at.fit(&r, done.family)
	}
	if err == nil && r.LogsLeft == "" {
		at.forget(done)
	}
	ended.StopReason = r.Result.StopReason
	return ended, err
}

// push keeps all of a report out of Temporal's history.
func (at *attempt) push(ctx context.Context, r report) (parcel, error) {
	f := at.task.Files
	ref := f.Refs.result(at.activity.WorkflowExecution.RunID, at.activity.Attempt)
	sent, err := at.mirror.writeParcel(ctx, ref, cmp.Or(r.Result.Work.Commit, f.Base), encode(r, at.secrets))
	if err != nil {
		return sent, err
	}
	if err := at.mirror.push(ctx, patiently, sent.Commit+":"+ref); err != nil {
		return sent, resultNotSent.Errorf("%w", err)
	}
	return sent, nil
}

// fit cuts a report down to what a payload can hold: first it leaves the logs, and then it fails the child.
func (at *attempt) fit(r *report, family []string) (parcel, error) {
	const what = "the child's answer"
	sent, err := inline(what, encode(r, at.secrets))
	if errors.Is(err, TooLarge) && len(family) > 0 {
		r.Logs, r.LogsLeft = nil, family[0]
		sent, err = inline(what, encode(r, at.secrets))
	}
	if errors.Is(err, TooLarge) {
		r.Result = subagent.Failed(err)
		sent, err = inline(what, encode(r, at.secrets))
	}
	return sent, err
}

func (at *attempt) exportLogs(ids []string) (logs []string, _ error) {
	sessions, err := apps.Need(at.c, session.Key)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		header, events, err := sessions.Inspect(id)
		if err != nil {
			return nil, err
		}
		var export strings.Builder
		if err := logfile.Export(&export, sessions.Store(), header, events); err != nil {
			return nil, err
		}
		logs = append(logs, at.secrets.Replace(export.String()))
	}
	return logs, nil
}

// forget deletes the logs of a child from the worker's store.
func (at *attempt) forget(done finished) {
	sessions, ok := session.Key.Get(at.c)
	if !ok {
		return
	}
	for _, id := range append([]string{done.parent}, done.family...) {
		if err := sessions.Delete(id); err != nil && !errors.Is(err, session.NotFound) {
			at.c.Logger().Warn("a child's log stays on this worker", "session", id, "error", err)
		}
	}
}
