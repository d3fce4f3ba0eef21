package cluster

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/internal/text"
)

const (
	lookEvery = 500 * time.Millisecond
	// A live worker takes a workflow task at once, even if its slots are full.
	unservedAfter = 15 * time.Second
	// A worker's poll lasts up to a minute, and the server lists it for five.
	pollerGoneAfter = 90 * time.Second
	pollersHoldFor  = 2 * time.Second
)

// watch sends the child's progress until ctx ends.
func (c *child) watch(ctx context.Context, news chan<- subagent.Progress) {
	served := time.Now()
	for sleep(ctx, lookEvery) && c.looks.Wait(ctx) == nil {
		progress, isServed := c.look(ctx)
		if isServed {
			served = time.Now()
		}
		isWaiting := progress.Worker == "" && progress.Notice.Code != serverAway
		if isWaiting && (time.Since(served) > unservedAfter || c.pollers.areGone(ctx, c.server, c.TaskQueue)) {
			const advice = "no worker is polling the task queue %s: start one with dsh-cluster worker"
			progress.Notice = noWorker.Messagef(advice, c.TaskQueue)
		}
		select {
		case news <- progress:
		case <-ctx.Done():
		}
	}
}

// look reads the latest heartbeat. It also reports whether the workflow is not waiting for a worker.
func (c *child) look(ctx context.Context) (progress subagent.Progress, isServed bool) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	described, err := describe(ctx, c.server, c.run.GetID(), c.run.GetRunID())
	if err != nil {
		return subagent.Progress{Notice: c.serverIsDown()}, true
	}
	for _, attempt := range described.GetPendingActivities() {
		var beat heartbeat
		_ = converter.GetDefaultDataConverter().FromPayloads(attempt.GetHeartbeatDetails(), &beat) // There may be none yet.
		progress.Tokens = beat.Tokens
		isRunning := attempt.GetState() != enums.PENDING_ACTIVITY_STATE_SCHEDULED
		if isRunning {
			progress.Worker = text.Line(attempt.GetLastWorkerIdentity(), 100)
		}
		switch failure := attempt.GetLastFailure(); {
		case isRunning && beat.Paused != "":
			progress.Notice = paused.Messagef("%s is limiting the rate of requests, so every worker waits", beat.Paused)
		case failure != nil && attempt.GetAttempt() > c.attempt:
			c.attempt = attempt.GetAttempt()
			why := failure.GetMessage()
			if failure.GetTimeoutFailureInfo() != nil {
				why = "its worker fell silent"
			}
			progress.Notice = restarted.Messagef("a child starts again: %s", text.Line(cmp.Or(why, "it failed"), 500))
		}
	}
	return progress, described.GetPendingWorkflowTask().GetState() != enums.PENDING_WORKFLOW_TASK_STATE_SCHEDULED
}

// pollers remembers for a moment whether a task queue has workers, since every waiting child asks.
type pollers struct {
	mu    sync.Mutex
	asked time.Time
	gone  bool
}

func (p *pollers) areGone(ctx context.Context, server client.Client, queue string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.asked) > pollersHoldFor {
		ctx, cancel := context.WithTimeout(ctx, callLimit)
		defer cancel()
		// A worker whose slots are full polls only for workflow tasks.
		described, err := server.DescribeTaskQueue(ctx, queue, enums.TASK_QUEUE_TYPE_WORKFLOW)
		isRecent := func(poller *taskqueue.PollerInfo) bool {
			return time.Since(poller.GetLastAccessTime().AsTime()) < pollerGoneAfter
		}
		p.asked, p.gone = time.Now(), err == nil && !slices.ContainsFunc(described.GetPollers(), isRecent)
	}
	return p.gone
}
