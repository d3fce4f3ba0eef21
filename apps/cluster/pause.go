package cluster

import (
	"context"
	"strings"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/workflow"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
)

const (
	pauseWorkflow = "dsh-pause"
	pauseHoldsFor = 500 * time.Millisecond
	pauseAskLimit = 2 * time.Second
)

// pauses shares rate limits among the workers of a task queue. A pause is a workflow that sleeps, so it
// needs neither a coordinator nor clocks that agree.
type pauses struct {
	server client.Client
	queue  string

	mu    sync.Mutex
	known map[string]pause // by provider
}

type pause struct {
	asked   time.Time
	inForce bool
}

func runPause(ctx workflow.Context, delay time.Duration) error { return workflow.Sleep(ctx, delay) }

func (p *pauses) id(provider string) string { return pauseWorkflow + "/" + p.queue + "/" + provider }

// rateLimitIn reads an event that announces a wait for a rate limit. Other outages may be one machine's alone.
func rateLimitIn(e session.Event) (provider string, delay time.Duration, ok bool) {
	if !strings.HasPrefix(e.Type, "llm/") {
		return "", 0, false
	}
	wait, _ := jsonx.Decode[struct {
		Provider string       `json:"provider"`
		Display  wire.Display `json:"display"`
	}](e.Data)
	ok = wait.Display.Kind == wire.ShowWait && wait.Display.Code == string(llm.RateLimit)
	return wait.Provider, llm.Milliseconds(wait.Display.DelayMs), ok
}

// begin does nothing to a pause that is in force. If it fails, each worker finds the limit for itself.
func (p *pauses) begin(ctx context.Context, provider string, delay time.Duration) {
	options := client.StartWorkflowOptions{
		ID: p.id(provider), TaskQueue: p.queue, WorkflowExecutionTimeout: delay + callLimit,
	}
	_, _ = p.server.ExecuteWorkflow(ctx, options, pauseWorkflow, delay)
}

func (p *pauses) isInForce(ctx context.Context, provider string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.known == nil {
		p.known = map[string]pause{}
	}
	if time.Since(p.known[provider].asked) > pauseHoldsFor {
		ctx, cancel := context.WithTimeout(ctx, pauseAskLimit)
		defer cancel()
		described, _ := describe(ctx, p.server, p.id(provider), "") // Children go on without the server.
		status := described.GetWorkflowExecutionInfo().GetStatus()
		p.known[provider] = pause{time.Now(), status == enums.WORKFLOW_EXECUTION_STATUS_RUNNING}
	}
	return p.known[provider].inForce
}
