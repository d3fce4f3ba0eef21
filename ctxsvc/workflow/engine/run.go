package engine

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/script"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workflow"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
)

//go:embed hooks.js
var hooks string

const (
	maxValueBytes = 32 << 20
	maxLogBytes   = 8 << 20
	maxPhases     = 10_000 // later ones take effect unannounced
	maxTitleChars = 1000
)

// run is one workflow, from its start event to its end event.
type run struct {
	*engine
	events    *reporter
	parent    *agent.Agent
	provider  string
	maxAgents int64

	// ctx is shared by all children, and ends when the run is cancelled or its script ends.
	ctx          context.Context
	stopChildren context.CancelFunc

	// These belong to the goroutine that runs the script.
	phase      string
	phases     int
	accepted   int
	lastSchema json.RawMessage

	mu    sync.Mutex
	queue []*call
	slots int // in use
	busy  sync.WaitGroup
}

func newRun(ctx context.Context, e *engine, request workflow.Request, meta wire.WorkflowMeta) *run {
	r := &run{engine: e, parent: request.Parent}
	r.events = &reporter{c: request.Parent.Context(), runID: uuid.NewString(), meta: meta, observe: request.Observe}
	r.ctx, r.stopChildren = context.WithCancel(ctx)
	return r
}

func (r *run) job(request wire.WorkflowRequest) script.Job {
	job := script.Job{
		Name:    "workflow:" + text.Line(r.events.meta.Name, maxTitleChars),
		Source:  request.Script,
		Prelude: fmt.Sprintf("host => (%s)(host, { maxItemsPerCall: %d })", hooks, r.MaxItemsPerCall),
		Sync:    map[string]func(json.RawMessage) (json.RawMessage, error){"phase": r.setPhase},
		Async:   map[string]func(json.RawMessage, script.Reply){"agent": r.agent},
		Log:     func(message string) { r.announce(wire.WorkflowLog, wire.WorkflowProgress{Message: message}) },
		Limits:  script.Limits{StretchMs: r.SyncTimeoutMs, ValueBytes: maxValueBytes, LogBytes: maxLogBytes},
	}
	if len(request.Args) > 0 {
		job.Globals = map[string]json.RawMessage{"args": request.Args}
	}
	return job
}

// execute interrupts the script as soon as ctx ends, rather than failing its
// hooks one by one: nothing that it could still do would have any effect.
func (r *run) execute(ctx context.Context, compiled *script.Script) wire.WorkflowResult {
	expired := make(chan struct{})
	startGrace := sync.OnceValue(func() *time.Timer {
		grace := time.Duration(min(r.DisposeGraceMs, math.MaxInt32)) * time.Millisecond
		return time.AfterFunc(grace, func() { compiled.Kill(); close(expired) })
	})
	defer context.AfterFunc(ctx, func() { startGrace() })()

	r.events.start()
	value, err := compiled.Run(ctx)
	result := r.result(ctx, value, err)

	r.stopChildren()
	defer startGrace().Stop()
	gone := make(chan struct{})
	go func() { r.busy.Wait(); close(gone) }()
	select {
	case <-gone:
	case <-expired:
	}
	result.Failures = r.events.end(result)
	return result
}

func (r *run) result(ctx context.Context, value json.RawMessage, err error) wire.WorkflowResult {
	result := wire.WorkflowResult{RunID: r.events.runID, StopReason: wire.Errored, Value: json.RawMessage("null"), AgentsStarted: r.accepted}
	switch {
	case ctx.Err() != nil:
		result.StopReason, result.Error = wire.Cancelled, "the workflow was cancelled: "+context.Cause(ctx).Error()
	case errors.Is(err, script.NotJSON):
		result.Error = fmt.Sprintf("WorkflowError: the script must return plain JSON, but %v [%s]", err, workflow.ResultUnserializable)
	case errors.Is(err, script.Timeout):
		result.Error = "syncTimeoutMs: " + err.Error()
	case errors.Is(err, script.Memory):
		result.Error = "maxMemoryMb: " + err.Error()
	case err != nil:
		result.Error = err.Error()
	default:
		if result.StopReason = wire.Completed; value != nil {
			result.Value = value
		}
	}
	return result
}

func (r *run) setPhase(arg json.RawMessage) (json.RawMessage, error) {
	title, err := jsonx.Decode[string](arg)
	r.phase = text.Clip(title, maxTitleChars)
	if r.phases++; r.phases <= maxPhases {
		r.announce(wire.WorkflowPhaseSet, wire.WorkflowProgress{Phase: r.phase})
	}
	return nil, err
}

// announce reports what the script says, unless the run has been cancelled.
func (r *run) announce(kind string, progress wire.WorkflowProgress) {
	if r.ctx.Err() == nil {
		r.events.report(kind, progress)
	}
}
