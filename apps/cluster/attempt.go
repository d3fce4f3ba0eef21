package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/fault"
)

const beatEvery = time.Second

// resultNotSent ends a child for good. Workers that may not push would otherwise pay for it at every attempt.
const resultNotSent fault.Code = "RESULT_NOT_SENT"

// attempt is a worker's side of one try at a child.
type attempt struct {
	*machine
	task     task
	activity activity.Info
	secrets  *strings.Replacer
	limit    int     // This is the request's TokenLimit.
	mirror   *mirror // It is nil if the task has no files.

	beating sync.Mutex
	beat    heartbeat
}

// attempt is the activity. It fails only if another try could do better, or if this worker refuses the task.
func (m *machine) attempt(ctx context.Context, worker string, t task) (outcome, error) {
	at := &attempt{machine: m, task: t, activity: activity.GetInfo(ctx), secrets: redactor(m.c, m.config)}
	var earlier heartbeat
	_ = activity.GetHeartbeatDetails(ctx, &earlier) // A first attempt has none.
	at.beat.Tokens = earlier.Tokens

	// Once the child is no longer this worker's, nothing more is done. A child that is cancelled still reports.
	owned, disown := context.WithCancelCause(context.WithoutCancel(ctx))
	defer disown(nil)
	defer context.AfterFunc(m.life, func() { disown(errors.New("it was stopped")) })()
	working, cancel := context.WithCancel(owned)
	defer cancel()
	go at.keepAlive(owned, cancel, disown)

	name := fmt.Sprintf("%s %q", text.Line(at.activity.WorkflowExecution.ID, 100), text.Line(t.Label, 100))
	m.say("%s took %s", worker, name)
	ended, err := at.run(owned, working)
	if err == nil {
		ended.Worker, ended.Tokens = worker, at.progress().Tokens
		m.say("%s finished %s: %s, %d tokens", worker, name, ended.StopReason, ended.Tokens)
		return ended, nil
	}
	if owned.Err() != nil {
		err = context.Cause(owned)
	}
	m.c.Logger().Warn(worker+" gave up "+name, "error", err)
	_ = at.sendHeartbeat(context.WithoutCancel(ctx), time.Second) // The next attempt counts on from these tokens.
	options := temporal.ApplicationErrorOptions{NonRetryable: errors.Is(err, noExchange) || errors.Is(err, resultNotSent)}
	message := text.Clip(at.secrets.Replace("worker "+worker+": "+err.Error()), 1000)
	return outcome{}, temporal.NewApplicationErrorWithOptions(message, string(fault.CodeOf(err)), options)
}

// run does the child's work, and packs its report.
func (at *attempt) run(owned, working context.Context) (none outcome, err error) {
	if f := at.task.Files; f != nil {
		if at.Exchange == "" {
			return none, noExchange.Errorf("it has no --exchange, so it cannot fetch the child's files")
		}
		if err := f.check(); err != nil {
			return none, err
		}
		if at.mirror, err = at.mirrorOf(working, f); err != nil {
			return none, err
		}
		if err := at.mirror.bring(working, at.task); err != nil {
			return none, err
		}
	}
	var request subagent.Request
	if err := at.task.Request.open(working, at.repository(), &request); err != nil {
		return none, err
	}
	at.limit = request.TokenLimit
	done, err := at.work(working, request)
	if err != nil {
		return none, err
	}
	if owned.Err() != nil {
		at.forget(done)
		return none, context.Cause(owned)
	}
	return at.pack(owned, done)
}

func (at *attempt) repository() *repository {
	if at.mirror == nil {
		return nil
	}
	return at.mirror.repository
}

func (at *attempt) update(change func(*heartbeat)) {
	at.beating.Lock()
	defer at.beating.Unlock()
	change(&at.beat)
}

func (at *attempt) progress() heartbeat {
	at.beating.Lock()
	defer at.beating.Unlock()
	return at.beat
}

// keepAlive sends heartbeats until ctx ends. The SDK's own would end the child when one of them is
// lost; here only the server decides that the child has gone to another worker.
func (at *attempt) keepAlive(ctx context.Context, cancel func(), disown func(error)) {
	for sleep(ctx, beatEvery) {
		switch err := at.sendHeartbeat(ctx, callLimit); {
		case temporal.IsCanceledError(err):
			cancel()
		case isNotFound(err):
			disown(errors.New("the child was terminated, or has started again elsewhere"))
		}
	}
}

func (at *attempt) sendHeartbeat(ctx context.Context, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return at.server.RecordActivityHeartbeat(ctx, at.activity.TaskToken, at.progress())
}
